/*
 * proto/rules.h: the rules file, by which the daemon tells clients that it has not met yet what is
 * switched off and what is traced. No allocation; async-signal-safe.
 *
 * The format is ABI, since old clients read what new daemons write. It is lines of fields that
 * tabs separate. The first line is SHM_RULES_HEAD, and each later one is a rule:
 *
 *     ACTION  [uid=N]  [pid=N]  [app=TEXT]  [match=PATTERN]...  [exclude=PATTERN]...
 *
 * A rule selects the series that fit its uid, pid and app, any `match` (if it has one) and no
 * `exclude`. Of the rules that select a series, the last `enable` or `disable` holds, and so does
 * the last `trace` or `untrace`. TEXT has the escapes of a pattern's quoted value.
 *
 * A line with an unknown action or key, or with no newline, is passed over, so a later daemon can
 * add both. A file with another first line has no rules.
 */
#pragma once

#include "proto/kind.h"
#include "proto/name.h"

#include <sys/types.h>

#define SHM_RULES_HEAD "statd-rules\t1\n"
#define SHM_RULES_MAX (256u << 10) /* The file's size. */

struct shm_subject {
	uid_t uid;
	pid_t pid;
	const char *app;
	enum shm_kind kind;
	const char *name;
	const struct shm_label *labels;
	size_t n_labels;
	const char *systemd_unit; /* Only the daemon knows it, so the file has no rule on it. */
};

struct shm_switches {
	bool enabled;
	bool traced;
};

/* Applies the file's bytes, which it does not trust. With no rule: enabled, and not traced. */
struct shm_switches shm_rules_apply(const char *rules, size_t size,
				    const struct shm_subject *subject);
