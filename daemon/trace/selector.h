/* daemon/trace/selector.h: which series a rule or a reader is about. It owns its strings. */
#pragma once

#include "daemon/core/caller.h"
#include "daemon/core/codec.h"
#include "proto/request.h"
#include "proto/rules.h"

#include <stdio.h>

#define SELECTOR_ANY_UID ((uid_t)-1)
/* The patterns of one request, and of all the rules that one user has set. */
#define SELECTOR_TEXT_MAX (64u << 10)

/* A caller's own limits are part of it, so whatever it selects, that caller may see and switch. */
struct scope {
	uid_t uid;		  /* Or SELECTOR_ANY_UID. */
	pid_t pid;		  /* Or 0. */
	const char *app;	  /* Or NULL. */
	const char *systemd_unit; /* Or NULL. It keeps apart the holders of a dynamic UID. */
};

/* Writes the cause of a failure into `why`, an array of REQUEST_WHY_SIZE, and gives `error`. */
#define explain(why, error, ...) ((void)snprintf(why, REQUEST_WHY_SIZE, __VA_ARGS__), error)

struct selector {
	struct scope scope;
	struct request_list match; /* At least one. */
	struct request_list exclude;
	size_t text_size;
};

/* Copies its arguments into one allocation, for free(). No `match` is "*". NULL: no memory. */
struct selector *selector_new(const struct scope *scope, struct request_list match,
			      struct request_list exclude);
/* What a request selects, of what its caller may see. Returns 0, or a negative errno with the
 * cause. */
int selector_of_request(const struct request *request, const struct caller *caller,
			struct selector **ret, char why[REQUEST_WHY_SIZE]);

/* All that a caller may see. It borrows from the caller. */
struct scope scope_of_caller(const struct caller *caller);
/* Whether a rule with this scope bears on what the caller may see, and may be shown to it. */
bool scope_concerns(const struct scope *scope, const struct caller *caller);

/* `narrow` may be one process, with every member set. */
bool scope_holds(const struct scope *wide, const struct scope *narrow);
bool selector_selects(const struct selector *selector, const struct shm_subject *subject);

/* These compare selectors with one `match`. They answer from the patterns' text, so each errs on
 * its safe side: `covers` may miss a case, and `may_overlap` may be true of two that do not. */
bool selector_covers(const struct selector *wide, const struct selector *narrow);
bool selector_may_overlap(const struct selector *a, const struct selector *b);

/* Writes a line of the rules file. `own_pid` is the scope's pid as that process knows it. */
void selector_write(const struct selector *selector, const char *action, pid_t own_pid, FILE *out);

void selector_save(const struct selector *selector, struct buffer *out);
struct selector *selector_load(struct decoder *in); /* NULL, with in->error set, on failure. */
