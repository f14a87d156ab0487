/* daemon/store/migrate.c: reads version 1 of the snapshot and of the journal. */
#include "daemon/store/migrate.h"

#include "daemon/store/journal.h"
#include "daemon/store/pack.h"

#include <endian.h>
#include <errno.h>
#include <math.h>
#include <sys/param.h>

#define WORD sizeof(uint64_t)
#define CHECKED_BLOCK (16u << 10)
#define RECORD_LATE_1 13 /* A new client had been left out of some harvests. */

struct snapshot_head_1 {
	char magic[8];
	uint64_t version;
	uint64_t checksum; /* Of all that follows, chained from block to block. */
	uint64_t lineage, generation, token;
};

struct journal_head_1 {
	char magic[8];
	uint64_t version, token, previous;
};

struct batch_gauge_1 {
	struct batch_item item;
	struct batch_number value;
};

static uint64_t mix(uint64_t sum, uint64_t word)
{
	sum = (sum ^ word) * UINT64_C(0x9e3779b97f4a7c15);
	return sum ^ (sum >> 29);
}

static uint64_t word_at(const char *data, size_t size)
{
	uint64_t word = 0;

	memcpy(&word, data, MIN(size, WORD));
	return le64toh(word);
}

static uint64_t checksum_1(uint64_t seed, const char *data, size_t size)
{
	uint64_t sum = mix(seed, size);

	for (size_t at = 0; at <= size; at += WORD)
		sum = mix(sum, word_at(data + at, size - at));
	return mix(sum, 0);
}

static int replace(struct buffer *file, struct buffer *migrated, int r)
{
	r = migrated->failed ? -ENOMEM : r;
	buffer_done(file);
	*file = *migrated;
	return r;
}

/* The model, the rules and the drops have versions of their own, and load their earlier forms. */
static void copy_rest(void *context, struct buffer *out)
{
	struct decoder *in = context;

	buffer_add(out, in->next, decoder_left(in));
}

static void copy_numbers(struct decoder *in, struct buffer *out, size_t n)
{
	while (n-- > 0)
		encode_uint(out, decode_uint(in));
}

static void skip_numbers(struct decoder *in, size_t n)
{
	while (n-- > 0)
		(void)decode_uint(in);
}

/* Segments of layout 1 are not read any more, so what was taken from them is of no use. */
static void convert_segment(struct decoder *in, struct buffer *out)
{
	size_t size, n_drops;

	copy_numbers(in, out, 8); /* From its id to its pid. */
	encode_string(out, decode_string(in));
	encode_string(out, decode_string(in));
	n_drops = decode_count(in);
	encode_uint(out, n_drops);
	copy_numbers(in, out, n_drops);
	skip_numbers(in, 4); /* The last batch. */
	while (decode_bool(in))
		(void)decode_bytes(in, &size); /* A partial batch. */
	os_reading_save(&(struct os_reading){ 0 }, out);
	encode_bytes(out, NULL, 0); /* No receipt. */
}

static void convert_segments(void *context, struct buffer *out)
{
	struct decoder *in = context;
	size_t n;

	decode_version(in, 1);
	for (size_t i = 0; i < 4; i++)
		encode_uint(out, 0); /* No harvest is under way, and no wall time is known. */
	copy_numbers(in, out, 3);    /* The clock's origin, and the last id. */
	n = decode_count(in);
	encode_uint(out, n);
	while (n-- > 0)
		convert_segment(in, out);
}

int migrate_snapshot(struct buffer *file)
{
	struct saved_part parts[PARTS] = { 0 };
	struct decoder sections, contents[PARTS] = { 0 };
	struct buffer migrated = { 0 };
	struct snapshot_head_1 head;
	uint64_t sum = 0;
	enum part_id id;

	if (file_copy_head(file, SNAPSHOT_MAGIC, 1, &head, sizeof(head)) < 0)
		return 0;
	for (size_t at = offsetof(struct snapshot_head_1, lineage); at < file->size;
	     at += CHECKED_BLOCK)
		sum = checksum_1(sum, file->data + at, MIN(file->size - at, CHECKED_BLOCK));
	sections = decoder_of(file->data + sizeof(head), file->size - sizeof(head));
	while (decoder_left(&sections) > 0) {
		struct decoder section = snapshot_next_section(&sections, &id);

		contents[id] = section;
		parts[id].save = id == PART_SEGMENTS ? convert_segments : copy_rest;
		parts[id].context = &contents[id];
	}
	if (sum != le64toh(head.checksum) || sections.error)
		return -EBADMSG;
	snapshot_build(&migrated,
		       &(struct snapshot_id){ le64toh(head.lineage), le64toh(head.generation),
					      le64toh(head.token) },
		       parts);
	return replace(file, &migrated, contents[PART_SEGMENTS].error);
}

/* A gauge had no extremes but its value. */
static struct batch_value convert_gauge(const struct batch_gauge_1 *gauge)
{
	struct batch_value item = { gauge->item, gauge->value, gauge->value, gauge->value };

	item.item.words = sizeof(item) / WORD;
	if (!item.value.is_int && !isfinite(item.value.real))
		item.min.real = item.max.real = NAN;
	return item;
}

static void convert_batch(struct decoder *in, struct buffer *out)
{
	struct buffer old = { 0 }, new = { 0 };
	const struct batch_item *item = NULL;
	struct batch *batch;

	skip_numbers(in, 4); /* Its size, flags, slot and epoch. */
	unpack_batch(in, &old);
	buffer_add(&new, &(struct batch){ 0 }, sizeof(*batch));
	while (!in->error && (item = batch_next((const void *)old.data, item))) {
		if (item->type == BATCH_GAUGE &&
		    item->words * WORD == sizeof(struct batch_gauge_1)) {
			struct batch_value gauge = convert_gauge((const void *)item);

			buffer_add(&new, &gauge, sizeof(gauge));
		} else if (item->type != BATCH_ADD ||
			   item->words * WORD == sizeof(struct batch_add)) {
			buffer_add(&new, item, item->words * WORD);
		} else {
			decoder_fail(in, -EBADMSG);
		}
	}
	batch = (void *)new.data;
	out->failed |= new.failed;
	if (!new.failed)
		batch->size = (uint32_t) new.size;
	if (!new.failed && buffer_reserve(out, pack_bound(batch)))
		encoder_end(out, pack_batch((uint8_t *)out->data + out->size, batch));
	buffer_done(&old);
	buffer_done(&new);
}

/* Leaves `out` empty for a record that is no longer needed. */
static void convert_record(struct decoder *in, struct buffer *out)
{
	uint64_t type = decode_uint(in), kind;

	if (type == RECORD_LATE_1)
		return;
	encode_uint(out, type);
	copy_numbers(in, out, 1); /* Its segment. */
	if (type == RECORD_SETTLE) {
		encode_bool(out, true);
	} else if (type == RECORD_SERIES) {
		copy_numbers(in, out, 1); /* Its handle. */
		kind = decode_uint(in);
		encode_uint(out, kind);
		encode_bool(out, kind == SHM_LEVEL); /* Every level was kept by thread. */
		encode_bool(out, false);	     /* None was a base for statd_with(). */
	} else if (type == RECORD_BATCH) {
		convert_batch(in, out);
	}
	copy_rest(in, out);
	if (type == RECORD_CLIENT)
		encode_string(out, ""); /* Its labels were known only on each series. */
	for (size_t i = 0; i < 2 && type == RECORD_END; i++)
		encode_uint(out, 0); /* No segment was folded. */
}

int migrate_journal(struct buffer *file)
{
	struct buffer migrated = { 0 }, record = { 0 };
	struct journal_head_1 head;
	size_t at = sizeof(head);
	uint64_t token, word;
	int r = 0;

	if (file_copy_head(file, JOURNAL_MAGIC, 1, &head, sizeof(head)) < 0)
		return 0;
	token = le64toh(head.token);
	journal_file_add_head(&migrated, token, le64toh(head.previous));
	while (r == 0 && at + WORD <= file->size && (word = word_at(file->data + at, WORD))) {
		const char *data = file->data + at + WORD;
		size_t size = MIN((uint32_t)word, file->size - at - WORD);
		struct decoder in = decoder_of(data, size);

		if (word != (checksum_1(token + at, data, size) << 32 | size))
			decoder_fail(&in, -EBADMSG);
		record.size = 0;
		convert_record(&in, &record);
		r = record.failed ? -ENOMEM : in.error;
		if (r == 0 && record.size > 0)
			journal_file_add_record(&migrated, token, record.data, record.size);
		at += WORD + roundup(size, WORD);
	}
	buffer_done(&record);
	return replace(file, &migrated, r);
}
