/* libclient/series.c: the _new functions, and the others that concern a series and not a write. */
#include "libclient/series.h"

#include "base/sys.h"
#include "libclient/cell.h"
#include "libclient/clock.h"
#include "libclient/error.h"
#include "libclient/publish.h"
#include "libclient/thread.h"
#include "proto/trace/record.h"

#include <errno.h>
#include <string.h>
#include <time.h>

#define READ_TRIES 100

static const char *const kind_names[] = {
	[KIND_COUNTER] = "counter",
	[KIND_LEVEL] = "level",
	[KIND_GAUGE] = "gauge",
	[KIND_SAMPLER] = "sampler",
	[KIND_CONCURRENT] = "concurrent phase",
	[KIND_PAUSE] = "pause",
	[KIND_STALL] = "stall",
	[KIND_RATIO] = "ratio",
	[KIND_STATE] = "state",
	[KIND_EVENT] = "event",
	[KIND_TAG] = "thread's type or group",
};

static const char *or_empty(const char *string)
{
	return string ? string : "";
}

static bool is_longer(const char *string, size_t max)
{
	return strnlen(string, max + 1) > max;
}

static int add_labels(struct text *text, const char *const *labels)
{
	const char *name = text->parts[SHM_TEXT_NAME];

	for (; labels && labels[0]; labels += 2) {
		const char *fault = shm_name_fault(labels[0]);

		if (!fault && !labels[1])
			fault = "has no value";
		if (!fault && is_longer(labels[1], SHM_VALUE_MAX))
			fault = "has a value longer than 4096 bytes";
		if (!fault && text->n_labels == SHM_OWN_LABELS_MAX)
			fault = "is past the limit of 32";
		if (!fault && !shm_labels_insert(text->labels, &text->n_labels,
						 (struct shm_label){ labels[0], labels[1] }))
			fault = "is given twice";
		if (fault)
			return error_set(EINVAL, name, ": the label \"", labels[0], "\" ", fault);
	}
	return 0;
}

/* Checks the two parts whose meaning depends on the kind. */
static int check_details(enum kind kind, const char *const *parts)
{
	const char *name = parts[SHM_TEXT_NAME], *fault;
	struct shm_field fields[SHM_FIELDS_MAX];

	if (kind == KIND_RATIO) {
		fault = shm_sum_fault(parts[SHM_TEXT_FIRST]);
		if (fault)
			return error_set(EINVAL, name, ": a name in the numerator ", fault);
		fault = shm_sum_fault(parts[SHM_TEXT_SECOND]);
		if (fault)
			return error_set(EINVAL, name, ": a name in the denominator ", fault);
	}
	if (kind == KIND_EVENT) {
		if (is_longer(parts[SHM_TEXT_FIRST], SHM_VALUE_MAX))
			return error_set(EINVAL, name, ": the fields are longer than 4096 bytes");
		if (shm_fields_parse(parts[SHM_TEXT_FIRST], fields, &fault) < 0)
			return error_set(EINVAL, name, ": ", fault);
	}
	return 0;
}

static int check(enum kind kind, struct text *text, const char *const *labels)
{
	const char *name = text->parts[SHM_TEXT_NAME];
	const char *fault = shm_name_fault(name);

	if (kind == KIND_TAG && !is_longer(name, SHM_NAME_MAX))
		fault = NULL;
	if (fault)
		return error_set(EINVAL, "the name \"", or_empty(name), "\" of a ",
				 kind_names[kind], " ", fault);
	if (is_longer(text->parts[SHM_TEXT_UNIT], SHM_NAME_MAX))
		return error_set(EINVAL, name, ": the unit is longer than 255 bytes");
	if (is_longer(text->parts[SHM_TEXT_HELP], SHM_VALUE_MAX))
		return error_set(EINVAL, name, ": the help is longer than 4096 bytes");
	if (check_details(kind, text->parts) < 0 || add_labels(text, labels) < 0)
		return -1;
	if (text_pack(NULL, text->parts, text->labels, text->n_labels) > SHM_TEXT_MAX)
		return error_set(EINVAL, name, ": its strings come to more than 16 KiB");
	return 0;
}

static void explain(enum kind kind, const char *name, int r, uint64_t other)
{
	if (r == -EEXIST && id_kind(other) != kind)
		(void)error_set(EEXIST, name, " is already declared as another kind: ",
				kind_names[id_kind(other)]);
	else if (r == -EEXIST)
		(void)error_set(EEXIST, name, " is already declared with ",
				kind == KIND_EVENT   ? "other fields"
				: kind == KIND_RATIO ? "other sides"
						     : "another unit");
	else if (r == -EMFILE)
		(void)error_set(ENOSPC, name,
				": the limit of series is reached; see STATD_MAX_SERIES");
	else
		(void)error_set(-r, name, ": ", error_of_mapping(-r));
}

/* Returns the id, or 0 with the error set. `text` has only its parts. */
static uint64_t declare(enum kind kind, struct text *text, const char *const *labels)
{
	struct client_process *process;
	int saved = errno, r;
	uint64_t id = 0;

	if (settings_disabled()) {
		thread_disable_all();
		return 0;
	}
	for (size_t i = SHM_TEXT_UNIT; i < SHM_TEXTS; i++)
		text->parts[i] = or_empty(text->parts[i]);
	text->n_labels = 0;
	process = process_get();
	if (check(kind, text, labels) < 0) {
		if (process)
			process_drop(process, SHM_DROP_REFUSED, 1);
		return 0;
	}
	if (!process)
		return 0;
	/* Counters, levels and gauges have no use for it, and it takes a tenth of the start. */
	if (kind > KIND_GAUGE)
		clock_start();
	r = registry_hold(process, kind, text,
			  kind == KIND_TAG ? REGISTRY_PAST_LIMIT : REGISTRY_WITHIN_LIMIT, &id);
	if (r < 0)
		process_drop(process,
			     r == -EEXIST   ? SHM_DROP_REFUSED
			     : r == -EMFILE ? SHM_DROP_SERIES
					    : SHM_DROP_SPACE,
			     1);
	if (r == -EMFILE && text->n_labels) {
		text->labels[0] = (struct shm_label){ "overflow", "true" };
		text->n_labels = 1;
		r = registry_hold(process, kind, text, REGISTRY_PAST_LIMIT, &id);
	}
	/* With no room now, the handle works all the same once there is some. */
	if (r == 0 && !publish(process, id))
		(void)process_heap_error(process);
	errno = saved;
	if (r < 0)
		explain(kind, text->parts[SHM_TEXT_NAME], r, id);
	return r < 0 ? 0 : id;
}

static uint64_t declare_metric(enum kind kind, const char *name, const char *unit, const char *help,
			       const char *const *labels)
{
	struct text text;

	text.parts[SHM_TEXT_NAME] = name;
	text.parts[SHM_TEXT_UNIT] = unit;
	text.parts[SHM_TEXT_FIRST] = text.parts[SHM_TEXT_SECOND] = NULL;
	text.parts[SHM_TEXT_HELP] = help;
	return declare(kind, &text, labels);
}

uint32_t series_tag(const char *name)
{
	return name && *name ? id_handle(declare_metric(KIND_TAG, name, NULL, NULL, NULL)) : 0;
}

statd_counter statd_counter_new(const char *name, const char *unit, const char *help,
				const char *const *labels)
{
	return (statd_counter){ declare_metric(KIND_COUNTER, name, unit, help, labels) };
}

statd_level statd_level_new(const char *name, const char *unit, const char *help,
			    const char *const *labels)
{
	return (statd_level){ declare_metric(KIND_LEVEL, name, unit, help, labels) };
}

statd_gauge statd_gauge_new(const char *name, const char *unit, const char *help,
			    const char *const *labels)
{
	return (statd_gauge){ declare_metric(KIND_GAUGE, name, unit, help, labels) };
}

statd_sampler statd_sampler_new(const char *name, const char *unit, const char *help,
				const char *const *labels)
{
	return (statd_sampler){ declare_metric(KIND_SAMPLER, name, unit, help, labels) };
}

statd_phase statd_phase_new(const char *name, enum statd_phase_kind kind, const char *help,
			    const char *const *labels)
{
	if ((unsigned)kind > STATD_STALL) {
		(void)error_set(EINVAL, or_empty(name),
				": the kind must be STATD_CONCURRENT, STATD_PAUSE or STATD_STALL");
		return (statd_phase){ 0 };
	}
	return (statd_phase){ declare_metric(KIND_CONCURRENT + (unsigned)kind, name, "ns", help,
					     labels) };
}

statd_state statd_state_new(const char *name)
{
	if (name && strcmp(name, "other") == 0)
		return (statd_state){ 0 };
	return (statd_state){ declare_metric(KIND_STATE, name, NULL, NULL, NULL) };
}

statd_event statd_event_new(const char *name, const char *fields)
{
	struct text text = { .parts = { [SHM_TEXT_NAME] = name, [SHM_TEXT_FIRST] = fields } };

	return (statd_event){ declare(KIND_EVENT, &text, NULL) };
}

int statd_ratio_new(const char *name, const char *numerator, const char *denominator,
		    const char *help)
{
	struct text text = { .parts = { name, NULL, numerator, denominator, help } };

	return declare(KIND_RATIO, &text, NULL) || settings_disabled() ? 0 : -1;
}

int series_refuse(const char *function)
{
	return error_set(EINVAL, function, ": the handle is zero, released or of another kind");
}

int statd_gauge_merge(statd_gauge gauge, enum statd_merge merge)
{
	struct entry *entry = registry_find(gauge.id);

	if (settings_disabled())
		return 0;
	if (!entry || entry->kind != KIND_GAUGE)
		return series_refuse(__func__);
	if ((unsigned)merge > STATD_MIN)
		return error_set(EINVAL, entry->text,
				 ": the merge must be STATD_SUM, STATD_MAX or STATD_MIN");
	shm_store(&entry->merge, (uint8_t)merge);
	publish_options(entry);
	return 0;
}

/* False if it had that already. */
static bool add_option(struct entry *entry, uint8_t option)
{
	if (__atomic_fetch_or(&entry->options, option, __ATOMIC_SEQ_CST) & option)
		return false;
	publish_options(entry);
	return true;
}

int statd_level_per_thread(statd_level level)
{
	struct entry *entry = registry_find(level.id);

	if (settings_disabled())
		return 0;
	if (!entry || entry->kind != KIND_LEVEL)
		return series_refuse(__func__);
	if (add_option(entry, SHM_OPTION_PER_THREAD))
		cell_disarm_everywhere(level.id);
	return 0;
}

uint64_t series_derive(uint64_t base, const char *key, const char *value, size_t length)
{
	const char *labels[2 * SHM_OWN_LABELS_MAX + 3] = { 0 };
	struct entry *entry = registry_find(base);
	struct client_process *process;
	struct text text;
	uint64_t id;
	size_t n = 0;

	if (!entry)
		return 0;
	if (value && strlen(value) != length) {
		process = process_get();
		if (process)
			process_drop(process, SHM_DROP_REFUSED, 1);
		(void)error_set(EINVAL, entry->text, ": the label \"", key,
				"\" has a NUL in its value");
		return 0;
	}
	(void)add_option(entry, SHM_OPTION_BASE);
	text_unpack(entry->text, entry->n_labels, &text);
	for (size_t i = 0; i < text.n_labels; i++) {
		labels[n++] = text.labels[i].key;
		labels[n++] = text.labels[i].value;
	}
	labels[n] = key;
	labels[n + 1] = value;
	id = declare(id_kind(base), &text, labels);
	if (id && shm_load(&entry->merge) != SHM_MERGE_SUM)
		(void)statd_gauge_merge((statd_gauge){ id }, shm_load(&entry->merge));
	if (id && shm_load(&entry->options) & SHM_OPTION_PER_THREAD)
		(void)statd_level_per_thread((statd_level){ id });
	return id;
}

int statd_release(uint64_t id)
{
	if (!id)
		return 0;
	/* Threads may be in a state for as long as they like, so its name is kept. */
	if (id_kind(id) == KIND_STATE ? registry_find(id) != NULL : registry_let_go(id))
		return 0;
	return series_refuse(__func__);
}

/* Pairs with shm_reader_publish(), which fills the other copy and then counts. */
static bool copy_reading(const struct shm_readings *readings, uint64_t words[SHM_READING_WORDS])
{
	for (int try = 0; try < READ_TRIES; try++) {
		uint64_t count = shm_acquire(&readings->count);

		for (size_t i = 0; i < SHM_READING_WORDS; i++)
			words[i] = shm_acquire(&readings->copies[count & 1][i]);
		if (shm_load(&readings->count) == count)
			return count != 0;
	}
	return false;
}

int statd_read(statd_counter counter, struct statd_reading *out, size_t size)
{
	struct client_process *process = process_current();
	struct shm_descriptor *descriptor =
		process ? publish_find(process, id_handle(counter.id)) : NULL;
	uint64_t words[SHM_READING_WORDS], stamp, now;
	struct statd_reading reading;

	if (id_kind(counter.id) != KIND_COUNTER || !registry_find(counter.id) || !out)
		return series_refuse(__func__);
	if (descriptor && !shm_load(&descriptor->wants_reading)) {
		shm_store(&descriptor->wants_reading, true);
		publish_changed(process, id_handle(counter.id));
	}
	stamp = descriptor ? shm_acquire(&process->header->stamp) : 0;
	if (!stamp || !copy_reading(&descriptor->readings, words))
		return error_set(EAGAIN, "no daemon has published this counter yet");
	now = sys_clock(CLOCK_MONOTONIC);
	reading.sum = words[0];
	reading.age_ns = now > stamp ? now - stamp : 0;
	memcpy((char *)&reading + offsetof(struct statd_reading, rate), &words[1],
	       sizeof(words) - sizeof(words[0]));
	memset(out, 0, size);
	memcpy(out, &reading, size < sizeof(reading) ? size : sizeof(reading));
	return 0;
}
