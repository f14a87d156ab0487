#include "base/emit.h"

#include "base/digits.h"
#include "base/utf8.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DEPTH_MAX 16
#define FIRST_CAPACITY 1024

struct emit {
	bool is_tree;
	bool failed;
	unsigned depth;

	char *text;
	size_t size, capacity;
	size_t value_start; /* Of the outermost value; SIZE_MAX once a part has been taken. */
	bool needs_comma;
	char closers[DEPTH_MAX];

	json_t *root;
	json_t *containers[DEPTH_MAX]; /* Borrowed from root. */
};

struct emit *emit_new_text(void)
{
	return calloc(1, sizeof(struct emit));
}

struct emit *emit_new_tree(void)
{
	struct emit *out = emit_new_text();

	if (out)
		out->is_tree = true;
	return out;
}

void emit_free(struct emit *out)
{
	if (!out)
		return;
	json_decref(out->root);
	free(out->text);
	free(out);
}

bool emit_failed(const struct emit *out)
{
	return out->failed;
}

unsigned emit_depth(const struct emit *out)
{
	return out->depth;
}

bool emit_restart(struct emit *out)
{
	if (out->value_start == SIZE_MAX)
		return false;
	out->size = out->value_start;
	out->depth = 0;
	out->needs_comma = out->failed = false;
	return true;
}

const char *emit_text(const struct emit *out, size_t *ret_size)
{
	*ret_size = out->size;
	return out->text ? out->text : "";
}

void emit_clear(struct emit *out)
{
	out->size = 0;
	out->value_start = out->depth > 0 ? SIZE_MAX : 0;
}

json_t *emit_tree(const struct emit *out)
{
	return out->root;
}

static bool grow(struct emit *out, size_t more)
{
	size_t capacity = 2 * (out->size + more) + FIRST_CAPACITY;
	char *text = realloc(out->text, capacity);

	if (!text) {
		out->failed = true;
		return false;
	}
	out->text = text;
	out->capacity = capacity;
	return true;
}

/* Where `more` bytes may be written, or NULL. */
static inline char *room(struct emit *out, size_t more)
{
	return out->capacity - out->size > more || grow(out, more) ? out->text + out->size : NULL;
}

static inline void put(struct emit *out, const char *text, size_t size)
{
	char *place = room(out, size);

	if (place) {
		memcpy(place, text, size);
		out->size += size;
	}
}

static int put_dumped(const char *text, size_t size, void *out)
{
	put(out, text, size);
	return 0;
}

static void put_value(struct emit *out, json_t *value)
{
	if (json_dump_callback(value, put_dumped, out, JSON_COMPACT | JSON_ENCODE_ANY) < 0)
		out->failed = true;
	json_decref(value);
}

/* A new JSON string, whatever bytes the text has. */
static json_t *string_of(const char *text)
{
	size_t length = strlen(text), size = 4 * length + 1;
	json_t *string = json_stringn(text, length);
	char *escaped = string ? NULL : malloc(size);

	if (escaped) {
		(void)utf8_escape(escaped, size, text, length);
		string = json_string(escaped);
		free(escaped);
	}
	return string;
}

static inline bool is_plain(char c)
{
	return (unsigned char)(c - ' ') < 0x7f - ' ' && c != '"' && c != '\\';
}

/* Plain ASCII needs only its quotes. Anything else is left to jansson. */
static inline void put_string(struct emit *out, const char *text)
{
	char *place = room(out, strlen(text) + 2);
	size_t i = 0;

	if (!place)
		return;
	for (; is_plain(text[i]); i++)
		place[i + 1] = text[i];
	if (text[i] != '\0') {
		put_value(out, string_of(text));
		return;
	}
	place[0] = place[i + 1] = '"';
	out->size += i + 2;
}

static void put_key(struct emit *out, const char *key)
{
	if (out->needs_comma)
		put(out, ",", 1);
	out->needs_comma = true;
	if (key) {
		put_string(out, key);
		put(out, ":", 1);
	}
}

static void add_to_tree(struct emit *out, const char *key, json_t *value)
{
	json_t *name, *container = out->depth > 0 ? out->containers[out->depth - 1] : NULL;

	if (out->failed || !value) {
		json_decref(value);
		out->failed = true;
	} else if (!container) {
		json_decref(out->root);
		out->root = value;
	} else if (!key) {
		out->failed = json_array_append_new(container, value) < 0;
	} else if (utf8_valid(key, strlen(key))) {
		out->failed = json_object_set_new_nocheck(container, key, value) < 0;
	} else {
		name = string_of(key);
		out->failed = json_object_set_new(container, json_string_value(name), value) < 0;
		json_decref(name);
	}
}

void emit_json(struct emit *out, const char *key, json_t *value)
{
	if (out->is_tree) {
		add_to_tree(out, key, value);
		return;
	}
	put_key(out, key);
	put_value(out, value);
}

static void open_container(struct emit *out, const char *key, const char brackets[2],
			   json_t *(*make)(void))
{
	if (out->depth == DEPTH_MAX) {
		out->failed = true;
		return;
	}
	if (out->is_tree) {
		out->containers[out->depth] = make();
		add_to_tree(out, key, out->containers[out->depth]);
	} else {
		put_key(out, key);
		put(out, brackets, 1);
		out->closers[out->depth] = brackets[1];
		out->needs_comma = false;
	}
	out->depth++;
}

void emit_object(struct emit *out, const char *key)
{
	open_container(out, key, "{}", json_object);
}

void emit_list(struct emit *out, const char *key)
{
	open_container(out, key, "[]", json_array);
}

void emit_end(struct emit *out)
{
	if (out->depth == 0) {
		out->failed = true;
		return;
	}
	out->depth--;
	if (out->is_tree)
		return;
	put(out, &out->closers[out->depth], 1);
	out->needs_comma = out->depth > 0;
	if (out->depth > 0)
		return;
	put(out, "\n", 1);
	if (!out->failed)
		out->value_start = out->size;
}

static void emit_word(struct emit *out, const char *key, json_t *value, const char *word)
{
	if (out->is_tree) {
		add_to_tree(out, key, value);
		return;
	}
	put_key(out, key);
	put(out, word, strlen(word));
}

void emit_null(struct emit *out, const char *key)
{
	emit_word(out, key, json_null(), "null");
}

void emit_bool(struct emit *out, const char *key, bool value)
{
	emit_word(out, key, json_boolean(value), value ? "true" : "false");
}

void emit_int(struct emit *out, const char *key, int64_t value)
{
	if (out->is_tree) {
		add_to_tree(out, key, json_integer(value));
		return;
	}
	put_key(out, key);
	if (room(out, DIGITS_MAX))
		out->size = (size_t)(digits_int(out->text + out->size, value) - out->text);
}

void emit_uint(struct emit *out, const char *key, uint64_t value)
{
	if (value > INT64_MAX)
		emit_real(out, key, (double)value);
	else
		emit_int(out, key, (int64_t)value);
}

void emit_real(struct emit *out, const char *key, double value)
{
	if (!isfinite(value)) {
		emit_null(out, key);
	} else if (out->is_tree) {
		add_to_tree(out, key, json_real(value));
	} else {
		put_key(out, key);
		if (room(out, DIGITS_MAX))
			out->size = (size_t)(digits_real(out->text + out->size, value) - out->text);
	}
}

void emit_string(struct emit *out, const char *key, const char *value)
{
	if (!value) {
		emit_null(out, key);
	} else if (out->is_tree) {
		add_to_tree(out, key, string_of(value));
	} else {
		put_key(out, key);
		put_string(out, value);
	}
}
