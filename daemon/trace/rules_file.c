/* daemon/trace/rules_file.c: writes the rules for clients that have yet to be harvested. */
#include "daemon/trace/rules_file.h"

#include "daemon/core/drops.h"
#include "daemon/trace/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define TOPIC "rules file"
#define DRAFT_SUFFIX ".new"

static const char *const actions[BOOKS][2] = {
	[BOOK_ENABLED] = { "disable", "enable" },
	[BOOK_RECORDED] = { "untrace", "trace" },
};

struct author {
	uid_t uid;
	size_t used;
};

/* The text of the file. If all does not fit, each author is held to an equal share. */
struct rules_text {
	const struct trace *trace;
	FILE *out;
	size_t share;
	struct author *authors;
	size_t n_authors;
	bool failed;
};

static struct author *author_of(struct rules_text *draft, uid_t uid)
{
	struct author *authors;

	for (size_t i = draft->n_authors; i-- > 0;)
		if (draft->authors[i].uid == uid)
			return &draft->authors[i];
	authors = reallocarray(draft->authors, draft->n_authors + 1, sizeof(*authors));
	if (!authors)
		return NULL;
	draft->authors = authors;
	authors[draft->n_authors] = (struct author){ .uid = uid };
	return &authors[draft->n_authors++];
}

/* The scope's pid as that process knows it. */
static pid_t own_pid_of(const struct rules_text *draft, const struct scope *scope)
{
	const struct trace_client *client =
		scope->pid ? trace_find_process(draft->trace, scope) : NULL;

	return client ? client->harvest->own_pid : scope->pid;
}

static void add_line(struct rules_text *draft, uid_t uid, const char *action,
		     const struct selector *selector)
{
	struct author *author = author_of(draft, uid);

	if (!author) {
		draft->failed = true;
		return;
	}
	author->used += selector->text_size;
	if (author->used <= draft->share)
		selector_write(selector, action, own_pid_of(draft, &selector->scope), draft->out);
}

/* A client cannot tell its unit, and a pid in one container is also a pid in the next. */
static bool may_hit_others(const struct rules_text *draft, const struct scope *scope)
{
	return scope->systemd_unit || own_pid_of(draft, scope) != scope->pid;
}

static void add_book(struct rules_text *draft, enum book book)
{
	for (size_t i = 0; i < draft->trace->books[book].n; i++) {
		const struct series_rule *rule = draft->trace->books[book].rules[i];

		/* No client may be off, even until its first harvest, by another's rule. */
		if (rule->on || !may_hit_others(draft, &rule->selector->scope))
			add_line(draft, rule->owner, actions[book][rule->on], rule->selector);
	}
}

static void add_reader(void *draft, uid_t uid, const struct selector *selector)
{
	add_line(draft, uid, "trace", selector);
}

/* What was left out may have switched a series back on, and no write may be lost for that. */
static void enable_what_was_left_out(const struct rules_text *draft)
{
	for (size_t i = 0; i < draft->n_authors; i++) {
		uid_t uid = draft->authors[i].uid;

		if (draft->authors[i].used <= draft->share)
			continue;
		if (uid == SELECTOR_ANY_UID || uid == 0)
			(void)fputs("enable\n", draft->out);
		else
			(void)fprintf(draft->out, "enable\tuid=%u\n", (unsigned)uid);
	}
}

/* *ret is to be freed in any case. Returns 0 or -ENOMEM. */
static int compose(const struct trace *trace, size_t share, char **ret, size_t *ret_size)
{
	struct rules_text draft = { .trace = trace,
				    .out = open_memstream(ret, ret_size),
				    .share = share };

	if (!draft.out)
		return -ENOMEM;
	(void)fputs(SHM_RULES_HEAD, draft.out);
	add_book(&draft, BOOK_ENABLED);
	if (!trace->stopping) {
		add_book(&draft, BOOK_RECORDED);
		readers_each_selector(trace, add_reader, &draft);
	}
	enable_what_was_left_out(&draft);
	free(draft.authors);
	draft.failed |= ferror(draft.out) != 0;
	return fclose(draft.out) != 0 || draft.failed ? -ENOMEM : 0;
}

static void path_of(const struct trace *trace, const char *suffix, char path[PATH_MAX])
{
	(void)snprintf(path, PATH_MAX, "%s/" SHM_RULES "%s", trace->core->dir.path, suffix);
}

/* Every user's clients read it, whatever our umask. */
static int write_new(const char *path, const char *text, size_t size)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	ssize_t written;
	int r = 0;

	if (fd < 0)
		return -errno;
	written = write(fd, text, size);
	if (written < 0 || fchmod(fd, 0644) < 0)
		r = -errno;
	else if ((size_t)written < size)
		r = -ENOSPC;
	(void)close(fd);
	return r;
}

static int replace(const struct trace *trace, const char *text, size_t size)
{
	char path[PATH_MAX], draft[PATH_MAX];
	int r;

	path_of(trace, "", path);
	path_of(trace, DRAFT_SUFFIX, draft);
	(void)unlink(draft);
	r = write_new(draft, text, size);
	if (r == 0 && rename(draft, path) < 0)
		r = -errno;
	if (r < 0)
		(void)unlink(draft);
	return r;
}

static void warn_of(struct trace *trace, int error, bool cut_short)
{
	const char *dir = trace->core->dir.path;
	const char *effect = "new series follow the switches only from their first harvest";

	if (error < 0)
		drops_warn(trace->core->drops, TOPIC, "cannot write %s/" SHM_RULES ": %s; %s", dir,
			   strerror(-error), effect);
	else if (cut_short)
		drops_warn(trace->core->drops, TOPIC,
			   "%s/" SHM_RULES " is full; for the users with the most patterns, %s",
			   dir, effect);
	else
		drops_warn_clear(trace->core->drops, TOPIC);
}

void rules_file_update(struct trace *trace)
{
	size_t size = 0, share = SHM_RULES_MAX;
	char *text = NULL, path[PATH_MAX];
	int r;

	if (!trace->started)
		return;
	while ((r = compose(trace, share, &text, &size)) == 0 && size > SHM_RULES_MAX &&
	       share > 0) {
		free(text);
		text = NULL;
		share /= 2;
	}
	trace->wants_file = r < 0 || size > strlen(SHM_RULES_HEAD);
	if (r == 0 && trace->wants_file)
		r = size <= SHM_RULES_MAX ? replace(trace, text, size) : -EFBIG;
	free(text);
	/* No file is better than an old one, which might switch off what is now wanted. */
	if (r < 0 || !trace->wants_file) {
		path_of(trace, "", path);
		(void)unlink(path);
	}
	warn_of(trace, r, share < SHM_RULES_MAX);
	harvest_set_rules_serial(trace->harvest, daemon_now());
}

void rules_file_maintain(struct trace *trace)
{
	char path[PATH_MAX];

	path_of(trace, "", path);
	if (trace->wants_file && access(path, F_OK) < 0)
		rules_file_update(trace);
}
