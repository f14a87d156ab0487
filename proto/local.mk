proto_libproto_a_SOURCES += proto/digits.c proto/digits.h proto/request.c proto/request.h \
	proto/suggest.c proto/suggest.h proto/units.c proto/units.h proto/units_parse.c
proto_libproto_a_SOURCES += proto/trace/chunk.c proto/trace/chunk.h proto/trace/merge.c \
	proto/trace/merge.h proto/trace/print.c proto/trace/print.h proto/trace/value.c \
	proto/trace/value.h

include proto/views/local.mk
