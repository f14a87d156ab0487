/* base/pattern.c: parses patterns, and matches names and labels against them. */
#include "base/pattern.h"

#include <stdint.h>
#include <string.h>

struct pattern_span {
	const char *at;
	const char *end;
};

/* One key="value" of a pattern. */
struct condition {
	struct pattern_span key;
	struct pattern_span value;
	bool quoted;
	bool negated;
};

static size_t span_size(struct pattern_span span)
{
	return (size_t)(span.end - span.at);
}

static bool span_is(struct pattern_span span, const char *text)
{
	return strlen(text) == span_size(span) && memcmp(text, span.at, span_size(span)) == 0;
}

static bool is_blank(char c)
{
	return (unsigned char)c <= ' ' || c == 0x7f;
}

static bool is_wild(char c)
{
	return c == '*' || c == '?' || c == '[';
}

/* Takes c if it comes next. */
static bool take(struct pattern_span *span, char c)
{
	if (span->at == span->end || *span->at != c)
		return false;
	span->at++;
	return true;
}

static void skip_spaces(struct pattern_span *span)
{
	while (take(span, ' '))
		;
}

/* Takes one character of a span that is not empty. The results sort as code points do. */
static uint32_t take_character(struct pattern_span *span)
{
	uint32_t bytes = (unsigned char)*span->at++;

	for (int i = 1; i < 4 && span->at < span->end && (*span->at & 0xc0) == 0x80; i++)
		bytes = bytes << 8 | (unsigned char)*span->at++;
	return bytes;
}

/* Takes a class, whose '[' is taken already, and says whether it holds c. */
static const char *take_class(struct pattern_span *glob, uint32_t c, bool *ret)
{
	bool negated = take(glob, '!') || take(glob, '^');
	bool found = false;

	if (take(glob, ']'))
		return "has an empty []";
	while (!take(glob, ']')) {
		uint32_t low, high;

		if (glob->at == glob->end)
			return "has a [ with no ]";
		if (*glob->at == '[')
			return "has a [ within [...]; write a range such as [0-9]";
		low = high = take_character(glob);
		if (span_size(*glob) >= 2 && glob->at[1] != ']' && take(glob, '-'))
			high = take_character(glob);
		found |= low <= c && c <= high;
	}
	*ret = found != negated;
	return NULL;
}

static const char *glob_fault(struct pattern_span glob)
{
	for (const char *p = glob.at; p < glob.end; p++) {
		if (is_blank(*p))
			return "has a space or a control character, which no name has";
		if (*p == '}')
			return "has a } with no {";
	}
	while (glob.at < glob.end) {
		bool unused;
		const char *fault = *glob.at++ == '[' ? take_class(&glob, 0, &unused) : NULL;

		if (fault)
			return fault;
	}
	return NULL;
}

/* Matches one element other than '*' against one character. Neither span is empty. */
static bool glob_step(struct pattern_span *glob, struct pattern_span *name)
{
	uint32_t c = take_character(name);
	bool found = false;

	if (take(glob, '?'))
		return true;
	if (take(glob, '['))
		return !take_class(glob, c, &found) && found;
	return take_character(glob) == c;
}

/* Only the latest '*' is ever retried: whatever an earlier one could take, it can too. */
static bool glob_match(struct pattern_span glob, struct pattern_span name)
{
	struct pattern_span retry_name = name;
	const char *retry_glob = NULL;

	while (name.at < name.end) {
		if (take(&glob, '*')) {
			if (glob.at == glob.end)
				return true;
			retry_glob = glob.at;
			retry_name = name;
		} else if (glob.at == glob.end || !glob_step(&glob, &name)) {
			if (!retry_glob)
				return false;
			take_character(&retry_name);
			glob.at = retry_glob;
			name = retry_name;
		}
	}
	while (take(&glob, '*'))
		;
	return glob.at == glob.end;
}

static bool name_match(struct pattern_span glob, const char *name)
{
	size_t i;

	for (i = 0; i < span_size(glob); i++) {
		if (is_wild(glob.at[i]))
			return glob_match(glob, (struct pattern_span){ name, name + strlen(name) });
		if (!name[i] || name[i] != glob.at[i])
			return false;
	}
	return i == 0 || name[i] == '\0' || name[i] == '.' || name[i - 1] == '.';
}

static struct pattern_span take_word(struct pattern_span *rest, const char *stops)
{
	const char *start = rest->at;

	while (rest->at < rest->end && !is_blank(*rest->at) && !strchr(stops, *rest->at))
		rest->at++;
	return (struct pattern_span){ start, rest->at };
}

static const char *take_value(struct pattern_span *rest, struct condition *condition)
{
	condition->quoted = take(rest, '"');
	if (!condition->quoted) {
		condition->value = take_word(rest, ",{}\"");
		return NULL;
	}
	condition->value.at = rest->at;
	while (rest->at < rest->end && *rest->at != '"')
		rest->at += *rest->at == '\\' && span_size(*rest) > 1 ? 2 : 1;
	condition->value.end = rest->at;
	return take(rest, '"') ? NULL : "has a label value with no closing quote";
}

static const char *take_condition(struct pattern_span *rest, struct condition *ret)
{
	ret->key = take_word(rest, "=!,{}\"");
	skip_spaces(rest);
	ret->negated = take(rest, '!');
	if (take(rest, '~') || (span_size(*rest) >= 2 && memcmp(rest->at, "=~", 2) == 0))
		return "compares a label with ~, but only = and != are known";
	if (span_size(ret->key) == 0 || !take(rest, '='))
		return "has labels that are not written as {key=\"value\"}";
	skip_spaces(rest);
	return take_value(rest, ret);
}

/* Any other backslash stands for itself, as in the \xff of a mended value. */
static char take_unescaped(struct pattern_span *rest)
{
	char c = *rest->at++;

	if (c != '\\' || take(rest, '\\'))
		return c;
	if (take(rest, 'n'))
		return '\n';
	if (take(rest, 't'))
		return '\t';
	return take(rest, '"') ? '"' : '\\';
}

bool pattern_spells(const char *escaped, const char *end, const char *text)
{
	struct pattern_span rest = { escaped, end };

	while (rest.at < rest.end)
		if (!*text || *text++ != take_unescaped(&rest))
			return false;
	return !*text;
}

static bool condition_holds(const struct condition *condition, const struct shm_label *labels,
			    size_t n_labels)
{
	const char *value = "";

	for (size_t i = 0; i < n_labels; i++)
		if (span_is(condition->key, labels[i].key))
			value = labels[i].value;
	if (condition->quoted)
		return pattern_spells(condition->value.at, condition->value.end, value) !=
		       condition->negated;
	return span_is(condition->value, value) != condition->negated;
}

/* Reads the {...} of a pattern, if it has one. Returns its fault, or says whether it holds. */
static const char *check_labels(struct pattern_span rest, const struct shm_label *labels,
				size_t n_labels, bool *ret)
{
	*ret = true;
	if (!take(&rest, '{'))
		return NULL;
	for (skip_spaces(&rest); !take(&rest, '}'); skip_spaces(&rest)) {
		struct condition condition;
		const char *fault;

		if (rest.at == rest.end)
			return "has a { with no }";
		fault = take_condition(&rest, &condition);
		if (fault)
			return fault;
		*ret = *ret && condition_holds(&condition, labels, n_labels);
		skip_spaces(&rest);
		if (!take(&rest, ',') && rest.at < rest.end && *rest.at != '}')
			return "needs a comma between labels, or quotes around a value";
	}
	return rest.at == rest.end ? NULL : "has text after its }";
}

static const char *find_labels(const char *pattern, const char *end)
{
	const char *brace = memchr(pattern, '{', (size_t)(end - pattern));

	return brace ? brace : end;
}

const char *pattern_fault(const char *pattern)
{
	const char *end = pattern + strlen(pattern);
	const char *brace = find_labels(pattern, end);
	const char *fault = glob_fault((struct pattern_span){ pattern, brace });
	bool unused;

	if (pattern == end)
		return "is empty";
	return fault ? fault : check_labels((struct pattern_span){ brace, end }, NULL, 0, &unused);
}

bool pattern_match_span(const char *pattern, const char *end, const char *name,
			const struct shm_label *labels, size_t n_labels)
{
	struct pattern_span glob = { pattern, find_labels(pattern, end) };
	bool holds;

	return pattern < end && name_match(glob, name) && !glob_fault(glob) &&
	       !check_labels((struct pattern_span){ glob.end, end }, labels, n_labels, &holds) &&
	       holds;
}

bool pattern_match(const char *pattern, const char *name, const struct shm_label *labels,
		   size_t n_labels)
{
	return pattern_match_span(pattern, pattern + strlen(pattern), name, labels, n_labels);
}

size_t pattern_prefix_length(const char *pattern)
{
	return strcspn(pattern, "*?[{");
}

/* Returns false if it has more than `max` bytes. */
static bool copy_text(struct pattern_span text, bool escaped, char *out, size_t max)
{
	for (; text.at < text.end && max > 0; max--)
		if (escaped)
			*out++ = take_unescaped(&text);
		else
			*out++ = *text.at++;
	*out = '\0';
	return text.at == text.end;
}

bool pattern_equality(const char *pattern, size_t index, char key[SHM_NAME_MAX + 1],
		      char value[SHM_VALUE_MAX + 1])
{
	const char *end = pattern + strlen(pattern);
	struct pattern_span rest = { find_labels(pattern, end), end };
	struct condition condition;

	while (take(&rest, '{') || take(&rest, ',')) {
		skip_spaces(&rest);
		if (take_condition(&rest, &condition))
			break;
		if (!condition.negated && copy_text(condition.key, false, key, SHM_NAME_MAX) &&
		    copy_text(condition.value, condition.quoted, value, SHM_VALUE_MAX) &&
		    index-- == 0)
			return true;
		skip_spaces(&rest);
	}
	return false;
}
