# Linked into libstatclient too, so it is PIC, hidden, and needs only libc.
noinst_LTLIBRARIES += shm/libshm.la
shm_libshm_la_CFLAGS = $(AM_CFLAGS) -fPIC -fvisibility=hidden
shm_libshm_la_SOURCES = shm/batch.c shm/batch.h shm/bucket.h shm/dir.c shm/dir.h \
	shm/kind.c shm/kind.h shm/layout.h shm/name.c shm/name.h shm/reader.h \
	shm/sys.c shm/sys.h shm/trace.c shm/trace.h shm/wide.h

include shm/rules.mk
