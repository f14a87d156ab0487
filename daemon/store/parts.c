/* daemon/store/parts.c: the parts of a snapshot that hold the segments, the model and the drops. */
#include "base/sys.h"
#include "daemon/core/drops.h"
#include "daemon/store/journal.h"

#include <time.h>

#define DROPS_VERSION 1 /* 1: the first. */

static void save_segments(void *context, struct buffer *out)
{
	const struct journal *journal = context;

	encode_bool(out, journal->is_harvesting);
	encode_uint(out, journal->wall);
	encode_uint(out, journal->lost_from);
	encode_uint(out, journal->lost_to);
	encode_uint(out, journal->origin.boot);
	encode_int(out, journal->origin.offset);
	segment_records_save(&journal->segments, out);
}

static int load_segments(void *context, struct decoder *in)
{
	struct journal *journal = context;

	segment_records_clear(&journal->segments);
	if (!in)
		return 0;
	journal->is_harvesting = decode_bool(in);
	journal->wall = decode_uint(in);
	journal->lost_from = decode_uint(in);
	journal->lost_to = decode_uint(in);
	journal->origin.boot = decode_uint(in);
	journal->origin.offset = decode_int(in);
	segment_records_load(&journal->segments, in);
	return in->error;
}

static void save_model(void *context, struct buffer *out)
{
	model_save(context, out);
}

static int load_model(void *context, struct decoder *in)
{
	return model_load(context, in);
}

static void replay_model(void *context, uint64_t time, struct decoder *command)
{
	(void)time;
	model_replay(context, command);
}

static void save_drop(void *context, const char *cause, uid_t uid, const char *app, uint64_t count)
{
	struct buffer *out = context;

	if (strcmp(cause, CAUSE_BAD_FILE) == 0 || strcmp(cause, CAUSE_PROCESSES) == 0)
		return;
	encode_bool(out, true);
	encode_string(out, cause);
	encode_uint(out, uid);
	encode_bool(out, app != NULL);
	encode_string(out, app);
	encode_uint(out, count);
}

static void save_drops(void *context, struct buffer *out)
{
	encode_uint(out, DROPS_VERSION);
	drops_each(context, save_drop, out);
	encode_bool(out, false);
}

static int read_drops(struct decoder in, struct drops *drops)
{
	decode_version(&in, DROPS_VERSION);
	while (decode_bool(&in)) {
		const char *cause = decode_string(&in);
		uid_t uid = decode_u32(&in);
		bool has_app = decode_bool(&in);
		const char *app = decode_string(&in);
		uint64_t count = decode_uint(&in);

		if (drops)
			drops_add(drops, cause, uid, has_app ? app : NULL, count);
	}
	return in.error;
}

/* Counts cannot be taken back. So this part is the last, and is read once before it is used. */
static int load_drops(void *context, struct decoder *in)
{
	int r = in ? read_drops(*in, NULL) : 0;

	return in && r == 0 ? read_drops(*in, context) : r;
}

void journal_add_parts(struct journal *journal)
{
	journal->parts[PART_SEGMENTS] =
		(struct saved_part){ save_segments, load_segments, NULL, journal };
	journal->parts[PART_MODEL] =
		(struct saved_part){ save_model, load_model, replay_model, journal->model };
	journal->parts[PART_DROPS] =
		(struct saved_part){ save_drops, load_drops, NULL, journal->drops };
}

bool journal_resume(struct journal *journal, uint64_t now)
{
	struct clock_origin before = journal->origin, *origin = &journal->origin;
	struct segment_records *segments = &journal->segments;
	uint64_t last_tick = model_time(journal->model);

	*origin = (struct clock_origin){ .boot = sys_boot() };
	(void)sys_clock_offset(&origin->offset);
	if (last_tick == 0 ||
	    (before.boot == origin->boot && before.offset == origin->offset && last_tick <= now))
		return false;
	model_rebooted(journal->model);
	journal->is_harvesting = false;
	/* A segment that is still there comes as a new process, with what is left in it. */
	for (struct segment_record *a = segment_record_next(segments, NULL); a;
	     a = segment_record_next(segments, a)) {
		a->in_model = false;
		a->os = (struct os_reading){ 0 };
	}
	return true;
}

void journal_note_loss(struct journal *journal)
{
	model_count_afresh(journal->model);
	drops_count_afresh(journal->drops);
	journal->lost_from = journal->wall;
	journal->lost_to = sys_clock(CLOCK_REALTIME);
}
