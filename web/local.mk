proto_libproto_a_SOURCES += web/page.c web/page.h web/top_rows.c web/top_rows.h

ctl_libctl_a_SOURCES += ctl/cmd/report_data.c ctl/cmd/report_data.h

# In the order that the page has them.
PAGE_JS = web/format.js web/dom.js web/view.js web/saved.js web/live.js web/plot.js web/table.js \
	web/compare.js web/overview.js web/pauses.js web/threads.js web/metrics.js web/explain.js \
	web/series.js web/header.js web/main.js
EXTRA_DIST += web/page.html web/page.css $(PAGE_JS) web/types.d.ts web/tsconfig.json
BUILT_SOURCES += web/head.inc web/tail.inc
CLEANFILES += web/head.inc web/tail.inc

# Turns its input into the numbers of an array's initializer.
PAGE_EMBED = od -An -v -tu1 | $(SED) 's/[0-9][0-9]*/&,/g' >$@.new && mv $@.new $@

web/head.inc: web/page.html web/page.css
	$(AM_V_GEN)$(MKDIR_P) web && (cd $(srcdir)/web && \
		$(SED) -e '/^.DATA.$$/,$$d' -e '/^.STYLE.$$/{r page.css' -e 'd;}' page.html) | \
		$(PAGE_EMBED)

# The licence of dygraphs is the comment that opens its full source.
web/tail.inc: web/page.html $(PAGE_JS) $(DYGRAPHS)/dygraph.min.js
	$(AM_V_GEN)$(MKDIR_P) web && ( \
		$(SED) -e '1,/^.DATA.$$/d' -e '/^.DYGRAPHS.$$/,$$d' $(srcdir)/web/page.html && \
		$(SED) -n '/^\/\*$$/,$$p' $(DYGRAPHS)/dygraph.js | $(SED) '/^ \*\//q' && \
		grep -v sourceMappingURL= $(DYGRAPHS)/dygraph.min.js && cd $(srcdir) && \
		$(SED) -e '1,/^.DYGRAPHS.$$/d' -e '/^.SCRIPT.$$/,$$d' web/page.html && \
		cat $(PAGE_JS) && $(SED) '1,/^.SCRIPT.$$/d' web/page.html) | \
		$(PAGE_EMBED)

# BUILT_SOURCES does nothing when make is given a target.
$(top_builddir)/web/page.$(OBJEXT): web/head.inc web/tail.inc

# So that a release builds with no package of dygraphs, and no network.
dist-hook:
	$(MKDIR_P) $(distdir)/web/dygraphs
	cp $(DYGRAPHS)/dygraph.js $(DYGRAPHS)/dygraph.min.js $(distdir)/web/dygraphs
