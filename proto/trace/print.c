/* proto/trace/print.c: writes trace records as JSON. */
#include "proto/trace/print.h"

#include <stdlib.h>

static void print_text_value(struct buffer *out, const struct value *value)
{
	char text[VALUE_TEXT_SIZE];

	buffer_add_byte(out, '"');
	if (value->cut || memchr(value->bytes, '\0', value->length))
		emit_escaped(out, text, value_text(value, text));
	else
		emit_escaped(out, value->bytes, value->length);
	buffer_add_byte(out, '"');
}

static void print_value(struct buffer *out, const struct value *value)
{
	if (value->type == SHM_FIELD_INT)
		buffer_add_int(out, value->integer);
	else if (value->type == SHM_FIELD_UINT)
		buffer_add_uint(out, value->natural);
	else if (value_is_null(value))
		buffer_add_text(out, "null");
	else if (value->type == SHM_FIELD_STR)
		print_text_value(out, value);
	else
		buffer_add_real(out, value->real);
}

/* A field's name is an identifier, which needs no escape. */
static void print_key(struct buffer *out, const struct shm_field *field, bool is_first)
{
	char *at = buffer_reserve(out, field->name_length + sizeof(",\"\":"));

	if (!at)
		return;
	if (!is_first)
		*at++ = ',';
	*at++ = '"';
	at = mempcpy(at, field->name, field->name_length);
	buffer_commit(out, mempcpy(at, "\":", 2));
}

void print_member(struct buffer *out, const struct shm_field *field, const struct value *value,
		  bool is_first)
{
	print_key(out, field, is_first);
	print_value(out, value);
}

void print_fields(struct buffer *out, const struct chunk_view *view, const struct shm_trace *record)
{
	const struct shm_field *fields = view->series[record->series].fields;
	struct value values[SHM_FIELDS_MAX];
	size_t n = record_values(view, record, values);

	for (size_t i = 0; i < n; i++)
		print_member(out, &fields[i], &values[i], i == 0);
}

void print_labels(struct buffer *out, const struct definition *definition, bool is_first)
{
	struct shm_label labels[SHM_LABELS_MAX];
	size_t n = definition->n_labels ? definition_labels(definition, labels) : 0;

	if (n > 0 && !is_first)
		buffer_add_text(out, ",");
	for (size_t i = 0; i < n; i++) {
		buffer_add_text(out, i == 0 ? "\"labels\":{" : ",");
		emit_quoted(out, labels[i].key);
		buffer_add_text(out, ":");
		emit_quoted(out, labels[i].value);
	}
	if (n > 0)
		buffer_add_text(out, "}");
}

struct print_memo *print_remember(struct buffer *out, size_t start)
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

static void print_writer(struct buffer *out, const struct chunk_view *view)
{
	buffer_add_text(out, ",\"app\":");
	emit_quoted(out, view->names[CHUNK_APP]);
	buffer_add_text(out, ",\"pid\":");
	buffer_add_int(out, view->chunk->pid);
	buffer_add_text(out, ",\"tid\":");
	if (view->chunk->tid)
		buffer_add_int(out, view->chunk->tid);
	else
		buffer_add_text(out, "null");
}

static void print_times(struct buffer *out, uint64_t time, const struct trace_origin *origin)
{
	uint64_t microseconds;
	char fraction[] = ".000000";

	buffer_add_text(out, "\"time_ns\":");
	buffer_add_uint(out, time);
	if (!origin)
		return;
	microseconds = (time + (uint64_t)origin->wall_offset_ns) / 1000;
	for (char *digit = strchr(fraction, '\0') - 1; digit > fraction;
	     digit--, microseconds /= 10)
		*digit = (char)('0' + microseconds % 10);
	buffer_add_text(out, ",\"time\":");
	buffer_add_uint(out, microseconds);
	buffer_add_text(out, fraction);
}

static void print_host(struct buffer *out, const struct trace_origin *origin)
{
	if (!origin)
		return;
	buffer_add_text(out, ",\"host\":");
	emit_quoted(out, origin->host);
}

/* It has no "name", so that nothing that picks lines by name takes it for a record. */
static void print_loss(struct buffer *out, const struct chunk_view *view,
		       const struct shm_trace *record, const struct trace_origin *origin)
{
	buffer_add_text(out, "{\"lost\":");
	buffer_add_uint(out, record->payload[0]);
	buffer_add_text(out, ",");
	print_times(out, record->time, origin);
	print_host(out, origin);
	buffer_add_text(out, ",\"cause\":");
	emit_quoted(out, loss_name((enum loss)record->payload[1]));
	if (view->chunk->pid)
		print_writer(out, view);
	if (record->series != RECORD_NO_SERIES) {
		buffer_add_text(out, ",\"of\":");
		emit_quoted(out, view->series[record->series].name);
	}
	buffer_add_text(out, "}\n");
}

static void print_identity(struct buffer *out, const struct chunk_view *view,
			   struct chunk_series *series, const struct trace_origin *origin)
{
	const struct print_memo *memo = series->memo;
	size_t start = out->size;

	if (memo) {
		buffer_add(out, memo->text, memo->size);
		return;
	}
	print_host(out, origin);
	print_writer(out, view);
	buffer_add_text(out, ",\"name\":");
	emit_quoted(out, series->name);
	buffer_add_text(out, ",\"kind\":");
	emit_quoted(out, shm_kind_name(series->definition->kind));
	print_labels(out, series->definition, false);
	buffer_add_text(out, ",\"fields\":{");
	series->memo = print_remember(out, start);
}

void print_line(struct buffer *out, struct chunk_view *view, const struct shm_trace *record,
		const struct trace_origin *origin)
{
	if (record->type == RECORD_GONE)
		return;
	if (record->type == RECORD_LOST) {
		print_loss(out, view, record, origin);
		return;
	}
	buffer_add_text(out, "{");
	print_times(out, record->time, origin);
	print_identity(out, view, &view->series[record->series], origin);
	print_fields(out, view, record);
	buffer_add_text(out, "}}\n");
}
