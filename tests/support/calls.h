/* tests/support/calls.h: the library's calls, as commands of the puppet. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define WORDS_MAX 256
#define REPLY_SIZE 16384

/* An argument, read in every way beforehand so that a repeated call costs little but itself. */
struct word {
	const char *text; /* May be NULL. */
	uint64_t u;	  /* A negative number is here too, in two's complement. */
	double f;
};

struct reply {
	int error;
	char text[REPLY_SIZE];
};

struct call {
	const char *name;
	size_t min_args;
	void (*run)(const struct word *args, size_t count, struct reply *reply);
};

/* NULL if there is none of that name. */
const struct call *call_find(const char *name);

__attribute__((format(printf, 3, 4))) void reply_set(struct reply *reply, int error,
						     const char *format, ...);
