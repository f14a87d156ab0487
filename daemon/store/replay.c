/* daemon/store/replay.c: what each of the ledger's records does. */
#include "daemon/core/drops.h"
#include "daemon/store/ledger.h"
#include "daemon/store/pack.h"

#include <errno.h>
#include <stdlib.h>

/* Each player reads all of its record, and does nothing if that failed. */
struct play {
	struct ledger *ledger;
	struct decoder *in;
	uint64_t id;
	struct account *account;
};

static void play_tick(const struct play *p)
{
	uint64_t time = decode_below(p->in, INT64_MAX);
	uint64_t wall = decode_uint(p->in);

	if (!p->in->error)
		model_tick(p->ledger->model, time, wall);
}

static void play_settle(const struct play *p)
{
	model_settle(p->ledger->model);
}

static void play_client(const struct play *p)
{
	struct accounts *accounts = &p->ledger->accounts;
	struct model_client client = { .id = p->id, .uid = decode_u32(p->in) };
	struct account *account = p->account;
	uint64_t segment = decode_uint(p->in);

	client.pid = decode_i32(p->in);
	client.pid_confirmed = decode_bool(p->in);
	client.clock_unsure = decode_bool(p->in);
	client.start = decode_uint(p->in);
	client.app = decode_string(p->in);
	client.systemd_unit = decode_string(p->in);
	if (p->id == 0)
		decoder_fail(p->in, -EBADMSG);
	if (p->in->error)
		return;
	if (!account) {
		/* That a file has gone is not journalled, and a copy of it may have come since. */
		struct account *gone = account_by_segment(accounts, client.uid, segment);

		if (gone)
			account_free(accounts, gone);
		account = account_new(accounts, p->id, client.uid, segment);
	}
	if (!account || account_name(account, client.app, client.systemd_unit) < 0) {
		decoder_fail(p->in, -ENOMEM);
		return;
	}
	account->in_model = true;
	account->pid = client.pid;
	account->pid_confirmed = client.pid_confirmed;
	model_client(p->ledger->model, &client);
}

static void play_series(const struct play *p)
{
	struct shm_series series;

	series.handle = decode_u32(p->in);
	series.kind = (enum shm_kind)decode_below(p->in, SHM_KINDS);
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
		model_series(p->ledger->model, p->id, &series);
}

static void play_batch(const struct play *p)
{
	struct batch *batch = unpack_batch(p->in);

	if (!batch)
		return;
	account_note_batch(p->account, batch);
	model_batch(p->ledger->model, p->id, batch);
	if (!(batch->flags & BATCH_PARTIAL))
		free(batch);
	else if (account_keep_partial(p->account, batch) < 0)
		decoder_fail(p->in, -ENOMEM);
}

static void play_drops(const struct play *p)
{
	enum shm_drop cause = (enum shm_drop)decode_below(p->in, SHM_DROPS);
	uint64_t total = decode_uint(p->in);
	struct account *account = p->account;

	if (p->in->error || total <= account->drops[cause])
		return;
	drops_add(p->ledger->drops, shm_drop_name(cause), account->uid, account->app,
		  total - account->drops[cause]);
	account->drops[cause] = total;
	if (cause == SHM_DROP_SPACE || cause == SHM_DROP_THREADS)
		model_lost(p->ledger->model, p->id);
	if (cause == SHM_DROP_SETTING && account->app)
		drops_problem(
			p->ledger->drops, account->uid, account->app,
			"ignored a part of STATD_LABELS, or a STATD_MAX_ variable, that makes "
			"no sense; see ENVIRONMENT in libstatclient(3)");
}

static void play_stray(const struct play *p)
{
	drops_add(p->ledger->drops, CAUSE_STRAY, p->account->uid, p->account->app,
		  decode_uint(p->in));
}

static void play_switch(const struct play *p)
{
	uint32_t handle = decode_u32(p->in);
	bool enabled = decode_bool(p->in);

	if (!p->in->error)
		model_switch(p->ledger->model, p->id, handle, enabled);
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
		model_kernel(p->ledger->model, p->id, serial, &kernel);
}

static void play_eager(const struct play *p)
{
	uint32_t count = decode_u32(p->in);

	if (!p->in->error)
		p->account->eager = count;
}

static void play_late(const struct play *p)
{
	model_late(p->ledger->model, p->id);
}

static void play_end(const struct play *p)
{
	uint64_t time = decode_uint(p->in);
	bool finished = decode_bool(p->in);

	if (p->in->error)
		return;
	p->account->in_model = false;
	p->account->finished = finished;
	model_client_end(p->ledger->model, p->id, time);
}

static void play_command(const struct play *p)
{
	const struct harvest_part *part = &p->ledger->parts[decode_below(p->in, HARVEST_PARTS)];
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
	bool needs_account;
} players[RECORD_TYPES] = {
	[RECORD_TICK] = { play_tick, false },	  [RECORD_SETTLE] = { play_settle, false },
	[RECORD_CLIENT] = { play_client, false }, [RECORD_SERIES] = { play_series, true },
	[RECORD_BATCH] = { play_batch, true },	  [RECORD_DROPS] = { play_drops, true },
	[RECORD_STRAY] = { play_stray, true },	  [RECORD_SWITCH] = { play_switch, true },
	[RECORD_KERNEL] = { play_kernel, true },  [RECORD_EAGER] = { play_eager, true },
	[RECORD_END] = { play_end, true },	  [RECORD_COMMAND] = { play_command, false },
	[RECORD_LATE] = { play_late, true },
};

int ledger_replay(struct ledger *ledger, struct decoder *record)
{
	size_t type = (size_t)decode_below(record, RECORD_TYPES);
	struct play p = { .ledger = ledger, .in = record, .id = decode_below(record, INT64_MAX) };

	if (record->error || !players[type].play)
		return -EBADMSG;
	p.account = account_by_id(&ledger->accounts, p.id);
	if (p.account || !players[type].needs_account)
		players[type].play(&p);
	return record->error;
}
