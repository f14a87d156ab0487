/* daemon/store/segment_record.c: finds, saves and loads the records of segments. */
#include "daemon/store/segment_record.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

void segment_records_init(struct segment_records *segments)
{
	table_init(&segments->by_id);
	table_init(&segments->by_segment);
	segments->last_id = 0;
}

void segment_records_clear(struct segment_records *segments)
{
	for (struct segment_record *next, *a = segment_record_next(segments, NULL); a; a = next) {
		next = segment_record_next(segments, a);
		segment_record_free(segments, a);
	}
	table_done(&segments->by_id);
	table_done(&segments->by_segment);
}

/* Ids are ours and count up, so they can be their own hashes. Segments' ids are not. */
static uint64_t segment_hash(const struct segment_records *segments, uid_t uid, uint64_t segment_id)
{
	return table_hash_number(&segments->by_segment, uid, segment_id);
}

struct segment_record *segment_record_new(struct segment_records *segments, uint64_t id, uid_t uid,
					  uint64_t segment_id)
{
	struct segment_record *record = calloc(1, sizeof(*record));

	if (!record)
		return NULL;
	record->id = id ? id : segments->last_id + 1;
	record->uid = uid;
	record->segment_id = segment_id;
	if (record->id > segments->last_id)
		segments->last_id = record->id;
	table_insert(&segments->by_id, &record->by_id, record->id);
	table_insert(&segments->by_segment, &record->by_segment,
		     segment_hash(segments, uid, segment_id));
	return record;
}

void segment_record_free(struct segment_records *segments, struct segment_record *record)
{
	table_remove(&segments->by_id, &record->by_id);
	table_remove(&segments->by_segment, &record->by_segment);
	buffer_done(&record->receipt);
	free(record->app);
	free(record->unit);
	free(record);
}

struct segment_record *segment_record_by_id(const struct segment_records *segments, uint64_t id)
{
	struct table_link *link = table_first(&segments->by_id, id);

	return link ? CONTAINER_OF(link, struct segment_record, by_id) : NULL;
}

struct segment_record *segment_record_by_segment(const struct segment_records *segments, uid_t uid,
						 uint64_t segment_id)
{
	uint64_t hash = segment_hash(segments, uid, segment_id);

	for (struct table_link *l = table_first(&segments->by_segment, hash); l;
	     l = table_next(l)) {
		struct segment_record *record = CONTAINER_OF(l, struct segment_record, by_segment);

		if (record->uid == uid && record->segment_id == segment_id)
			return record;
	}
	return NULL;
}

struct segment_record *segment_record_next(const struct segment_records *segments,
					   const struct segment_record *record)
{
	struct table_link *link = table_walk(&segments->by_id, record ? &record->by_id : NULL);

	return link ? CONTAINER_OF(link, struct segment_record, by_id) : NULL;
}

int segment_record_name(struct segment_record *record, const char *app, const char *unit)
{
	char *app_copy = strdup(app), *unit_copy = strdup(unit);

	if (!app_copy || !unit_copy) {
		free(app_copy);
		free(unit_copy);
		return -ENOMEM;
	}
	free(record->app);
	free(record->unit);
	record->app = app_copy;
	record->unit = unit_copy;
	return 0;
}

static void save(const struct segment_record *record, struct buffer *out)
{
	encode_uint(out, record->id);
	encode_uint(out, record->uid);
	encode_uint(out, record->segment_id);
	encode_bool(out, record->in_model);
	encode_bool(out, record->finished);
	encode_uint(out, record->eager);
	encode_bool(out, record->pid_confirmed);
	encode_int(out, record->pid);
	encode_string(out, record->app);
	encode_string(out, record->unit);
	encode_uint(out, SHM_DROPS);
	for (size_t i = 0; i < SHM_DROPS; i++)
		encode_uint(out, record->drops[i]);
	os_reading_save(&record->os, out);
	encode_bytes(out, record->receipt.data, record->receipt.size);
}

void segment_records_save(const struct segment_records *segments, struct buffer *out)
{
	encode_uint(out, segments->last_id);
	encode_uint(out, segments->by_id.n);
	for (struct segment_record *a = segment_record_next(segments, NULL); a;
	     a = segment_record_next(segments, a))
		save(a, out);
}

static void load(struct segment_record *record, struct decoder *in)
{
	const void *receipt;
	const char *app;
	size_t size;

	record->in_model = decode_bool(in);
	record->finished = decode_bool(in);
	record->eager = decode_u32(in);
	record->pid_confirmed = decode_bool(in);
	record->pid = decode_i32(in);
	app = decode_string(in);
	if (segment_record_name(record, app, decode_string(in)) < 0)
		decoder_fail(in, -ENOMEM);
	for (size_t i = 0, n = decode_count(in); i < n; i++) {
		uint64_t count = decode_uint(in);

		if (i < SHM_DROPS)
			record->drops[i] = count;
	}
	os_reading_load(&record->os, in);
	receipt = decode_bytes(in, &size);
	if (size > 0)
		buffer_add(&record->receipt, receipt, size);
	if (record->receipt.failed)
		decoder_fail(in, -ENOMEM);
}

void segment_records_load(struct segment_records *segments, struct decoder *in)
{
	segments->last_id = decode_below(in, INT64_MAX);
	for (size_t n = decode_count(in); n > 0 && !in->error; n--) {
		uint64_t id = decode_below(in, segments->last_id + 1);
		uid_t uid = decode_u32(in);
		uint64_t segment_id = decode_uint(in);
		struct segment_record *record;

		if (id == 0 || segment_record_by_id(segments, id)) {
			decoder_fail(in, -EBADMSG);
			return;
		}
		record = segment_record_new(segments, id, uid, segment_id);
		if (record)
			load(record, in);
		else
			decoder_fail(in, -ENOMEM);
	}
}
