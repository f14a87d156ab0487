/* shm/identity.c: what a segment's header says of its client. */
#include "base/sys.h"
#include "shm/segment.h"

#include <errno.h>
#include <string.h>
#include <time.h>

/* Less than this between two clocks' guessed offsets is taken for no difference. */
#define SAME_CLOCK_NS 1000000000

static int64_t wrapping_difference(uint64_t a, uint64_t b)
{
	return (int64_t)(a - b);
}

static void relate_clocks(struct shm_reader *reader, const struct shm_header *header)
{
	/* None of these changes while a process runs. */
	static bool asked, has_offset;
	static int64_t offset;
	static uint64_t boot;
	int64_t guess;

	if (!asked) {
		has_offset = sys_clock_offset(&offset);
		boot = sys_boot();
		asked = true;
	}
	if (has_offset && header->flags & SHM_HAS_CLOCK_OFFSET &&
	    (!boot || !header->boot || boot == header->boot)) {
		reader->shift =
			wrapping_difference((uint64_t)offset, (uint64_t)header->clock_offset);
		return;
	}
	/* All that the two share is the wall clock. */
	guess = wrapping_difference((uint64_t)header->start_real - header->start,
				    sys_clock(CLOCK_REALTIME) - sys_clock(CLOCK_MONOTONIC));
	reader->identity.clock_unsure = guess <= -SAME_CLOCK_NS || guess >= SAME_CLOCK_NS;
	reader->shift = reader->identity.clock_unsure ? guess : 0;
}

static int join_labels(struct shm_reader *reader)
{
	size_t size = 1, length = 0;

	for (size_t i = 0; i < reader->n_labels; i++)
		size += strlen(reader->labels[i].key) + strlen(reader->labels[i].value) + 2;
	reader->identity.labels = reader->joined_labels = shm_zeroed(size);
	for (size_t i = 0; reader->joined_labels && i < reader->n_labels; i++) {
		const char *parts[] = { i ? "," : "", reader->labels[i].key, "=",
					reader->labels[i].value };

		for (size_t j = 0; j < sizeof(parts) / sizeof(parts[0]); j++)
			sys_append(reader->joined_labels, size, &length, parts[j]);
	}
	return reader->joined_labels ? 0 : -ENOMEM;
}

static int read_labels(struct shm_reader *reader, const struct shm_header *header)
{
	const char *strings[2 * (SHM_LABELS_MAX - SHM_OWN_LABELS_MAX)];
	int r;

	if (header->n_labels == 0)
		return 0;
	if (header->n_labels > SHM_LABELS_MAX - SHM_OWN_LABELS_MAX)
		return segment_damaged(reader, "its header has too many labels");
	r = catalog_strings(reader,
			    (struct packed_text){ header->labels, header->labels_size, 0,
						  header->n_labels, false },
			    strings, &reader->label_text);
	for (size_t i = 0; r == 0 && i < header->n_labels; i++)
		if (shm_name_fault(strings[2 * i]) ||
		    !shm_labels_insert(reader->labels, &reader->n_labels,
				       (struct shm_label){ strings[2 * i], strings[2 * i + 1] }))
			r = -EBADMSG;
	return r == -EBADMSG ? segment_damaged(reader, "its header's labels are malformed") : r;
}

int identity_read_fixed(struct shm_reader *reader)
{
	struct shm_header header;
	int r;

	memcpy(&header, segment_header(reader), sizeof(header));
	if (memcmp(header.magic, SHM_MAGIC, sizeof(header.magic)) != 0 || header.version == 0)
		return segment_damaged(reader, "it is not a statd segment");
	if (header.version != SHM_VERSION) {
		(void)segment_damaged(
			reader, "its layout is version %u, and this statd reads %u; %s",
			header.version, SHM_VERSION,
			header.version > SHM_VERSION
				? "upgrade statd"
				: "let the old statd drain it, then rebuild the program "
				  "with libstatclient.so.1");
		reader->error = -EPROTONOSUPPORT;
		return reader->error;
	}
	reader->committed = header.committed;
	relate_clocks(reader, &header);
	reader->flags = header.flags;
	reader->identity.id = header.id;
	reader->identity.n_folded = header.n_folded;
	reader->identity.n_crashed = header.n_crashed;
	reader->identity.pid = header.pid;
	reader->identity.is_bridged = header.flags & SHM_BRIDGED;
	reader->identity.pid_ns = header.pid_ns;
	reader->identity.start = segment_time(reader, header.start);
	r = read_labels(reader, &header);
	if (r == 0)
		r = join_labels(reader);
	return r < 0 ? r : identity_read_changing(reader);
}

static int read_app(struct shm_reader *reader, uint32_t offset)
{
	const char *shared = segment_at(reader, offset, SHM_APP_MAX + 1, "the app's name");
	char app[SHM_APP_MAX + 1];

	if (!shared)
		return reader->error;
	memcpy(app, shared, sizeof(app));
	if (!app[0] || app[SHM_APP_MAX])
		return segment_damaged(reader, "the app's name is malformed");
	(void)utf8_escape_name(reader->identity.app, sizeof(reader->identity.app), app,
			       strlen(app));
	reader->app = offset;
	return 0;
}

/* A thread counts in its slot only after it has counted in the header. */
static uint64_t dropped_in_slots(struct shm_reader *reader)
{
	uint32_t offset = shm_acquire(&segment_header(reader)->slots);
	uint64_t dropped = 0;

	for (size_t count = 1; offset; count++) {
		const struct shm_slot *slot = segment_at(reader, offset, sizeof(*slot), "a slot");

		if (!slot || count > reader->used / SHM_PAGE) {
			(void)segment_damaged(reader, "a list in it has no end");
			break;
		}
		dropped += shm_load(&slot->dropped);
		offset = shm_load(&slot->next);
	}
	return dropped;
}

int identity_read_changing(struct shm_reader *reader)
{
	const struct shm_header *header = segment_header(reader);
	uint32_t app = shm_acquire(&header->app);
	uint64_t end = shm_load(&header->end), drops[SHM_DROPS];

	for (size_t i = 0; i < SHM_DROPS; i++) {
		drops[i] = shm_load(&header->drops[i]);
		if (i == SHM_DROP_SPACE && drops[i])
			drops[i] += dropped_in_slots(reader);
		if (drops[i] < reader->identity.drops[i] || drops[i] > INT64_MAX)
			return segment_damaged(reader, "its counts of drops have been overwritten");
	}
	if (reader->error)
		return reader->error;
	memcpy(reader->identity.drops, drops, sizeof(drops));
	reader->identity.end = end ? segment_time(reader, end) : 0;
	return app && app == reader->app ? 0 : read_app(reader, app);
}
