/* libclient/event.c: checks an event's arguments against its fields, and writes its record. */
#include "libclient/log.h"
#include "libclient/probes.h"
#include "libclient/publish.h"
#include "libclient/tracing.h"

#include <string.h>

SHM_PIN((int)STATD_TYPE_INT == SHM_FIELD_INT && (int)STATD_TYPE_UINT == SHM_FIELD_UINT &&
	(int)STATD_TYPE_FLOAT == SHM_FIELD_FLOAT && (int)STATD_TYPE_STR == SHM_FIELD_STR);

PROBE_DEFINE(event);

/* The most fields of an event that is written on the fast path, whose types must fit in its key. */
#define QUICK_FIELDS_MOST 15u

/* Either kind of integer will do, for a value that both can hold. */
HOT_INLINE bool fits(const struct statd_arg *arg, uint64_t type)
{
	if (arg->type == STATD_TYPE_POINTER)
		return type != STATD_TYPE_FLOAT;
	if (arg->type == STATD_TYPE_TEXT)
		return type == STATD_TYPE_STR;
	return likely(arg->type == type) ||
	       (type <= STATD_TYPE_UINT && arg->type - STATD_TYPE_INT <= 1 && arg->value.i >= 0);
}

HOT_INLINE uint64_t type_of(const struct entry *entry, size_t field)
{
	return (entry->field_types >> 2 * field & 3) + 1;
}

HOT_INLINE const char *string_of(const struct statd_arg *arg)
{
	if (arg->type != STATD_TYPE_TEXT)
		return arg->value.s;
	if (!arg->value.text)
		return NULL;
	return arg->value.text->size ? arg->value.text->data : "";
}

/* A string's first word: see proto/trace/record.h. */
HOT_INLINE uint64_t measure(const struct statd_arg *arg)
{
	const char *string = string_of(arg);
	size_t length = SHM_STR_MAX + 1;

	if (unlikely(!string))
		return SHM_STR_NULL;
	if (arg->type == STATD_TYPE_TEXT && arg->value.text->size < length)
		length = arg->value.text->size;
	length = strnlen(string, length);
	return likely(length <= SHM_STR_MAX) ? length : SHM_STR_CUT | SHM_STR_MAX;
}

/* Returns the payload's size in words, or -1 if the arguments do not fit. */
static int check(const struct entry *entry, const struct statd_arg *args, size_t count,
		 uint64_t *strings)
{
	uint32_t words = (uint32_t)count;

	if (unlikely(count != entry->n_fields || (count && !args)))
		return -1;
	for (size_t i = 0; i < count; i++) {
		if (unlikely(!fits(&args[i], type_of(entry, i))))
			return -1;
		strings[i] = type_of(entry, i) == STATD_TYPE_STR ? measure(&args[i]) : 0;
		words += ((uint32_t)strings[i] + 7) / 8;
	}
	return (int)words;
}

/* The record's words are zero. */
static void fill(uint64_t *out, const struct entry *entry, const struct statd_arg *args,
		 const uint64_t *strings)
{
	for (size_t i = 0; i < entry->n_fields; i++) {
		/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): check() has set it. */
		uint32_t length = (uint32_t)strings[i];

		if (type_of(entry, i) == STATD_TYPE_STR)
			*out++ = strings[i];
		else
			*out++ = args[i].type == STATD_TYPE_POINTER ? (uintptr_t)args[i].value.s
								    : args[i].value.u;
		memory_copy(out, string_of(&args[i]), length);
		out += (length + 7) / 8;
	}
}

static void count_mismatch(uint64_t id)
{
	struct client_process *process = process_current();
	struct shm_descriptor *descriptor = publish_find(process, id_handle(id));

	if (descriptor) {
		(void)shm_add(&descriptor->mismatches, 1);
		publish_changed(process, id_handle(id));
	}
	process_drop(process, SHM_DROP_MISMATCH, 1);
}

/* The key of a cell that is armed for just these types: two bits for each, under a 1. */
HOT_INLINE uint64_t key_for(uint64_t id, uint64_t types)
{
	return STATD_KEY_(id, STATD_FORM_EVENT_) + (types << 32);
}

/* With a string or too many fields, it is a key that no arguments have. */
static uint64_t key_of(const struct entry *entry)
{
	uint64_t types = 1;

	for (size_t i = 0; i < entry->n_fields; i++)
		types = i < QUICK_FIELDS_MOST && type_of(entry, i) != STATD_TYPE_STR && types
				? types << 2 | type_of(entry, i)
				: 0;
	return key_for(entry->id, types);
}

static bool is_armed(struct writer *writer, const struct entry *entry)
{
	return shm_load(&((struct shm_cell *)cell_find(writer, entry->id))->key) == key_of(entry);
}

int statd_event_enabled(statd_event event)
{
	const struct entry *entry = registry_find(event.id);
	struct write write;

	return entry && !statd_is_off_(event.id) &&
	       (is_armed(thread_writer(), entry) ||
		write_check(&write, event.id, KIND_EVENT, KIND_EVENT));
}

static __attribute__((noinline)) void emit_any(uint64_t id, const struct statd_arg *args,
					       size_t count)
{
	struct write write = { .writer = thread_writer(), .gate = SHM_GATE_TRACED };
	const struct entry *entry = statd_is_off_(id) ? NULL : registry_find(id);
	bool is_quick = entry && is_armed(write.writer, entry);
	uint64_t strings[SHM_FIELDS_MAX];
	struct shm_trace *record;
	struct shm_cell *cell;
	int words;

	if (!entry || (!is_quick && !write_check(&write, id, KIND_EVENT, KIND_EVENT)))
		return;
	words = check(entry, args, count, strings);
	if (unlikely(words < 0)) {
		count_mismatch(id);
		return;
	}
	PROBE(event, entry->text, args, count);
	if (!(write.gate & SHM_GATE_TRACED) || (!is_quick && !write_begin(&write)))
		return;
	record = tracing_begin(write.writer, id, (uint32_t)words);
	if (likely(record)) {
		fill(record->payload, entry, args, strings);
		tracing_end(record, id, SHM_TRACE_EVENT, (uint32_t)words);
	}
	cell = is_quick ? NULL : cell_get(write.writer, id, SHM_CELL_EVENT);
	if (cell)
		write_arm(&write, write.writer, cell, key_of(entry));
	write_end(&write);
}

void statd_emit(statd_event event, const struct statd_arg *args, size_t count)
{
	struct writer *writer = thread_writer();
	const struct shm_cell *cell = cell_find(writer, event.id);
	uint32_t words = TRACE_HEAD_WORDS + (uint32_t)count;
	uint64_t types = 1, all = 0;
	shm_u64 *record = NULL;

	for (size_t i = 0; args && i < count && i <= QUICK_FIELDS_MOST; i++) {
		types = types << 2 | args[i].type;
		all |= args[i].type;
	}
	if (likely(all < STATD_TYPE_STR && shm_load(&cell->key) == key_for(event.id, types)) &&
	    likely(count <= QUICK_FIELDS_MOST && (args || !count) && writer->is_named &&
		   !PROBE_IS_ON(event)))
		record = log_try_begin(writer, SHM_LOG_TRACES, words, 0);
	if (unlikely(!record)) {
		emit_any(event.id, args, count);
		return;
	}
	for (size_t i = 0; i < count; i++)
		record[TRACE_HEAD_WORDS + i] = args[i].value.u;
	record[1] = clock_now(&writer->clock);
	log_finish(record, id_handle(event.id), SHM_TRACE_EVENT, words);
}
