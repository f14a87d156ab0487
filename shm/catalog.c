/* shm/catalog.c: follows a segment's descriptors, and announces its series. */
#include "shm/segment.h"

#include <errno.h>
#include <string.h>

#define ESCAPE_GROWTH 4 /* A byte may become \xNN. */

int catalog_strings(struct shm_reader *reader, struct packed_text packed, const char **strings,
		    struct bytes *room)
{
	uint32_t size = packed.size;
	const char *shared =
		size <= SHM_TEXT_MAX ? segment_at(reader, packed.offset, size, "a name") : NULL;
	char *copy, *out, *end;
	size_t at = 0;

	if (!shared)
		return -EBADMSG;
	room->size = 0;
	copy = bytes_add(room, (ESCAPE_GROWTH + 1) * (size_t)size + 1);
	if (!copy)
		return -ENOMEM;
	memcpy(copy, shared, size);
	out = copy + size;
	end = out + ESCAPE_GROWTH * (size_t)size;
	for (size_t i = 0; i < packed.n_parts + 2 * packed.n_labels; i++) {
		bool is_name = i < packed.n_parts ? packed.is_tag : (i - packed.n_parts) % 2;
		size_t length = strnlen(copy + at, size - at);

		if (length == size - at || length > SHM_VALUE_MAX)
			return -EBADMSG;
		strings[i] = copy + at;
		if (!utf8_valid(copy + at, length) ||
		    (is_name && memchr(copy + at, '\\', length))) {
			strings[i] = out;
			out += 1 + (is_name ? utf8_escape_name : utf8_escape)(
					   out, (size_t)(end - out), copy + at, length);
		}
		at += length + 1;
	}
	return at == size ? 0 : -EBADMSG;
}

struct known *catalog_find(const struct shm_reader *reader, uint32_t handle)
{
	return catalog_kind(reader, handle)
		       ? &catalog_leaf(reader, shm_index(handle))->known[handle % SHM_LEAF]
		       : NULL;
}

/* NULL if there is no memory. */
static struct known_leaf *make_leaf(struct shm_reader *reader, uint32_t number)
{
	struct known_leaf **leaf;

	while (reader->leaves.size / sizeof(void *) <= number) {
		leaf = bytes_add(&reader->leaves, sizeof(void *));
		if (!leaf)
			return NULL;
		*leaf = NULL;
	}
	leaf = (struct known_leaf **)reader->leaves.data + number;
	if (!*leaf)
		*leaf = shm_zeroed(sizeof(**leaf));
	return *leaf;
}

void catalog_set_gate(struct shm_reader *reader, const struct known *known)
{
	struct shm_descriptor *descriptor = segment_known(reader, known->offset);

	if (shm_load(&descriptor->gate) == known->gate)
		return;
	shm_store(&descriptor->gate, known->gate);
	reader->has_switched = true;
}

static bool details_are_sound(const struct shm_series *series)
{
	struct shm_field fields[SHM_FIELDS_MAX];
	const char *why;

	if (series->kind == SHM_TAG)
		return *series->name && strlen(series->name) <= ESCAPE_GROWTH * SHM_NAME_MAX;
	if (shm_name_fault(series->name))
		return false;
	if (series->kind == SHM_RATIO)
		return !shm_sum_fault(series->numerator) && !shm_sum_fault(series->denominator);
	return series->kind != SHM_EVENT || shm_fields_parse(series->fields, fields, &why) >= 0;
}

static int describe(const struct shm_reader *reader, const struct shm_descriptor *copy,
		    const char *const *strings, struct shm_series *series)
{
	series->handle = copy->handle;
	series->kind = copy->kind;
	series->phase_kind = copy->phase_kind;
	series->merge = copy->merge;
	series->per_thread = copy->kind == SHM_LEVEL && copy->options & SHM_OPTION_PER_THREAD;
	series->is_base = copy->options & SHM_OPTION_BASE;
	series->released = shm_life_is_over(copy->life);
	series->name = strings[SHM_TEXT_NAME];
	series->unit = strings[SHM_TEXT_UNIT];
	series->help = strings[SHM_TEXT_HELP];
	series->numerator = copy->kind == SHM_RATIO ? strings[SHM_TEXT_FIRST] : "";
	series->denominator = copy->kind == SHM_RATIO ? strings[SHM_TEXT_SECOND] : "";
	series->fields = copy->kind == SHM_EVENT ? strings[SHM_TEXT_FIRST] : "";
	series->mismatches = copy->mismatches;
	series->wants_reading = copy->wants_reading;
	series->n_labels = 0;
	for (size_t i = 0; i < copy->n_labels; i++) {
		struct shm_label label = { strings[SHM_TEXTS + 2 * i],
					   strings[SHM_TEXTS + 2 * i + 1] };

		if (shm_name_fault(label.key) ||
		    !shm_labels_insert(series->labels, &series->n_labels, label))
			return -EBADMSG;
	}
	/* A series' own label wins over the process's. */
	for (size_t i = 0; copy->kind != SHM_STATE && copy->kind != SHM_TAG && i < reader->n_labels;
	     i++)
		(void)shm_labels_insert(series->labels, &series->n_labels, reader->labels[i]);
	return details_are_sound(series) ? 0 : -EBADMSG;
}

static int remember(struct shm_reader *reader, struct known_leaf *leaf, uint32_t offset,
		    const struct shm_descriptor *copy)
{
	uint32_t at = copy->handle % SHM_LEAF;
	struct known *known = &leaf->known[at];
	bool is_new = leaf->handles[at] != copy->handle;
	bool life_changed = is_new || known->life != copy->life;

	if (life_changed && shm_life_is_over(copy->life)) {
		struct release *release = bytes_add(&reader->releases, sizeof(*release));

		if (!release)
			return -ENOMEM;
		*release = (struct release){ copy->life, reader->drains, copy->handle };
	} else if (life_changed && !is_new && known->has_gate && segment_is_writable(reader)) {
		catalog_set_gate(reader, known);
	}
	leaf->handles[at] = copy->handle;
	leaf->kinds[at] = copy->kind;
	known->offset = offset;
	known->has_gate &= !is_new;
	known->phase_kind = copy->phase_kind;
	known->merge = copy->merge;
	known->wants_reading = copy->wants_reading;
	known->options = copy->options;
	known->life = copy->life;
	known->mismatches = copy->mismatches;
	return 0;
}

static bool is_news(const struct shm_reader *reader, const struct shm_descriptor *copy)
{
	const struct known *known = catalog_find(reader, copy->handle);

	/* An earlier daemon may have been done with it. */
	if (!known)
		return !shm_life_is_over(copy->life) || copy->acknowledged != copy->life ||
		       reader->access == SHM_INSPECT_ALL;
	return known->life != copy->life || known->merge != copy->merge ||
	       known->wants_reading != copy->wants_reading || known->options != copy->options ||
	       known->mismatches != copy->mismatches;
}

static bool head_is_sound(const struct shm_reader *reader, uint32_t index,
			  const struct shm_descriptor *copy)
{
	const struct known *known = catalog_find(reader, copy->handle);

	return shm_index(copy->handle) == index && copy->kind >= SHM_COUNTER &&
	       copy->kind < SHM_KINDS && copy->phase_kind <= SHM_STALL &&
	       copy->merge <= SHM_MERGE_MIN && copy->n_labels <= SHM_OWN_LABELS_MAX &&
	       (!known || (catalog_kind(reader, copy->handle) == copy->kind &&
			   known->phase_kind == copy->phase_kind));
}

/* Pairs with the client's describe(), which zeroes the handle while it writes the rest. */
static bool still_has(const struct shm_descriptor *descriptor, uint32_t handle)
{
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return handle && shm_load(&descriptor->handle) == handle;
}

static int announce(struct shm_reader *reader, struct known_leaf *leaf, uint32_t index,
		    uint32_t offset, const struct shm_sink *sink)
{
	const char *strings[SHM_TEXTS + 2 * SHM_OWN_LABELS_MAX];
	const struct shm_descriptor *shared =
		segment_at(reader, offset, sizeof(*shared), "a descriptor");
	uint32_t handle = shared ? shm_acquire(&shared->handle) : 0;
	struct shm_descriptor copy;
	struct shm_series series;
	int r = -EBADMSG;

	if (!shared)
		return reader->error;
	memcpy(&copy, shared, offsetof(struct shm_descriptor, readings));
	copy.handle = handle;
	copy.life = shm_acquire(&shared->life);
	if (!still_has(shared, handle) || !is_news(reader, &copy))
		return 0;
	if (head_is_sound(reader, index, &copy))
		r = catalog_strings(reader,
				    (struct packed_text){ offset + (uint32_t)sizeof(copy),
							  copy.text_size, SHM_TEXTS, copy.n_labels,
							  copy.kind == SHM_TAG },
				    strings, &reader->series_text);
	/* If it is being written again, the client will flag it again. */
	if (!still_has(shared, handle))
		return 0;
	if (r == 0)
		r = describe(reader, &copy, strings, &series);
	if (r == 0 && !reader->error)
		r = remember(reader, leaf, offset, &copy);
	if (r == 0 && !reader->error)
		sink->series(sink->context, &series);
	return r == -EBADMSG
		       ? segment_damaged(reader, "the descriptor of series %u is malformed", index)
		       : r;
}

static int read_leaf(struct shm_reader *reader, uint32_t number, const struct shm_sink *sink)
{
	uint32_t offset = shm_acquire(&segment_header(reader)->directory[number]);
	const uint32_t *offsets;
	struct known_leaf *leaf;
	int r = 0;

	if (!offset)
		return 0;
	offsets = segment_at(reader, offset, SHM_LEAF * sizeof(*offsets), "its directory");
	leaf = offsets ? make_leaf(reader, number) : NULL;
	if (!leaf)
		return -ENOMEM;
	for (uint32_t i = 0; r == 0 && i < SHM_LEAF; i++) {
		offset = shm_acquire(&offsets[i]);
		if (offset)
			r = number || i
				    ? announce(reader, leaf, number * SHM_LEAF + i, offset, sink)
				    : segment_damaged(reader, "its directory is malformed");
	}
	return r;
}

/* Each of the client's flags is lowered before what it stands for is read. */
int catalog_read(struct shm_reader *reader, const struct shm_sink *sink)
{
	struct shm_header *header = segment_header(reader);
	bool takes = segment_is_writable(reader), all = !reader->announced || !takes;
	int r = identity_read_changing(reader);

	if (r < 0 || (!all && !shm_acquire(&header->any_changed)))
		return r;
	if (takes)
		(void)shm_swap(&header->any_changed, 0);
	for (uint32_t i = 0; r == 0 && i < SHM_LEAVES; i++)
		if ((takes && shm_load(&header->changed[i]) && shm_swap(&header->changed[i], 0)) ||
		    all)
			r = read_leaf(reader, i, sink);
	/* After a failure that may pass, such as want of memory, all is looked at again. */
	reader->announced = r == 0;
	return r;
}

int shm_reader_names(struct shm_reader *reader, const struct shm_sink *sink)
{
	struct shm_reader *outer = segment_enter(reader);

	return segment_leave(reader, outer, reader->error ? 0 : catalog_read(reader, sink));
}

void catalog_acknowledge(struct shm_reader *reader)
{
	const struct release *releases = (const struct release *)reader->releases.data;
	size_t count = reader->releases.size / sizeof(*releases), done = 0;

	/* One more drain leaves time for a write that was under way as it was released. */
	for (; done < count && releases[done].drains < reader->drains; done++) {
		const struct known *known = catalog_find(reader, releases[done].handle);

		if (known && known->life == releases[done].life)
			shm_release(&((struct shm_descriptor *)segment_known(reader, known->offset))
					     ->acknowledged,
				    known->life);
	}
	if (done == 0)
		return;
	(void)shm_add(&segment_header(reader)->acknowledged, 1);
	reader->releases.size -= done * sizeof(*releases);
	memmove(reader->releases.data, releases + done, reader->releases.size);
}
