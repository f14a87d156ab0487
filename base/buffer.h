/* base/buffer.h: bytes that grow at the end, as a text or as an array. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* All zero is empty. If memory runs out, `failed` is set and what did not fit is left out: check
 * it once, at the end. */
struct buffer {
	char *data; /* A NUL follows its last byte, once anything has been added. */
	size_t size, capacity;
	bool failed;
};

void buffer_done(struct buffer *buffer); /* Frees the bytes, and leaves it empty. */
bool buffer_grow(struct buffer *buffer, size_t more);

/* Where up to `more` bytes may be written, or NULL. buffer_commit() then adds them. */
static inline char *buffer_reserve(struct buffer *buffer, size_t more)
{
	if (buffer->capacity - buffer->size > more || buffer_grow(buffer, more))
		return buffer->data + buffer->size;
	return NULL;
}

/* `end` is just past what was written at the place that buffer_reserve() gave. */
static inline void buffer_commit(struct buffer *buffer, char *end)
{
	*end = '\0';
	buffer->size = (size_t)(end - buffer->data);
}

static inline void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
	char *place = buffer_reserve(buffer, size);

	if (place)
		buffer_commit(buffer, (char *)memcpy(place, bytes, size) + size);
}

static inline void buffer_add_byte(struct buffer *buffer, char byte)
{
	buffer_add(buffer, &byte, 1);
}

/* Without its NUL. */
static inline void buffer_add_text(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

/* Forgets all but the first `size` bytes, and keeps the memory. */
static inline void buffer_truncate(struct buffer *buffer, size_t size)
{
	if (size < buffer->size)
		buffer_commit(buffer, buffer->data + size);
}

/* In decimal, as base/digits.h writes them. */
void buffer_add_int(struct buffer *buffer, int64_t value);
void buffer_add_uint(struct buffer *buffer, uint64_t value);
void buffer_add_real(struct buffer *buffer, double value); /* It must be finite. */

void buffer_add_format(struct buffer *buffer, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* A buffer as an array of `type`. */
#define BUFFER_ITEMS(buffer, type) ((type *)(void *)(buffer)->data)
#define BUFFER_COUNT(buffer, type) ((buffer)->size / sizeof(type))
