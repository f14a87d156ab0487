#include "daemon/store/segment_record.h"

#include "daemon/store/pack.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

void accounts_init(struct accounts *accounts)
{
	table_init(&accounts->by_id);
	table_init(&accounts->by_segment);
	accounts->last_id = 0;
}

void accounts_clear(struct accounts *accounts)
{
	for (struct account *next, *a = account_next(accounts, NULL); a; a = next) {
		next = account_next(accounts, a);
		account_free(accounts, a);
	}
	table_done(&accounts->by_id);
	table_done(&accounts->by_segment);
}

/* Ids are ours and count up, so they can be their own hashes. Segments' ids are not. */
static uint64_t segment_hash(const struct accounts *accounts, uid_t uid, uint64_t segment)
{
	return table_hash_number(&accounts->by_segment, uid, segment);
}

struct account *account_new(struct accounts *accounts, uint64_t id, uid_t uid, uint64_t segment)
{
	struct account *account = calloc(1, sizeof(*account));

	if (!account)
		return NULL;
	account->id = id ? id : accounts->last_id + 1;
	account->uid = uid;
	account->segment = segment;
	if (account->id > accounts->last_id)
		accounts->last_id = account->id;
	table_insert(&accounts->by_id, &account->by_id, account->id);
	table_insert(&accounts->by_segment, &account->by_segment,
		     segment_hash(accounts, uid, segment));
	return account;
}

static void free_partials(struct account *account)
{
	for (size_t i = 0; i < account->n_partials; i++)
		free(account->partials[i]);
	free(account->partials);
	account->partials = NULL;
	account->n_partials = 0;
}

void account_free(struct accounts *accounts, struct account *account)
{
	table_remove(&accounts->by_id, &account->by_id);
	table_remove(&accounts->by_segment, &account->by_segment);
	free_partials(account);
	free(account->app);
	free(account->unit);
	free(account);
}

struct account *account_by_id(const struct accounts *accounts, uint64_t id)
{
	struct table_link *link = table_first(&accounts->by_id, id);

	return link ? CONTAINER_OF(link, struct account, by_id) : NULL;
}

struct account *account_by_segment(const struct accounts *accounts, uid_t uid, uint64_t segment)
{
	uint64_t hash = segment_hash(accounts, uid, segment);

	for (struct table_link *l = table_first(&accounts->by_segment, hash); l;
	     l = table_next(l)) {
		struct account *account = CONTAINER_OF(l, struct account, by_segment);

		if (account->uid == uid && account->segment == segment)
			return account;
	}
	return NULL;
}

struct account *account_next(const struct accounts *accounts, const struct account *account)
{
	struct table_link *link = table_walk(&accounts->by_id, account ? &account->by_id : NULL);

	return link ? CONTAINER_OF(link, struct account, by_id) : NULL;
}

int account_name(struct account *account, const char *app, const char *unit)
{
	char *app_copy = strdup(app), *unit_copy = strdup(unit);

	if (!app_copy || !unit_copy) {
		free(app_copy);
		free(unit_copy);
		return -ENOMEM;
	}
	free(account->app);
	free(account->unit);
	account->app = app_copy;
	account->unit = unit_copy;
	return 0;
}

void account_note_batch(struct account *account, const struct batch *batch)
{
	account->last = *batch;
	account->last.size = batch->flags & BATCH_PARTIAL ? 0 : sizeof(*batch);
}

int account_keep_partial(struct account *account, struct batch *batch)
{
	struct batch **partials =
		reallocarray(account->partials, account->n_partials + 1, sizeof(struct batch *));

	if (!partials) {
		free(batch);
		return -ENOMEM;
	}
	account->partials = partials;
	partials[account->n_partials++] = batch;
	return 0;
}

int account_resume(struct account *account, struct shm_reader *reader)
{
	int r = 0;

	for (size_t i = 0; i < account->n_partials && r == 0; i++)
		r = shm_reader_committed(reader, account->partials[i]);
	if (r == 0 && account->last.size > 0)
		r = shm_reader_committed(reader, &account->last);
	if (r < 0)
		return r;
	free_partials(account);
	account->reader = reader;
	return 0;
}

static void save_partial(void *context, const struct batch *batch)
{
	struct encoder *out = context;
	uint8_t *packed = malloc(pack_bound(batch));

	if (!packed) {
		out->error = -ENOMEM;
		return;
	}
	encode_bool(out, true);
	encode_bytes(out, packed, (size_t)(pack_batch(packed, batch) - packed));
	free(packed);
}

static void save(const struct account *account, struct encoder *out)
{
	encode_uint(out, account->id);
	encode_uint(out, account->uid);
	encode_uint(out, account->segment);
	encode_bool(out, account->in_model);
	encode_bool(out, account->finished);
	encode_uint(out, account->eager);
	encode_bool(out, account->pid_confirmed);
	encode_int(out, account->pid);
	encode_string(out, account->app);
	encode_string(out, account->unit);
	encode_uint(out, SHM_DROPS);
	for (size_t i = 0; i < SHM_DROPS; i++)
		encode_uint(out, account->drops[i]);
	encode_bool(out, account->last.size > 0);
	encode_uint(out, account->last.flags);
	encode_uint(out, account->last.slot);
	encode_uint(out, account->last.epoch);
	for (size_t i = 0; i < account->n_partials; i++)
		save_partial(out, account->partials[i]);
	if (account->reader)
		shm_reader_each_partial(account->reader, save_partial, out);
	encode_bool(out, false);
}

void accounts_save(const struct accounts *accounts, struct encoder *out)
{
	encode_uint(out, accounts->last_id);
	encode_uint(out, accounts->by_id.n);
	for (struct account *a = account_next(accounts, NULL); a; a = account_next(accounts, a))
		save(a, out);
}

static void load_partial(struct account *account, struct decoder *in)
{
	size_t size;
	const void *data = decode_bytes(in, &size);
	struct decoder packed = decoder_of(data, size);
	struct batch *batch = unpack_batch(&packed);
	int r = batch ? account_keep_partial(account, batch) : packed.error;

	if (r < 0)
		decoder_fail(in, r);
}

static void load(struct account *account, struct decoder *in)
{
	const char *app;

	account->in_model = decode_bool(in);
	account->finished = decode_bool(in);
	account->eager = decode_u32(in);
	account->pid_confirmed = decode_bool(in);
	account->pid = decode_i32(in);
	app = decode_string(in);
	if (account_name(account, app, decode_string(in)) < 0)
		decoder_fail(in, -ENOMEM);
	for (size_t i = 0, n = decode_count(in); i < n; i++) {
		uint64_t count = decode_uint(in);

		if (i < SHM_DROPS)
			account->drops[i] = count;
	}
	account->last.size = decode_bool(in) ? sizeof(struct batch) : 0;
	account->last.flags = decode_u32(in) & ~BATCH_PARTIAL;
	account->last.slot = decode_u32(in);
	account->last.epoch = decode_u32(in);
	while (decode_bool(in))
		load_partial(account, in);
}

void accounts_load(struct accounts *accounts, struct decoder *in)
{
	accounts->last_id = decode_below(in, INT64_MAX);
	for (size_t n = decode_count(in); n > 0 && !in->error; n--) {
		uint64_t id = decode_below(in, accounts->last_id + 1);
		uid_t uid = decode_u32(in);
		uint64_t segment = decode_uint(in);
		struct account *account;

		if (id == 0 || account_by_id(accounts, id)) {
			decoder_fail(in, -EBADMSG);
			return;
		}
		account = account_new(accounts, id, uid, segment);
		if (account)
			load(account, in);
		else
			decoder_fail(in, -ENOMEM);
	}
}
