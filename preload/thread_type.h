/*
 * preload/thread_type.h: gives each thread a type, from its name.
 *
 * A thread that changes its type goes on as a new row, and most threads are named just after they
 * start. So one that has only inherited a name stays untyped until it waits, ends or is 10 ms old.
 */
#pragma once

struct thread_name {
	char text[16]; /* The kernel's size. */
};

struct thread_name identity_name(void);

/* These three are called only between record_begin() and record_end(). */

/* Starts a new thread in "running", and notices a new name. */
void identity_update(unsigned names);
/* For a new thread, with its maker's name: it may have been renamed before it ran. */
void identity_inherited(struct thread_name name);
/* Types the thread now, if it has no type. */
void identity_settle(void);

/* Tells every thread to look at its name again. */
void identity_renamed(void);
/* For the child of a fork(). */
void identity_forked(void);
