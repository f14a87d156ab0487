#include "proto/trace/print.h"

#include "base/digits.h"

#include <stdlib.h>

#define ESCAPE_MAX 6 /* \u001b */

void print_done(struct print *out)
{
	free(out->data);
	*out = (struct print){ 0 };
}

bool print_grow(struct print *out, size_t more)
{
	size_t capacity = 2 * (out->size + more) + 64;
	char *data = realloc(out->data, capacity);

	if (!data) {
		out->failed = true;
		return false;
	}
	out->data = data;
	out->capacity = capacity;
	return true;
}

static char *end_of(const struct print *out)
{
	return out->data + out->size;
}

static void move_end(struct print *out, const char *end)
{
	out->size = (size_t)(end - out->data);
}

void print_uint(struct print *out, uint64_t value)
{
	if (print_room(out, DIGITS_MAX))
		move_end(out, digits_uint(end_of(out), value));
}

void print_int(struct print *out, int64_t value)
{
	if (print_room(out, DIGITS_MAX))
		move_end(out, digits_int(end_of(out), value));
}

static bool is_plain(unsigned char c)
{
	return c >= ' ' && c < 0x7f && c != '"' && c != '\\';
}

static char *put_control(char *at, unsigned char c)
{
	static const char hex[] = "0123456789abcdef";

	if (c == '\n' || c == '\t')
		return mempcpy(at, c == '\n' ? "\\n" : "\\t", 2);
	at = mempcpy(at, "\\u00", 4);
	*at++ = hex[c >> 4];
	*at++ = hex[c & 15];
	return at;
}

void print_escaped(struct print *out, const char *text, size_t length)
{
	const unsigned char *bytes = (const unsigned char *)text;
	char *at;

	if (!print_room(out, ESCAPE_MAX * length))
		return;
	at = end_of(out);
	for (size_t i = 0; i < length; i++) {
		unsigned char c = bytes[i];

		/* U+0080 to U+009F steer some terminals as ESC does. */
		if (c == 0xc2 && i + 1 < length && bytes[i + 1] < 0xa0) {
			at = put_control(at, bytes[++i]);
		} else if (c < ' ' || c == 0x7f) {
			at = put_control(at, c);
		} else {
			if (c == '"' || c == '\\')
				*at++ = '\\';
			*at++ = (char)c;
		}
	}
	move_end(out, at);
}

void print_string(struct print *out, const char *text)
{
	print_raw(out, "\"");
	print_escaped(out, text, strlen(text));
	print_raw(out, "\"");
}

/* Copies bytes that need no escape, as nearly all are; else does nothing. */
static bool print_if_plain(struct print *out, const char *bytes, size_t length)
{
	char *at;

	if (!print_room(out, length))
		return true;
	at = end_of(out);
	for (size_t i = 0; i < length; i++) {
		if (!is_plain((unsigned char)bytes[i]))
			return false;
		at[i] = bytes[i];
	}
	out->size += length;
	return true;
}

static void print_text_value(struct print *out, const struct value *value)
{
	char text[VALUE_TEXT_SIZE];

	print_raw(out, "\"");
	if (value->cut || !print_if_plain(out, value->bytes, value->length))
		print_escaped(out, text, value_text(value, text));
	print_raw(out, "\"");
}

static void print_value(struct print *out, const struct value *value)
{
	if (value->type == SHM_FIELD_INT)
		print_int(out, value->integer);
	else if (value->type == SHM_FIELD_UINT)
		print_uint(out, value->natural);
	else if (value_is_null(value))
		print_raw(out, "null");
	else if (value->type == SHM_FIELD_STR)
		print_text_value(out, value);
	else if (print_room(out, DIGITS_MAX))
		move_end(out, digits_real(end_of(out), value->real));
}

/* A field's name is an identifier, which needs no escape. */
static void print_key(struct print *out, const struct shm_field *field, bool is_first)
{
	char *at;

	if (!print_room(out, field->name_length + sizeof(",\"\":")))
		return;
	at = end_of(out);
	if (!is_first)
		*at++ = ',';
	*at++ = '"';
	at = mempcpy(at, field->name, field->name_length);
	move_end(out, mempcpy(at, "\":", 2));
}

void print_fields(struct print *out, const struct chunk_view *view, const struct shm_trace *record)
{
	const struct shm_field *fields = view->series[record->series].fields;
	struct value values[SHM_FIELDS_MAX];
	size_t n = record_values(view, record, values);

	for (size_t i = 0; i < n; i++) {
		print_key(out, &fields[i], i == 0);
		print_value(out, &values[i]);
	}
}

void print_labels(struct print *out, const struct definition *definition, bool is_first)
{
	struct shm_label labels[SHM_LABELS_MAX];
	size_t n = definition->n_labels ? definition_labels(definition, labels) : 0;

	if (n > 0 && !is_first)
		print_raw(out, ",");
	for (size_t i = 0; i < n; i++) {
		print_raw(out, i == 0 ? "\"labels\":{" : ",");
		print_string(out, labels[i].key);
		print_raw(out, ":");
		print_string(out, labels[i].value);
	}
	if (n > 0)
		print_raw(out, "}");
}

struct print_memo *print_remember(struct print *out, size_t start)
{
	size_t size = out->size - start;
	struct print_memo *memo = out->failed ? NULL : malloc(sizeof(*memo) + size);

	if (!memo) {
		out->failed = true;
		return NULL;
	}
	memo->size = size;
	memcpy(memo->text, out->data + start, size);
	return memo;
}

static void print_writer(struct print *out, const struct chunk_view *view)
{
	print_raw(out, ",\"app\":");
	print_string(out, view->names[CHUNK_APP]);
	print_raw(out, ",\"pid\":");
	print_int(out, view->chunk->pid);
	print_raw(out, ",\"tid\":");
	if (view->chunk->tid)
		print_int(out, view->chunk->tid);
	else
		print_raw(out, "null");
}

/* It has no "name", so that nothing that picks lines by name takes it for a record. */
static void print_loss(struct print *out, const struct chunk_view *view,
		       const struct shm_trace *record)
{
	print_raw(out, "{\"lost\":");
	print_uint(out, record->payload[0]);
	print_raw(out, ",\"time_ns\":");
	print_uint(out, record->time);
	print_raw(out, ",\"cause\":");
	print_string(out, loss_name((enum loss)record->payload[1]));
	if (view->chunk->pid)
		print_writer(out, view);
	if (record->series != RECORD_NO_SERIES) {
		print_raw(out, ",\"of\":");
		print_string(out, view->series[record->series].name);
	}
	print_raw(out, "}\n");
}

static void print_identity(struct print *out, const struct chunk_view *view,
			   struct chunk_series *series)
{
	const struct print_memo *memo = series->memo;
	size_t start = out->size;

	if (memo) {
		print_bytes(out, memo->text, memo->size);
		return;
	}
	print_writer(out, view);
	print_raw(out, ",\"name\":");
	print_string(out, series->name);
	print_raw(out, ",\"kind\":");
	print_string(out, shm_kind_name(series->definition->kind));
	print_labels(out, series->definition, false);
	print_raw(out, ",\"fields\":{");
	series->memo = print_remember(out, start);
}

void print_line(struct print *out, struct chunk_view *view, const struct shm_trace *record)
{
	if (record->type == RECORD_GONE)
		return;
	if (record->type == RECORD_LOST) {
		print_loss(out, view, record);
		return;
	}
	print_raw(out, "{\"time_ns\":");
	print_uint(out, record->time);
	print_identity(out, view, &view->series[record->series]);
	print_fields(out, view, record);
	print_raw(out, "}}\n");
}
