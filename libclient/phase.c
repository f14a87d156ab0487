/* libclient/phase.c: timers, and the records of pauses and stalls that MMU is computed from. */
#include "libclient/phase.h"

#include "base/sys.h"
#include "libclient/log.h"
#include "libclient/probes.h"
#include "libclient/registry.h"
#include "libclient/sample.h"
#include "libclient/tracing.h"
#include "shm/batch.h"

#include <time.h>

/* A pause that was opened must be closed, or it would go on for ever. So records that open or are
 * whole leave room for so many words of those that close. */
#define CLOSING_WORDS 64u
/* A pause that has lasted this long when it begins again is not taken to be nested in itself. */
#define NESTED_MOST_NS 1000000000u
/* Other clocks that follow CLOCK_MONOTONIC, as statd_now() does, may be this far ahead. */
#define AHEAD_MOST_NS 100000u

#define ORIGIN_OPENED (UINT64_C(1) << 63)
#define ORIGIN_UNTIMED (UINT64_C(1) << 62) /* Begun with timers disabled. */
#define ORIGIN_SCOPED (UINT64_C(1) << 61)  /* It is among its thread's scopes. */
#define ORIGIN_NESTED ORIGIN_SCOPED	   /* As the whole origin: it lies in another pause. */

PROBE_DEFINE(phase_begin);
PROBE_DEFINE(phase_end);

static inline const char *name_of(uint64_t id)
{
	const struct entry *entry = registry_find(id);

	return entry ? entry->text : "";
}

static bool stops_threads(uint64_t id)
{
	return id_kind(id) != KIND_CONCURRENT;
}

static uint64_t serial_of(uint64_t origin)
{
	return origin % (UINT64_C(1) << ORIGIN_SERIAL_BITS);
}

/* Whether it is on and not traced, and this thread has a writer that the daemon is reading. */
HOT_INLINE bool is_armed(struct writer *writer, uint64_t id)
{
	uint64_t key = shm_load(&((struct shm_cell *)cell_find(writer, id))->key);

	return key == STATD_KEY_(id, STATD_FORM_PHASE_) ||
	       key == STATD_KEY_(id, STATD_FORM_PHASE_ + 1);
}

/* ---- Records of pauses ---- */

HOT_INLINE bool append(struct writer *writer, statd_timer timer, enum batch_pause_step step,
		       uint64_t end)
{
	bool has_end = step != BATCH_PAUSE_OPEN && step != BATCH_PAUSE_CANCEL;
	uint32_t spare = step == BATCH_PAUSE_OPEN || step == BATCH_PAUSE_WHOLE ? CLOSING_WORDS : 0;
	uint32_t words = (uint32_t)sizeof(struct shm_pause) / 8 - !has_end;
	shm_u64 *record = log_try_begin(writer, SHM_LOG_PAUSES, words, spare);
	struct shm_pause *pause;

	if (unlikely(!record))
		record = log_begin(writer, SHM_LOG_PAUSES, words, spare);
	pause = (struct shm_pause *)record;
	if (unlikely(!pause))
		return false;
	pause->thread = serial_of(timer.origin);
	pause->start = timer.start;
	if (has_end)
		pause->end = end;
	log_finish(record, id_handle(timer.phase), step, words);
	return true;
}

/* Says that `count` pauses, or one that was not timed, lay in that time. */
static void miss(struct writer *writer, uint64_t count, uint64_t start, uint64_t end)
{
	cell_widen(&writer->slot->pauses_missed, (int64_t)start);
	cell_widen(&writer->slot->pauses_missed, (int64_t)end);
	(void)statd_add_to_(&writer->slot->pauses_lost, count);
}

/* Whether the daemon was told of its start. A child's is not told what the parent began. */
static bool was_opened(const struct writer *writer, statd_timer timer)
{
	return (timer.origin & ORIGIN_OPENED) &&
	       (serial_of(timer.origin) >= writer->process->first_serial ||
		!serial_of(timer.origin));
}

/* ---- Scopes that longjmp() has left ---- */

void phase_abandon_scopes(struct writer *writer, uint32_t keep)
{
	while (writer->n_scopes > keep) {
		struct scope *scope = &writer->scopes[writer->n_scopes - 1];
		statd_timer timer = { scope->phase, scope->start, writer->origin };
		uint64_t now = clock_now(&writer->clock);

		scope->phase = 0;
		if (timer.phase && now >= timer.start &&
		    !append(writer, timer, BATCH_PAUSE_ABANDONED, now))
			miss(writer, 1, timer.start, now);
		writer->n_scopes--;
	}
}

/* The stack grows down, so a scope that was begun deeper in it is gone. */
static void find_left_scopes(struct writer *writer, const struct scope *next)
{
	for (uint32_t i = 0; i < writer->n_scopes; i++) {
		const struct scope *scope = &writer->scopes[i];

		if (scope->phase == next->phase &&
		    (scope->stack < next->stack || next->start - scope->start > NESTED_MOST_NS ||
		     (scope->stack == next->stack && scope->site == next->site)))
			phase_abandon_scopes(writer, i);
	}
}

static bool enter_scope(struct writer *writer, const struct scope *next)
{
	uint32_t count = writer->n_scopes;

	if (count == WRITER_SCOPES || !writer->origin)
		return false;
	writer->n_scopes = count + 1;
	shm_in_order();
	writer->scopes[count].start = next->start;
	writer->scopes[count].stack = next->stack;
	writer->scopes[count].site = next->site;
	shm_in_order();
	writer->scopes[count].phase = next->phase;
	return true;
}

/* Those that were begun inside it, and are still there, have been left. */
static void leave_scope(struct writer *writer, statd_timer timer)
{
	for (uint32_t i = writer->n_scopes; i-- > 0;) {
		if (writer->scopes[i].phase == timer.phase &&
		    writer->scopes[i].start == timer.start) {
			writer->scopes[i].phase = 0;
			phase_abandon_scopes(writer, i + 1);
			writer->n_scopes = i;
			return;
		}
	}
}

/* ---- Timers ---- */

/* `scope` has its stack and site if this is a STATD_SCOPE. */
static struct statd_start_ begin_pause(struct writer *writer, struct scope *scope)
{
	statd_timer timer = { scope->phase, clock_now(&writer->clock), writer->origin };

	scope->start = timer.start;
	if (scope->site)
		find_left_scopes(writer, scope);
	if (append(writer, timer, BATCH_PAUSE_OPEN, 0))
		timer.origin |= ORIGIN_OPENED;
	if (scope->site && timer.origin & ORIGIN_OPENED && enter_scope(writer, scope))
		timer.origin |= ORIGIN_SCOPED;
	return (struct statd_start_){ timer.start, timer.origin };
}

static __attribute__((noinline)) struct statd_start_ begin_any(uint64_t phase, uintptr_t stack,
							       uintptr_t site)
{
	struct scope scope = { .phase = phase, .stack = stack, .site = site };
	struct write write = { .writer = thread_writer() };
	bool is_quick = is_armed(write.writer, phase);
	struct statd_start_ begun;

	if (!is_quick && !write_check(&write, phase, KIND_CONCURRENT, KIND_STALL))
		return (struct statd_start_){ 0 };
	if (unlikely(this_thread.timers_off))
		return (struct statd_start_){ stops_threads(phase) ? statd_now() : 0,
					      ORIGIN_UNTIMED };
	PROBE(phase_begin, name_of(phase));
	/* With no writer it is still timed, and its end is counted if that is lost. */
	if (!is_quick && !(write.writer = thread_try_write(write.process)))
		return (struct statd_start_){ statd_now(), 0 };
	if (stops_threads(phase))
		begun = begin_pause(write.writer, &scope);
	else
		begun = (struct statd_start_){ clock_now(&write.writer->clock),
					       write.writer->origin };
	if (!is_quick) {
		writer_wake(write.writer);
		write_end(&write);
	}
	return begun;
}

struct statd_start_ statd_begin_v2(uint64_t phase, int is_scope)
{
	struct writer *writer = thread_writer();
	uint64_t now;

	if (likely(!stops_threads(phase) && is_armed(writer, phase)) &&
	    likely(!(this_thread.timers_off | PROBE_IS_ON(phase_begin))) &&
	    likely(clock_try(&writer->clock, &now)))
		return (struct statd_start_){ now, writer->origin };
	return begin_any(phase, (uintptr_t)__builtin_frame_address(0),
			 is_scope ? (uintptr_t)__builtin_return_address(0) : 0);
}

statd_timer statd_begin(statd_phase phase)
{
	return statd_begin_(phase, false);
}

static void close_pause(struct writer *writer, statd_timer timer, uint64_t end)
{
	bool is_open = was_opened(writer, timer);

	if (!is_open && serial_of(timer.origin) < writer->process->first_serial)
		timer.origin = writer->origin;
	if (is_open ? !append(writer, timer, BATCH_PAUSE_CLOSE, end)
		    : !append(writer, timer, BATCH_PAUSE_WHOLE, end))
		miss(writer, 1, timer.start, end);
	if (timer.origin & ORIGIN_SCOPED)
		leave_scope(writer, timer);
}

static void trace(struct writer *writer, statd_timer timer, uint64_t end)
{
	uint64_t serial = serial_of(timer.origin);
	uint64_t payload[] = { timer.start, end, serial,
			       (timer.origin >> ORIGIN_SERIAL_BITS) % (1u << ORIGIN_TID_BITS) };
	bool has_moved =
		serial != serial_of(writer->origin) && serial >= writer->process->first_serial;

	tracing_add(writer, timer.phase, SHM_TRACE_PHASE, 0, payload, has_moved ? 4 : 2);
}

/* The write has been checked. A pause that was opened is closed even if it is off by now. */
static void finish(struct write *write, statd_timer timer, uint64_t end)
{
	if (write->gate & SHM_GATE_OFF && timer.origin & ORIGIN_OPENED)
		write->process = process_current();
	else if (write->gate & SHM_GATE_OFF)
		return;
	if (!write->process || !write_begin(write))
		return;
	if (unlikely(timer.origin & ORIGIN_UNTIMED)) {
		miss(write->writer, 0, timer.start, end);
	} else {
		if (stops_threads(timer.phase) && timer.origin != ORIGIN_NESTED)
			close_pause(write->writer, timer, end);
		if (!(write->gate & SHM_GATE_OFF))
			sample_write(write, end - timer.start, STATD_FORM_PHASE_);
		if (write->gate & SHM_GATE_TRACED)
			trace(write->writer, timer, end);
	}
	writer_wake(write->writer);
	write_end(write);
}

/* `end` is 0 if the clock has yet to be read. */
static __attribute__((noinline)) uint64_t end_any(uint64_t phase, uint64_t start, uint64_t origin,
						  uint64_t end)
{
	statd_timer timer = { phase, start, origin };
	struct writer *writer = thread_writer();
	struct write write;

	if (unlikely(!id_is(phase, KIND_CONCURRENT, KIND_STALL) || start > INT64_MAX))
		return 0;
	end = end ? end : statd_now();
	/* Another thread's clock may be a few ns ahead. */
	end = end < start ? start : end;
	if (origin & ORIGIN_OPENED && is_armed(writer, phase) &&
	    statd_try_sample_(phase, end - start, STATD_FORM_PHASE_)) {
		close_pause(writer, timer, end);
	} else {
		(void)write_check(&write, phase, KIND_CONCURRENT, KIND_STALL);
		finish(&write, timer, end);
	}
	if (unlikely(origin & ORIGIN_UNTIMED))
		return 0;
	PROBE(phase_end, name_of(phase), end - start);
	return end - start;
}

uint64_t statd_end_v2(uint64_t phase, uint64_t start, uint64_t origin)
{
	uint64_t end;

	if (unlikely(stops_threads(phase) || PROBE_IS_ON(phase_end)) ||
	    unlikely(!clock_try(&thread_writer()->clock, &end)))
		return end_any(phase, start, origin, 0);
	if (likely(statd_try_sample_(phase, end - start, STATD_FORM_PHASE_)))
		return end - start;
	return end_any(phase, start, origin, end);
}

uint64_t statd_end(statd_timer timer)
{
	return statd_end_(timer);
}

void statd_cancel(statd_timer timer)
{
	struct client_process *process = process_current();
	struct writer *writer;

	if (!id_is(timer.phase, KIND_PAUSE, KIND_STALL) || !(timer.origin & ORIGIN_OPENED) ||
	    !process)
		return;
	writer = thread_begin_write(process);
	if (!writer)
		return;
	if (was_opened(writer, timer) && !append(writer, timer, BATCH_PAUSE_CANCEL, 0))
		miss(writer, 1, timer.start, clock_now(&writer->clock));
	writer_wake(writer);
	thread_end_write(writer);
}

static void record_past(statd_phase phase, uint64_t start_ns, uint64_t end_ns, uint64_t origin)
{
	struct write write;

	if ((this_thread.timers_off && !stops_threads(phase.id)) ||
	    !write_check(&write, phase.id, KIND_CONCURRENT, KIND_STALL))
		return;
	if (end_ns < start_ns || end_ns > statd_now() + AHEAD_MOST_NS) {
		write_drop(&write, SHM_DROP_RANGE);
		return;
	}
	finish(&write,
	       (statd_timer){ phase.id, start_ns,
			      this_thread.timers_off ? ORIGIN_UNTIMED : origin },
	       end_ns);
	if (!this_thread.timers_off && origin != ORIGIN_UNTIMED)
		PROBE(phase_end, name_of(phase.id), end_ns - start_ns);
}

void statd_phase_record(statd_phase phase, uint64_t start_ns, uint64_t end_ns)
{
	record_past(phase, start_ns, end_ns, 0);
}

void statd_phase_record_nested(statd_phase phase, uint64_t start_ns, uint64_t end_ns)
{
	record_past(phase, start_ns, end_ns, ORIGIN_NESTED);
}

void statd_phase_lost(statd_phase phase, uint64_t start_ns, uint64_t end_ns)
{
	if (stops_threads(phase.id))
		record_past(phase, start_ns, end_ns, ORIGIN_UNTIMED);
}

void statd_timers_disable(void)
{
	this_thread.timers_off++;
}

void statd_timers_enable(void)
{
	if (this_thread.timers_off)
		this_thread.timers_off--;
}
