/* ctl/client/saved_scanner.c: walks JSON text, and builds values only where they are wanted. */
#include "ctl/client/saved_scanner.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define DEPTH_MAX 64

static json_t *walk(struct scanner *scanner, bool load, const char *only_key);

static inline char peek(struct scanner *scanner)
{
	while (*scanner->at == ' ' || *scanner->at == '\n' || *scanner->at == '\r' ||
	       *scanner->at == '\t')
		scanner->at++;
	return *scanner->at;
}

static inline bool take(struct scanner *scanner, char sign)
{
	if (peek(scanner) != sign)
		return false;
	scanner->at++;
	return true;
}

static inline void expect(struct scanner *scanner, char sign)
{
	scanner->failed = scanner->failed || !take(scanner, sign);
}

static inline bool next_inside(struct scanner *scanner, bool first, char opener, char closer)
{
	if (first)
		expect(scanner, opener);
	if (scanner->failed || take(scanner, closer))
		return false;
	if (!first)
		expect(scanner, ',');
	return !scanner->failed;
}

bool scanner_next_item(struct scanner *scanner, bool first)
{
	return next_inside(scanner, first, '[', ']');
}

/* Returns where its text starts, after the quote. */
static inline const char *skip_string(struct scanner *scanner)
{
	const char *start, *at;

	expect(scanner, '"');
	if (scanner->failed)
		return scanner->at;
	for (start = at = scanner->at; *at != '"' && (unsigned char)*at >= ' '; at++)
		at += at[0] == '\\' && at[1];
	scanner->failed = *at != '"';
	scanner->at = at + !scanner->failed;
	return start;
}

static json_t *load_string(const char *start, size_t length)
{
	if (memchr(start, '\\', length))
		return json_loadb(start - 1, length + 2, JSON_DECODE_ANY, NULL);
	return json_stringn(start, length);
}

static json_t *walk_number(struct scanner *scanner, bool load)
{
	const char *start = scanner->at, *at = start;
	json_int_t whole;
	char *end;
	double real;

	while ((*at >= '0' && *at <= '9') || *at == '.' || *at == '-' || *at == '+' || *at == 'e' ||
	       *at == 'E')
		at++;
	scanner->at = at;
	scanner->failed = at == start;
	if (!load || scanner->failed)
		return NULL;
	errno = 0;
	whole = strtoll(start, &end, 10);
	if (end == at && errno == 0)
		return json_integer(whole);
	real = strtod(start, &end);
	return end == at ? json_real(real) : NULL;
}

static json_t *walk_word(struct scanner *scanner, const char *word, json_t *meaning)
{
	scanner->failed = strncmp(scanner->at, word, strlen(word)) != 0;
	scanner->at += scanner->failed ? 0 : strlen(word);
	return meaning;
}

static json_t *walk_list(struct scanner *scanner, bool load)
{
	json_t *list = load ? json_array() : NULL;

	for (bool first = true; scanner_next_item(scanner, first); first = false) {
		json_t *item = walk(scanner, load, NULL);

		if (item)
			(void)json_array_append_new(list, item);
	}
	return list;
}

static bool spells(const char *key, size_t length, const char *word)
{
	return strlen(word) == length && memcmp(key, word, length) == 0;
}

static void load_member(struct scanner *scanner, json_t *object, const char *key, size_t length)
{
	json_t *name = load_string(key, length), *value;

	if (spells(key, length, "rows") && peek(scanner) == '[') {
		value = json_pack("[I]", (json_int_t)(scanner->at - scanner->text));
		(void)walk(scanner, false, NULL);
	} else {
		value = walk(scanner, true, spells(key, length, "over") ? scanner->horizon : NULL);
	}
	if (json_object_set_new_nocheck(object, json_string_value(name), value) < 0)
		scanner->failed = true;
	json_decref(name);
}

/* Steps over an object by its braces alone. It is most of a row, and was checked with the file. */
static void skip_object(struct scanner *scanner)
{
	const char *at = scanner->at;

	for (unsigned depth = 0; *at; at++) {
		if (*at == '"')
			for (at++; *at && *at != '"'; at++)
				at += at[0] == '\\' && at[1];
		depth += *at == '{';
		if (!*at || (*at == '}' && --depth == 0))
			break;
	}
	scanner->failed = !*at;
	scanner->at = at + !scanner->failed;
}

static json_t *walk_object(struct scanner *scanner, bool load, const char *only_key)
{
	json_t *object = load ? json_object() : NULL;

	for (bool first = true; next_inside(scanner, first, '{', '}'); first = false) {
		const char *key = skip_string(scanner);
		size_t length = (size_t)(scanner->at - key) - 1;

		expect(scanner, ':');
		if (scanner->failed)
			break;
		if (load && (!only_key || spells(key, length, only_key)))
			load_member(scanner, object, key, length);
		else if (load && peek(scanner) == '{')
			skip_object(scanner);
		else
			(void)walk(scanner, false, NULL);
	}
	return object;
}

/* Returns NULL unless it is to `load` the value. */
static json_t *walk(struct scanner *scanner, bool load, const char *only_key)
{
	char sign = peek(scanner);
	json_t *value = NULL;

	if (++scanner->depth > DEPTH_MAX) {
		scanner->failed = true;
	} else if (sign == '{') {
		value = walk_object(scanner, load, only_key);
	} else if (sign == '[') {
		value = walk_list(scanner, load);
	} else if (sign == '"') {
		const char *start = skip_string(scanner);

		if (load && !scanner->failed)
			value = load_string(start, (size_t)(scanner->at - start) - 1);
	} else if (sign == 't') {
		value = walk_word(scanner, "true", json_true());
	} else if (sign == 'f') {
		value = walk_word(scanner, "false", json_false());
	} else if (sign == 'n') {
		value = walk_word(scanner, "null", json_null());
	} else {
		value = walk_number(scanner, load);
	}
	scanner->depth--;
	scanner->failed |= load && !value;
	if (load && !scanner->failed)
		return value;
	json_decref(value);
	return NULL;
}

json_t *scanner_load(struct scanner *scanner)
{
	return walk(scanner, true, NULL);
}
