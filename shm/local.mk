# Linked into libstatclient too, so it needs only libc.
noinst_LTLIBRARIES += shm/libshm.la
shm_libshm_la_CFLAGS = $(AM_CFLAGS) $(LIBRARY_CFLAGS)
shm_libshm_la_SOURCES = shm/batch.c shm/batch.h shm/bucket.h shm/catalog.c shm/decode.c \
	shm/dir.c shm/dir.h shm/drain.c shm/identity.c shm/kind.c shm/kind.h shm/layout.h \
	shm/logs.c shm/name.c shm/name.h shm/partial.c shm/pattern.c shm/pattern.h \
	shm/reader.c shm/reader.h shm/rules.c shm/rules.h shm/samples.c \
	shm/segment.c shm/segment.h shm/sys.c shm/sys.h shm/trace.c shm/trace.h shm/wide.h
