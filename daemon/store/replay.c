/* daemon/store/replay.c: what each of the journal's records does. */
#include "daemon/core/drops.h"
#include "daemon/store/journal.h"
#include "daemon/store/pack.h"

#include <errno.h>

/* Each player reads all of its record, and does nothing if that failed. */
struct play {
	struct journal *journal;
	struct decoder *in;
	uint64_t id;
	struct segment_record *segment;
};

static void play_tick(const struct play *p)
{
	uint64_t time = decode_below(p->in, INT64_MAX);
	uint64_t wall = decode_uint(p->in);

	if (p->in->error)
		return;
	if (p->journal->is_harvesting)
		model_tick_unfinished(p->journal->model);
	p->journal->is_harvesting = true;
	p->journal->wall = wall;
	model_tick(p->journal->model, time, wall);
}

static void play_settle(const struct play *p)
{
	p->journal->is_harvesting = !decode_bool(p->in);
	model_settle(p->journal->model);
}

static void play_client(const struct play *p)
{
	struct segment_records *segments = &p->journal->segments;
	struct model_client client = { .id = p->id, .uid = decode_u32(p->in) };
	struct segment_record *segment = p->segment;
	uint64_t segment_id = decode_uint(p->in);

	client.pid = decode_i32(p->in);
	client.pid_confirmed = decode_bool(p->in);
	client.clock_unsure = decode_bool(p->in);
	client.start = decode_uint(p->in);
	client.app = decode_string(p->in);
	client.systemd_unit = decode_string(p->in);
	client.labels = decode_string(p->in);
	if (p->id == 0)
		decoder_fail(p->in, -EBADMSG);
	if (p->in->error)
		return;
	if (!segment) {
		/* That a file has gone is not journalled, and a copy of it may have come since. */
		struct segment_record *gone =
			segment_record_by_segment(segments, client.uid, segment_id);

		if (gone)
			segment_record_free(segments, gone);
		segment = segment_record_new(segments, p->id, client.uid, segment_id);
	}
	if (!segment || segment_record_name(segment, client.app, client.systemd_unit) < 0) {
		decoder_fail(p->in, -ENOMEM);
		return;
	}
	segment->in_model = true;
	segment->pid = client.pid;
	segment->pid_confirmed = client.pid_confirmed;
	model_client(p->journal->model, &client);
}

static void play_series(const struct play *p)
{
	struct shm_series series;

	series.handle = decode_u32(p->in);
	series.kind = (enum shm_kind)decode_below(p->in, SHM_KINDS);
	series.per_thread = decode_bool(p->in);
	series.is_base = decode_bool(p->in);
	series.phase_kind = (enum shm_phase_kind)decode_below(p->in, SHM_STALL + 1);
	series.merge = (enum shm_merge)decode_below(p->in, SHM_MERGE_MIN + 1);
	series.released = decode_bool(p->in);
	series.name = decode_string(p->in);
	series.unit = decode_string(p->in);
	series.help = decode_string(p->in);
	series.numerator = decode_string(p->in);
	series.denominator = decode_string(p->in);
	series.fields = decode_string(p->in);
	series.mismatches = decode_uint(p->in);
	series.wants_reading = decode_bool(p->in);
	series.n_labels = (size_t)decode_below(p->in, SHM_LABELS_MAX + 1);
	for (size_t i = 0; i < series.n_labels; i++) {
		series.labels[i].key = decode_string(p->in);
		series.labels[i].value = decode_string(p->in);
	}
	if (series.kind < SHM_COUNTER || shm_index(series.handle) == 0)
		decoder_fail(p->in, -EBADMSG);
	if (!p->in->error)
		model_series(p->journal->model, p->id, &series);
}

static void play_batch(const struct play *p)
{
	struct buffer batch = { 0 };

	unpack_batch(p->in, &batch);
	if (!p->in->error && batch_is_sound((const void *)batch.data, batch.size))
		model_batch(p->journal->model, p->id, (const void *)batch.data);
	else
		decoder_fail(p->in, -EBADMSG);
	buffer_done(&batch);
}

static void count_drops(const struct play *p, const char *cause, uint64_t count)
{
	const struct segment_record *segment = p->segment;

	drops_add_of_unit(p->journal->drops, cause, segment->uid, segment->unit, segment->app,
			  count);
	model_count_drop(p->journal->model, p->id, cause, count);
}

static void play_drops(const struct play *p)
{
	enum shm_drop cause = (enum shm_drop)decode_below(p->in, SHM_DROPS);
	uint64_t total = decode_uint(p->in);
	struct segment_record *segment = p->segment;
	struct model *model = p->journal->model;

	if (p->in->error || total <= segment->drops[cause])
		return;
	count_drops(p, shm_drop_name(cause), total - segment->drops[cause]);
	segment->drops[cause] = total;
	if (cause == SHM_DROP_SPACE || cause == SHM_DROP_THREADS)
		model_lost(model, p->id);
	if (cause == SHM_DROP_DEAD_FILES)
		model_user_dropped(model, segment->uid, shm_drop_name(cause));
	else if (cause != SHM_DROP_SETTING && cause != SHM_DROP_MISMATCH)
		model_dropped(model, p->id, shm_drop_name(cause));
	if (cause == SHM_DROP_SETTING && segment->app)
		drops_problem(
			p->journal->drops, segment->uid, segment->app,
			"ignored a part of STATD_LABELS, or a STATD_MAX_ variable, that makes "
			"no sense; see ENVIRONMENT in libstatclient(3)");
}

static void play_stray(const struct play *p)
{
	count_drops(p, CAUSE_STRAY, decode_uint(p->in));
	model_dropped(p->journal->model, p->id, CAUSE_STRAY);
}

static void play_switch(const struct play *p)
{
	uint32_t handle = decode_u32(p->in);
	bool enabled = decode_bool(p->in);

	if (!p->in->error)
		model_switch(p->journal->model, p->id, handle, enabled);
}

static void play_kernel(const struct play *p)
{
	uint64_t serial = decode_uint(p->in);
	struct model_kernel kernel = { .tid = decode_i32(p->in) };

	kernel.name = decode_bool(p->in) ? decode_string(p->in) : NULL;
	kernel.has_schedstat = decode_bool(p->in);
	kernel.cpu_ns = decode_uint(p->in);
	kernel.wait_ns = decode_uint(p->in);
	if (!p->in->error)
		model_kernel(p->journal->model, p->id, serial, &kernel);
}

static void play_eager(const struct play *p)
{
	uint32_t count = decode_u32(p->in);

	if (!p->in->error)
		p->segment->eager = count;
}

static void play_os(const struct play *p)
{
	struct os_reading reading;
	struct os_figures news;
	uint64_t since;

	os_reading_load(&reading, p->in);
	os_figures_load(&news, p->in);
	since = decode_below(p->in, INT64_MAX);
	if (p->in->error)
		return;
	p->segment->os = reading;
	os_series_add(p->journal->model, p->id, &news, since);
}

static void play_end(const struct play *p)
{
	uint64_t time = decode_uint(p->in);
	uint64_t ending = decode_below(p->in, ENDINGS);
	uint32_t n_folded = decode_u32(p->in);
	uint32_t n_crashed = (uint32_t)decode_below(p->in, (uint64_t)n_folded + 1);

	if (p->in->error)
		return;
	p->segment->in_model = false;
	p->segment->finished = ending != ENDING_VANISHED;
	if (ending == ENDING_CRASHED)
		model_client_crashed(p->journal->model, p->id);
	if (n_folded > 0)
		model_client_folded(p->journal->model, p->id, n_folded, n_crashed);
	model_client_end(p->journal->model, p->id, time);
}

static void play_command(const struct play *p)
{
	const struct saved_part *part = &p->journal->parts[decode_below(p->in, PARTS)];
	uint64_t time = decode_uint(p->in);
	size_t size;
	const void *data = decode_bytes(p->in, &size);
	struct decoder command = decoder_of(data, size);

	if (!p->in->error && part->replay)
		part->replay(part->context, time, &command);
	if (command.error == -EPROTONOSUPPORT)
		decoder_fail(p->in, command.error);
}

static const struct {
	void (*play)(const struct play *p);
	bool needs_segment;
} players[RECORD_TYPES] = {
	[RECORD_TICK] = { play_tick, false },	  [RECORD_SETTLE] = { play_settle, false },
	[RECORD_CLIENT] = { play_client, false }, [RECORD_SERIES] = { play_series, true },
	[RECORD_BATCH] = { play_batch, true },	  [RECORD_DROPS] = { play_drops, true },
	[RECORD_STRAY] = { play_stray, true },	  [RECORD_SWITCH] = { play_switch, true },
	[RECORD_KERNEL] = { play_kernel, true },  [RECORD_EAGER] = { play_eager, true },
	[RECORD_END] = { play_end, true },	  [RECORD_COMMAND] = { play_command, false },
	[RECORD_OS] = { play_os, true },
};

int journal_replay(struct journal *journal, struct decoder *record)
{
	size_t type = (size_t)decode_below(record, RECORD_TYPES);
	struct play p = { .journal = journal, .in = record, .id = decode_below(record, INT64_MAX) };

	if (record->error || !players[type].play)
		return -EBADMSG;
	p.segment = segment_record_by_id(&journal->segments, p.id);
	if (p.segment || !players[type].needs_segment)
		players[type].play(&p);
	return record->error;
}

int journal_replay_trailer(struct journal *journal, struct decoder *record,
			   const struct decoder *trailer)
{
	bool is_batch = decode_uint(record) == RECORD_BATCH;
	struct segment_record *segment =
		segment_record_by_id(&journal->segments, decode_uint(record));

	if (!is_batch || !segment || decoder_left(trailer) == 0)
		return 0;
	buffer_done(&segment->receipt);
	buffer_add(&segment->receipt, trailer->next, decoder_left(trailer));
	return segment->receipt.failed ? -ENOMEM : 0;
}
