/* daemon/core/drops.c: keeps the counts, problems and warnings that `status` shows. */
#include "daemon/core/drops.h"

#include "base/search.h"
#include "daemon/core/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <time.h>

#define APP_COUNTS_PER_USER 16384 /* Past these, a new app's drops count as its user's. */
#define PROBLEMS_PER_USER 100
#define PROBLEMS_LOGGED_PER_MINUTE 60
#define TEXT_SIZE 1024
/* Stands before the cause of a count that drops_count_afresh() has closed. This is stored. */
#define CLOSED "~"

struct drop_count {
	char *app; /* Or NULL. */
	char *cause;
	uint64_t value;
};

/* A problem, or a warning with its topic as `what`. */
struct note {
	TAILQ_ENTRY(note) link;
	char *why;
	char what[];
};

struct notes {
	TAILQ_HEAD(, note) list; /* Oldest first. */
	size_t n;
};

/* A dynamic UID has two: one for the last unit that dropped something, and one for the rest. */
struct user_drops {
	struct user_drops *next; /* By UID. */
	uid_t uid;
	char *unit;		   /* Or NULL. */
	struct drop_count *counts; /* By app, then cause. */
	size_t n_counts;
	struct notes problems;
	time_t minute;
	unsigned logged; /* Problems, in that minute. */
};

struct drops {
	struct user_drops *users;
	struct notes warnings;
};

int drops_new(struct drops **ret)
{
	struct drops *drops = calloc(1, sizeof(*drops));

	if (!drops)
		return -ENOMEM;
	TAILQ_INIT(&drops->warnings.list);
	*ret = drops;
	return 0;
}

static void remove_note(struct notes *notes, struct note *note)
{
	TAILQ_REMOVE(&notes->list, note, link);
	notes->n--;
	free(note);
}

static void free_notes(struct notes *notes)
{
	for (struct note *note = TAILQ_FIRST(&notes->list), *next; note; note = next) {
		next = TAILQ_NEXT(note, link);
		free(note);
	}
}

static void free_count(struct drop_count *count)
{
	free(count->app);
	free(count->cause);
}

void drops_free(struct drops *drops)
{
	if (!drops)
		return;
	for (struct user_drops *user = drops->users, *next; user; user = next) {
		next = user->next;
		for (size_t i = 0; i < user->n_counts; i++)
			free_count(&user->counts[i]);
		free(user->counts);
		free(user->unit);
		free_notes(&user->problems);
		free(user);
	}
	free_notes(&drops->warnings);
	free(drops);
}

static struct user_drops *find_user(const struct drops *drops, uid_t uid)
{
	struct user_drops *user = drops->users;

	while (user && (user->uid != uid || user->unit))
		user = user->next;
	return user;
}

/* The UID's entry with no unit, or else its entry with one, which is `unit` only if it is new. */
static struct user_drops *get_user(struct drops *drops, uid_t uid, const char *unit)
{
	struct user_drops **place = &drops->users, *user;

	for (; *place && (*place)->uid <= uid; place = &(*place)->next)
		if ((*place)->uid == uid && !(*place)->unit == !unit)
			return *place;
	user = calloc(1, sizeof(*user));
	if (!user || (unit && !(user->unit = strdup(unit)))) {
		free(user);
		return NULL;
	}
	user->uid = uid;
	TAILQ_INIT(&user->problems.list);
	user->next = *place;
	return *place = user;
}

static int compare_apps(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) : (a != NULL) - (b != NULL);
}

static int compare_count(const struct drop_count *count, const char *app, const char *cause)
{
	int order = compare_apps(count->app, app);

	return order ? order : strcmp(count->cause, cause);
}

/* The index of the first count that is not before (app, cause). */
static size_t find_count(const struct user_drops *user, const char *app, const char *cause)
{
	size_t low = 0;

	SEARCH_PAST(low, user->n_counts, i, compare_count(&user->counts[i], app, cause) < 0);
	return low;
}

static bool is_of_app(const struct user_drops *user, size_t i, const char *app)
{
	return i < user->n_counts && compare_apps(user->counts[i].app, app) == 0;
}

static struct drop_count *get_count(struct user_drops *user, const char *app, const char *cause)
{
	size_t i = find_count(user, app, cause);
	struct drop_count count, *counts;

	if (is_of_app(user, i, app) && strcmp(user->counts[i].cause, cause) == 0)
		return &user->counts[i];
	if (app && user->n_counts >= APP_COUNTS_PER_USER)
		return NULL;
	counts = reallocarray(user->counts, user->n_counts + 1, sizeof(*counts));
	if (!counts)
		return NULL;
	user->counts = counts;
	count = (struct drop_count){ .app = app ? strdup(app) : NULL, .cause = strdup(cause) };
	if (!count.cause || (app && !count.app)) {
		free_count(&count);
		return NULL;
	}
	memmove(counts + i + 1, counts + i, (user->n_counts++ - i) * sizeof(*counts));
	counts[i] = count;
	return &counts[i];
}

/* Clients report their own counts, so a sum could otherwise be made to wrap. */
static uint64_t add_saturating(uint64_t a, uint64_t b)
{
	return b > INT64_MAX - a ? INT64_MAX : a + b;
}

static void add_count(struct user_drops *user, const char *app, const char *cause, uint64_t value)
{
	struct drop_count *count = get_count(user, app, cause);

	if (!count)
		count = get_count(user, NULL, cause);
	if (count)
		count->value = add_saturating(count->value, value);
}

void drops_add(struct drops *drops, const char *cause, uid_t uid, const char *app, uint64_t count)
{
	struct user_drops *user = count > 0 ? get_user(drops, uid, NULL) : NULL;

	if (user)
		add_count(user, app, cause, count);
}

/* The UID has been lent again. What its last unit dropped is from now on no unit's. */
static bool change_unit(struct drops *drops, struct user_drops *user, const char *unit)
{
	char *copy = strdup(unit);

	if (!copy)
		return false;
	free(user->unit);
	user->unit = copy;
	while (user->n_counts > 0) {
		struct drop_count *count = &user->counts[--user->n_counts];

		drops_add(drops, count->cause, user->uid, count->app, count->value);
		free_count(count);
	}
	return true;
}

void drops_add_of_unit(struct drops *drops, const char *cause, uid_t uid, const char *unit,
		       const char *app, uint64_t count)
{
	struct user_drops *user = count > 0 && unit && *unit && uid_is_dynamic(uid)
					  ? get_user(drops, uid, unit)
					  : NULL;

	if (user && (strcmp(user->unit, unit) == 0 || change_unit(drops, user, unit)))
		add_count(user, app, cause, count);
	else
		drops_add(drops, cause, uid, app, count);
}

void drops_declare(struct drops *drops, const char *cause)
{
	struct user_drops *user = get_user(drops, DROPS_DAEMON, NULL);

	if (user)
		add_count(user, NULL, cause, 0);
}

static void forget_app(struct user_drops *user, const char *app)
{
	for (size_t i; is_of_app(user, i = find_count(user, app, ""), app);) {
		struct drop_count count = user->counts[i];

		memmove(user->counts + i, user->counts + i + 1,
			(--user->n_counts - i) * sizeof(count));
		add_count(user, NULL, count.cause, count.value);
		free_count(&count);
	}
}

void drops_forget_app(struct drops *drops, uid_t uid, const char *app)
{
	for (struct user_drops *user = drops->users; user && app; user = user->next)
		if (user->uid == uid)
			forget_app(user, app);
}

void drops_count_afresh(struct drops *drops)
{
	char closed[TEXT_SIZE];

	for (struct user_drops *user = drops->users; user; user = user->next)
		for (size_t i = 0; i < user->n_counts; i++) {
			struct drop_count count = user->counts[i];

			if (count.cause[0] == CLOSED[0] || count.value == 0)
				continue;
			user->counts[i].value = 0;
			(void)snprintf(closed, sizeof(closed), CLOSED "%s", count.cause);
			add_count(user, count.app, closed, count.value); /* It sorts later. */
		}
}

void drops_each(const struct drops *drops,
		void (*visit)(void *context, const char *cause, uid_t uid, const char *app,
			      uint64_t count),
		void *context)
{
	for (const struct user_drops *user = drops->users; user; user = user->next)
		for (size_t i = 0; i < user->n_counts; i++)
			visit(context, user->counts[i].cause, user->uid, user->counts[i].app,
			      user->counts[i].value);
}

static struct note *find_note(const struct notes *notes, const char *what)
{
	struct note *note;

	TAILQ_FOREACH(note, &notes->list, link)
		if (strcmp(note->what, what) == 0)
			break;
	return note;
}

static void clear_note(struct notes *notes, const char *what)
{
	struct note *note = find_note(notes, what);

	if (note)
		remove_note(notes, note);
}

/* Returns whether that is news. */
static bool set_note(struct notes *notes, const char *what, const char *why)
{
	size_t what_size = strlen(what) + 1, why_size = strlen(why) + 1;
	struct note *old = find_note(notes, what), *note;

	if (old && strcmp(old->why, why) == 0)
		return false;
	note = malloc(sizeof(*note) + what_size + why_size);
	if (!note)
		return true;
	memcpy(note->what, what, what_size);
	note->why = memcpy(note->what + what_size, why, why_size);
	TAILQ_INSERT_TAIL(&notes->list, note, link);
	notes->n++;
	if (old)
		remove_note(notes, old);
	return true;
}

static void log_problem(struct user_drops *user, const char *what, const char *why)
{
	time_t minute = time(NULL) / 60;

	if (minute != user->minute) {
		user->minute = minute;
		user->logged = 0;
	}
	if (user->logged < PROBLEMS_LOGGED_PER_MINUTE)
		log_warning("%s: %s", what, why);
	else if (user->logged == PROBLEMS_LOGGED_PER_MINUTE)
		log_warning("more such problems are not logged this minute; see statctl status");
	user->logged++;
}

void drops_problem(struct drops *drops, uid_t uid, const char *what, const char *why_format, ...)
{
	char why[TEXT_SIZE];
	va_list arguments;
	struct user_drops *user;

	va_start(arguments, why_format);
	(void)vsnprintf(why, sizeof(why), why_format, arguments);
	va_end(arguments);
	user = get_user(drops, uid, NULL);
	if (!user || !set_note(&user->problems, what, why))
		return;
	if (user->problems.n > PROBLEMS_PER_USER)
		remove_note(&user->problems, TAILQ_FIRST(&user->problems.list));
	log_problem(user, what, why);
}

void drops_problem_clear(struct drops *drops, uid_t uid, const char *what)
{
	struct user_drops *user = find_user(drops, uid);

	if (user)
		clear_note(&user->problems, what);
}

void drops_warn(struct drops *drops, const char *topic, const char *format, ...)
{
	char text[TEXT_SIZE];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	if (set_note(&drops->warnings, topic, text))
		log_warning("%s", text);
}

void drops_warn_clear(struct drops *drops, const char *topic)
{
	clear_note(&drops->warnings, topic);
}

static bool is_shown(const struct user_drops *user, const struct caller *caller)
{
	if (user->uid == DROPS_DAEMON || caller->sees_all)
		return true;
	return (user->unit || !uid_is_dynamic(user->uid)) &&
	       caller_sees_unit(caller, user->uid, user->unit);
}

/* With `app` NULL, those of all users and apps. */
static void visit_sums(const struct drops *drops, const struct caller *caller, uid_t uid,
		       const char *app, bool with_closed, drops_visitor *visit, void *context)
{
	struct user_drops sums = { 0 };

	for (const struct user_drops *user = drops->users; user; user = user->next) {
		if ((app && user->uid != uid) || !is_shown(user, caller))
			continue;
		for (size_t i = find_count(user, app, "");
		     app ? is_of_app(user, i, app) : i < user->n_counts; i++) {
			const struct drop_count *count = &user->counts[i];
			bool is_closed = count->cause[0] == CLOSED[0];

			if (with_closed || !is_closed)
				add_count(&sums, NULL, count->cause + is_closed, count->value);
		}
	}
	for (size_t i = 0; i < sums.n_counts; i++) {
		visit(context, sums.counts[i].cause, sums.counts[i].value);
		free_count(&sums.counts[i]);
	}
	free(sums.counts);
}

void drops_each_total(const struct drops *drops, const struct caller *caller, drops_visitor *visit,
		      void *context)
{
	visit_sums(drops, caller, 0, NULL, true, visit, context);
}

void drops_each_of_app(const struct drops *drops, const struct caller *caller, uid_t uid,
		       const char *app, drops_visitor *visit, void *context)
{
	visit_sums(drops, caller, uid, app, true, visit, context);
}

void drops_each_exported(const struct drops *drops, const struct caller *caller, uid_t uid,
			 const char *app, drops_visitor *visit, void *context)
{
	visit_sums(drops, caller, uid, app, false, visit, context);
}

size_t drops_count_problems(const struct drops *drops, const struct caller *caller)
{
	size_t n = 0;

	for (const struct user_drops *user = drops->users; user; user = user->next)
		n += is_shown(user, caller) ? user->problems.n : 0;
	return n;
}

size_t drops_count_warnings(const struct drops *drops)
{
	return drops->warnings.n;
}

static void emit_count(void *out, const char *cause, uint64_t count)
{
	emit_uint(out, cause, count);
}

void drops_emit(const struct drops *drops, const struct caller *caller, struct emit *out)
{
	const struct note *note;

	emit_object(out, "dropped");
	drops_each_total(drops, caller, emit_count, out);
	emit_end(out);
	emit_list(out, "problems");
	for (const struct user_drops *user = drops->users; user; user = user->next) {
		if (!is_shown(user, caller))
			continue;
		TAILQ_FOREACH(note, &user->problems.list, link) {
			emit_object(out, NULL);
			emit_string(out, "what", note->what);
			emit_string(out, "why", note->why);
			emit_end(out);
		}
	}
	emit_end(out);
	emit_list(out, "warnings");
	TAILQ_FOREACH(note, &drops->warnings.list, link)
		emit_string(out, NULL, note->why);
	emit_end(out);
}
