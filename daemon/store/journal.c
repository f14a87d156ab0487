/* daemon/store/journal.c: makes each kind of record, commits it and carries it out. */
#include "daemon/store/journal.h"

#include "daemon/store/pack.h"

#include <errno.h>

/* Holds any record of our own but a batch, so that making one cannot fail. */
#define RECORD_ROOM (2 * SHM_TEXT_MAX)

int journal_init(struct journal *journal, struct model *model, struct drops *drops)
{
	*journal = (struct journal){ .model = model, .drops = drops };
	segment_records_init(&journal->segments);
	journal_add_parts(journal);
	return buffer_reserve(&journal->record, RECORD_ROOM) ? 0 : -ENOMEM;
}

void journal_done(struct journal *journal)
{
	journal_file_close(journal->file);
	segment_records_clear(&journal->segments);
	buffer_done(&journal->record);
}

void journal_use_file(struct journal *journal, struct journal_file *file)
{
	if (journal->file && !file)
		journal_file_abandon(journal->file);
	journal_file_close(journal->file);
	journal->file = file;
	journal->error = 0;
}

/* Later records build on this one, so none may follow a gap. */
static void give_up(struct journal *journal, int error)
{
	journal_use_file(journal, NULL);
	journal->error = error;
}

static uint8_t *reserve(struct journal *journal, size_t most)
{
	uint8_t *room = NULL;
	int r = journal->file ? journal_file_reserve(journal->file, most, &room) : 0;

	if (r < 0)
		give_up(journal, r);
	return room;
}

/* Every record starts with its type and its segment, which is 0 if it concerns none. */
static struct buffer *begin(struct journal *journal, enum record_type type,
			    const struct segment_record *segment)
{
	struct buffer *out = &journal->record;

	out->size = 0;
	out->failed = false;
	encode_uint(out, type);
	encode_uint(out, segment ? segment->id : 0);
	return out;
}

static void commit(struct journal *journal)
{
	uint8_t *room;

	if (journal->record.failed)
		give_up(journal, -ENOMEM);
	room = reserve(journal, journal->record.size);
	if (!room)
		return;
	memcpy(room, journal->record.data, journal->record.size);
	journal_file_commit(journal->file, journal->record.size, NULL, 0);
}

static void carry_out(struct journal *journal)
{
	struct decoder record = decoder_of(journal->record.data, journal->record.size);

	commit(journal);
	(void)journal_replay(journal, &record);
}

void journal_tick(struct journal *journal, uint64_t time, uint64_t wall)
{
	struct buffer *out = begin(journal, RECORD_TICK, NULL);

	encode_uint(out, time);
	encode_uint(out, wall);
	carry_out(journal);
}

void journal_settle(struct journal *journal, bool is_last)
{
	encode_bool(begin(journal, RECORD_SETTLE, NULL), is_last);
	carry_out(journal);
}

void journal_client(struct journal *journal, const struct segment_record *segment,
		    const struct model_client *client)
{
	struct buffer *out = begin(journal, RECORD_CLIENT, segment);

	encode_uint(out, segment->uid);
	encode_uint(out, segment->segment_id);
	encode_int(out, client->pid);
	encode_bool(out, client->pid_confirmed);
	encode_bool(out, client->clock_unsure);
	encode_uint(out, client->start);
	encode_string(out, client->app);
	encode_string(out, client->systemd_unit);
	encode_string(out, client->labels);
	carry_out(journal);
}

void journal_series(struct journal *journal, const struct segment_record *segment,
		    const struct shm_series *series)
{
	struct buffer *out = begin(journal, RECORD_SERIES, segment);

	encode_uint(out, series->handle);
	encode_uint(out, series->kind);
	encode_bool(out, series->per_thread);
	encode_bool(out, series->is_base);
	encode_uint(out, series->phase_kind);
	encode_uint(out, series->merge);
	encode_bool(out, series->released);
	encode_string(out, series->name);
	encode_string(out, series->unit);
	encode_string(out, series->help);
	encode_string(out, series->numerator);
	encode_string(out, series->denominator);
	encode_string(out, series->fields);
	encode_uint(out, series->mismatches);
	encode_bool(out, series->wants_reading);
	encode_uint(out, series->n_labels);
	for (size_t i = 0; i < series->n_labels; i++) {
		encode_string(out, series->labels[i].key);
		encode_string(out, series->labels[i].value);
	}
	carry_out(journal);
}

/* The hot path: packed straight into the file, and applied as it came. The receipt is needed only
 * until the reader has marked the batch as taken, which is before any later record. */
void journal_batch(struct journal *journal, const struct segment_record *segment,
		   const struct batch *batch, const struct shm_receipt *receipt)
{
	uint8_t *room = reserve(journal, 2 * CODEC_NUMBER_MAX + pack_bound(batch) + receipt->size);

	if (room) {
		uint8_t *end =
			pack_batch(codec_put(codec_put(room, RECORD_BATCH), segment->id), batch);

		journal_file_commit(journal->file, (size_t)(end - room), receipt->bytes,
				    receipt->size);
	}
	model_batch(journal->model, segment->id, batch);
}

void journal_drops(struct journal *journal, const struct segment_record *segment,
		   const uint64_t drops[SHM_DROPS])
{
	for (size_t cause = 0; cause < SHM_DROPS; cause++) {
		struct buffer *out;

		if (drops[cause] <= segment->drops[cause])
			continue;
		out = begin(journal, RECORD_DROPS, segment);
		encode_uint(out, cause);
		encode_uint(out, drops[cause]);
		carry_out(journal);
	}
}

void journal_stray(struct journal *journal, const struct segment_record *segment, uint64_t count)
{
	encode_uint(begin(journal, RECORD_STRAY, segment), count);
	carry_out(journal);
}

void journal_switch(struct journal *journal, const struct segment_record *segment, uint32_t handle,
		    bool enabled)
{
	struct buffer *out = begin(journal, RECORD_SWITCH, segment);

	encode_uint(out, handle);
	encode_bool(out, enabled);
	carry_out(journal);
}

void journal_kernel(struct journal *journal, const struct segment_record *segment, uint64_t serial,
		    const struct model_kernel *kernel)
{
	struct buffer *out = begin(journal, RECORD_KERNEL, segment);

	encode_uint(out, serial);
	encode_int(out, kernel->tid);
	encode_bool(out, kernel->name != NULL);
	if (kernel->name)
		encode_string(out, kernel->name);
	encode_bool(out, kernel->has_schedstat);
	encode_uint(out, kernel->cpu_ns);
	encode_uint(out, kernel->wait_ns);
	carry_out(journal);
}

void journal_eager(struct journal *journal, const struct segment_record *segment, uint32_t count)
{
	encode_uint(begin(journal, RECORD_EAGER, segment), count);
	carry_out(journal);
}

void journal_os(struct journal *journal, const struct segment_record *segment,
		const struct os_reading *reading, const struct os_figures *news, uint64_t since)
{
	struct buffer *out = begin(journal, RECORD_OS, segment);

	os_reading_save(reading, out);
	os_figures_save(news, out);
	encode_uint(out, since);
	carry_out(journal);
}

void journal_end(struct journal *journal, const struct segment_record *segment, uint64_t time,
		 enum ending ending, struct folded folded)
{
	struct buffer *out = begin(journal, RECORD_END, segment);

	encode_uint(out, time);
	encode_uint(out, ending);
	encode_uint(out, folded.processes);
	encode_uint(out, folded.crashed);
	carry_out(journal);
}

void journal_command(struct journal *journal, enum part_id id, uint64_t time,
		     const struct buffer *command)
{
	struct buffer *out = begin(journal, RECORD_COMMAND, NULL);

	encode_uint(out, id);
	encode_uint(out, time);
	encode_bytes(out, command->data, command->size);
	out->failed |= command->failed;
	commit(journal);
}
