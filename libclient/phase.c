/* libclient/phase.c: timers, and the records of pauses and stalls that MMU is computed from. */
#include "libclient/phase.h"

#include "base/sys.h"
#include "libclient/laps.h"
#include "libclient/log.h"
#include "libclient/probes.h"
#include "libclient/registry.h"
#include "libclient/sample.h"
#include "libclient/timers.h"
#include "libclient/tracing.h"
#include "libclient/worst.h"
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

HOT_INLINE bool is_armed(struct writer *writer, uint64_t id)
{
	return sample_is_armed(writer, id, STATD_FORM_PHASE_);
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
	pause->thread = origin_serial(writer, timer.origin);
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
	return timer.origin & ORIGIN_OPENED && !origin_is_inherited(writer, timer.origin);
}

/* ---- Scopes that longjmp() has left ---- */

void phase_abandon_scopes(struct writer *writer, uint32_t keep)
{
	while (writer->n_scopes > keep) {
		struct scope *scope = &writer->scopes[writer->n_scopes - 1];
		statd_timer timer = { scope->phase, scope->start, scope->origin };
		uint64_t now = clock_now(&writer->clock);

		scope->phase = 0;
		if (timer.phase)
			timers_close(writer, timer);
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
	writer->scopes[count].origin = next->origin;
	writer->scopes[count].stack = next->stack;
	writer->scopes[count].site = next->site;
	shm_in_order();
	writer->scopes[count].phase = next->phase;
	return true;
}

/* Those that were begun inside it, and are still there, have been left. False if it is not there.
 */
static bool leave_scope(struct writer *writer, statd_timer timer)
{
	for (uint32_t i = writer->n_scopes; i-- > 0;) {
		if (writer->scopes[i].phase == timer.phase &&
		    writer->scopes[i].start == timer.start) {
			writer->scopes[i].phase = 0;
			phase_abandon_scopes(writer, i + 1);
			writer->n_scopes = i;
			return true;
		}
	}
	return false;
}

/* ---- Timers ---- */

/* `scope` has its stack and site if this is a STATD_SCOPE. */
static struct statd_start_ begin_pause(struct writer *writer, struct scope *scope)
{
	statd_timer timer = { scope->phase, clock_now(&writer->clock), writer->origin };

	scope->start = timer.start;
	if (scope->site)
		find_left_scopes(writer, scope);
	scope->origin = timer.origin |= timers_open(writer, timer.phase, timer.start);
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
	if (stops_threads(phase)) {
		begun = begin_pause(write.writer, &scope);
	} else {
		begun.start = clock_now(&write.writer->clock);
		begun.origin = write.writer->origin | timers_open(write.writer, phase, begun.start);
	}
	if (!is_quick) {
		writer_wake(write.writer);
		write_end(&write);
	}
	return begun;
}

static __attribute__((noinline)) struct statd_start_ begin_at(struct writer *writer, uint64_t phase,
							      uint64_t now)
{
	return (struct statd_start_){ now, writer->origin | timers_open(writer, phase, now) };
}

struct statd_start_ statd_begin_v2(uint64_t phase, int is_scope)
{
	struct writer *writer = thread_writer();
	uint64_t now;

	if (likely(!stops_threads(phase) && is_armed(writer, phase)) &&
	    likely(!(this_thread.timers_off | PROBE_IS_ON(phase_begin))) &&
	    likely(clock_try(&writer->clock, &now))) {
		uint64_t place = timers_try_open(writer, phase, now);

		return likely(place) ? (struct statd_start_){ now, writer->origin | place }
				     : begin_at(writer, phase, now);
	}
	return begin_any(phase, (uintptr_t)__builtin_frame_address(0),
			 is_scope ? (uintptr_t)__builtin_return_address(0) : 0);
}

statd_timer statd_begin(statd_phase phase)
{
	return statd_begin_(phase, false);
}

/* A timer as it ends, or a phase that was timed elsewhere. */
struct ending {
	statd_timer timer;
	uint64_t end;
	uint64_t tag;
	uint64_t recorded; /* When, if it was timed elsewhere. */
	bool has_tag;
	bool is_offered;
};

static void close_pause(struct writer *writer, statd_timer timer, uint64_t end)
{
	bool is_known = was_opened(writer, timer);

	if (!is_known &&
	    (!origin_serial(writer, timer.origin) || origin_is_inherited(writer, timer.origin)))
		timer.origin = writer->origin;
	if (is_known ? !append(writer, timer, BATCH_PAUSE_CLOSE, end)
		     : !append(writer, timer, BATCH_PAUSE_WHOLE, end))
		miss(writer, 1, timer.start, end);
}

/* A scope that this thread no longer has was taken for left, and closed then. */
static void close_timer(struct writer *writer, statd_timer timer)
{
	if (!(timer.origin & ORIGIN_SCOPED) || leave_scope(writer, timer) ||
	    origin_tid(timer.origin) != origin_tid(writer->origin))
		timers_close(writer, timer);
}

static void offer(struct writer *writer, struct shm_sampler *cell, struct ending *ending)
{
	const statd_timer *timer = &ending->timer;
	uint64_t value = ending->end - timer->start;

	if (cell && !ending->is_offered && value >= shm_load(&cell->bar))
		worst_offer(writer, cell, value,
			    &(struct shm_span){ id_handle(timer->phase), ending->has_tag,
						timer->start, ending->end, ending->tag },
			    ending->recorded ? SHM_CANDIDATE_PAST : 0);
	ending->is_offered = true;
}

/* All but the sample and its trace. */
static void record_end(struct writer *writer, const struct ending *ending)
{
	statd_timer timer = ending->timer;

	if (stops_threads(timer.phase) && timer.origin != ORIGIN_NESTED)
		close_pause(writer, timer, ending->end);
	close_timer(writer, timer);
	laps_add(writer,
		 (struct shm_lap){ id_handle(timer.phase) | (ending->has_tag ? SHM_LAP_TAGGED : 0),
				   timer.start, ending->end,
				   ending->has_tag ? ending->tag : ending->recorded });
}

static void trace(struct writer *writer, statd_timer timer, uint64_t end)
{
	uint64_t serial = origin_serial(writer, timer.origin);
	uint64_t payload[] = { timer.start, end, serial, origin_tid(timer.origin) };
	bool has_moved =
		serial != writer->slot->thread.serial && serial >= writer->process->first_serial;

	tracing_add(writer, timer.phase, SHM_TRACE_PHASE, 0, payload, has_moved ? 4 : 2);
}

/* Its phase may have been released since. */
static bool is_open(statd_timer timer)
{
	const struct entry *entry = registry_at(id_index(timer.phase));

	return (timer.origin & ORIGIN_OPENED || origin_place(timer.origin)) && entry &&
	       shm_load(&entry->id) == timer.phase;
}

/* The write has been checked. A timer that is open is closed even if it is off by now. */
static void finish(struct write *write, struct ending *ending)
{
	statd_timer timer = ending->timer;

	if (write->gate & SHM_GATE_OFF)
		write->process = is_open(timer) ? process_current() : NULL;
	if (!write->process || !write_begin(write))
		return;
	if (unlikely(timer.origin & ORIGIN_UNTIMED)) {
		miss(write->writer, 0, timer.start, ending->end);
	} else {
		if (!(write->gate & SHM_GATE_OFF)) {
			offer(write->writer, cell_get(write->writer, timer.phase, SHM_CELL_SAMPLER),
			      ending);
			sample_write(write, ending->end - timer.start, STATD_FORM_PHASE_);
		}
		record_end(write->writer, ending);
		if (write->gate & SHM_GATE_TRACED)
			trace(write->writer, timer, ending->end);
	}
	writer_wake(write->writer);
	write_end(write);
}

/* `end` is 0 if the clock has yet to be read. */
static __attribute__((noinline)) uint64_t end_any(uint64_t phase, uint64_t start, uint64_t origin,
						  uint64_t tag, uint64_t end, bool has_tag)
{
	struct ending ending = { .timer = { phase, start, origin },
				 .tag = tag,
				 .has_tag = has_tag };
	struct writer *writer = thread_writer();
	struct write write;

	if (unlikely(!id_is(phase, KIND_CONCURRENT, KIND_STALL) || start > INT64_MAX))
		return 0;
	end = end ? end : statd_now();
	/* Another thread's clock may be a few ns ahead. */
	ending.end = end = end < start ? start : end;
	if (!(origin & ORIGIN_UNTIMED) && is_armed(writer, phase))
		offer(writer, cell_find(writer, phase), &ending);
	if (ending.is_offered && (statd_try_sample_(phase, end - start, STATD_FORM_PHASE_, false) ||
				  sample_try_wider(phase, end - start, STATD_FORM_PHASE_))) {
		record_end(writer, &ending);
	} else {
		(void)write_check(&write, phase, KIND_CONCURRENT, KIND_STALL);
		finish(&write, &ending);
	}
	if (unlikely(origin & ORIGIN_UNTIMED))
		return 0;
	PROBE(phase_end, name_of(phase), end - start);
	return end - start;
}

HOT_INLINE uint64_t end_timer(statd_timer timer, uint64_t tag, bool has_tag)
{
	struct writer *writer = thread_writer();
	shm_u64 *word;
	uint64_t end;

	if (unlikely(stops_threads(timer.phase) || PROBE_IS_ON(phase_end)) ||
	    unlikely(!clock_try(&writer->clock, &end)))
		return end_any(timer.phase, timer.start, timer.origin, tag, 0, has_tag);
	word = timers_find_own(writer, timer);
	if (unlikely(!word) ||
	    unlikely(!statd_try_sample_(timer.phase, end - timer.start, STATD_FORM_PHASE_, true)))
		return end_any(timer.phase, timer.start, timer.origin, tag, end, has_tag);
	timers_close_own(writer, word);
	laps_add(writer, (struct shm_lap){ id_handle(timer.phase) | (has_tag ? SHM_LAP_TAGGED : 0),
					   timer.start, end, tag });
	return end - timer.start;
}

uint64_t statd_end_v2(uint64_t phase, uint64_t start, uint64_t origin)
{
	return end_timer((statd_timer){ phase, start, origin }, 0, false);
}

uint64_t statd_end_tagged_v2(uint64_t phase, uint64_t start, uint64_t origin, uint64_t tag)
{
	return end_timer((statd_timer){ phase, start, origin }, tag, true);
}

uint64_t statd_end(statd_timer timer)
{
	return statd_end_(timer);
}

uint64_t statd_end_tagged(statd_timer timer, uint64_t tag)
{
	return statd_end_tagged_(timer, tag);
}

void statd_cancel(statd_timer timer)
{
	struct client_process *process = process_current();
	struct writer *writer;

	if (!id_is(timer.phase, KIND_CONCURRENT, KIND_STALL) || !is_open(timer) || !process)
		return;
	writer = thread_begin_write(process);
	if (!writer)
		return;
	if (stops_threads(timer.phase) && was_opened(writer, timer) &&
	    !append(writer, timer, BATCH_PAUSE_CANCEL, 0))
		miss(writer, 1, timer.start, clock_now(&writer->clock));
	close_timer(writer, timer);
	writer_wake(writer);
	thread_end_write(writer);
}

static void record_past(statd_phase phase, uint64_t start_ns, uint64_t end_ns, uint64_t origin)
{
	struct ending ending = { .timer = { phase.id, start_ns,
					    this_thread.timers_off ? ORIGIN_UNTIMED : origin },
				 .end = end_ns };
	struct write write;

	if ((this_thread.timers_off && !stops_threads(phase.id)) ||
	    !write_check(&write, phase.id, KIND_CONCURRENT, KIND_STALL))
		return;
	ending.recorded = statd_now();
	if (end_ns < start_ns || end_ns > ending.recorded + AHEAD_MOST_NS) {
		write_drop(&write, SHM_DROP_RANGE);
		return;
	}
	finish(&write, &ending);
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
