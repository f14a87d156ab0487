/* daemon/store/parts.c: the parts of a snapshot that the harvest keeps itself. */
#include "base/sys.h"
#include "daemon/core/drops.h"
#include "daemon/store/ledger.h"

#include <string.h>

#define PART_LEDGER 0
#define LEDGER_VERSION 1 /* 1: the first. */
#define DROPS_VERSION 1	 /* 1: the first. */

static void save_ledger(void *context, struct encoder *out)
{
	const struct ledger *ledger = context;

	encode_uint(out, LEDGER_VERSION);
	encode_uint(out, ledger->origin.boot);
	encode_int(out, ledger->origin.offset);
	accounts_save(&ledger->accounts, out);
}

static int load_ledger(void *context, struct decoder *in)
{
	struct ledger *ledger = context;

	accounts_clear(&ledger->accounts);
	if (!in)
		return 0;
	decode_version(in, LEDGER_VERSION);
	ledger->origin.boot = decode_uint(in);
	ledger->origin.offset = decode_int(in);
	accounts_load(&ledger->accounts, in);
	return in->error;
}

static void save_model(void *context, struct encoder *out)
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
	struct encoder *out = context;

	if (strcmp(cause, CAUSE_BAD_FILE) == 0 || strcmp(cause, CAUSE_PROCESSES) == 0)
		return;
	encode_bool(out, true);
	encode_string(out, cause);
	encode_uint(out, uid);
	encode_bool(out, app != NULL);
	encode_string(out, app);
	encode_uint(out, count);
}

static void save_drops(void *context, struct encoder *out)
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

void ledger_add_parts(struct ledger *ledger)
{
	ledger->parts[PART_LEDGER] =
		(struct harvest_part){ save_ledger, load_ledger, NULL, ledger };
	ledger->parts[HARVEST_PART_MODEL] =
		(struct harvest_part){ save_model, load_model, replay_model, ledger->model };
	ledger->parts[HARVEST_PART_DROPS] =
		(struct harvest_part){ save_drops, load_drops, NULL, ledger->drops };
}

bool ledger_resume(struct ledger *ledger, uint64_t now)
{
	struct clock_origin before = ledger->origin, *origin = &ledger->origin;
	struct accounts *accounts = &ledger->accounts;
	uint64_t last_tick = model_time(ledger->model);

	*origin = (struct clock_origin){ .boot = sys_boot() };
	(void)sys_clock_offset(&origin->offset);
	if (last_tick == 0 ||
	    (before.boot == origin->boot && before.offset == origin->offset && last_tick <= now))
		return false;
	model_rebooted(ledger->model);
	/* A segment that is still there comes as a new process, with what is left in it. */
	for (struct account *a = account_next(accounts, NULL); a; a = account_next(accounts, a))
		a->in_model = false;
	return true;
}
