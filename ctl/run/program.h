/* ctl/run/program.h: runs a program as if statctl were not there, and waits for it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>

struct program {
	char **argv;
	const char *dir;     /* For STATD_DIR. */
	const char *preload; /* For LD_PRELOAD, or NULL. */
	/* Or NULL. In the child, last before exec(): returns the arguments to run. */
	char **(*before_exec)(void *context, char **argv);
	/* Or NULL. Once the program has ended, while /proc still shows it. */
	void (*before_reap)(void *context);
	void *context;
};

struct ending {
	int status; /* As a shell has it: 128 and the signal, if one ended the program. */
	int signal; /* Or 0. */
	bool keyboard_interrupt; /* That signal was a SIGINT, which we got too. */
	bool was_asked_to_stop;	 /* We got a HUP, INT, QUIT or TERM while it ran. */
	int64_t elapsed_ns;
	struct rusage usage;
	bool no_usage; /* The process was not our child. */
};

/*
 * The program has our descriptors, signal mask and ignored signals. A signal that is sent to us
 * alone is passed on to it. Returns 0, or explains why it did not start and returns the exit
 * status: as in a shell, 127 if it was not found and 126 if it could not be run.
 */
int program_run(const struct program *program, struct ending *ret);
