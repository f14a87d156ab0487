proto_libproto_a_SOURCES += proto/request.c proto/request.h

include proto/common.mk
