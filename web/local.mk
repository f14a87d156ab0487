proto_libproto_a_SOURCES += web/page.c web/page.h

# In the order that the page has them.
PAGE_JS = web/format.js web/dom.js web/table.js web/plot.js \
	web/pauses.js web/states.js web/series.js web/main.js
EXTRA_DIST += web/page.html web/page.css $(PAGE_JS)
BUILT_SOURCES += web/head.inc web/tail.inc
CLEANFILES += web/head.inc web/tail.inc

# Turns its input into the numbers of an array's initializer.
PAGE_EMBED = od -An -v -tu1 | $(SED) 's/[0-9][0-9]*/&,/g' >$@.new && mv $@.new $@

web/head.inc: web/page.html web/page.css
	$(AM_V_GEN)$(MKDIR_P) web && (cd $(srcdir)/web && \
		$(SED) -e '/^.DATA.$$/,$$d' -e '/^.STYLE.$$/{r page.css' -e 'd;}' page.html) | \
		$(PAGE_EMBED)

web/tail.inc: web/page.html $(PAGE_JS)
	$(AM_V_GEN)$(MKDIR_P) web && (cd $(srcdir) && \
		$(SED) -e '1,/^.DATA.$$/d' -e '/^.SCRIPT.$$/,$$d' web/page.html && \
		cat $(PAGE_JS) && $(SED) '1,/^.SCRIPT.$$/d' web/page.html) | \
		$(PAGE_EMBED)

# BUILT_SOURCES does nothing when make is given a target.
$(top_builddir)/web/page.$(OBJEXT): web/head.inc web/tail.inc
