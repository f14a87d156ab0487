#include "daemon/store/ledger.h"

#include "daemon/store/pack.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Holds any record of our own but a batch, so that making one cannot fail. */
#define RECORD_ROOM (2 * SHM_TEXT_MAX)

int ledger_init(struct ledger *ledger, struct model *model, struct drops *drops)
{
	*ledger = (struct ledger){ .model = model, .drops = drops };
	accounts_init(&ledger->accounts);
	ledger_add_parts(ledger);
	ledger->record = (struct encoder){ .data = malloc(RECORD_ROOM), .capacity = RECORD_ROOM };
	return ledger->record.data ? 0 : -ENOMEM;
}

void ledger_done(struct ledger *ledger)
{
	ledger_use_journal(ledger, NULL);
	accounts_clear(&ledger->accounts);
	encoder_done(&ledger->record);
}

void ledger_use_journal(struct ledger *ledger, struct journal *journal)
{
	journal_close(ledger->journal);
	ledger->journal = journal;
	ledger->error = 0;
}

/* Later records build on this one, so none may follow a gap. */
static void give_up(struct ledger *ledger, int error)
{
	ledger_use_journal(ledger, NULL);
	ledger->error = error;
}

static uint8_t *reserve(struct ledger *ledger, size_t most)
{
	uint8_t *room = NULL;
	int r = ledger->journal ? journal_reserve(ledger->journal, most, &room) : 0;

	if (r < 0)
		give_up(ledger, r);
	return room;
}

/* Every record starts with its type and its account, which is 0 if it concerns none. */
static struct encoder *begin(struct ledger *ledger, enum record_type type,
			     const struct account *account)
{
	struct encoder *out = &ledger->record;

	out->size = 0;
	out->error = 0;
	encode_uint(out, type);
	encode_uint(out, account ? account->id : 0);
	return out;
}

static void commit(struct ledger *ledger)
{
	uint8_t *room;

	if (ledger->record.error)
		give_up(ledger, ledger->record.error);
	room = reserve(ledger, ledger->record.size);
	if (!room)
		return;
	memcpy(room, ledger->record.data, ledger->record.size);
	journal_commit(ledger->journal, ledger->record.size);
}

static void carry_out(struct ledger *ledger)
{
	struct decoder record = decoder_of(ledger->record.data, ledger->record.size);

	commit(ledger);
	(void)ledger_replay(ledger, &record);
}

void ledger_tick(struct ledger *ledger, uint64_t time, uint64_t wall)
{
	struct encoder *out = begin(ledger, RECORD_TICK, NULL);

	encode_uint(out, time);
	encode_uint(out, wall);
	carry_out(ledger);
}

void ledger_settle(struct ledger *ledger)
{
	begin(ledger, RECORD_SETTLE, NULL);
	carry_out(ledger);
}

void ledger_client(struct ledger *ledger, const struct account *account,
		   const struct model_client *client)
{
	struct encoder *out = begin(ledger, RECORD_CLIENT, account);

	encode_uint(out, account->uid);
	encode_uint(out, account->segment);
	encode_int(out, client->pid);
	encode_bool(out, client->pid_confirmed);
	encode_bool(out, client->clock_unsure);
	encode_uint(out, client->start);
	encode_string(out, client->app);
	encode_string(out, client->systemd_unit);
	carry_out(ledger);
}

void ledger_series(struct ledger *ledger, const struct account *account,
		   const struct shm_series *series)
{
	struct encoder *out = begin(ledger, RECORD_SERIES, account);

	encode_uint(out, series->handle);
	encode_uint(out, series->kind);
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
	carry_out(ledger);
}

/* The hot path: packed straight into the journal, and applied as it came. */
void ledger_batch(struct ledger *ledger, struct account *account, const struct batch *batch)
{
	uint8_t *room = reserve(ledger, 2 * CODEC_NUMBER_MAX + pack_bound(batch));

	if (room) {
		uint8_t *body = codec_put(codec_put(room, RECORD_BATCH), account->id);

		journal_commit(ledger->journal, (size_t)(pack_batch(body, batch) - room));
	}
	account_note_batch(account, batch);
	model_batch(ledger->model, account->id, batch);
}

void ledger_drops(struct ledger *ledger, const struct account *account,
		  const uint64_t drops[SHM_DROPS])
{
	for (size_t cause = 0; cause < SHM_DROPS; cause++) {
		struct encoder *out;

		if (drops[cause] <= account->drops[cause])
			continue;
		out = begin(ledger, RECORD_DROPS, account);
		encode_uint(out, cause);
		encode_uint(out, drops[cause]);
		carry_out(ledger);
	}
}

void ledger_stray(struct ledger *ledger, const struct account *account, uint64_t count)
{
	encode_uint(begin(ledger, RECORD_STRAY, account), count);
	carry_out(ledger);
}

void ledger_switch(struct ledger *ledger, const struct account *account, uint32_t handle,
		   bool enabled)
{
	struct encoder *out = begin(ledger, RECORD_SWITCH, account);

	encode_uint(out, handle);
	encode_bool(out, enabled);
	carry_out(ledger);
}

void ledger_kernel(struct ledger *ledger, const struct account *account, uint64_t serial,
		   const struct model_kernel *kernel)
{
	struct encoder *out = begin(ledger, RECORD_KERNEL, account);

	encode_uint(out, serial);
	encode_int(out, kernel->tid);
	encode_bool(out, kernel->name != NULL);
	if (kernel->name)
		encode_string(out, kernel->name);
	encode_bool(out, kernel->has_schedstat);
	encode_uint(out, kernel->cpu_ns);
	encode_uint(out, kernel->wait_ns);
	carry_out(ledger);
}

void ledger_eager(struct ledger *ledger, const struct account *account, uint32_t count)
{
	encode_uint(begin(ledger, RECORD_EAGER, account), count);
	carry_out(ledger);
}

void ledger_late(struct ledger *ledger, const struct account *account)
{
	begin(ledger, RECORD_LATE, account);
	carry_out(ledger);
}

void ledger_end(struct ledger *ledger, const struct account *account, uint64_t time, bool finished)
{
	struct encoder *out = begin(ledger, RECORD_END, account);

	encode_uint(out, time);
	encode_bool(out, finished);
	carry_out(ledger);
}

void ledger_command(struct ledger *ledger, enum harvest_part_id id, uint64_t time,
		    const struct encoder *command)
{
	struct encoder *out = begin(ledger, RECORD_COMMAND, NULL);

	encode_uint(out, id);
	encode_uint(out, time);
	encode_bytes(out, command->data, command->size);
	if (command->error)
		out->error = command->error;
	commit(ledger);
}
