/* daemon/store/migrate.c: reads version 1 of the snapshot and of the journal. */
#include "daemon/store/migrate.h"

#include "daemon/store/journal.h"

#include <endian.h>
#include <errno.h>
#include <sys/param.h>

#define WORD sizeof(uint64_t)
#define CHECKED_BLOCK (16u << 10)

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
static void copy_section(void *context, struct buffer *out)
{
	struct decoder *in = context;

	buffer_add(out, in->next, decoder_left(in));
}

static void convert_segments(void *context, struct buffer *out)
{
	struct decoder *in = context;

	decode_version(in, 1);
	for (size_t i = 0; i < 3; i++)
		encode_uint(out, 0); /* The times by the wall clock were not kept. */
	copy_section(in, out);
}

int migrate_snapshot(struct buffer *file)
{
	struct saved_part parts[PARTS] = { 0 };
	struct decoder sections, contents[PARTS];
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
		parts[id].save = id == PART_SEGMENTS ? convert_segments : copy_section;
		parts[id].context = &contents[id];
	}
	if (sum != le64toh(head.checksum) || sections.error)
		return -EBADMSG;
	/* It does not say whether the daemon stopped after it. Where no journal follows, it did. */
	snapshot_build(&migrated,
		       &(struct snapshot_id){ le64toh(head.lineage), le64toh(head.generation),
					      le64toh(head.token), true },
		       parts);
	return replace(file, &migrated, 0);
}

int migrate_journal(struct buffer *file)
{
	struct buffer migrated = { 0 };
	struct journal_head_1 head;
	uint64_t token, word;

	if (file_copy_head(file, JOURNAL_MAGIC, 1, &head, sizeof(head)) < 0)
		return 0;
	token = le64toh(head.token);
	journal_file_add_head(&migrated, token, le64toh(head.previous));
	for (size_t at = sizeof(head);
	     at + WORD <= file->size && (word = word_at(file->data + at, WORD));) {
		const char *record = file->data + at + WORD;
		size_t size = (uint32_t)word;

		if (size > file->size - at - WORD ||
		    word != (checksum_1(token + at, record, size) << 32 | size))
			return replace(file, &migrated, -EBADMSG);
		journal_file_add_record(&migrated, token, record, size);
		at += WORD + roundup(size, WORD);
	}
	return replace(file, &migrated, 0);
}
