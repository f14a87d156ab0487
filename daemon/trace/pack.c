/* daemon/trace/pack.c: packs a client's trace records into chunks. */
#include "daemon/trace/pack.h"

#include "base/buffer.h"
#include "base/units.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A chunk is closed once it has this size: small enough to stay in the cache and off mmap(). */
#define CHUNK_TARGET (64u << 10)
#define RECORD_MAX (sizeof(struct shm_trace) + SHM_FIELDS_MAX * (8 + SHM_STR_MAX))
#define SERIES_MAX (CHUNK_TARGET / sizeof(struct definition) + 2)

/* A sound client's clock steps back only when it is set anew, and is never far ahead. Without
 * these bounds, a damaged segment could make a chunk of each record, or one that waits for ever. */
#define STEPS_BACK_MAX 64
#define AHEAD_MAX ((uint64_t)NS_PER_SECOND)

/* A thread's name costs a read of /proc. Most are named as they start, so it is read again each
 * time that the thread's age has doubled, and at least this often. */
#define NAME_AGE_MAX (10 * (uint64_t)NS_PER_SECOND)
#define KNOWN_NAMES 4096

struct known_name {
	uint64_t process, serial;
	uint64_t good_until;
	char text[sizeof(((struct batch_thread *)NULL)->name)];
};

struct chunk_packer {
	packer_deliver *deliver;
	void *context;
	struct trace_series *other; /* The state that has no handle. */

	/* The batch. */
	struct trace_client *client;
	struct buffer threads; /* Pointers to its BATCH_THREAD items, by serial. */
	uint64_t now;
	unsigned steps_back;
	uint64_t damaged, lost;

	/* The chunk. */
	uint64_t number;
	struct chunk head;
	const char *names[CHUNK_NAMES];
	size_t text_size;
	struct trace_series *series[SERIES_MAX];
	_Alignas(8) char records[CHUNK_TARGET + RECORD_MAX];

	struct known_name known[KNOWN_NAMES];
};

int packer_new(packer_deliver *deliver, void *context, struct chunk_packer **ret)
{
	struct chunk_packer *packer = calloc(1, sizeof(*packer));

	if (packer)
		packer->other = trace_series_new(
			&(struct shm_series){ .kind = SHM_STATE, .name = "other", .fields = "" });
	if (!packer || !packer->other) {
		free(packer);
		return -ENOMEM;
	}
	packer->deliver = deliver;
	packer->context = context;
	packer->number = 1;
	*ret = packer;
	return 0;
}

void packer_free(struct chunk_packer *packer)
{
	if (!packer)
		return;
	free(packer->other);
	buffer_done(&packer->threads);
	free(packer);
}

static struct shared_frame *copy_chunk(const struct chunk_packer *packer)
{
	const struct chunk *head = &packer->head;
	size_t size = sizeof(*head) + head->records_size + packer->text_size;
	struct shared_frame *shared;
	char *at;

	for (size_t i = 0; i < CHUNK_NAMES; i++)
		size += strlen(packer->names[i]) + 1;
	shared = frame_new(FRAME_CHUNK, head->frame.time, size);
	if (!shared)
		return NULL;
	at = mempcpy(frame_of(shared) + 1, &head->frame + 1, sizeof(*head) - sizeof(head->frame));
	at = mempcpy(at, packer->records, head->records_size);
	for (size_t i = 0; i < CHUNK_NAMES; i++)
		at = stpcpy(at, packer->names[i]) + 1;
	for (size_t i = 0; i < head->n_series; i++)
		at = mempcpy(at, packer->series[i]->definition, packer->series[i]->size);
	return shared;
}

static void close_chunk(struct chunk_packer *packer)
{
	struct shared_frame *shared;

	if (packer->head.records_size == 0)
		return;
	shared = copy_chunk(packer);
	packer->deliver(packer->context, packer->head.uid, shared, packer->head.writes);
	frame_drop(shared);
	packer->number++;
	packer->text_size = 0;
	packer->head.frame.time = packer->head.writes = 0;
	packer->head.records_size = packer->head.n_series = 0;
}

static const char *name_of(struct chunk_packer *packer, const struct batch_thread *thread)
{
	struct harvest_client *client = packer->client->harvest;
	struct known_name *known = &packer->known[(client->id + thread->serial) % KNOWN_NAMES];
	bool is_known = known->process == client->id && known->serial == thread->serial;
	uint64_t age = packer->now > thread->start ? packer->now - thread->start : 0;
	const char *name;

	if (thread->end || !thread->tid)
		return thread->name;
	if (is_known && packer->now < known->good_until)
		return known->text;
	name = harvest_thread_name(client, thread->tid);
	if (!name)
		return is_known ? known->text : thread->name;
	*known = (struct known_name){ .process = client->id,
				      .serial = thread->serial,
				      .good_until = packer->now +
						    (age < NAME_AGE_MAX ? age : NAME_AGE_MAX) };
	utf8_escape(known->text, sizeof(known->text), name, strlen(name));
	return known->text;
}

/* What follows is this thread's. `item` is its item in the batch, if it has one. */
static void begin_thread(struct chunk_packer *packer, uint64_t serial, pid_t own_tid,
			 const struct batch_thread *item)
{
	struct harvest_client *client = packer->client->harvest;

	close_chunk(packer);
	packer->head = (struct chunk){ .process = client->id,
				       .thread = serial,
				       .uid = client->uid,
				       .pid = client->pid,
				       .tid = own_tid ? harvest_tid(client, own_tid) : 0,
				       .id = item ? item->id : 0 };
	packer->names[CHUNK_APP] = client->app;
	packer->names[CHUNK_SYSTEMD_UNIT] = trace_client_scope(packer->client).systemd_unit;
	packer->names[CHUNK_THREAD] = item ? name_of(packer, item) : "";
	packer->names[CHUNK_TYPE] = trace_client_name_of(packer->client, item ? item->type : 0);
	packer->names[CHUNK_GROUP] = trace_client_name_of(packer->client, item ? item->group : 0);
}

static uint32_t index_in_chunk(struct chunk_packer *packer, struct trace_series *series)
{
	if (series->packed_in != packer->number) {
		series->packed_in = packer->number;
		series->packed_as = packer->head.n_series;
		packer->series[packer->head.n_series++] = series;
		packer->text_size += series->size;
	}
	return series->packed_as;
}

/* Room for a record, which must be filled before the next call. */
static struct shm_trace *append(struct chunk_packer *packer, uint64_t time, size_t size,
				uint64_t writes)
{
	struct chunk *head = &packer->head;

	if (head->records_size + packer->text_size >= CHUNK_TARGET || time < head->frame.time)
		close_chunk(packer);
	head->frame.time = time;
	head->writes += writes;
	head->records_size += (uint32_t)size;
	return (struct shm_trace *)(packer->records + head->records_size - size);
}

static void add_loss(struct chunk_packer *packer, struct trace_series *series, uint64_t time,
		     uint64_t count, enum loss loss)
{
	struct shm_trace *record;

	if (count == 0)
		return;
	if (time < packer->head.frame.time)
		time = packer->head.frame.time;
	record = append(packer, time, RECORD_LOST_SIZE, count);
	record_set_lost(record, series ? index_in_chunk(packer, series) : RECORD_NO_SERIES, time,
			count, loss);
	packer->lost += count;
}

static void add_gone(struct chunk_packer *packer, uint64_t time)
{
	*append(packer, time, sizeof(struct shm_trace), 0) =
		(struct shm_trace){ .series = RECORD_NO_SERIES,
				    .type = RECORD_GONE,
				    .words = RECORD_HEAD_WORDS,
				    .time = time };
}

static struct trace_series *find_state(const struct chunk_packer *packer, uint64_t handle)
{
	struct trace_series *series =
		handle ? trace_client_find(packer->client, (uint32_t)handle) : packer->other;

	return series && trace_series_definition(series)->kind == SHM_STATE ? series : NULL;
}

static bool is_timely(struct chunk_packer *packer, uint64_t time)
{
	if (time > packer->now + AHEAD_MAX)
		return false;
	return time >= packer->head.frame.time || packer->steps_back++ < STEPS_BACK_MAX;
}

/* Returns false if the record makes no sense. */
static bool add_record(struct chunk_packer *packer, const struct shm_trace *record)
{
	bool is_state = record->type == SHM_TRACE_STATE;
	struct trace_series *left = NULL;
	struct trace_series *series = is_state ? find_state(packer, record->series)
					       : trace_client_find(packer->client, record->series);
	struct shm_trace *copy;

	if (!series ||
	    !record_is_sound(record, trace_series_definition(series)->kind, series->shape))
		return false;
	if (is_state)
		left = find_state(packer, record->payload[0]);
	if ((is_state && !left) || !is_timely(packer, record->time))
		return false;
	copy = append(packer, record->time, record_size(record), 1);
	memcpy(copy, record, record_size(record));
	copy->series = index_in_chunk(packer, series);
	if (phase_is_handed_over(record))
		copy->payload[3] =
			(uint64_t)harvest_tid(packer->client->harvest, (pid_t)record->payload[3]);
	if (left) {
		copy->payload[0] = index_in_chunk(packer, left);
		packer->client->traced_states = true;
	}
	return true;
}

static void add_clients_loss(struct chunk_packer *packer, const struct shm_trace *record,
			     uint64_t now)
{
	struct trace_series *series =
		record->series ? trace_client_find(packer->client, record->series) : packer->other;

	add_loss(packer, series, record->time < now ? record->time : now, record->payload[0],
		 LOSS_WRITER);
}

static int compare_threads(const void *a, const void *b)
{
	uint64_t x = (*(const struct batch_thread *const *)a)->serial;
	uint64_t y = (*(const struct batch_thread *const *)b)->serial;

	return (x > y) - (x < y);
}

/* Without the memory for it, some threads go unnamed. */
static void index_threads(struct chunk_packer *packer, const struct batch *batch)
{
	struct buffer *threads = &packer->threads;

	buffer_truncate(threads, 0);
	for (const struct batch_item *item = NULL; (item = batch_next(batch, item));)
		if (item->type == BATCH_THREAD)
			buffer_add(threads, &item, sizeof(void *));
	if (threads->size > 0)
		qsort(threads->data, threads->size / sizeof(void *), sizeof(void *),
		      compare_threads);
}

static const struct batch_thread *find_thread(const struct chunk_packer *packer, uint64_t serial)
{
	const struct batch_thread wanted = { .serial = serial }, *key = &wanted;
	const struct batch_thread *const *found =
		packer->threads.size
			? bsearch(&key, packer->threads.data, packer->threads.size / sizeof(void *),
				  sizeof(void *), compare_threads)
			: NULL;

	return found ? *found : NULL;
}

static void add_records(struct chunk_packer *packer, const struct shm_traces *traces, uint64_t now)
{
	const struct shm_trace *end = (const void *)((const char *)traces->records + traces->size);

	for (const struct shm_trace *r = traces->records; r < end; r = record_next(r)) {
		if (r->type == SHM_TRACE_THREAD)
			begin_thread(packer, r->payload[0], (pid_t)r->payload[1],
				     find_thread(packer, r->payload[0]));
		else if (r->type == SHM_TRACE_LOST)
			add_clients_loss(packer, r, now);
		else if (!add_record(packer, r))
			packer->damaged++;
	}
}

static void add_ended_threads(struct chunk_packer *packer, uint64_t now)
{
	for (size_t i = 0; i < packer->threads.size / sizeof(void *); i++) {
		const struct batch_thread *item =
			((const struct batch_thread **)packer->threads.data)[i];

		if (item->end && item->serial) {
			begin_thread(packer, item->serial, item->tid, item);
			add_gone(packer, item->end < now ? item->end : now);
		}
	}
}

uint64_t packer_add_batch(struct chunk_packer *packer, struct trace_client *client,
			  const struct batch *batch, const struct shm_traces *traces, uint64_t now)
{
	if (traces->size == 0 && traces->lost == 0 && !client->traced_states)
		return 0;
	packer->client = client;
	packer->now = now;
	packer->steps_back = 0;
	packer->damaged = packer->lost = 0;
	index_threads(packer, batch);
	begin_thread(packer, 0, 0, NULL);
	if (traces->size > 0)
		add_records(packer, traces, now);
	/* These have no time of their own, so they take that of the last record, if any. */
	if (packer->head.records_size > 0)
		now = packer->head.frame.time;
	add_loss(packer, NULL, now, traces->lost, LOSS_WRITER);
	add_loss(packer, NULL, now, packer->damaged, LOSS_DAMAGED);
	if (client->traced_states)
		add_ended_threads(packer, packer->now);
	close_chunk(packer);
	return packer->lost;
}

void packer_add_exit(struct chunk_packer *packer, struct trace_client *client, uint64_t time)
{
	if (!client->traced_states)
		return;
	packer->client = client;
	begin_thread(packer, 0, 0, NULL);
	add_gone(packer, time);
	close_chunk(packer);
}
