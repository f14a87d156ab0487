/* base/emit.c: writes JSON. */
#include "base/emit.h"

#include "base/utf8.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DEPTH_MAX 16
#define ESCAPE_MAX 6 /* \u001b */

struct emit {
	bool failed;
	unsigned depth;

	struct buffer text;
	size_t value_start; /* Of the outermost value; SIZE_MAX once a part has been taken. */
	bool needs_comma;
	char closers[DEPTH_MAX];
};

struct emit *emit_new_text(void)
{
	return calloc(1, sizeof(struct emit));
}

void emit_free(struct emit *out)
{
	if (!out)
		return;
	buffer_done(&out->text);
	free(out);
}

bool emit_failed(const struct emit *out)
{
	return out->failed || out->text.failed;
}

unsigned emit_depth(const struct emit *out)
{
	return out->depth;
}

bool emit_restart(struct emit *out)
{
	if (out->value_start == SIZE_MAX)
		return false;
	buffer_truncate(&out->text, out->value_start);
	out->depth = 0;
	out->needs_comma = out->failed = out->text.failed = false;
	return true;
}

const char *emit_text(const struct emit *out, size_t *ret_size)
{
	*ret_size = out->text.size;
	return out->text.data ? out->text.data : "";
}

void emit_clear(struct emit *out)
{
	buffer_truncate(&out->text, 0);
	out->value_start = out->depth > 0 ? SIZE_MAX : 0;
}

static int put_dumped(const char *text, size_t size, void *buffer)
{
	buffer_add(buffer, text, size);
	return 0;
}

static inline bool is_plain(char c)
{
	return (unsigned char)(c - ' ') < 0x7f - ' ' && c != '"' && c != '\\';
}

static char *put_hex(char *at, const char *prefix, unsigned char byte)
{
	at = stpcpy(at, prefix);
	*at++ = "0123456789abcdef"[byte >> 4];
	*at++ = "0123456789abcdef"[byte & 15];
	return at;
}

/* Writes the character at *text, which is not plain, and moves past it. */
static char *put_character(char *at, const char **text, const char *end)
{
	const unsigned char *c = (const unsigned char *)*text;
	size_t length = *c < 0x80 ? 1 : utf8_length(*text, (size_t)(end - *text));

	*text += length ? length : 1;
	if (length == 0)
		return put_hex(at, "\\\\x", *c);
	if (*c == '"' || *c == '\\')
		return stpcpy(at, *c == '"' ? "\\\"" : "\\\\");
	if (*c == '\n' || *c == '\t')
		return stpcpy(at, *c == '\n' ? "\\n" : "\\t");
	/* U+0080 to U+009F steer some terminals, as ESC does. */
	if (length == 1 || (c[0] == 0xc2 && c[1] < 0xa0))
		return put_hex(at, "\\u00", c[length - 1]);
	return mempcpy(at, c, length);
}

void emit_escaped(struct buffer *out, const char *text, size_t length)
{
	char *at = buffer_reserve(out, ESCAPE_MAX * length);
	const char *end = text + length;

	if (!at)
		return;
	while (text < end) {
		if (is_plain(*text))
			*at++ = *text++;
		else
			at = put_character(at, &text, end);
	}
	buffer_commit(out, at);
}

void emit_quoted(struct buffer *out, const char *text)
{
	buffer_add_byte(out, '"');
	emit_escaped(out, text, strlen(text));
	buffer_add_byte(out, '"');
}

static void put_key(struct emit *out, const char *key)
{
	if (out->needs_comma)
		buffer_add_byte(&out->text, ',');
	out->needs_comma = true;
	if (key) {
		emit_quoted(&out->text, key);
		buffer_add_byte(&out->text, ':');
	}
}

void emit_json(struct emit *out, const char *key, json_t *value)
{
	put_key(out, key);
	if (json_dump_callback(value, put_dumped, &out->text, JSON_COMPACT | JSON_ENCODE_ANY) < 0)
		out->failed = true;
	json_decref(value);
}

static void open_container(struct emit *out, const char *key, const char brackets[2])
{
	if (out->depth == DEPTH_MAX) {
		out->failed = true;
		return;
	}
	put_key(out, key);
	buffer_add_byte(&out->text, brackets[0]);
	out->closers[out->depth++] = brackets[1];
	out->needs_comma = false;
}

void emit_object(struct emit *out, const char *key)
{
	open_container(out, key, "{}");
}

void emit_list(struct emit *out, const char *key)
{
	open_container(out, key, "[]");
}

void emit_end(struct emit *out)
{
	if (out->depth == 0) {
		out->failed = true;
		return;
	}
	out->depth--;
	buffer_add_byte(&out->text, out->closers[out->depth]);
	out->needs_comma = out->depth > 0;
	if (out->depth > 0)
		return;
	buffer_add_byte(&out->text, '\n');
	if (!emit_failed(out))
		out->value_start = out->text.size;
}

void emit_verbatim(struct emit *out, const char *key, const char *json)
{
	put_key(out, key);
	buffer_add_text(&out->text, json);
}

void emit_null(struct emit *out, const char *key)
{
	emit_verbatim(out, key, "null");
}

void emit_bool(struct emit *out, const char *key, bool value)
{
	emit_verbatim(out, key, value ? "true" : "false");
}

void emit_int(struct emit *out, const char *key, int64_t value)
{
	put_key(out, key);
	buffer_add_int(&out->text, value);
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
	} else {
		put_key(out, key);
		buffer_add_real(&out->text, value);
	}
}

void emit_string(struct emit *out, const char *key, const char *value)
{
	if (!value) {
		emit_null(out, key);
	} else {
		put_key(out, key);
		emit_quoted(&out->text, value);
	}
}
