proto_libproto_a_SOURCES += proto/views/page.c proto/views/page.h

# In the order that the page has them.
PAGE_JS = proto/views/format.js proto/views/dom.js proto/views/table.js proto/views/plot.js \
	proto/views/pauses.js proto/views/states.js proto/views/series.js proto/views/main.js
EXTRA_DIST += proto/views/page.html proto/views/page.css $(PAGE_JS)
BUILT_SOURCES += proto/views/head.inc proto/views/tail.inc
CLEANFILES += proto/views/head.inc proto/views/tail.inc

# Turns its input into the numbers of an array's initializer.
PAGE_EMBED = od -An -v -tu1 | $(SED) 's/[0-9][0-9]*/&,/g' >$@.new && mv $@.new $@

proto/views/head.inc: proto/views/page.html proto/views/page.css
	$(AM_V_GEN)$(MKDIR_P) proto/views && (cd $(srcdir)/proto/views && \
		$(SED) -e '/^.DATA.$$/,$$d' -e '/^.STYLE.$$/{r page.css' -e 'd;}' page.html) | \
		$(PAGE_EMBED)

proto/views/tail.inc: proto/views/page.html $(PAGE_JS)
	$(AM_V_GEN)$(MKDIR_P) proto/views && (cd $(srcdir) && \
		$(SED) -e '1,/^.DATA.$$/d' -e '/^.SCRIPT.$$/,$$d' proto/views/page.html && \
		cat $(PAGE_JS) && $(SED) '1,/^.SCRIPT.$$/d' proto/views/page.html) | \
		$(PAGE_EMBED)

# BUILT_SOURCES does nothing when make is given a target.
$(top_builddir)/proto/views/page.$(OBJEXT): proto/views/head.inc proto/views/tail.inc
