/* proto/trace/chunk.c: checks and indexes chunks. */
#include "proto/trace/chunk.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static_assert(sizeof(struct chunk) == 64, "layout changed: bump FRAME_VERSION");
static_assert(SHM_FIELDS_MAX <= 32, "event_shape.strings has a bit for each field");

/* clang-format off */
#define FIELD(name, type) { name, sizeof(name) - 1, SHM_FIELD_##type }
/* clang-format on */

/* In the order that record_values() gives them. */
static const struct shm_field write_fields[] = { FIELD("value", INT) };
static const struct shm_field phase_fields[] = { FIELD("start_ns", UINT), FIELD("end_ns", UINT),
						 FIELD("duration_ns", UINT) };
static const struct shm_field state_fields[] = { FIELD("from", STR), FIELD("to", STR),
						 FIELD("from_duration_ns", UINT) };

static const char *after(const char *text)
{
	return text + strlen(text) + 1;
}

size_t definition_labels(const struct definition *definition,
			 struct shm_label labels[SHM_LABELS_MAX])
{
	const char *text = after(definition->text);

	for (size_t i = 0; i < definition->n_labels; i++) {
		labels[i].key = after(text);
		labels[i].value = text = after(labels[i].key);
	}
	return definition->n_labels;
}

int definition_fields(const struct definition *definition, struct shm_field room[SHM_FIELDS_MAX],
		      const struct shm_field **ret)
{
	const char *why;

	switch (definition->kind) {
	case SHM_EVENT:
		*ret = room;
		return shm_fields_parse(after(definition->text), room, &why);
	case SHM_PHASE:
		*ret = phase_fields;
		return sizeof(phase_fields) / sizeof(phase_fields[0]);
	case SHM_STATE:
		*ret = state_fields;
		return sizeof(state_fields) / sizeof(state_fields[0]);
	default:
		*ret = write_fields;
		return 1;
	}
}

struct event_shape event_shape_of(const struct shm_field *fields, size_t n_fields)
{
	struct event_shape shape = { .n_fields = (uint32_t)n_fields };

	for (size_t i = 0; i < n_fields; i++)
		if (fields[i].type == SHM_FIELD_STR)
			shape.strings |= UINT32_C(1) << i;
	return shape;
}

static bool payload_has_shape(const uint64_t *payload, size_t words, struct event_shape shape)
{
	size_t used = 0;

	if (!shape.strings)
		return words == shape.n_fields;
	for (uint32_t i = 0; i < shape.n_fields; i++) {
		uint32_t length;

		if (used >= words)
			return false;
		length = shape.strings >> i & 1 ? (uint32_t)payload[used] : 0;
		if (length > SHM_STR_MAX)
			return false;
		used += 1 + (length + 7) / 8;
	}
	return used == words;
}

bool record_is_sound(const struct shm_trace *record, enum shm_kind kind, struct event_shape shape)
{
	size_t words = (size_t)record->words - RECORD_HEAD_WORDS;

	switch (record->type) {
	case SHM_TRACE_EVENT:
		return kind == SHM_EVENT && payload_has_shape(record->payload, words, shape);
	case SHM_TRACE_PHASE:
		return kind == SHM_PHASE && (words == 2 || words == 4) &&
		       record->payload[0] <= record->payload[1];
	case SHM_TRACE_STATE:
		return kind == SHM_STATE && words == 2;
	case SHM_TRACE_INT:
		return kind >= SHM_COUNTER && kind <= SHM_SAMPLER && words == 1;
	case SHM_TRACE_REAL:
		return kind == SHM_GAUGE && words == 1;
	default:
		return false;
	}
}

void record_set_lost(struct shm_trace *record, uint32_t series, uint64_t time, uint64_t count,
		     enum loss loss)
{
	record->series = series;
	record->type = RECORD_LOST;
	record->words = RECORD_LOST_WORDS;
	record->time = time;
	record->payload[0] = count;
	record->payload[1] = loss;
}

const char *loss_name(enum loss loss)
{
	static const char *const names[LOSSES] = { "writer", "reader", "late", "damaged" };

	return names[loss];
}

/* The byte after n strings that start at text, or NULL if they run past `end`. */
static const char *skip_strings(const char *text, const char *end, size_t n)
{
	for (; text && n > 0; n--) {
		text = memchr(text, '\0', (size_t)(end - text));
		text = text ? text + 1 : NULL;
	}
	return text;
}

static int open_series(struct chunk_series *series, const char *at, const char *end)
{
	const struct definition *definition = (const struct definition *)at;
	struct shm_field room[SHM_FIELDS_MAX], *copy;
	const struct shm_field *fields;
	int n_fields;

	if (at < end && *at == 0) {
		series->size = 1;
		return 0;
	}
	if ((size_t)(end - at) < sizeof(*definition) || definition->kind >= SHM_KINDS ||
	    definition->n_labels > SHM_LABELS_MAX)
		return -EBADMSG;
	end = skip_strings(definition->text, end, 2 + 2 * (size_t)definition->n_labels);
	n_fields = end ? definition_fields(definition, room, &fields) : -1;
	if (n_fields < 0)
		return -EBADMSG;
	if (fields == room) {
		fields = copy = calloc((size_t)n_fields + 1, sizeof(*copy));
		if (!copy)
			return -ENOMEM;
		memcpy(copy, room, (size_t)n_fields * sizeof(*copy));
	}
	*series = (struct chunk_series){ .definition = definition,
					 .size = (size_t)(end - at),
					 .name = definition->text,
					 .fields = fields,
					 .shape = event_shape_of(fields, (size_t)n_fields) };
	return 0;
}

static int open_text(struct chunk_view *view)
{
	const char *at = (const char *)chunk_records_end(view->chunk);
	const char *end = (const char *)view->chunk + view->chunk->frame.size;

	for (size_t i = 0; i < CHUNK_NAMES; i++) {
		view->names[i] = at;
		at = skip_strings(at, end, 1);
		if (!at)
			return -EBADMSG;
	}
	for (size_t i = 0; i < view->chunk->n_series; i++) {
		int r = open_series(&view->series[i], at, end);

		if (r < 0)
			return r;
		at += view->series[i].size;
	}
	return 0;
}

static bool is_defined(const struct chunk_view *view, uint64_t index)
{
	return index < view->chunk->n_series && view->series[index].definition;
}

static bool record_fits_chunk(const struct chunk_view *view, const struct shm_trace *record)
{
	const struct chunk_series *series;

	if (record->type == RECORD_GONE)
		return record->series == RECORD_NO_SERIES;
	if (record->type == RECORD_LOST)
		return record->words == RECORD_LOST_WORDS && record->payload[1] < LOSSES &&
		       (record->series == RECORD_NO_SERIES || is_defined(view, record->series));
	if (!is_defined(view, record->series))
		return false;
	series = &view->series[record->series];
	return record_is_sound(record, series->definition->kind, series->shape) &&
	       (record->type != SHM_TRACE_STATE || is_defined(view, record->payload[0]));
}

static int check_records(const struct chunk_view *view)
{
	const struct shm_trace *end = chunk_records_end(view->chunk);

	for (const struct shm_trace *r = chunk_records(view->chunk); r < end; r = record_next(r))
		if (r->words < RECORD_HEAD_WORDS ||
		    record_size(r) > (size_t)((const char *)end - (const char *)r) ||
		    !record_fits_chunk(view, r))
			return -EBADMSG;
	return 0;
}

int chunk_open(const struct chunk *chunk, struct chunk_view *ret)
{
	struct chunk_view view = { .chunk = chunk };
	size_t size = chunk->frame.size;
	int r;

	if (size < sizeof(*chunk) || chunk->records_size > size - sizeof(*chunk) ||
	    chunk->records_size == 0 || chunk->records_size % 8 != 0 || chunk->n_series > size)
		return -EBADMSG;
	view.series = calloc((size_t)chunk->n_series + 1, sizeof(*view.series));
	if (!view.series)
		return -ENOMEM;
	r = open_text(&view);
	if (r == 0)
		r = check_records(&view);
	if (r < 0) {
		chunk_close(&view);
		return r;
	}
	*ret = view;
	return 0;
}

void chunk_close(struct chunk_view *view)
{
	for (size_t i = 0; i < view->chunk->n_series; i++) {
		struct chunk_series *series = &view->series[i];

		if (series->definition && series->definition->kind == SHM_EVENT)
			free((void *)series->fields);
		free(series->memo);
	}
	free(view->series);
}
