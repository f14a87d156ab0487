/* daemon/history/pending.c: keeps, saves and loads the steps that the file does not have yet. */
#include "daemon/history/pending.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

struct pending *pending_new(uint64_t id)
{
	struct pending *minute = calloc(1, sizeof(*minute));

	if (!minute)
		return NULL;
	minute->id = id;
	table_init(&minute->series);
	STAILQ_INIT(&minute->users);
	return minute;
}

void pending_free(struct pending *minute)
{
	for (struct pending_user *user = STAILQ_FIRST(&minute->users), *next_user; user;
	     user = next_user) {
		for (struct pending_series *series = STAILQ_FIRST(&user->series), *next; series;
		     series = next) {
			next = STAILQ_NEXT(series, next);
			buffer_done(&series->steps.bytes);
			free(series);
		}
		next_user = STAILQ_NEXT(user, next);
		free(user);
	}
	table_done(&minute->series);
	free(minute);
}

static struct pending_series *find(const struct pending *minute, uint64_t hash, const void *key,
				   size_t key_size)
{
	for (struct table_link *l = table_first(&minute->series, hash); l; l = table_next(l)) {
		struct pending_series *series = CONTAINER_OF(l, struct pending_series, link);

		if (series->bytes.key_size == key_size &&
		    memcmp(series->bytes.key, key, key_size) == 0)
			return series;
	}
	return NULL;
}

struct pending_series *pending_find(const struct pending *minute, const void *key, size_t key_size)
{
	return find(minute, table_hash(&minute->series, 0, key, key_size), key, key_size);
}

static struct pending_user *get_user(struct pending *minute, uid_t uid)
{
	struct pending_user *user;

	STAILQ_FOREACH(user, &minute->users, next)
		if (user->uid == uid)
			return user;
	user = calloc(1, sizeof(*user));
	if (user) {
		user->uid = uid;
		STAILQ_INIT(&user->series);
		STAILQ_INSERT_TAIL(&minute->users, user, next);
	}
	return user;
}

static void count_size(struct pending *minute, struct pending_user *user, size_t size)
{
	minute->size += size;
	user->size += size;
}

struct pending_series *pending_get(struct pending *minute, const struct series_bytes *bytes)
{
	uint64_t hash = table_hash(&minute->series, 0, bytes->key, bytes->key_size);
	struct pending_series *series = find(minute, hash, bytes->key, bytes->key_size);
	size_t help_size = strlen(bytes->help) + 1;
	size_t size = sizeof(*series) + bytes->key_size + help_size;
	struct shm_label labels[SHM_LABELS_MAX];
	struct history_series decoded;
	struct pending_user *user;

	if (series || !history_series_decode(bytes, labels, &decoded))
		return series;
	user = get_user(minute, decoded.uid);
	series = user ? malloc(size) : NULL;
	if (!series)
		return NULL;
	*series = (struct pending_series){
		.from = INT64_MAX, .user = user, .shape = decoded.shape, .bytes = *bytes
	};
	series->bytes.key = memcpy(series + 1, bytes->key, bytes->key_size);
	series->bytes.help = memcpy((char *)(series + 1) + bytes->key_size, bytes->help, help_size);
	table_insert(&minute->series, &series->link, hash);
	STAILQ_INSERT_TAIL(&user->series, series, next);
	count_size(minute, user, size);
	return series;
}

void pending_touch(struct pending_series *series, int64_t second)
{
	series->from = MIN(series->from, MAX(second, 0));
	series->to = MAX(series->to, second + 1);
}

bool pending_add(struct pending *minute, struct pending_series *series, const struct step *step)
{
	size_t size = series->steps.bytes.size;

	if (series->shape == 0)
		return false;
	step_list_add(&series->steps, series->shape, step);
	pending_touch(series, step->second);
	if (series->shape == STEP_APP) {
		pending_touch(series, step->second - (int64_t)step->app.before);
		pending_touch(series, step->second + (int64_t)step->app.after);
	}
	count_size(minute, series->user, series->steps.bytes.size - size);
	return series->steps.bytes.size > size;
}

void pending_save(const struct pending *minute, struct buffer *out)
{
	const struct pending_series *series;
	const struct pending_user *user;

	encode_uint(out, minute->id);
	encode_uint(out, minute->elapsed_ns);
	encode_uint(out, minute->series.n);
	STAILQ_FOREACH(user, &minute->users, next)
		STAILQ_FOREACH(series, &user->series, next) {
			encode_bytes(out, series->bytes.key, series->bytes.key_size);
			encode_string(out, series->bytes.help);
			encode_uint(out, series->bytes.merge);
			encode_uint(out, (uint64_t)series->from);
			encode_uint(out, (uint64_t)series->to);
			encode_bytes(out, series->steps.bytes.size ? series->steps.bytes.data : "",
				     series->steps.bytes.size);
		}
}

struct loading {
	struct pending *minute;
	struct pending_series *series;
	struct decoder *in;
};

static void load_step(void *context, const struct step *step)
{
	struct loading *loading = context;

	if (!pending_add(loading->minute, loading->series, step))
		(void)decoder_fail(loading->in, -ENOMEM);
}

static void load_series(struct pending *minute, struct decoder *in)
{
	struct loading loading = { .minute = minute, .in = in };
	struct series_bytes bytes;
	const void *steps;
	size_t size;

	bytes.key = decode_bytes(in, &bytes.key_size);
	bytes.help = decode_string(in);
	bytes.merge = (enum shm_merge)decode_below(in, SHM_MERGE_MIN + 1);
	loading.series = in->error ? NULL : pending_get(minute, &bytes);
	if (!loading.series) {
		(void)decoder_fail(in, -EBADMSG);
		return;
	}
	loading.series->from = (int64_t)decode_below(in, HISTORY_SECOND_MAX);
	loading.series->to = (int64_t)decode_below(in, HISTORY_SECOND_MAX);
	steps = decode_bytes(in, &size);
	if (!step_list_each(steps, size, loading.series->shape, load_step, &loading))
		(void)decoder_fail(in, -EBADMSG);
}

struct pending *pending_load(struct decoder *in)
{
	struct pending *minute = pending_new(decode_uint(in));

	if (!minute) {
		(void)decoder_fail(in, -ENOMEM);
		return NULL;
	}
	minute->elapsed_ns = decode_uint(in);
	for (size_t n = decode_count(in); n > 0 && !in->error; n--)
		load_series(minute, in);
	if (!in->error)
		return minute;
	pending_free(minute);
	return NULL;
}
