/* daemon/trace/rulebook.c: adds, prunes, saves and loads rules. */
#include "daemon/trace/rulebook.h"

#include <errno.h>
#include <stdlib.h>

static void rule_drop(struct series_rule *rule)
{
	if (!rule || --rule->references > 0)
		return;
	free(rule->selector);
	free(rule);
}

/* The rule for the change's index-th pattern, or NULL. */
static struct series_rule *rule_new(const struct rule_change *change, size_t index)
{
	const struct selector *all = change->selector;
	struct series_rule *rule = malloc(sizeof(*rule));

	if (!rule)
		return NULL;
	*rule = (struct series_rule){
		.references = 1,
		.on = change->on,
		.configured = change->owner == SELECTOR_ANY_UID,
		.owner = change->owner,
		.process = change->process,
		.selector = selector_new(&all->scope,
					 (struct request_list){ &all->match.items[index], 1 },
					 all->exclude),
	};
	if (rule->selector)
		return rule;
	free(rule);
	return NULL;
}

void rulebook_done(struct rulebook *book)
{
	for (size_t i = 0; i < book->n; i++)
		rule_drop(book->rules[i]);
	free(book->rules);
	*book = (struct rulebook){ .usual = book->usual };
}

/* Takes over the reference, even if it fails. Accepts NULL, as a failure. */
static int append(struct rulebook *book, struct series_rule *rule)
{
	struct series_rule **rules =
		rule ? reallocarray(book->rules, book->n + 1, sizeof(struct series_rule *)) : NULL;

	if (!rules) {
		rule_drop(rule);
		return -ENOMEM;
	}
	book->rules = rules;
	book->rules[book->n++] = rule;
	return 0;
}

static int append_shared(struct rulebook *book, const struct rulebook *from, bool with_configured)
{
	int r = 0;

	for (size_t i = 0; i < from->n && r == 0; i++) {
		if (from->rules[i]->configured && !with_configured)
			continue;
		from->rules[i]->references++;
		r = append(book, from->rules[i]);
	}
	return r;
}

/* Puts the draft in the book's place if r is 0, and else discards it. Returns r. */
static int commit(struct rulebook *book, struct rulebook *draft, int r)
{
	rulebook_done(r == 0 ? book : draft);
	if (r == 0)
		*book = *draft;
	return r;
}

int rulebook_copy(const struct rulebook *book, struct rulebook *ret)
{
	struct rulebook draft = { .usual = book->usual };

	*ret = draft;
	return commit(ret, &draft, append_shared(&draft, book, true));
}

bool rulebook_decides(const struct rulebook *book, const struct shm_subject *subject)
{
	for (size_t i = book->n; i-- > 0;)
		if (selector_selects(book->rules[i]->selector, subject))
			return book->rules[i]->on;
	return book->usual;
}

bool rulebook_decides_for_all(const struct rulebook *book, const struct shm_subject *subject)
{
	struct shm_subject one = *subject;

	for (size_t i = 0; i < book->n && subject->pid == 0; i++) {
		const struct series_rule *rule = book->rules[i];

		one.pid = rule->selector->scope.pid;
		if (one.pid && !rule->on && selector_selects(rule->selector, &one) &&
		    !rulebook_decides(book, &one))
			return false;
	}
	return rulebook_decides(book, subject);
}

static bool remove_if(struct rulebook *book,
		      bool (*goes)(const void *context, const struct series_rule *),
		      const void *context)
{
	size_t before = book->n;

	book->n = 0;
	for (size_t i = 0; i < before; i++) {
		if (!book->rules[i]->configured && goes(context, book->rules[i]))
			rule_drop(book->rules[i]);
		else
			book->rules[book->n++] = book->rules[i];
	}
	return book->n < before;
}

static bool is_covered(const void *selector, const struct series_rule *rule)
{
	return selector_covers(selector, rule->selector);
}

static bool changes_anything(const struct rulebook *book, const struct series_rule *rule)
{
	if (rule->on != book->usual)
		return true;
	for (size_t i = 0; i < book->n; i++)
		if (book->rules[i]->on != rule->on &&
		    selector_may_overlap(book->rules[i]->selector, rule->selector))
			return true;
	return false;
}

static int add_rule(struct rulebook *book, struct series_rule *rule)
{
	if (!rule)
		return -ENOMEM;
	remove_if(book, is_covered, rule->selector);
	if (changes_anything(book, rule))
		return append(book, rule);
	rule_drop(rule);
	return 0;
}

static int check_limits(const struct rulebook *book, uid_t owner)
{
	size_t count = 0, size = 0;

	for (size_t i = 0; i < book->n; i++) {
		if (book->rules[i]->owner == owner) {
			count++;
			size += book->rules[i]->selector->text_size;
		}
	}
	return count > RULES_PER_USER || size > SELECTOR_TEXT_MAX ? -E2BIG : 0;
}

int rulebook_add(struct rulebook *book, const struct rule_change *change)
{
	struct rulebook draft;
	int r = rulebook_copy(book, &draft);

	for (size_t i = 0; i < change->selector->match.n && r == 0; i++) {
		r = add_rule(&draft, rule_new(change, i));
		if (r == 0)
			r = check_limits(&draft, change->owner);
	}
	return commit(book, &draft, r);
}

static int append_each(struct rulebook *book, const struct rule_change *change)
{
	int r = 0;

	for (size_t i = 0; i < change->selector->match.n && r == 0; i++)
		r = append(book, rule_new(change, i));
	return r;
}

static int append_configured(struct rulebook *book, struct request_list patterns, bool on)
{
	const struct selector selector = { .scope.uid = SELECTOR_ANY_UID, .match = patterns };

	return append_each(book, &(struct rule_change){ .on = on,
							.owner = SELECTOR_ANY_UID,
							.selector = &selector });
}

int rulebook_configure(struct rulebook *book, struct request_list unusual,
		       struct request_list usual)
{
	struct rulebook draft = { .usual = book->usual };
	int r = append_configured(&draft, unusual, !book->usual);

	if (r == 0 && unusual.n > 0)
		r = append_configured(&draft, usual, book->usual);
	if (r == 0)
		r = append_shared(&draft, book, false);
	return commit(book, &draft, r);
}

struct process_test {
	bool (*is_gone)(void *context, uint64_t process);
	void *context;
};

static bool is_orphan(const void *context, const struct series_rule *rule)
{
	const struct process_test *test = context;

	return rule->selector->scope.pid && test->is_gone(test->context, rule->process);
}

bool rulebook_prune(struct rulebook *book, bool (*is_gone)(void *context, uint64_t process),
		    void *context)
{
	return remove_if(book, is_orphan, &(struct process_test){ is_gone, context });
}

void rule_emit_details(const struct series_rule *rule, struct emit *out)
{
	const struct selector *selector = rule->selector;

	emit_list(out, "exclude");
	for (size_t i = 0; i < selector->exclude.n; i++)
		emit_string(out, NULL, selector->exclude.items[i]);
	emit_end(out);
	emit_bool(out, "configured", rule->configured);
	if (selector->scope.uid != SELECTOR_ANY_UID)
		emit_uint(out, "uid", selector->scope.uid);
	if (selector->scope.app)
		emit_string(out, "app", selector->scope.app);
	if (selector->scope.pid)
		emit_int(out, "pid", selector->scope.pid);
}

void rule_change_save(const struct rule_change *change, struct buffer *out)
{
	encode_bool(out, change->on);
	encode_uint(out, change->owner);
	encode_uint(out, change->process);
	selector_save(change->selector, out);
}

struct selector *rule_change_load(struct decoder *in, struct rule_change *ret)
{
	struct selector *selector;

	ret->on = decode_bool(in);
	ret->owner = (uid_t)decode_below(in, SELECTOR_ANY_UID);
	ret->process = decode_uint(in);
	ret->selector = selector = selector_load(in);
	return selector;
}

void rulebook_save(const struct rulebook *book, struct buffer *out)
{
	size_t first = 0;

	while (first < book->n && book->rules[first]->configured)
		first++;
	encode_uint(out, book->n - first);
	for (size_t i = first; i < book->n; i++) {
		const struct series_rule *rule = book->rules[i];

		rule_change_save(&(struct rule_change){ rule->on, rule->owner, rule->process,
							rule->selector },
				 out);
	}
}

static bool is_any(const void *context, const struct series_rule *rule)
{
	(void)context;
	(void)rule;
	return true;
}

void rulebook_load(struct rulebook *book, struct decoder *in)
{
	remove_if(book, is_any, NULL);
	for (size_t n = in ? decode_count(in) : 0; n > 0 && !in->error; n--) {
		struct rule_change change;
		struct selector *selector = rule_change_load(in, &change);

		if (selector && append_each(book, &change) < 0)
			decoder_fail(in, -ENOMEM);
		free(selector);
	}
}
