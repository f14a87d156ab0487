/* Keeps the worst samples of the present second, and hands them to the history. */
#include "daemon/model/worst.h"

#include "daemon/model/room.h"
#include "daemon/model/saved.h"

#include <stdlib.h>

struct waiting_sample {
	struct worst_sample sample; /* Its details are its own. */
	uint64_t process, thread;   /* Their ids. */
	uint64_t end;		    /* CLOCK_MONOTONIC ns, or 0. */
};

struct worst_samples {
	/* What has been offered: the largest of `second`, and of its minute, largest first. */
	int64_t second;
	uint64_t largest;
	size_t n_of_minute;
	uint64_t of_minute[WORST_KEPT];
	size_t n_waiting;
	struct waiting_sample waiting[WORST_KEPT]; /* Largest first. */
};

static int64_t second_of(const struct model *model)
{
	return (int64_t)(model->feed.origin.wall / NS_PER_S);
}

static bool is_of_minute(const struct worst_samples *worst, uint64_t value)
{
	return worst->n_of_minute < WORST_KEPT || value > worst->of_minute[WORST_KEPT - 1];
}

bool worst_is_wanted(const struct model *model, const struct series *series, uint64_t value)
{
	const struct worst_samples *worst = series->worst;

	return model->history && (!worst || worst->second != second_of(model) ||
				  value > worst->largest || is_of_minute(worst, value));
}

static struct worst_samples *worst_get(struct series *series)
{
	if (!series->worst && (series->worst = calloc(1, sizeof(*series->worst))))
		room_charge(series->app, sizeof(*series->worst));
	return series->worst;
}

static void drop_last(struct series *series)
{
	struct worst_sample *last = &series->worst->waiting[--series->worst->n_waiting].sample;

	room_charge(series->app, -last->size);
	free((void *)last->details);
}

/* Copies the details. */
static void add_waiting(struct series *series, struct waiting_sample more)
{
	struct worst_samples *worst = series->worst;
	void *details = malloc(more.sample.size + 1);
	size_t place;

	if (!details)
		return;
	more.sample.details = memcpy(details, more.sample.details, more.sample.size);
	room_charge(series->app, more.sample.size);
	if (worst->n_waiting == WORST_KEPT)
		drop_last(series);
	for (place = worst->n_waiting++;
	     place > 0 && worst->waiting[place - 1].sample.value < more.sample.value; place--)
		worst->waiting[place] = worst->waiting[place - 1];
	worst->waiting[place] = more;
}

static void note_value(struct worst_samples *worst, int64_t second, uint64_t value)
{
	size_t place;

	if (second / 60 != worst->second / 60)
		worst->n_of_minute = 0;
	if (second != worst->second || value > worst->largest)
		worst->largest = value;
	worst->second = second;
	if (!is_of_minute(worst, value))
		return;
	worst->n_of_minute += worst->n_of_minute < WORST_KEPT;
	for (place = worst->n_of_minute - 1; place > 0 && worst->of_minute[place - 1] < value;
	     place--)
		worst->of_minute[place] = worst->of_minute[place - 1];
	worst->of_minute[place] = value;
}

void worst_offer(struct model *model, struct series *series, const struct worst_offer *offer)
{
	const struct owner *thread = &offer->thread->owner;
	uint64_t end = offer->end ? model_at(model, offer->end) : 0;
	struct worst_samples *worst = worst_get(series);
	bool has_parts = offer->parts && room_is_left(model, series->app, ROOM_TOTALS);
	struct buffer details = { 0 };

	if (!worst)
		return;
	note_value(worst, second_of(model), offer->value);
	worst_details_encode(&details, &(struct worst_details){
					       .is_complete = has_parts && offer->is_complete,
					       .pid = process_of(thread)->pid,
					       .tid = offer->thread->tid,
					       .thread = thread->name,
					       .wall = model_wall_at(model, model->timeline.now) +
						       (end ? end - model->timeline.now : 0),
					       .end = end });
	if (has_parts)
		buffer_add(&details, offer->parts->data, offer->parts->size);
	if (!details.failed)
		add_waiting(series, (struct waiting_sample){
					    { offer->value, offer->has_tag, offer->tag,
					      (const uint8_t *)details.data, details.size },
					    process_of(thread)->owner.id,
					    thread->id,
					    offer->end });
	buffer_done(&details);
	/* Those that are neither the largest of the second nor among the ten of the minute. */
	while (worst->n_waiting > 1 && worst->n_of_minute == WORST_KEPT &&
	       worst->waiting[worst->n_waiting - 1].sample.value < worst->of_minute[WORST_KEPT - 1])
		drop_last(series);
	feed_note(model, series);
}

static void append(struct buffer *list, const struct series *series,
		   const struct waiting_sample *waiting)
{
	struct worst_sample sample = waiting->sample;
	struct buffer details = { 0 };

	buffer_add(&details, sample.details, sample.size);
	if (series->key.kind == SHM_PHASE && series->key.phase_kind != SHM_PAUSE &&
	    waiting->end > sample.value &&
	    !mmu_encode_overlaps(series->app, waiting->process,
				 series->key.phase_kind == SHM_STALL ? NULL : &waiting->thread,
				 waiting->end - sample.value, waiting->end, &details))
		worst_details_set_incomplete(&details);
	if (!details.failed) {
		sample.details = (const uint8_t *)details.data;
		sample.size = details.size;
	}
	worst_append(list, &sample);
	buffer_done(&details);
}

void worst_feed(const struct feed_span *feed, struct series *series)
{
	struct worst_samples *worst = series->worst;
	struct history_series described;
	struct buffer list = { 0 };

	if (!worst || worst->n_waiting == 0)
		return;
	for (size_t i = 0; i < worst->n_waiting; i++)
		append(&list, series, &worst->waiting[i]);
	feed_describe(series, &described);
	described.subject = HISTORY_WORST;
	described.shape = STEP_WORST;
	if (!list.failed)
		feed_add(feed->model, &described,
			 &(struct step){ .second = feed->second,
					 .bytes = (const uint8_t *)list.data,
					 .size = list.size });
	buffer_done(&list);
	while (worst->n_waiting > 0)
		drop_last(series);
}

void worst_free(struct series *series)
{
	if (!series->worst)
		return;
	while (series->worst->n_waiting > 0)
		drop_last(series);
	room_charge(series->app, -sizeof(*series->worst));
	free(series->worst);
}

uint64_t worst_end_ns(const struct model *model, const struct worst_details *details)
{
	/* The history may be older than the model's timeline. */
	return details->end && model_wall_at(model, details->end) == details->wall
		       ? model_mono(model, details->end)
		       : 0;
}

/* Without the thresholds a load keeps a few samples more, which does no harm. */
void worst_save(const struct series *series, struct buffer *out)
{
	size_t n = series->worst ? series->worst->n_waiting : 0;

	encode_uint(out, n);
	for (size_t i = 0; i < n; i++) {
		const struct waiting_sample *waiting = &series->worst->waiting[i];

		encode_uint(out, waiting->sample.value);
		encode_bool(out, waiting->sample.has_tag);
		encode_uint(out, waiting->sample.tag);
		encode_bytes(out, waiting->sample.details, waiting->sample.size);
		encode_uint(out, waiting->process);
		encode_uint(out, waiting->thread);
		encode_uint(out, waiting->end);
	}
}

void worst_load(struct series *series, struct decoder *in)
{
	for (uint64_t n = decode_below(in, WORST_KEPT + 1);
	     n > 0 && load_made(in, worst_get(series)); n--) {
		struct waiting_sample waiting = { .sample.value = decode_uint(in) };

		waiting.sample.has_tag = decode_bool(in);
		waiting.sample.tag = decode_uint(in);
		waiting.sample.details = decode_bytes(in, &waiting.sample.size);
		waiting.process = decode_uint(in);
		waiting.thread = decode_uint(in);
		waiting.end = decode_uint(in);
		add_waiting(series, waiting);
	}
}
