/* libclient/event.c: checks an event's arguments against its fields, and writes its record. */
#include "libclient/probes.h"
#include "libclient/publish.h"
#include "libclient/thread.h"
#include "libclient/tracing.h"

#include <string.h>

SHM_PIN((int)STATD_TYPE_INT == SHM_FIELD_INT && (int)STATD_TYPE_UINT == SHM_FIELD_UINT &&
	(int)STATD_TYPE_FLOAT == SHM_FIELD_FLOAT && (int)STATD_TYPE_STR == SHM_FIELD_STR);

PROBE_DEFINE(event);

/* Either kind of integer will do, for a value that both can hold. */
HOT_INLINE bool fits(const struct statd_arg *arg, uint64_t type)
{
	return likely(arg->type == type) ||
	       (type <= STATD_TYPE_UINT && arg->type - STATD_TYPE_INT <= 1 && arg->value.i >= 0);
}

/* A string's first word: see proto/trace/record.h. */
HOT_INLINE uint64_t measure(const char *string)
{
	size_t length = string ? strnlen(string, SHM_STR_MAX + 1) : 0;

	if (unlikely(!string))
		return SHM_STR_NULL;
	return likely(length <= SHM_STR_MAX) ? length : SHM_STR_CUT | SHM_STR_MAX;
}

/* Returns the payload's size in words, or -1 if the arguments do not fit. */
HOT_INLINE int check(const struct entry *entry, const struct statd_arg *args, size_t count,
		     uint64_t *strings)
{
	uint64_t types = entry->field_types;
	uint32_t words = (uint32_t)count;

	if (unlikely(count != entry->n_fields || (count && !args)))
		return -1;
	for (size_t i = 0; i < count; i++, types >>= 2) {
		if (unlikely(!fits(&args[i], (types & 3) + 1)))
			return -1;
		if (args[i].type == STATD_TYPE_STR) {
			strings[i] = measure(args[i].value.s);
			words += ((uint32_t)strings[i] + 7) / 8;
		}
	}
	return (int)words;
}

HOT_INLINE void fill(uint64_t *out, const struct statd_arg *args, size_t count,
		     const uint64_t *strings)
{
	for (size_t i = 0; i < count; i++) {
		uint32_t length;

		if (args[i].type != STATD_TYPE_STR) {
			*out++ = args[i].value.u;
			continue;
		}
		/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): check() has set it. */
		*out++ = strings[i];
		length = (uint32_t)strings[i];
		if (length % 8)
			out[length / 8] = 0;
		memory_copy(out, args[i].value.s, length);
		out += (length + 7) / 8;
	}
}

static void count_mismatch(uint64_t id)
{
	struct process *process = process_current();
	struct shm_descriptor *descriptor = publish_descriptor(process, id_handle(id));

	if (descriptor) {
		(void)shm_add(&descriptor->mismatches, 1);
		publish_changed(process, id_handle(id));
	}
	process_drop(process, SHM_DROP_MISMATCH, 1);
}

int statd_event_enabled(statd_event event)
{
	return !(thread_gate(event.id, KIND_EVENT, KIND_EVENT) & SHM_GATE_OFF);
}

static __attribute__((noinline)) void emit_any(statd_event event, const struct statd_arg *args,
					       size_t count)
{
	uint8_t gate = thread_gate(event.id, KIND_EVENT, KIND_EVENT);
	uint64_t strings[SHM_FIELDS_MAX];
	const struct entry *entry;
	struct shm_trace *record;
	struct lane *lane;
	int words;

	if (gate & SHM_GATE_OFF)
		return;
	entry = registry_at(id_index(event.id));
	words = check(entry, args, count, strings);
	if (unlikely(words < 0)) {
		count_mismatch(event.id);
		return;
	}
	PROBE(event, entry->text, args, count);
	lane = gate & SHM_GATE_TRACED ? thread_begin_write() : NULL;
	if (!lane)
		return;
	record = tracing_begin(lane, event.id, SHM_TRACE_EVENT, (uint32_t)words);
	if (likely(record)) {
		fill(record->payload, args, count, strings);
		tracing_end(lane, (uint32_t)words);
	}
	thread_end_write(lane);
}

/* Whether each argument is a number of just its field's type. */
HOT_INLINE bool is_plain(const struct entry *entry, const struct statd_arg *args, size_t count)
{
	uint64_t types = entry->field_types,
		 odd = types & types >> 1 & UINT64_MAX / 3; /* Strings. */

	if (unlikely(count != entry->n_fields || !args))
		return false;
	for (size_t i = 0; i < count; i++, types >>= 2)
		odd |= args[i].type - 1 - (types & 3);
	return !odd;
}

void statd_emit(statd_event event, const struct statd_arg *args, size_t count)
{
	const struct entry *entry = registry_find(event.id);
	const struct lane *last = this_thread.lane;
	struct shm_trace *record;
	struct lane *lane;

	/* With no slot yet, the gate may be that of the process before a fork. */
	if (unlikely(!entry || id_kind(event.id) != KIND_EVENT || !last || !last->slot ||
		     id_gate(event.id) != SHM_GATE_TRACED || PROBE_IS_ON(event) ||
		     !is_plain(entry, args, count))) {
		emit_any(event, args, count);
		return;
	}
	lane = thread_begin_write();
	if (unlikely(!lane))
		return;
	record = tracing_begin(lane, event.id, SHM_TRACE_EVENT, (uint32_t)count);
	if (likely(record)) {
		for (size_t i = 0; i < count; i++)
			record->payload[i] = args[i].value.u;
		tracing_end(lane, (uint32_t)count);
	}
	thread_end_write(lane);
}
