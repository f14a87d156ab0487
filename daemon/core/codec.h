/*
 * daemon/core/codec.h: the encoding of what the daemon saves: the same bytes on every machine.
 *
 * Errors are sticky, so write or read a whole structure and test for one once. After an error
 * every read gives 0 or "", and every count 0, so loops end by themselves. Nothing says which
 * type comes next: start what you save with a version number of your own.
 */
#pragma once

#include "base/buffer.h"
#include "base/wide.h"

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

/* Room for so many calls of codec_put(), or NULL. Give encoder_end() what the last returned. */
static inline uint8_t *encoder_begin(struct buffer *out, size_t numbers)
{
	return (uint8_t *)buffer_reserve(out, numbers * CODEC_NUMBER_MAX);
}

static inline void encoder_end(struct buffer *out, uint8_t *next)
{
	buffer_commit(out, (char *)next);
}

static inline void encode_uint(struct buffer *out, uint64_t value)
{
	uint8_t *next = encoder_begin(out, 1);

	if (next)
		encoder_end(out, codec_put(next, value));
}

void encode_int(struct buffer *out, int64_t value);
void encode_bool(struct buffer *out, bool value);
void encode_wide(struct buffer *out, struct wide value);
void encode_double(struct buffer *out, double value); /* Bit for bit. */
void encode_bytes(struct buffer *out, const void *data, size_t size);
void encode_string(struct buffer *out, const char *text); /* NULL is saved as "". */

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
