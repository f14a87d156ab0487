shm_libshm_la_SOURCES += \
	shm/batch.c shm/batch.h shm/catalog.c shm/decode.c shm/drain.c shm/identity.c \
	shm/layout.h shm/logs.c shm/partial.c shm/reader.c shm/reader.h shm/samples.c \
	shm/segment.c shm/segment.h
