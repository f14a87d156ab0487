/* daemon/history/step.c: how each shape of step adds up, and how it is stored. */
#include "daemon/history/step.h"

#include "daemon/core/codec.h"
#include "stats/histogram.h"

#include <sys/param.h>

#define FLAG_BITS 4

static void set_bytes(struct step_sum *sum, const void *bytes, size_t size)
{
	sum->bytes.size = 0;
	if (size > 0)
		buffer_add(&sum->bytes, bytes, size);
	sum->step.bytes = (const uint8_t *)sum->bytes.data;
	sum->step.size = sum->bytes.size;
}

static struct clock_span clock_union(struct clock_span a, struct clock_span b)
{
	return (struct clock_span){ MIN(a.from, b.from), MAX(a.to, b.to) };
}

static uint64_t bits_of(double value)
{
	uint64_t bits;

	memcpy(&bits, &value, sizeof(bits));
	return bits;
}

static double real_of(uint64_t bits)
{
	double value;

	memcpy(&value, &bits, sizeof(value));
	return value;
}

static void add_app(struct step_sum *sum, const struct step *step)
{
	struct app_step *a = &sum->step.app;

	a->clock = clock_union(a->clock, step->app.clock);
	a->ns += step->app.ns;
	a->started += step->app.started;
	a->exited += step->app.exited;
	a->crashed += step->app.crashed;
}

static void put_app(const struct step *step, uint64_t *words)
{
	const struct app_step *a = &step->app;
	const uint64_t all[] = { a->clock.from, a->clock.to - a->clock.from,
				 a->ns,		a->started,
				 a->exited,	a->crashed,
				 a->before,	a->after };

	memcpy(words, all, sizeof(all));
}

static bool get_app(const uint64_t *w, struct step *step)
{
	step->app = (struct app_step){ { w[0], w[0] + w[1] }, w[2], w[3], w[4], w[5], w[6], w[7] };
	return w[6] <= UINT32_MAX && w[7] <= UINT32_MAX;
}

static void add_count(struct step_sum *sum, const struct step *step)
{
	sum->step.count.sum = wide_add(sum->step.count.sum, step->count.sum);
	sum->step.count.peak = MAX(sum->step.count.peak, step->count.peak);
}

/* A peak is stored in thousandths, to three digits: up to 999 as it is, and from there on with 900
 * codes for each power of ten. */
#define PEAK_CODES (1000 + 40 * 900)

static void put_count(const struct step *step, uint64_t *words)
{
	double digits = step->count.peak > 0 ? MIN(step->count.peak, 1e36) * 1000 : 0;
	double scale = 1;
	uint64_t code = 0;

	for (; digits >= 999.5 * scale; code += 900)
		scale *= 10;
	words[0] = step->count.sum.lo;
	words[1] = (uint64_t)step->count.sum.hi;
	words[2] = code + (uint64_t)(digits / scale + 0.5);
}

static bool get_count(const uint64_t *words, struct step *step)
{
	uint64_t code = MIN(words[2], PEAK_CODES);
	double scale = 1;

	for (; code >= 1000; code -= 900)
		scale *= 10;
	step->count = (struct counted_step){ { words[0], (int64_t)words[1] },
					     (double)code * scale / 1000 };
	return words[2] < PEAK_CODES;
}

static void add_samples(struct step_sum *sum, const struct step *step)
{
	struct sampled_step *a = &sum->step.samples;
	const struct sampled_step *b = &step->samples;
	uint8_t merged[HISTOGRAM_BYTES_MAX];

	if (b->count == 0)
		return;
	a->min = a->count > 0 ? MIN(a->min, b->min) : b->min;
	a->max = a->count > 0 ? MAX(a->max, b->max) : b->max;
	a->count = count_sum(a->count, b->count);
	a->sum = wide_add(a->sum, b->sum);
	if (sum->step.size == 0)
		set_bytes(sum, step->bytes, step->size);
	else if (step->size > 0)
		set_bytes(sum, merged,
			  histogram_merge(sum->step.bytes, sum->step.size, step->bytes, step->size,
					  merged));
}

static void put_samples(const struct step *step, uint64_t *words)
{
	const struct sampled_step *s = &step->samples;
	const uint64_t all[] = { s->count, s->min, s->max, s->sum.lo, (uint64_t)s->sum.hi };

	memcpy(words, all, sizeof(all));
}

static bool get_samples(const uint64_t *w, struct step *step)
{
	step->samples = (struct sampled_step){ w[0], w[1], w[2], { w[3], (int64_t)w[4] } };
	return w[0] <= COUNT_MAX && w[1] <= COUNT_MAX && w[2] <= COUNT_MAX &&
	       histogram_is_sound(step->bytes, step->size);
}

static void weigh(struct value_step *value, double mean, uint64_t ms)
{
	if (ms == 0)
		return;
	value->known_ms += ms;
	value->mean = value->known_ms == ms ? mean
					    : value->mean + (mean - value->mean) * (double)ms /
								    (double)value->known_ms;
}

static struct value_step join_values(struct value_step older, const struct value_step *newer)
{
	if (newer->clock.from > older.clock.to && older.last.type != NUMBER_NONE) {
		weigh(&older, number_to_double(older.last), newer->clock.from - older.clock.to);
		older.min = number_min(older.min, older.last);
		older.max = number_max(older.max, older.last);
	}
	weigh(&older, newer->mean, newer->known_ms);
	older.clock = clock_union(older.clock, newer->clock);
	older.min = number_min(older.min, newer->min);
	older.max = number_max(older.max, newer->max);
	older.last = newer->last;
	return older;
}

static void add_value(struct step_sum *sum, const struct step *step)
{
	sum->step.value = join_values(sum->step.value, &step->value);
}

void step_hold_value(struct step_sum *sum, struct number before, struct clock_span clock)
{
	struct value_step all = { .clock = { clock.from, clock.from }, .last = before };

	if (sum->any)
		all = join_values(all, &sum->step.value);
	sum->step.value = join_values(
		all, &(struct value_step){ .clock = { clock.to, clock.to }, .last = all.last });
	sum->any = true;
}

static void put_value(const struct step *step, uint64_t *words)
{
	const struct value_step *v = &step->value;
	const struct number numbers[] = { v->min, v->max, v->last };

	words[0] = v->clock.from;
	words[1] = v->clock.to - v->clock.from;
	words[2] = v->known_ms;
	words[3] = bits_of(v->mean);
	words[4] = 0;
	for (size_t i = 0; i < 3; i++) {
		words[4] |= (uint64_t)numbers[i].type << 2 * i;
		words[5 + i] = numbers[i].type == NUMBER_INT	? codec_fold(numbers[i].integer)
			       : numbers[i].type == NUMBER_REAL ? bits_of(numbers[i].real)
								: 0;
	}
}

static bool get_value(const uint64_t *w, struct step *step)
{
	struct number n[3] = { 0 };

	for (size_t i = 0; i < 3; i++)
		if ((w[4] >> 2 * i & 3) == NUMBER_INT)
			n[i] = number_of_int(codec_unfold(w[5 + i]));
		else if ((w[4] >> 2 * i & 3) == NUMBER_REAL)
			n[i] = number_of_real(real_of(w[5 + i]));
	step->value =
		(struct value_step){ { w[0], w[0] + w[1] }, w[2], real_of(w[3]), n[0], n[1], n[2] };
	return true;
}

static void add_time(struct step_sum *sum, const struct step *step)
{
	sum->step.time.ns += step->time.ns;
	sum->step.time.times += step->time.times;
}

static void put_time(const struct step *step, uint64_t *words)
{
	words[0] = step->time.ns;
	words[1] = step->time.times;
}

static bool get_time(const uint64_t *words, struct step *step)
{
	step->time = (struct time_step){ words[0], words[1] };
	return true;
}

static void add_window(struct step_sum *sum, const struct step *step)
{
	struct window_step *a = &sum->step.window;

	a->thread_paused = MAX(a->thread_paused, step->window.thread_paused);
	if (step->window.paused <= a->paused)
		return;
	a->paused = step->window.paused;
	a->at = step->window.at;
	set_bytes(sum, step->bytes, step->size);
}

static void put_window(const struct step *step, uint64_t *words)
{
	words[0] = step->window.paused;
	words[1] = step->window.at;
	words[2] = step->window.thread_paused;
}

static bool get_window(const uint64_t *words, struct step *step)
{
	step->window = (struct window_step){ words[0], words[1], words[2] };
	return true;
}

void worst_append(struct buffer *list, const struct worst_sample *sample)
{
	encode_uint(list, sample->value);
	encode_uint(list, (uint64_t)sample->size * 2 + sample->has_tag);
	if (sample->has_tag)
		encode_uint(list, sample->tag);
	if (sample->size > 0)
		buffer_add(list, sample->details, sample->size);
}

bool worst_next(const struct step *step, size_t *at, struct worst_sample *ret)
{
	struct decoder in;
	uint64_t size;

	if (*at >= step->size)
		return false;
	in = decoder_of(step->bytes + *at, step->size - *at);
	ret->value = decode_uint(&in);
	size = decode_uint(&in);
	ret->has_tag = size & 1;
	ret->tag = ret->has_tag ? decode_uint(&in) : 0;
	if (in.error || size / 2 > decoder_left(&in))
		return false;
	ret->details = in.next;
	ret->size = (size_t)(size / 2);
	*at = (size_t)(in.next - step->bytes) + ret->size;
	return true;
}

static bool next_wanted(const struct step *step, size_t *at, const struct worst_filter *filter,
			struct worst_sample *ret)
{
	while (worst_next(step, at, ret))
		if ((!filter->has_tag || (ret->has_tag && ret->tag == filter->tag)) &&
		    (!filter->wants || filter->wants(filter->context, ret)))
			return true;
	return false;
}

static void add_worst(struct step_sum *sum, const struct step *step,
		      const struct worst_filter *filter)
{
	size_t limit = filter->limit ? filter->limit : WORST_KEPT, at_old = 0, at_new = 0;
	struct buffer merged = { .failed = sum->bytes.failed };
	struct worst_sample old, new;
	bool has_old = worst_next(&sum->step, &at_old, &old);
	bool has_new = next_wanted(step, &at_new, filter, &new);

	if (!has_new)
		return;
	for (size_t n = 0; n < limit && (has_old || has_new); n++)
		if (has_old && (!has_new || old.value >= new.value)) {
			worst_append(&merged, &old);
			has_old = worst_next(&sum->step, &at_old, &old);
		} else {
			worst_append(&merged, &new);
			has_new = next_wanted(step, &at_new, filter, &new);
		}
	buffer_done(&sum->bytes);
	sum->bytes = merged;
	sum->step.bytes = (const uint8_t *)merged.data;
	sum->step.size = merged.size;
}

static const struct shape {
	size_t n_words; /* Beside the flags, which come first. */
	bool has_bytes;
	void (*add)(struct step_sum *sum, const struct step *step);
	void (*put)(const struct step *step, uint64_t *words);
	bool (*get)(const uint64_t *words, struct step *step);
} shapes[STEP_SHAPES] = {
	[STEP_APP] = { 8, false, add_app, put_app, get_app },
	[STEP_COUNT] = { 3, false, add_count, put_count, get_count },
	[STEP_SAMPLES] = { 5, true, add_samples, put_samples, get_samples },
	[STEP_VALUE] = { 8, false, add_value, put_value, get_value },
	[STEP_TIME] = { 2, false, add_time, put_time, get_time },
	[STEP_WINDOW] = { 3, true, add_window, put_window, get_window },
	[STEP_WORST] = { .has_bytes = true },
};

void step_add(struct step_sum *sum, enum step_shape shape, const struct step *step,
	      const struct worst_filter *filter)
{
	if (shape == STEP_WORST) {
		add_worst(sum, step, filter ? filter : &(struct worst_filter){ 0 });
	} else if (sum->any) {
		shapes[shape].add(sum, step);
	} else {
		sum->step = *step;
		set_bytes(sum, step->bytes, shapes[shape].has_bytes ? step->size : 0);
	}
	if (shape == STEP_APP)
		sum->step.app.before = sum->step.app.after = 0;
	sum->step.flags |= step->flags;
	sum->any = true;
}

void step_sum_clear(struct step_sum *sum)
{
	*sum = (struct step_sum){ .bytes = sum->bytes };
	sum->bytes.size = 0;
}

void step_sum_done(struct step_sum *sum)
{
	buffer_done(&sum->bytes);
	step_sum_clear(sum);
}

size_t step_n_words(enum step_shape shape)
{
	return 1 + shapes[shape].n_words;
}

bool step_has_bytes(enum step_shape shape)
{
	return shapes[shape].has_bytes;
}

void step_to_words(enum step_shape shape, const struct step *step, uint64_t *words)
{
	words[0] = step->flags;
	if (shapes[shape].put)
		shapes[shape].put(step, words + 1);
}

bool step_from_words(enum step_shape shape, const uint64_t *words, struct step *step)
{
	step->flags = (unsigned)words[0];
	return words[0] >> FLAG_BITS == 0 &&
	       (!shapes[shape].get || shapes[shape].get(words + 1, step));
}
