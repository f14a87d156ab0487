/* proto/trace/value.c: reads a record's fields. */
#include "proto/trace/value.h"

#include <math.h>
#include <string.h>

static struct value word_value(enum shm_field_type type, uint64_t word)
{
	return (struct value){ .type = type, .natural = word };
}

static struct value name_value(const char *name)
{
	return (struct value){ .type = SHM_FIELD_STR,
			       .bytes = name,
			       .length = (uint32_t)strnlen(name, SHM_STR_MAX) };
}

static void event_values(const struct chunk_series *series, const uint64_t *payload,
			 struct value *values)
{
	for (uint32_t i = 0; i < series->shape.n_fields; i++) {
		uint64_t word = *payload++;

		values[i].type = series->fields[i].type;
		values[i].natural = word;
		if (values[i].type != SHM_FIELD_STR)
			continue;
		values[i].bytes = word & SHM_STR_NULL ? NULL : (const char *)payload;
		values[i].length = (uint32_t)word;
		values[i].cut = word & SHM_STR_CUT;
		payload += (values[i].length + 7) / 8;
	}
}

size_t record_values(const struct chunk_view *view, const struct shm_trace *record,
		     struct value values[SHM_FIELDS_MAX])
{
	const struct chunk_series *series = &view->series[record->series];
	const uint64_t *payload = record->payload;

	switch (record->type) {
	case SHM_TRACE_EVENT:
		event_values(series, payload, values);
		return series->shape.n_fields;
	case SHM_TRACE_PHASE:
		values[0] = word_value(SHM_FIELD_UINT, payload[0]);
		values[1] = word_value(SHM_FIELD_UINT, payload[1]);
		values[2] = word_value(SHM_FIELD_UINT, payload[1] - payload[0]);
		return 3;
	case SHM_TRACE_STATE:
		values[0] = name_value(view->series[payload[0]].name);
		values[1] = name_value(series->name);
		values[2] = word_value(SHM_FIELD_UINT,
				       record->time > payload[1] ? record->time - payload[1] : 0);
		return 3;
	default:
		values[0] =
			word_value(record->type == SHM_TRACE_REAL ? SHM_FIELD_FLOAT : SHM_FIELD_INT,
				   payload[0]);
		return 1;
	}
}

bool value_is_null(const struct value *value)
{
	if (value->type == SHM_FIELD_FLOAT)
		return !isfinite(value->real);
	return value->type == SHM_FIELD_STR && !value->bytes;
}

/* Leaves out a character that the cut has split: its bytes were not bad in the client. */
static size_t whole_characters(const char *bytes, size_t length)
{
	for (size_t back = 1; back <= 3 && back <= length; back++) {
		unsigned char c = (unsigned char)bytes[length - back];

		if (c >= 0xc0)
			return utf8_length(bytes + length - back, back) ? length : length - back;
		if (c < 0x80)
			break;
	}
	return length;
}

size_t value_text(const struct value *value, char out[VALUE_TEXT_SIZE])
{
	size_t length = value->cut ? whole_characters(value->bytes, value->length) : value->length;

	length = utf8_escape(out, VALUE_TEXT_SIZE, value->bytes, length);
	if (!value->cut)
		return length;
	memcpy(out + length, VALUE_CUT_MARK, sizeof(VALUE_CUT_MARK));
	return length + strlen(VALUE_CUT_MARK);
}
