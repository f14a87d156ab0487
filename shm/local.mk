shm_libshm_la_SOURCES += \
	shm/alloc.c shm/alloc.h shm/digest.c \
	shm/batch.c shm/batch.h shm/catalog.c shm/cells.c shm/drain.c shm/drain.h shm/identity.c \
	shm/laps.h shm/layout.h shm/logs.c shm/parts.c shm/reader.c shm/reader.h shm/records.c shm/samples.c \
	shm/segment.c shm/segment.h shm/slots.c shm/timers.c shm/worst.c
