/* base/buffer.c: grows a buffer, and formats numbers into it. */
#include "base/buffer.h"

#include "base/digits.h"
#include "base/memory.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define LEAST_CAPACITY 24

void buffer_done(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}

bool buffer_grow(struct buffer *buffer, size_t more)
{
	size_t capacity = 2 * buffer->size + more + LEAST_CAPACITY;
	bool fits = buffer->size < SIZE_MAX / 4 && more < SIZE_MAX / 4;
	char *data = fits ? realloc(buffer->data, capacity) : NULL;

	if (memory_failure_is_fatal)
		data = must(data);
	if (!data) {
		buffer->failed = true;
		return false;
	}
	buffer->data = data;
	buffer->capacity = capacity;
	return true;
}

void buffer_add_int(struct buffer *buffer, int64_t value)
{
	char *place = buffer_reserve(buffer, DIGITS_MAX);

	if (place)
		buffer_commit(buffer, digits_int(place, value));
}

void buffer_add_uint(struct buffer *buffer, uint64_t value)
{
	char *place = buffer_reserve(buffer, DIGITS_MAX);

	if (place)
		buffer_commit(buffer, digits_uint(place, value));
}

void buffer_add_real(struct buffer *buffer, double value)
{
	char *place = buffer_reserve(buffer, DIGITS_MAX);

	if (place)
		buffer_commit(buffer, digits_real(place, value));
}

void buffer_add_format(struct buffer *buffer, const char *format, ...)
{
	va_list arguments;
	char *place;
	int size;

	va_start(arguments, format);
	size = vsnprintf(NULL, 0, format, arguments);
	va_end(arguments);
	place = size < 0 ? NULL : buffer_reserve(buffer, (size_t)size);
	if (!place) {
		buffer->failed = true;
		return;
	}
	va_start(arguments, format);
	(void)vsnprintf(place, (size_t)size + 1, format, arguments);
	va_end(arguments);
	buffer->size += (size_t)size;
}
