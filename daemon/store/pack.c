/* daemon/store/pack.c: packs a batch for the journal, and unpacks it. */
#include "daemon/store/pack.h"

#include <errno.h>

/*
 * Each item starts with a number whose low bits say what it is:
 *
 *      1   a BATCH_ADD to the series after the last, with its value in the other bits
 *     00   any other BATCH_ADD: the other bits are the step from the last series; its value follows
 *     10   any other item: the same, and then a type, a size and that many plain words
 *
 * So the layout of the items in shm/batch.h is part of the journal's version.
 */
#define NEXT_ADD 1u
#define PLAIN 2u

#define WORD ((size_t)8)

size_t pack_bound(const struct batch *batch)
{
	return batch->size / WORD * (CODEC_NUMBER_MAX + 1);
}

static uint8_t *pack_words(uint8_t *out, const struct batch_item *item)
{
	out = codec_put(codec_put(out, item->type), item->words);
	for (size_t i = 1; i < item->words; i++) {
		uint64_t word;

		memcpy(&word, (const char *)item + i * WORD, WORD);
		out = codec_put(out, word);
	}
	return out;
}

uint8_t *pack_batch(uint8_t *out, const struct batch *batch)
{
	const char *next = (const char *)(batch + 1), *end = (const char *)batch + batch->size;
	int64_t before = 0;

	while (next < end) {
		const struct batch_item *item = (const struct batch_item *)next;
		int64_t step = (int64_t)item->series - before;
		uint64_t value;

		before = item->series;
		if (item->type != BATCH_ADD) {
			out = pack_words(codec_put(out, codec_fold(step) << 2 | PLAIN), item);
			next += item->words * WORD;
			continue;
		}
		value = (uint64_t)((const struct batch_add *)item)->value;
		if (step == 1 && value <= INT64_MAX)
			out = codec_put(out, value << 1 | NEXT_ADD);
		else
			out = codec_put(codec_put(out, codec_fold(step) << 2),
					codec_fold((int64_t)value));
		next += sizeof(struct batch_add);
	}
	return out;
}

static void unpack_item(struct decoder *in, struct buffer *batch, uint32_t *series)
{
	uint64_t lead = decode_uint(in);
	bool is_next = lead & NEXT_ADD, is_plain = !is_next && lead & PLAIN;
	struct batch_item item = { .type = BATCH_ADD, .words = sizeof(struct batch_add) / WORD };

	*series += is_next ? 1 : (uint32_t)codec_unfold(lead >> 2);
	item.series = *series;
	if (is_plain) {
		item.type = (uint16_t)decode_below(in, UINT16_MAX + 1);
		item.words = (uint16_t)decode_below(in, UINT16_MAX + 1);
	}
	if (item.words == 0)
		decoder_fail(in, -EBADMSG);
	buffer_add(batch, &item, sizeof(item));
	for (size_t i = 1; i < item.words && !in->error; i++) {
		uint64_t word = is_next	   ? lead >> 1
				: is_plain ? decode_uint(in)
					   : (uint64_t)decode_int(in);

		buffer_add(batch, &word, WORD);
	}
}

void unpack_batch(struct decoder *in, struct buffer *batch)
{
	struct batch head = { 0 };
	uint32_t series = 0;

	buffer_add(batch, &head, sizeof(head));
	while (decoder_left(in) > 0)
		unpack_item(in, batch, &series);
	if (batch->failed || batch->size > UINT32_MAX)
		decoder_fail(in, batch->failed ? -ENOMEM : -EBADMSG);
	else
		((struct batch *)(void *)batch->data)->size = (uint32_t)batch->size;
}
