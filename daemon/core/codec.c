/* daemon/core/codec.c: encodes and decodes numbers, bytes and text. */
#include "daemon/core/codec.h"

#include "proto/name.h"

#include <errno.h>
#include <string.h>

void encode_int(struct buffer *out, int64_t value)
{
	encode_uint(out, codec_fold(value));
}

void encode_bool(struct buffer *out, bool value)
{
	encode_uint(out, value);
}

void encode_wide(struct buffer *out, struct wide value)
{
	encode_uint(out, value.lo);
	encode_int(out, value.hi);
}

/* Round numbers end in zero bytes, which cost nothing once they lead. */
void encode_double(struct buffer *out, double value)
{
	uint64_t bits;

	memcpy(&bits, &value, sizeof(bits));
	encode_uint(out, __builtin_bswap64(bits));
}

void encode_bytes(struct buffer *out, const void *data, size_t size)
{
	encode_uint(out, size);
	if (size > 0)
		buffer_add(out, data, size);
}

/* With its NUL, so that it can be used where it lies. */
void encode_string(struct buffer *out, const char *text)
{
	if (!text)
		text = "";
	encode_bytes(out, text, strlen(text) + 1);
}

struct decoder decoder_of(const void *data, size_t size)
{
	const uint8_t *bytes = size > 0 ? data : (const uint8_t *)"";

	return (struct decoder){ .next = bytes, .end = bytes + size };
}

int decoder_fail(struct decoder *decoder, int error)
{
	if (!decoder->error)
		decoder->error = error;
	decoder->next = decoder->end;
	return decoder->error;
}

size_t decoder_left(const struct decoder *decoder)
{
	return (size_t)(decoder->end - decoder->next);
}

static uint64_t malformed(struct decoder *decoder)
{
	decoder_fail(decoder, -EBADMSG);
	return 0;
}

uint64_t decode_uint(struct decoder *decoder)
{
	uint64_t value = 0;

	for (unsigned shift = 0; decoder->next < decoder->end; shift += 7) {
		uint8_t byte = *decoder->next++;

		if (shift == 63 && byte > 1)
			break;
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	return malformed(decoder);
}

uint64_t decode_below(struct decoder *decoder, uint64_t limit)
{
	uint64_t value = decode_uint(decoder);

	return value < limit ? value : malformed(decoder);
}

uint32_t decode_u32(struct decoder *decoder)
{
	return (uint32_t)decode_below(decoder, UINT64_C(1) << 32);
}

size_t decode_count(struct decoder *decoder)
{
	uint64_t count = decode_uint(decoder);

	return (size_t)(count <= decoder_left(decoder) ? count : malformed(decoder));
}

uint32_t decode_version(struct decoder *decoder, uint32_t newest)
{
	uint32_t version = decode_u32(decoder);

	if (version >= 1 && version <= newest)
		return version;
	decoder_fail(decoder, version ? -EPROTONOSUPPORT : -EBADMSG);
	return 0;
}

int64_t decode_int(struct decoder *decoder)
{
	return codec_unfold(decode_uint(decoder));
}

int32_t decode_i32(struct decoder *decoder)
{
	int64_t value = decode_int(decoder);

	return value >= INT32_MIN && value <= INT32_MAX ? (int32_t)value
							: (int32_t)malformed(decoder);
}

bool decode_bool(struct decoder *decoder)
{
	return decode_below(decoder, 2) != 0;
}

struct wide decode_wide(struct decoder *decoder)
{
	struct wide value;

	value.lo = decode_uint(decoder);
	value.hi = decode_int(decoder);
	return value;
}

double decode_double(struct decoder *decoder)
{
	uint64_t bits = __builtin_bswap64(decode_uint(decoder));
	double value;

	memcpy(&value, &bits, sizeof(value));
	return value;
}

const void *decode_bytes(struct decoder *decoder, size_t *ret_size)
{
	const uint8_t *data;

	*ret_size = decode_count(decoder);
	data = decoder->next;
	decoder->next += *ret_size;
	return data;
}

const char *decode_string(struct decoder *decoder)
{
	size_t size;
	const char *text = decode_bytes(decoder, &size);

	if (size > 0 && strnlen(text, size) == size - 1 && utf8_valid(text, size - 1))
		return text;
	malformed(decoder);
	return "";
}
