# Linked into libstatclient too, so these need only libc.
shm_libshm_la_SOURCES += \
	base/label.h base/pattern.c base/pattern.h base/sys.c base/sys.h base/utf8.c base/utf8.h \
	base/wide.h

base_libbase_a_SOURCES += \
	base/buffer.c base/buffer.h base/digits.c base/digits.h base/emit.c base/emit.h \
	base/memory.c base/memory.h base/search.h base/suggest.c base/suggest.h \
	base/table.c base/table.h base/text.c base/text.h base/thread_name.h base/tree.c base/tree.h \
	base/units.c base/units.h base/units_parse.c base/when.c base/when.h
