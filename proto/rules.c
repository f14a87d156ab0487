/* Reads and writes the lines of the rules file. */
#include "proto/rules.h"

#include "base/pattern.h"

#include <string.h>

/* The text after `prefix` in the field [at, end), or NULL if it starts otherwise. */
static const char *after(const char *at, const char *end, const char *prefix)
{
	size_t size = strlen(prefix);

	return (size_t)(end - at) >= size && memcmp(at, prefix, size) == 0 ? at + size : NULL;
}

static const char *field_end(const char *at, const char *end)
{
	const char *tab = memchr(at, '\t', (size_t)(end - at));

	return tab ? tab : end;
}

static bool number_is(const char *at, const char *end, uint32_t wanted)
{
	uint64_t number = 0;

	if (at == end)
		return false;
	for (; at < end; at++) {
		if (*at < '0' || *at > '9' || number > UINT32_MAX)
			return false;
		number = number * 10 + (uint64_t)(*at - '0');
	}
	return number == wanted;
}

static bool matches(const char *pattern, const char *end, const struct shm_subject *subject)
{
	return pattern_match_span(pattern, end, subject->name, subject->labels, subject->n_labels);
}

/* Whether a field other than `match` lets the subject through. An unknown one might not. */
static bool admits(const char *at, const char *end, const struct shm_subject *subject)
{
	const char *uid = after(at, end, "uid=");
	const char *pid = after(at, end, "pid=");
	const char *app = after(at, end, "app=");
	const char *exclude = after(at, end, "exclude=");

	if (uid)
		return number_is(uid, end, subject->uid);
	if (pid)
		return number_is(pid, end, (uint32_t)subject->pid);
	if (app)
		return pattern_spells(app, end, subject->app);
	return exclude && !matches(exclude, end, subject);
}

/* `tab` is where the action ends. */
static bool selects(const char *tab, const char *end, const struct shm_subject *subject)
{
	bool has_match = false, matched = false;

	while (tab < end) {
		const char *field = tab + 1;
		const char *pattern;

		tab = field_end(field, end);
		pattern = after(field, tab, "match=");
		if (pattern) {
			has_match = true;
			matched = matched || matches(pattern, tab, subject);
		} else if (!admits(field, tab, subject)) {
			return false;
		}
	}
	return matched || !has_match;
}

static void apply_line(const char *line, const char *end, const struct shm_subject *subject,
		       struct shm_switches *switches)
{
	const struct {
		const char *name;
		bool *target;
		bool value;
	} actions[] = {
		{ "enable", &switches->enabled, true },
		{ "disable", &switches->enabled, false },
		{ "trace", &switches->traced, true },
		{ "untrace", &switches->traced, false },
	};
	const char *tab = field_end(line, end);

	for (size_t i = 0; i < sizeof(actions) / sizeof(actions[0]); i++)
		if (after(line, tab, actions[i].name) == tab && selects(tab, end, subject))
			*actions[i].target = actions[i].value;
}

struct shm_switches shm_rules_apply(const char *rules, size_t size,
				    const struct shm_subject *subject)
{
	struct shm_switches switches = { .enabled = true, .traced = false };
	const char *line = size ? after(rules, rules + size, SHM_RULES_HEAD) : NULL;

	while (line) {
		const char *end = memchr(line, '\n', size - (size_t)(line - rules));

		if (!end)
			break;
		apply_line(line, end, subject, &switches);
		line = end + 1;
	}
	return switches;
}
