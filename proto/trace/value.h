/* proto/trace/value.h: the fields of a record, the same for every format and for `where`. */
#pragma once

#include "proto/trace/chunk.h"

/* What ends a string that the client cut short. */
#define VALUE_CUT_MARK "...[truncated]"
/* Each byte may be spelled \xNN. */
#define VALUE_TEXT_SIZE (4 * SHM_STR_MAX + sizeof(VALUE_CUT_MARK))

struct value {
	enum shm_field_type type;
	bool cut; /* This and `length` are set only for a string. */
	uint32_t length;
	union {
		int64_t integer;
		uint64_t natural;
		double real;
		const char *bytes; /* As the client gave them, with no NUL; or NULL. */
	};
};

/* Reads a record that a client wrote, of an open chunk. Returns how many fields it has: those of
 * its series, but that a gauge's value may be a float. */
size_t record_values(const struct chunk_view *view, const struct shm_trace *record,
		     struct value values[SHM_FIELDS_MAX]);

/* A NULL string, NaN or an infinity. */
bool value_is_null(const struct value *value);

/* Writes a string that is not NULL as UTF-8, with bad bytes and a cut marked.
 * Returns the length. */
size_t value_text(const struct value *value, char out[VALUE_TEXT_SIZE]);
