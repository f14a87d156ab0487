/* shm/catalog.c: follows a segment's descriptors, and announces its series. */
#include "shm/segment.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define ESCAPE_GROWTH 4 /* A byte may become \xNN. */

int catalog_strings(struct shm_reader *reader, uint32_t offset, uint32_t size, const char **strings,
		    size_t count, char **ret)
{
	const char *shared =
		size <= SHM_TEXT_MAX ? segment_at(reader, offset, size, "a name") : NULL;
	char *copy, *out, *end;
	size_t at = 0;

	if (!shared)
		return -EBADMSG;
	copy = *ret = malloc((ESCAPE_GROWTH + 1) * (size_t)size + 1);
	if (!copy)
		return -ENOMEM;
	memcpy(copy, shared, size);
	out = copy + size;
	end = out + ESCAPE_GROWTH * (size_t)size;
	for (size_t i = 0; i < count; i++) {
		size_t length = strnlen(copy + at, size - at);

		if (length == size - at || length > SHM_VALUE_MAX)
			return -EBADMSG;
		strings[i] = copy + at;
		if (!utf8_valid(copy + at, length)) {
			strings[i] = out;
			out += utf8_escape(out, (size_t)(end - out), copy + at, length) + 1;
		}
		at += length + 1;
	}
	return at == size ? 0 : -EBADMSG;
}

static size_t count_known(const struct shm_reader *reader)
{
	return reader->known.size / sizeof(struct known);
}

static struct known *known_at(const struct shm_reader *reader, uint32_t index)
{
	return (struct known *)reader->known.data + index;
}

/* Adds zeros, up to `size` bytes. */
static bool extend(struct bytes *bytes, size_t size)
{
	size_t old = bytes->size;

	if (size > old && bytes_add(bytes, size - old))
		memset(bytes->data + old, 0, size - old);
	return bytes->size >= size;
}

/* Walks the list from its head to the part that is known. A loop in it repeats an index. */
static int find_descriptors(struct shm_reader *reader)
{
	uint32_t head = shm_acquire(&segment_header(reader)->descriptors);

	for (uint32_t offset = head; offset != reader->newest_descriptor;) {
		const struct shm_descriptor *descriptor =
			segment_at(reader, offset, sizeof(*descriptor), "a descriptor");
		uint32_t index = descriptor ? shm_load(&descriptor->index) : 0;

		if (index == 0 || index >= SHM_INDEXES ||
		    (index < count_known(reader) && known_at(reader, index)->offset))
			return segment_damaged(reader, "its list of descriptors is malformed");
		if (!extend(&reader->counters, (index + 1) * sizeof(uint32_t)) ||
		    !extend(&reader->known, (index + 1) * sizeof(struct known)))
			return segment_damaged(reader, "there is no memory for its descriptors");
		known_at(reader, index)->offset = offset;
		offset = shm_load(&descriptor->next);
	}
	reader->newest_descriptor = head;
	return 0;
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

static int remember(struct shm_reader *reader, uint32_t index, const struct shm_descriptor *copy)
{
	struct known *known = known_at(reader, index);
	bool is_new = known->handle != copy->handle,
	     life_changed = is_new || known->life != copy->life;

	if (life_changed && shm_life_is_over(copy->life)) {
		struct release *release = bytes_add(&reader->releases, sizeof(*release));

		if (!release)
			return -ENOMEM;
		*release = (struct release){ copy->life, reader->flips, index };
	} else if (life_changed && !is_new && known->has_gate && !reader->inspecting) {
		reader_set_gate(reader, known);
	}
	((uint32_t *)reader->counters.data)[index] = copy->kind == SHM_COUNTER ? copy->handle : 0;
	known->has_gate &= !is_new;
	known->handle = copy->handle;
	known->kind = copy->kind;
	known->phase_kind = copy->phase_kind;
	known->merge = copy->merge;
	known->wants_reading = copy->wants_reading;
	known->life = copy->life;
	known->mismatches = copy->mismatches;
	return 0;
}

static bool is_news(const struct known *known, const struct shm_descriptor *copy)
{
	/* An earlier daemon was done with it, or the client inherited it released. */
	if (known->handle != copy->handle)
		return !shm_life_is_over(copy->life) || copy->acknowledged != copy->life;
	return known->life != copy->life || known->merge != copy->merge ||
	       known->wants_reading != copy->wants_reading || known->mismatches != copy->mismatches;
}

static bool head_is_sound(const struct known *known, uint32_t index,
			  const struct shm_descriptor *copy)
{
	return shm_index(copy->handle) == index && copy->kind >= SHM_COUNTER &&
	       copy->kind < SHM_KINDS && copy->phase_kind <= SHM_STALL &&
	       copy->merge <= SHM_MERGE_MIN && copy->n_labels <= SHM_OWN_LABELS_MAX &&
	       (known->handle != copy->handle ||
		(known->kind == copy->kind && known->phase_kind == copy->phase_kind));
}

/* Pairs with the client's describe(), which zeroes the handle while it writes the rest. */
static bool still_has(const struct shm_reader *reader, uint32_t offset, uint32_t handle)
{
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return handle &&
	       shm_load(&((const struct shm_descriptor *)segment_known(reader, offset))->handle) ==
		       handle;
}

static int announce(struct shm_reader *reader, uint32_t index, const struct shm_sink *sink)
{
	const char *strings[SHM_TEXTS + 2 * SHM_OWN_LABELS_MAX];
	const struct known *known = known_at(reader, index);
	const struct shm_descriptor *shared = segment_known(reader, known->offset);
	uint32_t handle = shm_acquire(&shared->handle);
	struct shm_descriptor copy;
	struct shm_series series;
	char *text = NULL;
	int r = -EBADMSG;

	memcpy(&copy, shared, offsetof(struct shm_descriptor, body));
	copy.handle = handle;
	copy.life = shm_acquire(&shared->life);
	if (!still_has(reader, known->offset, handle) || !is_news(known, &copy))
		return 0;
	if (head_is_sound(known, index, &copy))
		r = catalog_strings(reader, copy.text, copy.text_size, strings,
				    SHM_TEXTS + 2 * (size_t)copy.n_labels, &text);
	/* If it is being written again, the client will flag it again. */
	if (!still_has(reader, known->offset, handle)) {
		free(text);
		return 0;
	}
	if (r == 0)
		r = describe(reader, &copy, strings, &series);
	if (r == 0 && !reader->error)
		r = remember(reader, index, &copy);
	if (r == 0 && !reader->error)
		sink->series(sink->context, &series);
	free(text);
	return r == -EBADMSG
		       ? segment_damaged(reader, "the descriptor of series %u is malformed", index)
		       : r;
}

/* Takes the client's flags. Each is cleared before what it stands for is read. */
static bool take_changes(struct shm_reader *reader, uint8_t *changed)
{
	struct shm_header *header = segment_header(reader);
	bool all = !reader->announced || reader->inspecting;

	if (!all && !shm_load(&header->any_changed))
		return false;
	if (!reader->inspecting)
		(void)__atomic_exchange_n(&header->any_changed, 0, __ATOMIC_ACQ_REL);
	for (size_t i = 0; i < sizeof(header->changed); i++)
		changed[i] = (!reader->inspecting && shm_load(&header->changed[i]) &&
			      __atomic_exchange_n(&header->changed[i], 0, __ATOMIC_ACQ_REL)) ||
			     all;
	return true;
}

static int read_names(struct shm_reader *reader, const struct shm_sink *sink)
{
	uint8_t changed[SHM_INDEXES >> SHM_CHANGED_BITS];
	int r = identity_read_changing(reader);

	if (r < 0 || !take_changes(reader, changed))
		return r;
	r = find_descriptors(reader);
	for (uint32_t group = 0; group << SHM_CHANGED_BITS < count_known(reader); group++) {
		uint32_t index = group << SHM_CHANGED_BITS, end = index + (1u << SHM_CHANGED_BITS);

		for (; r == 0 && changed[group] && index < end && index < count_known(reader);
		     index++)
			if (known_at(reader, index)->offset)
				r = announce(reader, index, sink);
	}
	/* After a failure that may pass, such as want of memory, all is looked at again. */
	reader->announced = r == 0;
	return r;
}

int shm_reader_names(struct shm_reader *reader, const struct shm_sink *sink)
{
	struct shm_reader *outer = segment_enter(reader);

	return segment_leave(reader, outer, reader->error ? 0 : read_names(reader, sink));
}

void catalog_acknowledge(struct shm_reader *reader)
{
	const struct release *releases = (const struct release *)reader->releases.data;
	size_t count = reader->releases.size / sizeof(*releases), done = 0;

	/* Its last writes may be in the epoch that was open when the release was seen. */
	for (; done < count && releases[done].flips < reader->flips; done++) {
		const struct known *known = known_at(reader, releases[done].index);
		struct shm_descriptor *descriptor = segment_known(reader, known->offset);

		if (known->life == releases[done].life)
			shm_release(&descriptor->acknowledged, known->life);
	}
	if (done == 0)
		return;
	(void)shm_add(&segment_header(reader)->acknowledged, 1);
	reader->releases.size -= done * sizeof(*releases);
	memmove(reader->releases.data, releases + done, reader->releases.size);
}
