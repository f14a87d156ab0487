/*
 * daemon/trace/rulebook.h: an ordered list of rules that turn something on or off for the series
 * they select. The last such rule holds. The config's come first, then those that callers set.
 *
 * A new rule removes those it makes pointless, and is itself left out if it would change nothing,
 * so switching back and forth does not make the list grow.
 */
#pragma once

#include "base/emit.h"
#include "daemon/trace/selector.h"

#define RULES_PER_USER 1024

struct series_rule {
	unsigned references;
	bool on;
	bool configured;
	uid_t owner;		   /* Who set it; SELECTOR_ANY_UID for the config. */
	uint64_t process;	   /* With a pid: the client with which the rule ends. */
	struct selector *selector; /* With one `match`. */
};

/* Start with { .usual = ... }. */
struct rulebook {
	bool usual; /* With no rule. */
	struct series_rule **rules;
	size_t n;
};

/* What one request asks. */
struct rule_change {
	bool on;
	uid_t owner;
	uint64_t process;
	const struct selector *selector;
};

void rulebook_done(struct rulebook *book); /* Leaves it empty. */
/* Later changes to either book leave the other as it is. Returns 0 or -ENOMEM. */
int rulebook_copy(const struct rulebook *book, struct rulebook *ret);

bool rulebook_decides(const struct rulebook *book, const struct shm_subject *subject);
/* The same, but a subject with pid 0 stands for all of its app's processes, and is on only if no
 * rule has it off in one of them. */
bool rulebook_decides_for_all(const struct rulebook *book, const struct shm_subject *subject);

/* These change nothing if they fail. Returns 0, -ENOMEM, or -E2BIG at the owner's limit. */
int rulebook_add(struct rulebook *book, const struct rule_change *change);
/* Replaces the config's rules: `unusual` patterns, then `usual` ones. Returns 0 or -ENOMEM. */
int rulebook_configure(struct rulebook *book, struct request_list unusual,
		       struct request_list usual);

/* Removes each rule for a process that is_gone(). Returns whether there was any. */
bool rulebook_prune(struct rulebook *book, bool (*is_gone)(void *context, uint64_t process),
		    void *context);

/* Writes the members "exclude" and "configured", and those of "uid", "app" and "pid" that it has.
 */
void rule_emit_details(const struct series_rule *rule, struct emit *out);

/* These cover the callers' rules only. With `in` NULL, loading removes them. */
void rulebook_save(const struct rulebook *book, struct buffer *out);
void rulebook_load(struct rulebook *book, struct decoder *in);
void rule_change_save(const struct rule_change *change, struct buffer *out);
/* Returns ret->selector, to be freed, or NULL with in->error set. */
struct selector *rule_change_load(struct decoder *in, struct rule_change *ret);
