/* daemon/store/segment_record.h: what the next daemon has to know of each segment. */
#pragma once

#include "base/table.h"
#include "daemon/store/os_series.h"

#include <sys/types.h>

struct open_segment;

struct segment_record {
	uint64_t id; /* The model's name for it: ours, since a client could copy another's. */
	uid_t uid;
	uint64_t segment_id; /* The id that the client gave it. */

	bool in_model;
	bool finished; /* Nothing more will be read from it. The file may still be there. */
	bool pid_confirmed;
	pid_t pid;
	uint32_t eager; /* So many of its first series are: see readings.h. */
	char *app;	/* NULL until it has been in the model. */
	char *unit;	/* The same. */
	uint64_t drops[SHM_DROPS];
	struct os_reading os; /* The last; all zero before the first. */

	/* That of a batch which a killed daemon had committed, but may not have marked as taken. It
	 * is kept until the segment has been drained. */
	struct buffer receipt;

	/* These are not saved. */
	struct open_segment *open;
	bool awaits_unlink;
	struct table_link by_id, by_segment;
};

struct segment_records {
	struct table by_id, by_segment;
	uint64_t last_id;
};

void segment_records_init(struct segment_records *segments);
void segment_records_clear(struct segment_records *segments);

/* With id 0, it picks one. NULL if there is no memory. */
struct segment_record *segment_record_new(struct segment_records *segments, uint64_t id, uid_t uid,
					  uint64_t segment_id);
void segment_record_free(struct segment_records *segments, struct segment_record *record);
struct segment_record *segment_record_by_id(const struct segment_records *segments, uint64_t id);
struct segment_record *segment_record_by_segment(const struct segment_records *segments, uid_t uid,
						 uint64_t segment_id);
/* The first if `record` is NULL. Once a walk has the next, it may free the one before. */
struct segment_record *segment_record_next(const struct segment_records *segments,
					   const struct segment_record *record);

int segment_record_name(struct segment_record *record, const char *app,
			const char *unit); /* Or -ENOMEM. */

void segment_records_save(const struct segment_records *segments, struct buffer *out);
void segment_records_load(struct segment_records *segments, struct decoder *in);
