shm_libshm_la_SOURCES += shm/pattern.h shm/rules.h
