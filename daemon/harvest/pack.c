#include "daemon/harvest/pack.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/*
 * After the head, each item has the step from the series before it, doubled. If 1 is added, a type,
 * a size and that many plain words follow; if not, it is a BATCH_ADD and has only its value. So the
 * layout of the items in shm/batch.h is part of the journal's version.
 */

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
		uint64_t step = codec_fold((int64_t)item->series - before) << 1;

		before = item->series;
		if (item->type == BATCH_ADD) {
			int64_t value = ((const struct batch_add *)item)->value;

			out = codec_put(codec_put(out, step), codec_fold(value));
			next += sizeof(struct batch_add);
		} else {
			out = pack_words(codec_put(out, step | 1), item);
			next += item->words * WORD;
		}
	}
	return out;
}

/* Returns the words that it filled, of the `room` that there is. */
static size_t unpack_item(struct decoder *in, uint64_t *words, size_t room, uint32_t *series)
{
	uint64_t step = decode_uint(in);
	bool is_plain = step & 1;
	struct batch_item item = { .type = BATCH_ADD, .words = sizeof(struct batch_add) / WORD };

	*series += (uint32_t)(step & 2 ? ~(step >> 2) : step >> 2);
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
		words[i] = is_plain ? decode_uint(in) : (uint64_t)decode_int(in);
	return item.words;
}

struct batch *unpack_batch(struct decoder *in)
{
	size_t used = sizeof(struct batch) / WORD;
	size_t n_words = (size_t)decode_below(in, UINT32_MAX / WORD);
	struct batch *batch;
	uint32_t series = 0;

	/* No word takes less than a byte. */
	if (n_words < used || n_words > decoder_left(in)) {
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
