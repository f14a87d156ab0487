/* daemon/store/pack.c: packs a batch for the journal, and unpacks it. */
#include "daemon/store/pack.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/*
 * After the head, each item starts with a number whose low bits say what it is:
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
	return (batch->size / WORD + 2) * (CODEC_NUMBER_MAX + 1);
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

	out = codec_put(codec_put(out, batch->size / WORD), batch->flags);
	out = codec_put(codec_put(out, batch->slot), batch->epoch);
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

/* Returns the words that it filled, of the `room` that there is. */
static size_t unpack_item(struct decoder *in, uint64_t *words, size_t room, uint32_t *series)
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
	if (item.words == 0 || item.words > room) {
		decoder_fail(in, -EBADMSG);
		return 0;
	}
	memcpy(words, &item, sizeof(item));
	for (size_t i = 1; i < item.words; i++)
		words[i] = is_next    ? lead >> 1
			   : is_plain ? decode_uint(in)
				      : (uint64_t)decode_int(in);
	return item.words;
}

struct batch *unpack_batch(struct decoder *in)
{
	size_t used = sizeof(struct batch) / WORD;
	size_t n_words = (size_t)decode_below(in, UINT32_MAX / WORD);
	struct batch *batch;
	uint32_t series = 0;

	/* No two words take less than a byte. */
	if (n_words < used || n_words / 2 > decoder_left(in)) {
		decoder_fail(in, -EBADMSG);
		return NULL;
	}
	batch = malloc(n_words * WORD);
	if (!batch) {
		decoder_fail(in, -ENOMEM);
		return NULL;
	}
	batch->size = (uint32_t)(n_words * WORD);
	batch->flags = decode_u32(in);
	batch->slot = decode_u32(in);
	batch->epoch = decode_u32(in);
	while (used < n_words && !in->error)
		used += unpack_item(in, (uint64_t *)(void *)batch + used, n_words - used, &series);
	if (!in->error && batch_is_sound(batch, batch->size))
		return batch;
	decoder_fail(in, -EBADMSG);
	free(batch);
	return NULL;
}
