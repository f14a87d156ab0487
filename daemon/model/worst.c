/* Keeps the worst samples of the present second, and hands them to the history. */
#include "daemon/model/worst.h"

#include "daemon/model/cell.h"
#include "daemon/model/client.h"
#include "daemon/model/process.h"
#include "daemon/model/saved.h"
#include "stats/samples.h"

#include <stdlib.h>
#include <sys/param.h>

#define LIST_MAX 64
#define RECORDS_AMONG 40 /* A record is kept if it is among so many of its second. */
#define DESCRIBED_FOR_NS (2 * NS_PER_S)

struct waiting_sample {
	SLIST_ENTRY(waiting_sample) next;
	uint64_t value;
	bool has_tag, is_complete;
	bool was_among_ten; /* As it came. */
	uint64_t tag;
	pid_t pid, tid;
	uint64_t process, thread;      /* Their ids. */
	uint64_t tick, end, unsure_ns; /* As in struct worst_details. */
	/* Encoded parts, each followed by the id of its thread, which may not be known yet. */
	size_t size;
	uint8_t parts[];
};

SLIST_HEAD(sample_list, waiting_sample); /* Largest first. */

struct worst_samples {
	struct sample_list described, counted;
	/* What has been counted: the largest of `tick`, and of `minute`, largest first. */
	uint64_t tick, largest;
	uint64_t minute;
	size_t n_of_minute;
	uint64_t of_minute[WORST_KEPT];
	/* The largest since the last scrape and in the interval before, and what that scrape got.
	 */
	struct worst_exemplar newer, older, sent;
};

static uint64_t minute_of(const struct model *model)
{
	return model->feed.origin.wall / (60 * NS_PER_S);
}

/* A sample of the minute's ten is at least this large. */
static uint64_t tenth_of(const struct worst_samples *worst)
{
	return worst->n_of_minute == WORST_KEPT ? worst->of_minute[WORST_KEPT - 1] : 0;
}

static bool is_among_ten(const struct worst_samples *worst, uint64_t value)
{
	return worst->n_of_minute < WORST_KEPT || value > tenth_of(worst);
}

static bool is_within(const struct model *model, const struct waiting_sample *sample,
		      const struct owner *owner)
{
	const struct thread *thread;

	if (sample->process != process_of(owner)->owner.id)
		return false;
	if (owner->tier == TIER_PROCESS)
		return true;
	thread = thread_find(model, sample->process, sample->thread);
	return thread && thread->owner.in[owner->tier] == owner;
}

/* Whether it is the largest so far of a process, or of one's type or group of threads, and its
 * second has room for it. `self` is the sample, if that has been counted. */
static bool is_record(const struct model *model, const struct series *series,
		      const struct owner *owner, uint64_t value, const struct waiting_sample *self)
{
	struct samples_step earlier = { 0 };
	const struct cell *cell;
	size_t n = 0;

	if (!owner || (owner->tier != TIER_PROCESS && !owner->name))
		return false;
	for (const struct waiting_sample *other = SLIST_FIRST(&series->worst->counted);
	     other && other != self && other->value >= value; other = SLIST_NEXT(other, next))
		if (is_within(model, other, owner) || ++n == RECORDS_AMONG)
			return false;
	cell = cell_find(model, owner, series);
	if (cell && series->reset < model->feed.until)
		(void)samples_read(&cell_data(cell)->window,
				   (struct span){ series->reset, model->feed.until }, &earlier,
				   NULL);
	return earlier.count == 0 || value > earlier.max;
}

/* `taker` is the sample's thread, or its process if that is not known. */
static bool is_any_record(const struct model *model, const struct series *series,
			  const struct owner *taker, uint64_t value,
			  const struct waiting_sample *self)
{
	for (enum tier tier = TIER_TYPE; tier <= TIER_PROCESS; tier++)
		if (is_record(model, series, taker->in[tier], value, self))
			return true;
	return false;
}

static bool is_wanted(const struct model *model, const struct series *series,
		      const struct owner *taker, uint64_t value)
{
	const struct worst_samples *worst = series->worst;

	return model->history &&
	       (!worst || worst->tick != model->timeline.now || value > worst->largest ||
		is_among_ten(worst, value) || is_any_record(model, series, taker, value, NULL));
}

bool model_wants_worst(const struct model *model, uint64_t client, uint32_t handle, uint64_t value)
{
	const struct client *known = client_find(model, client);
	const struct series *series = known ? binding_series(known, handle) : NULL;

	return !series || is_wanted(model, series, &known->process->owner, value);
}

static struct worst_samples *worst_get(struct series *series)
{
	if (!series->worst && (series->worst = calloc(1, sizeof(*series->worst))))
		room_charge(series->app, sizeof(*series->worst));
	return series->worst;
}

static struct waiting_sample *sample_new(struct series *series, struct waiting_sample head,
					 const void *parts)
{
	struct waiting_sample *sample = worst_get(series) ? malloc(sizeof(head) + head.size) : NULL;

	if (!sample)
		return NULL;
	*sample = head;
	if (head.size > 0)
		memcpy(sample->parts, parts, head.size);
	room_charge(series->app, sizeof(head) + head.size);
	return sample;
}

static struct waiting_sample *take_out(struct waiting_sample **place)
{
	struct waiting_sample *sample = *place;

	*place = SLIST_NEXT(sample, next);
	return sample;
}

static void drop(struct series *series, struct waiting_sample **place)
{
	room_charge(series->app, -(sizeof(**place) + (*place)->size));
	free(take_out(place));
}

/* It goes before those that are as large. If the list is too long then, the smallest goes. */
static void insert(struct series *series, struct sample_list *list, struct waiting_sample *sample)
{
	struct waiting_sample **place = &SLIST_FIRST(list);
	size_t n = 0;

	for (; *place && (*place)->value > sample->value; place = &SLIST_NEXT(*place, next))
		n++;
	SLIST_NEXT(sample, next) = *place;
	for (*place = sample; *place && n < LIST_MAX; n++)
		place = &SLIST_NEXT(*place, next);
	if (*place)
		drop(series, place);
}

/* Returns whether it is among the minute's ten. */
static bool note_value(struct worst_samples *worst, const struct model *model, uint64_t value)
{
	size_t place;

	if (worst->minute != minute_of(model))
		worst->n_of_minute = 0;
	if (worst->tick != model->timeline.now || value > worst->largest)
		worst->largest = value;
	worst->minute = minute_of(model);
	worst->tick = model->timeline.now;
	if (!is_among_ten(worst, value))
		return false;
	worst->n_of_minute += worst->n_of_minute < WORST_KEPT;
	for (place = worst->n_of_minute - 1; place > 0 && worst->of_minute[place - 1] < value;
	     place--)
		worst->of_minute[place] = worst->of_minute[place - 1];
	worst->of_minute[place] = value;
	return true;
}

static bool stands_out(const struct model *model, const struct series *series,
		       const struct waiting_sample *sample)
{
	const struct thread *thread;

	if (sample->was_among_ten && sample->value >= tenth_of(series->worst))
		return true;
	thread = thread_find(model, sample->process, sample->thread);
	return thread && is_any_record(model, series, &thread->owner, sample->value, sample);
}

/* Drops those that do not stand out, if one as large has come with or after them. */
static void prune(const struct model *model, struct series *series)
{
	struct worst_samples *worst = series->worst;
	uint64_t latest = 0;

	for (struct waiting_sample **place = &SLIST_FIRST(&worst->counted); *place;) {
		if ((*place)->tick <= latest && !stands_out(model, series, *place)) {
			drop(series, place);
			continue;
		}
		latest = (*place)->tick > latest ? (*place)->tick : latest;
		place = &SLIST_NEXT(*place, next);
	}
}

static uint64_t wall_of(const struct model *model, uint64_t tick, uint64_t end)
{
	return model_wall_at(model, tick) + (end ? end - tick : 0);
}

static void keep(struct model *model, struct series *series, struct waiting_sample *sample)
{
	struct worst_samples *worst = series->worst;

	sample->tick = model->timeline.now;
	sample->was_among_ten = note_value(worst, model, sample->value);
	if (!worst->newer.wall || sample->value >= worst->newer.value)
		worst->newer = (struct worst_exemplar){ sample->value,
							wall_of(model, sample->tick, sample->end),
							sample->has_tag,
							sample->tag,
							sample->pid,
							sample->tid,
							true };
	insert(series, &worst->counted, sample);
	prune(model, series);
	feed_note(model, series);
}

static struct waiting_sample sample_of(const struct batch_scope *scope, uint64_t value)
{
	return (struct waiting_sample){ .value = value,
					.pid = scope->process->pid,
					.tid = scope->thread->tid,
					.process = scope->process->owner.id,
					.thread = scope->thread->owner.id,
					.tick = scope->model->timeline.now };
}

static enum worst_part_kind part_kind_of(const struct series *series)
{
	static const enum worst_part_kind of_phase[] = {
		[SHM_CONCURRENT] = WORST_PHASE, [SHM_PAUSE] = WORST_PAUSE, [SHM_STALL] = WORST_STALL
	};

	return series->key.kind == SHM_STATE ? WORST_STATE : of_phase[series->key.phase_kind];
}

/* The MMU knows all pauses and stalls, also those that only overlap a sample. So it gives the
 * pauses, unless the sample is one; and to a concurrent phase, the stalls of its thread. */
static bool comes_from_mmu(const struct series *sampled, enum worst_part_kind kind, bool is_own)
{
	if (kind == WORST_PAUSE)
		return sampled->key.phase_kind != SHM_PAUSE;
	return kind == WORST_STALL && is_own && sampled->key.phase_kind == SHM_CONCURRENT;
}

/* Returns false if some part has no series. */
static bool encode_parts(const struct batch_scope *scope, const struct series *sampled,
			 const struct batch_worst *item, struct buffer *out)
{
	uint64_t start = item->end > item->value ? item->end - item->value : 0;
	bool has_all = true;

	for (const struct batch_part *given = item->parts; given < item->parts + item->n_parts;
	     given++) {
		const struct series *series = binding_series(scope->client, given->series);
		uint64_t from = given->start > start ? given->start : start;
		uint64_t to = given->end < item->end ? given->end : item->end;

		has_all = has_all && series;
		if (!series || to < from ||
		    comes_from_mmu(sampled, part_kind_of(series),
				   given->thread == scope->heading->serial))
			continue;
		worst_part_encode(out, &(struct worst_part){ .kind = part_kind_of(series),
							     .name = series->key.name,
							     .labels = series->key.labels,
							     .n_labels = series->key.n_labels,
							     .start_ns = from - start,
							     .ns = to - from });
		encode_uint(out, client_thread_id(scope->client, given->thread));
	}
	return has_all;
}

void worst_describe(const struct batch_scope *scope, struct series *series,
		    const struct batch_worst *item)
{
	struct waiting_sample head = sample_of(scope, item->value), *sample;
	struct buffer parts = { 0 };

	if (!is_wanted(scope->model, series, &scope->thread->owner, item->value))
		return;
	head.has_tag = item->has_tag;
	head.tag = item->tag;
	head.end = item->end ? model_at(scope->model, item->end) : 0;
	head.unsure_ns = item->end ? 0 : scope->gap_ns;
	if (series->key.kind == SHM_PHASE && room_is_left(scope->model, scope->app, ROOM_TOTALS))
		head.is_complete = encode_parts(scope, series, item, &parts) && item->is_complete &&
				   !parts.failed;
	head.size = parts.failed ? 0 : parts.size;
	sample = sample_new(series, head, parts.data);
	if (sample)
		insert(series, &series->worst->described, sample);
	buffer_done(&parts);
}

/* Counts the described samples that may be among a thread's, or among those of no one thread.
 * Returns whether the largest is one of them. */
static bool count_described(const struct batch_scope *scope, struct series *series, uint64_t max)
{
	bool has_max = false;

	for (struct waiting_sample **place = &SLIST_FIRST(&series->worst->described); *place;) {
		const struct waiting_sample *sample = *place;

		if (sample->tick + DESCRIBED_FOR_NS < scope->model->timeline.before) {
			drop(series, place);
		} else if (sample->process == scope->process->owner.id && sample->value <= max &&
			   (sample->thread == scope->thread->owner.id || !scope->thread->serial)) {
			has_max |= sample->value == max;
			keep(scope->model, series, take_out(place));
		} else {
			place = &SLIST_NEXT(*place, next);
		}
	}
	return has_max;
}

void worst_count(const struct batch_scope *scope, struct series *series,
		 const struct batch_samples *item)
{
	uint64_t max = item->max;
	struct waiting_sample *sample;

	if ((series->worst && count_described(scope, series, max)) || item->is_outdone ||
	    !is_wanted(scope->model, series, &scope->thread->owner, max))
		return;
	sample = sample_new(series, sample_of(scope, max), NULL);
	if (!sample)
		return;
	sample->unsure_ns = scope->gap_ns;
	keep(scope->model, series, sample);
}

/* Leaves both as they are if the thread has no row. */
static void name_thread(const struct model *model, uint64_t process, uint64_t id, pid_t *tid,
			const char **name)
{
	const struct thread *thread = thread_find(model, process, id);

	if (thread) {
		*tid = thread->tid;
		*name = thread->owner.name;
	}
}

static void encode_details(const struct model *model, const struct series *series,
			   const struct waiting_sample *sample, struct buffer *out)
{
	struct worst_details details = {
		.is_complete = sample->is_complete,
		.pid = sample->pid,
		.tid = sample->tid,
		.process = sample->process,
		.tick = sample->tick,
		.end = sample->end,
		.wall = wall_of(model, sample->tick, sample->end),
		.unsure_ns = sample->unsure_ns,
		.parts = decoder_of(sample->parts, sample->size),
	};
	const struct thread *thread = thread_find(model, sample->process, sample->thread);
	uint64_t end = model_mono(model, sample->end);
	struct shm_label labels[SHM_LABELS_MAX];
	struct worst_part part;

	name_thread(model, sample->process, sample->thread, &details.tid, &details.thread);
	if (thread) {
		details.type = thread->owner.in[TIER_TYPE]->name;
		details.group = thread->owner.in[TIER_GROUP]->name;
	}
	worst_details_encode(out, &details);
	while (worst_details_next_part(&details, labels, &part)) {
		name_thread(model, sample->process, decode_uint(&details.parts), &part.tid,
			    &part.thread);
		worst_part_encode(out, &part);
	}
	if (series->key.kind == SHM_PHASE && comes_from_mmu(series, WORST_PAUSE, true) &&
	    end > sample->value &&
	    !mmu_encode_overlaps(series->app, sample->process,
				 comes_from_mmu(series, WORST_STALL, true) ? &sample->thread : NULL,
				 end - sample->value, end, out))
		worst_details_set_incomplete(out);
}

static void feed_list(const struct feed_span *feed, const struct series *series,
		      struct buffer *list, struct buffer *details)
{
	struct history_series described;

	feed_describe(series, &described);
	described.subject = HISTORY_WORST;
	described.shape = STEP_WORST;
	if (!list->failed && !details->failed)
		feed_add(feed->model, &described,
			 &(struct step){ .second = feed->second,
					 .bytes = (const uint8_t *)list->data,
					 .size = list->size });
	buffer_done(list);
	buffer_done(details);
}

void worst_feed(const struct feed_span *feed, struct series *series)
{
	struct sample_list *counted = &series->worst->counted;
	struct buffer list = { 0 }, details = { 0 };

	if (SLIST_EMPTY(counted))
		return;
	for (; !SLIST_EMPTY(counted); drop(series, &SLIST_FIRST(counted))) {
		const struct waiting_sample *sample = SLIST_FIRST(counted);

		details.size = 0;
		encode_details(feed->model, series, sample, &details);
		worst_append(&list,
			     &(struct worst_sample){ sample->value, sample->has_tag, sample->tag,
						     (const uint8_t *)details.data, details.size });
	}
	feed_list(feed, series, &list, &details);
}

void worst_feed_max(const struct feed_span *feed, const struct cell *cell, uint64_t max)
{
	struct buffer list = { 0 }, details = { 0 };
	struct span span = feed->span;

	worst_details_encode(
		&details,
		&(struct worst_details){
			.tick = span.to,
			.wall = feed->origin.wall + (span.to - feed->origin.time),
			.unsure_ns = span.to - MIN(span.to, MAX(span.from, cell->birth.start)) });
	worst_append(&list, &(struct worst_sample){ max, false, 0, (const uint8_t *)details.data,
						    details.size });
	feed_list(feed, cell->series, &list, &details);
}

void worst_free(struct series *series)
{
	struct worst_samples *worst = series->worst;

	if (!worst)
		return;
	while (!SLIST_EMPTY(&worst->described))
		drop(series, &SLIST_FIRST(&worst->described));
	while (!SLIST_EMPTY(&worst->counted))
		drop(series, &SLIST_FIRST(&worst->counted));
	room_charge(series->app, -sizeof(*worst));
	free(worst);
}

uint64_t worst_end_ns(const struct model *model, const struct worst_details *details)
{
	/* The history may be older than the model's timeline. */
	return details->end && wall_of(model, details->tick, details->end) == details->wall
		       ? model_mono(model, details->end)
		       : 0;
}

void worst_add_late_pauses(const struct model *model, const struct app *app, uint64_t value,
			   struct worst_details *details, struct buffer *room)
{
	uint64_t end = worst_end_ns(model, details);
	struct worst_details stored = *details;
	struct shm_label labels[SHM_LABELS_MAX];
	struct worst_part part;

	if (end <= value || !app->pauses)
		return;
	while (worst_details_next_part(&stored, labels, &part))
		if (part.kind != WORST_PAUSE)
			worst_part_encode(room, &part);
	(void)mmu_encode_overlaps(app, details->process, NULL, end - value, end, room);
	if (room->size > decoder_left(&details->parts) && !room->failed)
		details->parts = decoder_of(room->data, room->size);
	else
		room->size = 0;
}

struct worst_exemplar worst_take_exemplar(struct series *series)
{
	struct worst_samples *worst = series->worst;

	if (!worst)
		return (struct worst_exemplar){ 0 };
	/* The older one has been sent already, unless one still larger came before it. */
	if (worst->newer.wall && worst->newer.value >= worst->older.value)
		worst->sent = worst->newer;
	else if (worst->older.wall)
		worst->sent = worst->older;
	worst->sent.is_new = worst->newer.wall || worst->older.wall;
	worst->older = worst->newer;
	worst->newer = (struct worst_exemplar){ 0 };
	return worst->sent;
}

static void save_list(const struct sample_list *list, struct buffer *out)
{
	for (const struct waiting_sample *sample = SLIST_FIRST(list); save_more(out, sample);
	     sample = SLIST_NEXT(sample, next)) {
		encode_uint(out, sample->value);
		encode_bool(out, sample->has_tag);
		encode_bool(out, sample->is_complete);
		encode_bool(out, sample->was_among_ten);
		encode_uint(out, sample->tag);
		encode_int(out, sample->pid);
		encode_int(out, sample->tid);
		encode_uint(out, sample->process);
		encode_uint(out, sample->thread);
		encode_uint(out, sample->tick);
		encode_uint(out, sample->end);
		encode_uint(out, sample->unsure_ns);
		encode_bytes(out, sample->parts, sample->size);
	}
}

void worst_save(const struct series *series, struct buffer *out)
{
	const struct worst_samples *worst = series->worst;

	if (!save_more(out, worst))
		return;
	encode_uint(out, worst->minute);
	encode_uint(out, worst->n_of_minute);
	for (size_t i = 0; i < worst->n_of_minute; i++)
		encode_uint(out, worst->of_minute[i]);
	save_list(&worst->described, out);
	save_list(&worst->counted, out);
}

static void load_list(struct series *series, struct sample_list *list, struct decoder *in)
{
	for (struct waiting_sample **end = &SLIST_FIRST(list); decode_bool(in);
	     end = &SLIST_NEXT(*end, next)) {
		struct waiting_sample head = { .value = decode_uint(in) };
		const void *parts;

		head.has_tag = decode_bool(in);
		head.is_complete = decode_bool(in);
		head.was_among_ten = decode_bool(in);
		head.tag = decode_uint(in);
		head.pid = decode_i32(in);
		head.tid = decode_i32(in);
		head.process = decode_uint(in);
		head.thread = decode_uint(in);
		head.tick = decode_below(in, SAVED_TIME_LIMIT);
		head.end = decode_below(in, SAVED_TIME_LIMIT);
		head.unsure_ns = decode_uint(in);
		parts = decode_bytes(in, &head.size);
		if (!load_made(in, *end = sample_new(series, head, parts)))
			return;
	}
}

void worst_load(struct series *series, struct decoder *in)
{
	struct worst_samples *worst;

	if (!decode_bool(in) || !load_made(in, worst = worst_get(series)))
		return;
	worst->minute = decode_uint(in);
	worst->n_of_minute = (size_t)decode_below(in, WORST_KEPT + 1);
	for (size_t i = 0; i < worst->n_of_minute; i++)
		worst->of_minute[i] = decode_uint(in);
	load_list(series, &worst->described, in);
	load_list(series, &worst->counted, in);
}
