/* Saves and loads the steps of a window. */
#include "daemon/model/saved.h"

#include "stats/count.h"
#include "stats/samples.h"
#include "stats/stays.h"
#include "stats/track.h"

#include <errno.h>

/* More than a window ever has: every mark, and spare room. */
#define STEPS_MAX (2 * TIMELINE_MARKS)

struct step_codec {
	const struct step_type *type;
	/* All but the start. */
	void (*save)(struct buffer *out, const void *step);
	void (*load)(struct decoder *in, void *step, size_t *heap);
};

void save_optional(struct buffer *out, const char *text)
{
	if (save_more(out, text))
		encode_string(out, text);
}

const char *load_optional(struct decoder *in)
{
	return decode_bool(in) ? decode_string(in) : NULL;
}

void save_key(struct buffer *out, const struct series_key *key)
{
	encode_string(out, key->name);
	encode_uint(out, key->n_labels);
	for (size_t i = 0; i < key->n_labels; i++) {
		encode_string(out, key->labels[i].key);
		encode_string(out, key->labels[i].value);
	}
	encode_uint(out, key->kind);
	encode_uint(out, key->phase_kind);
	encode_bool(out, key->automatic);
	encode_string(out, key->unit);
	encode_string(out, key->numerator);
	encode_string(out, key->denominator);
	encode_string(out, key->fields);
}

void load_key(struct decoder *in, struct series_key *key, struct shm_label *labels)
{
	key->name = decode_string(in);
	key->labels = labels;
	key->n_labels = (size_t)decode_below(in, SHM_LABELS_MAX + 1);
	for (size_t i = 0; i < key->n_labels; i++) {
		labels[i].key = decode_string(in);
		labels[i].value = decode_string(in);
	}
	key->kind = (enum shm_kind)decode_below(in, SHM_TAG);
	key->phase_kind = (enum shm_phase_kind)decode_below(in, SHM_STALL + 1);
	key->automatic = decode_below(in, key->kind == SHM_RATIO ? 2 : 1);
	key->unit = decode_string(in);
	key->numerator = decode_string(in);
	key->denominator = decode_string(in);
	key->fields = decode_string(in);
}

static void save_count(struct buffer *out, const void *step)
{
	const struct count_step *count = step;

	encode_wide(out, count->sum);
	encode_double(out, count->peak);
}

static void load_count(struct decoder *in, void *step, size_t *heap)
{
	struct count_step *count = step;

	(void)heap;
	count->sum = decode_wide(in);
	count->peak = decode_double(in);
}

static void save_samples(struct buffer *out, const void *step)
{
	const struct samples_step *samples = step;
	const struct histogram *histogram = samples->histogram;

	encode_uint(out, samples->count);
	encode_uint(out, samples->min);
	encode_uint(out, samples->max);
	encode_wide(out, samples->sum);
	encode_bytes(out, histogram ? histogram->bytes : (const uint8_t *)"",
		     histogram ? histogram->size : 0);
}

static void load_samples(struct decoder *in, void *step, size_t *heap)
{
	struct samples_step *samples = step;
	const uint8_t *bytes;
	size_t size;
	int r;

	samples->count = decode_below(in, COUNT_MAX + 1);
	samples->min = decode_uint(in);
	samples->max = decode_uint(in);
	samples->sum = decode_wide(in);
	bytes = decode_bytes(in, &size);
	r = histogram_load(&samples->histogram, bytes, size, heap);
	if (r < 0)
		(void)decoder_fail(in, r);
}

/* A set of TRACK_NO_ bits goes above the type, where version 1 has none. */
#define TYPE_BITS 2
#define UNKNOWN_BITS 3

static void save_number(struct buffer *out, struct number number, uint8_t unknown)
{
	encode_uint(out, (unsigned)unknown << TYPE_BITS | number.type);
	if (number.type == NUMBER_INT)
		encode_int(out, number.integer);
	if (number.type == NUMBER_REAL)
		encode_double(out, number.real);
}

static struct number load_number(struct decoder *in, uint8_t *unknown)
{
	uint64_t bits = decode_below(in, 1u << (TYPE_BITS + UNKNOWN_BITS));
	uint64_t type = bits % (1u << TYPE_BITS);

	*unknown |= (uint8_t)(bits >> TYPE_BITS);
	if (type == NUMBER_NONE || !load_check(in, type < NUMBER_TYPES))
		return (struct number){ 0 };
	return type == NUMBER_INT ? number_of_int(decode_int(in))
				  : number_of_real(decode_double(in));
}

static void save_track(struct buffer *out, const void *step)
{
	const struct track_step *track = step;

	encode_uint(out, track->first - track->start);
	encode_uint(out, track->since - track->first);
	encode_uint(out, track->known);
	encode_double(out, track->mean);
	save_number(out, track->min, track->unknown);
	save_number(out, track->max, 0);
	save_number(out, track->last, track->unknown_while_last);
}

static void load_track(struct decoder *in, void *step, size_t *heap)
{
	struct track_step *track = step;

	(void)heap;
	track->first = track->start + decode_uint(in);
	track->since = track->first + decode_uint(in);
	track->known = decode_uint(in);
	track->mean = decode_double(in);
	track->min = load_number(in, &track->unknown);
	track->max = load_number(in, &track->unknown);
	track->last = load_number(in, &track->unknown_while_last);
}

static void save_stays(struct buffer *out, const void *step)
{
	const struct stays_step *stays = step;

	encode_wide(out, stays->ns);
	encode_uint(out, stays->entries);
	encode_int(out, stays->threads);
}

static void load_stays(struct decoder *in, void *step, size_t *heap)
{
	struct stays_step *stays = step;

	(void)heap;
	stays->ns = decode_wide(in);
	stays->entries = decode_uint(in);
	stays->threads = decode_i32(in);
}

static const struct step_codec *codec_of(const struct step_type *type)
{
	static const struct step_codec codecs[] = {
		{ &count_type, save_count, load_count },
		{ &samples_type, save_samples, load_samples },
		{ &track_type, save_track, load_track },
		{ &stays_type, save_stays, load_stays },
	};
	const struct step_codec *codec = codecs;

	while (codec->type != type)
		codec++;
	return codec;
}

void save_window(struct buffer *out, const struct window *window, const struct step_type *type)
{
	const struct step_codec *codec = codec_of(type);
	uint64_t before = 0;

	encode_uint(out, window->n);
	for (size_t i = 0; i < window->n; i++) {
		const void *step = window_step(window, type->size, i);
		uint64_t start = *(const uint64_t *)step;

		encode_uint(out, start - before);
		codec->save(out, step);
		before = start;
	}
}

void load_window(struct decoder *in, struct window *window, const struct window_rules *rules)
{
	const struct step_codec *codec = codec_of(rules->type);
	size_t n = (size_t)decode_below(in, STEPS_MAX);
	uint64_t start = 0;

	if (window_reserve(window, rules->type->size, n + 1) < 0)
		(void)decoder_fail(in, -ENOMEM);
	for (size_t i = 0; i < n && !in->error; i++) {
		uint64_t later = decode_below(in, rules->timeline->cut - start + 1);

		if (i > 0 && later == 0)
			(void)decoder_fail(in, -EBADMSG);
		start += later;
		if (!in->error)
			codec->load(in, window_try_open(window, rules->type->size, start),
				    rules->heap);
	}
	/* Each load makes room, so a daemon that is killed often would never come to compact it.
	 * That rounds averages anew, so the usual window is left as it is. */
	if (!in->error && n > TIMELINE_OWN_MARKS)
		window_compact(window, rules);
}
