/* preload/thread_type.h: gives each thread a type and an id, from its name. */
#pragma once

/* Starts a new thread in "running", or notices a new name. Only between record_begin() and
 * record_end(). */
void thread_type_update(void);

/* Tells every thread to look at its name again. */
void thread_type_renamed(void);
/* For the child of a fork(). */
void thread_type_forked(void);
