/*
 * shm/rules.h: the rules file, by which the daemon tells clients that it has not met yet what is
 * switched off and what is traced. No allocation; async-signal-safe.
 */
#pragma once

#include "shm/kind.h"
#include "shm/name.h"

#include <sys/types.h>

#define SHM_RULES_MAX (256u << 10) /* The file's size. */

struct shm_subject {
	uid_t uid;
	pid_t pid;
	const char *app;
	enum shm_kind kind;
	const char *name;
	const struct shm_label *labels;
	size_t n_labels;
};

struct shm_switches {
	bool enabled;
	bool traced;
};

/* Applies the file's bytes, which it does not trust. With no rule: enabled, and not traced. */
struct shm_switches shm_rules_apply(const char *rules, size_t size,
				    const struct shm_subject *subject);
