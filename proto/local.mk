# Linked into libstatclient too, so these need only libc.
shm_libshm_la_SOURCES += \
	proto/bucket.h proto/dir.c proto/dir.h proto/kind.c proto/kind.h proto/name.c \
	proto/name.h proto/rules.c proto/rules.h proto/trace/record.c proto/trace/record.h

proto_libproto_a_SOURCES += \
	proto/field.c proto/field.h proto/horizon.c proto/horizon.h \
	proto/mmu_curve.c proto/mmu_curve.h proto/os.c proto/os.h proto/request.c proto/request.h \
	proto/trace/chunk.c proto/trace/chunk.h proto/trace/merge.c proto/trace/merge.h \
	proto/trace/print.c proto/trace/print.h proto/trace/value.c proto/trace/value.h
