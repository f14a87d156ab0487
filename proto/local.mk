proto_libproto_a_SOURCES += proto/request.c proto/request.h proto/suggest.c proto/suggest.h \
	proto/units.c proto/units.h proto/units_parse.c
