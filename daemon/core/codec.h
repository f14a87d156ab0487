/*
 * daemon/core/codec.h: the encoding of what the daemon saves: the same bytes on every machine.
 *
 * Errors are sticky, so write or read a whole structure and test `error` once. After an error
 * every read gives 0 or "", and every count 0, so loops end by themselves. Nothing says which
 * type comes next: start what you save with a version number of your own.
 */
#pragma once

#include "base/wide.h"

#include <stddef.h>

/* All zero is an empty encoder that grows in memory. */
struct encoder {
	uint8_t *data;
	size_t size;
	size_t capacity;
	union {
		int error; /* 0 or the first negative errno. */
		int failed;
	};
	/* If set, a full buffer is handed over and reused. Returns 0 or a negative errno. */
	int (*flush)(void *context, const void *data, size_t size);
	void *context;
};

int encoder_flush(struct encoder *encoder); /* Hands over what is left. Returns `error`. */
void encoder_done(struct encoder *encoder); /* Frees the buffer. */

#define CODEC_NUMBER_MAX 10

/* Writes a number as 1 to 10 bytes, and returns where the next one goes. Seven bits a byte, the
 * lowest first; the top bit says that more follow. */
static inline uint8_t *codec_put(uint8_t *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*out++ = (uint8_t)(value | 0x80);
	*out++ = (uint8_t)value;
	return out;
}

/* Puts the sign in the lowest bit, so that a number near 0 is short. */
static inline uint64_t codec_fold(int64_t value)
{
	return value < 0 ? ~((uint64_t)value * 2) : (uint64_t)value * 2;
}

static inline int64_t codec_unfold(uint64_t folded)
{
	return (int64_t)(folded & 1 ? ~(folded >> 1) : folded >> 1);
}

bool encoder_grow(struct encoder *encoder, size_t more); /* False after an error. */

/* Room for so many calls of codec_put(), or NULL. Give encoder_end() what the last returned. */
static inline uint8_t *encoder_begin(struct encoder *encoder, size_t numbers)
{
	size_t bytes = numbers * CODEC_NUMBER_MAX;

	return encoder->capacity - encoder->size >= bytes || encoder_grow(encoder, bytes)
		       ? encoder->data + encoder->size
		       : NULL;
}

static inline void encoder_end(struct encoder *encoder, const uint8_t *next)
{
	encoder->size = (size_t)(next - encoder->data);
}

static inline void encode_uint(struct encoder *encoder, uint64_t value)
{
	uint8_t *next = encoder_begin(encoder, 1);

	if (next)
		encoder_end(encoder, codec_put(next, value));
}

void encode_int(struct encoder *encoder, int64_t value);
void encode_bool(struct encoder *encoder, bool value);
void encode_wide(struct encoder *encoder, struct wide value);
void encode_double(struct encoder *encoder, double value); /* Bit for bit. */
void encode_bytes(struct encoder *encoder, const void *data, size_t size);
void encode_string(struct encoder *encoder, const char *text); /* NULL is saved as "". */

struct decoder {
	const uint8_t *next;
	const uint8_t *end;
	int error; /* 0, -EBADMSG, or what decoder_fail() was given first. */
};

/* Borrows data. */
struct decoder decoder_of(const void *data, size_t size);
/* For the caller's own checks: -EBADMSG for nonsense, -ENOMEM, and so on. Returns `error`. */
int decoder_fail(struct decoder *decoder, int error);
size_t decoder_left(const struct decoder *decoder);

uint64_t decode_uint(struct decoder *decoder);
uint32_t decode_u32(struct decoder *decoder);
uint64_t decode_below(struct decoder *decoder, uint64_t limit); /* An enum or an index. */
/* The length of a list whose items take at least a byte each: safe to allocate and loop by. */
size_t decode_count(struct decoder *decoder);
/* Fails with -EPROTONOSUPPORT if it is later than `newest`, and with -EBADMSG if it is 0. */
uint32_t decode_version(struct decoder *decoder, uint32_t newest);
int64_t decode_int(struct decoder *decoder);
int32_t decode_i32(struct decoder *decoder);
bool decode_bool(struct decoder *decoder);
struct wide decode_wide(struct decoder *decoder);
double decode_double(struct decoder *decoder);
/* These point into the decoder's data, and are never NULL. Bytes are not aligned. */
const void *decode_bytes(struct decoder *decoder, size_t *ret_size);
const char *decode_string(struct decoder *decoder); /* Valid UTF-8, NUL-terminated. */
