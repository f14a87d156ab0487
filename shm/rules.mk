shm_libshm_la_SOURCES += shm/pattern.c shm/pattern.h shm/rules.c shm/rules.h
