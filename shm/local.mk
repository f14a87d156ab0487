# Linked into libstatclient too, so it is PIC, hidden, and needs only libc.
noinst_LTLIBRARIES += shm/libshm.la
shm_libshm_la_CFLAGS = $(AM_CFLAGS) -fPIC -fvisibility=hidden
shm_libshm_la_SOURCES = shm/kind.c shm/kind.h shm/batch.h shm/bucket.h shm/dir.h shm/name.h \
	shm/reader.h shm/trace.h shm/wide.h

include shm/rules.mk
