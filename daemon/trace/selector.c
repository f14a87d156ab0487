/* daemon/trace/selector.c: builds, compares, writes and saves selectors. */
#include "daemon/trace/selector.h"

#include "base/pattern.h"
#include "base/units.h"

#include <errno.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>

static size_t string_size(const char *text)
{
	return text ? strlen(text) + 1 : 0;
}

static size_t list_text_size(struct request_list list)
{
	size_t size = 0;

	for (size_t i = 0; i < list.n; i++)
		size += string_size(list.items[i]);
	return size;
}

static const char *copy_string(char **room, const char *text)
{
	char *copy = *room;

	if (!text)
		return NULL;
	*room = mempcpy(copy, text, string_size(text));
	return copy;
}

static struct request_list copy_list(const char **items, char **room, struct request_list list)
{
	for (size_t i = 0; i < list.n; i++)
		items[i] = copy_string(room, list.items[i]);
	return (struct request_list){ items, list.n };
}

struct selector *selector_new(const struct scope *scope, struct request_list match,
			      struct request_list exclude)
{
	const char *everything = "*", **items;
	struct selector *selector;
	size_t text_size;
	char *room;

	if (match.n == 0)
		match = (struct request_list){ &everything, 1 };
	text_size = list_text_size(match) + list_text_size(exclude) + string_size(scope->app) +
		    string_size(scope->systemd_unit);
	selector = malloc(sizeof(*selector) + (match.n + exclude.n) * sizeof(*items) + text_size);
	if (!selector)
		return NULL;
	items = (const char **)(selector + 1);
	room = (char *)(items + match.n + exclude.n);
	selector->scope = *scope;
	selector->scope.app = copy_string(&room, scope->app);
	selector->scope.systemd_unit = copy_string(&room, scope->systemd_unit);
	selector->match = copy_list(items, &room, match);
	selector->exclude = copy_list(items + match.n, &room, exclude);
	selector->text_size = text_size;
	return selector;
}

struct scope scope_of_caller(const struct caller *caller)
{
	if (caller->sees_all)
		return (struct scope){ .uid = SELECTOR_ANY_UID };
	return (struct scope){ .uid = caller->uid,
			       .systemd_unit =
				       uid_is_dynamic(caller->uid) ? caller->systemd_unit : NULL };
}

bool scope_concerns(const struct scope *scope, const struct caller *caller)
{
	if (scope->systemd_unit)
		return caller_sees_unit(caller, scope->uid, scope->systemd_unit);
	return scope->uid == SELECTOR_ANY_UID || caller_sees(caller, scope->uid);
}

static int find_user(const char *user, const struct caller *caller, uid_t *ret,
		     char why[REQUEST_WHY_SIZE])
{
	const struct passwd *entry;
	int64_t number;

	if (units_parse_integer(user, &number) < 0 || number < 0 || number >= UINT32_MAX) {
		entry = getpwnam(user);
		if (!entry)
			return explain(why, -ENOENT, "user: there is no user \"%.64s\"", user);
		number = entry->pw_uid;
	}
	if (!caller_sees(caller, (uid_t)number))
		return explain(why, -EPERM,
			       "user: only root and the group _statd may name another user");
	*ret = (uid_t)number;
	return 0;
}

int selector_of_request(const struct request *request, const struct caller *caller,
			struct selector **ret, char why[REQUEST_WHY_SIZE])
{
	struct scope scope = scope_of_caller(caller);
	int r = request->user ? find_user(request->user, caller, &scope.uid, why) : 0;
	struct selector *selector;

	if (r < 0)
		return r;
	scope.pid = request->pid;
	scope.app = request->app;
	selector = selector_new(&scope, request->match, request->exclude);
	if (!selector)
		return explain(why, -ENOMEM, "out of memory");
	if (selector->text_size > SELECTOR_TEXT_MAX) {
		free(selector);
		return explain(why, -E2BIG, "the patterns take more than %u bytes",
			       SELECTOR_TEXT_MAX);
	}
	*ret = selector;
	return 0;
}

static bool text_holds(const char *wide, const char *narrow)
{
	return !wide || (narrow && strcmp(wide, narrow) == 0);
}

bool scope_holds(const struct scope *wide, const struct scope *narrow)
{
	return (wide->uid == SELECTOR_ANY_UID || wide->uid == narrow->uid) &&
	       (!wide->pid || wide->pid == narrow->pid) && text_holds(wide->app, narrow->app) &&
	       text_holds(wide->systemd_unit, narrow->systemd_unit);
}

static bool any_matches(struct request_list patterns, const struct shm_subject *subject)
{
	for (size_t i = 0; i < patterns.n; i++)
		if (pattern_match(patterns.items[i], subject->name, subject->labels,
				  subject->n_labels))
			return true;
	return false;
}

bool selector_selects(const struct selector *selector, const struct shm_subject *subject)
{
	const struct scope writer = { subject->uid, subject->pid, subject->app,
				      subject->systemd_unit };

	return scope_holds(&selector->scope, &writer) && any_matches(selector->match, subject) &&
	       !any_matches(selector->exclude, subject);
}

static bool pattern_covers(const char *wide, const char *narrow)
{
	size_t length = pattern_prefix_length(wide);

	if (strcmp(wide, narrow) == 0)
		return true;
	if (strncmp(wide, narrow, length) != 0)
		return false;
	if (wide[length] != '\0')
		return strcmp(wide + length, "*") == 0;
	return wide[length - 1] == '.' || narrow[length] == '.' || narrow[length] == '{';
}

static bool list_has(struct request_list list, const char *item)
{
	for (size_t i = 0; i < list.n; i++)
		if (strcmp(list.items[i], item) == 0)
			return true;
	return false;
}

bool selector_covers(const struct selector *wide, const struct selector *narrow)
{
	if (!scope_holds(&wide->scope, &narrow->scope) ||
	    !pattern_covers(wide->match.items[0], narrow->match.items[0]))
		return false;
	for (size_t i = 0; i < wide->exclude.n; i++)
		if (!list_has(narrow->exclude, wide->exclude.items[i]))
			return false;
	return true;
}

static bool scopes_may_overlap(const struct scope *a, const struct scope *b)
{
	return (a->uid == SELECTOR_ANY_UID || b->uid == SELECTOR_ANY_UID || a->uid == b->uid) &&
	       (!a->pid || !b->pid || a->pid == b->pid) &&
	       (!a->app || !b->app || strcmp(a->app, b->app) == 0);
}

bool selector_may_overlap(const struct selector *a, const struct selector *b)
{
	size_t a_length = pattern_prefix_length(a->match.items[0]);
	size_t b_length = pattern_prefix_length(b->match.items[0]);

	return scopes_may_overlap(&a->scope, &b->scope) &&
	       strncmp(a->match.items[0], b->match.items[0],
		       a_length < b_length ? a_length : b_length) == 0;
}

/* A well-formed pattern has a tab or a newline only within quotes, where its escape means the same,
 * unless a backslash that stands for itself comes just before. */
static void write_field(const char *key, const char *text, bool is_pattern, FILE *out)
{
	(void)fprintf(out, "\t%s=", key);
	for (; *text; text++) {
		if (*text == '\t' || *text == '\n') {
			(void)fputs(*text == '\t' ? "\\t" : "\\n", out);
		} else if (*text == '\\' && (!is_pattern || strspn(text + 1, "\\\t\n") > 0)) {
			(void)fputs("\\\\", out);
			text += is_pattern && text[1] == '\\';
		} else {
			(void)fputc(*text, out);
		}
	}
}

void selector_write(const struct selector *selector, const char *action, pid_t own_pid, FILE *out)
{
	(void)fputs(action, out);
	if (selector->scope.uid != SELECTOR_ANY_UID)
		(void)fprintf(out, "\tuid=%u", (unsigned)selector->scope.uid);
	if (selector->scope.pid)
		(void)fprintf(out, "\tpid=%d", (int)own_pid);
	if (selector->scope.app)
		write_field("app", selector->scope.app, false, out);
	for (size_t i = 0; i < selector->match.n; i++)
		write_field("match", selector->match.items[i], true, out);
	for (size_t i = 0; i < selector->exclude.n; i++)
		write_field("exclude", selector->exclude.items[i], true, out);
	(void)fputc('\n', out);
}

static void save_optional(const char *text, struct buffer *out)
{
	encode_bool(out, text != NULL);
	if (text)
		encode_string(out, text);
}

static const char *load_optional(struct decoder *in)
{
	return decode_bool(in) ? decode_string(in) : NULL;
}

static void save_list(struct request_list list, struct buffer *out)
{
	encode_uint(out, list.n);
	for (size_t i = 0; i < list.n; i++)
		encode_string(out, list.items[i]);
}

void selector_save(const struct selector *selector, struct buffer *out)
{
	encode_uint(out, selector->scope.uid);
	encode_int(out, selector->scope.pid);
	save_optional(selector->scope.app, out);
	save_optional(selector->scope.systemd_unit, out);
	save_list(selector->match, out);
	save_list(selector->exclude, out);
}

/* The items are to be freed, and point into the decoder. */
static struct request_list load_list(struct decoder *in)
{
	struct request_list list = { .n = decode_count(in) };

	list.items = calloc(list.n + 1, sizeof(*list.items));
	if (!list.items) {
		decoder_fail(in, -ENOMEM);
		return (struct request_list){ 0 };
	}
	for (size_t i = 0; i < list.n; i++) {
		list.items[i] = decode_string(in);
		if (pattern_fault(list.items[i]))
			decoder_fail(in, -EBADMSG);
	}
	return list;
}

struct selector *selector_load(struct decoder *in)
{
	struct request_list match, exclude;
	struct selector *selector = NULL;
	struct scope scope;

	scope.uid = decode_u32(in);
	scope.pid = decode_i32(in);
	scope.app = load_optional(in);
	scope.systemd_unit = load_optional(in);
	match = load_list(in);
	exclude = load_list(in);
	if (!in->error)
		selector = selector_new(&scope, match, exclude);
	if (!selector)
		decoder_fail(in, -ENOMEM);
	free(match.items);
	free(exclude.items);
	return selector;
}
