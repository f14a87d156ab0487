/* libclient/phase.c: timers, and the records of pauses and stalls that MMU is computed from. */
#include "libclient/probes.h"
#include "libclient/sampler.h"
#include "libclient/thread.h"
#include "libclient/tracing.h"
#include "libclient/write.h"
#include "shm/batch.h"

#define PAUSE_BYTES_MAX (8u << 20) /* For one thread, between two harvests. */
/* A pause that was opened must be closed, or it would go on for ever. So records that open or are
 * whole leave room for those that close. */
#define CLOSING_BYTES (16 * (uint32_t)sizeof(struct shm_pause))
#define CLOSING_BYTES_MAX (PAUSE_BYTES_MAX + (1u << 20))

/* A timer's origin is the serial of the thread that began it, and these. */
#define ORIGIN_OPENED (UINT64_C(1) << 63)
#define ORIGIN_UNTIMED (UINT64_C(1) << 62) /* Begun with timers disabled. */
#define ORIGIN_SERIAL (ORIGIN_UNTIMED - 1)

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

HOT_INLINE struct shm_pause *append(struct lane *lane, struct shm_pause pause)
{
	bool closes = pause.step == BATCH_PAUSE_CLOSE || pause.step == BATCH_PAUSE_CANCEL;
	struct log *log = &lane->bank->pauses;
	struct shm_pause *record;

	record = closes ? log_reserve(log, lane->process, sizeof(*record), CLOSING_BYTES_MAX)
			: log_reserve(log, lane->process, sizeof(*record) + CLOSING_BYTES,
				      PAUSE_BYTES_MAX);
	if (likely(record)) {
		*record = pause;
		log_commit(log, sizeof(*record));
	}
	return record;
}

/* With the slot held. Returns the timer's origin. */
HOT_INLINE uint64_t open_pause(struct lane *lane, uint64_t id, uint64_t start)
{
	/* The end may fall in the other bank. */
	struct log *other = &lane->banks[lane->bank == lane->banks].pauses;
	uint64_t serial = lane->thread->serial;

	lane->pause = NULL;
	if (likely(other->first) || log_provide(other, lane->process, CLOSING_BYTES))
		lane->pause = append(lane, (struct shm_pause){ id_handle(id), BATCH_PAUSE_OPEN,
							       serial, start, 0 });
	return lane->pause ? serial | ORIGIN_OPENED : serial;
}

static __attribute__((noinline)) struct statd_start_ begin_any(uint64_t phase)
{
	struct statd_start_ begun = { 0 };
	struct lane *lane;

	if (thread_gate(phase, KIND_CONCURRENT, KIND_STALL) & SHM_GATE_OFF)
		return begun;
	if (this_thread.timers_off)
		return (struct statd_start_){ stops_threads(phase) ? clock_now() : 0,
					      ORIGIN_UNTIMED };
	PROBE(phase_begin, name_of(phase));
	lane = stops_threads(phase) ? thread_begin_write() : NULL;
	begun.start = clock_now();
	if (lane) {
		begun.origin = open_pause(lane, phase, begun.start);
		thread_end_write(lane);
	}
	return begun;
}

static __attribute__((noinline)) struct statd_start_ begin_pause(uint64_t phase)
{
	struct statd_start_ begun;
	struct lane *lane;

	if (unlikely(!view_open(phase, &lane)))
		return begin_any(phase);
	begun.start = clock_now();
	begun.origin = open_pause(lane, phase, begun.start);
	view_close(lane);
	return begun;
}

/* The usual case makes no call. Whether the handle is sound is left to the end. */
struct statd_start_ statd_begin_v1(uint64_t phase)
{
	uint64_t now;

	if (unlikely(this_thread.timers_off | PROBE_IS_ON(phase_begin)))
		return begin_any(phase);
	if (id_is(phase, KIND_PAUSE, KIND_STALL))
		return begin_pause(phase);
	if (likely(id_kind(phase) == KIND_CONCURRENT && !id_gate(phase)) && clock_try(&now))
		return (struct statd_start_){ now, 0 };
	return begin_any(phase);
}

statd_timer statd_begin(statd_phase phase)
{
	return statd_begin_(phase);
}

/* Whether the daemon was told of its start. A child's is not told what the parent began. */
static bool was_opened(const struct lane *lane, statd_timer timer)
{
	return (timer.origin & ORIGIN_OPENED) &&
	       ((timer.origin & ORIGIN_SERIAL) >= lane->process->first_serial ||
		!(timer.origin & ORIGIN_SERIAL));
}

/* The timer's own record, if that is the last to have been opened in this bank. */
HOT_INLINE struct shm_pause *still_open(const struct lane *lane, statd_timer timer)
{
	struct shm_pause *open = lane->pause;

	return open && open->start == timer.start && open->series == id_handle(timer.phase) &&
			       (open->thread | ORIGIN_OPENED) == timer.origin
		       ? open
		       : NULL;
}

HOT_INLINE void close_in_place(struct lane *lane, struct shm_pause *open, uint64_t end)
{
	lane->pause = NULL;
	open->end = end;
	shm_release(&open->step, BATCH_PAUSE_WHOLE);
}

static void close_pause(struct lane *lane, statd_timer timer, uint64_t end)
{
	struct shm_pause pause = { id_handle(timer.phase), BATCH_PAUSE_CLOSE,
				   timer.origin & ORIGIN_SERIAL, timer.start, end };
	struct shm_pause *open = still_open(lane, timer);

	if (open) {
		close_in_place(lane, open, end);
		return;
	}
	if (!was_opened(lane, timer)) {
		pause.step = BATCH_PAUSE_WHOLE;
		if (pause.thread < lane->process->first_serial)
			pause.thread = lane->thread->serial;
	}
	if (!append(lane, pause))
		log_lose(&lane->bank->pauses, 1, timer.start, end);
}

static void finish(statd_timer timer, uint64_t end, uint8_t gate)
{
	struct lane *lane = thread_begin_write();

	if (unlikely(!lane))
		return;
	if (unlikely(timer.origin & ORIGIN_UNTIMED)) {
		log_lose(&lane->bank->pauses, 0, timer.start, end);
	} else {
		if (stops_threads(timer.phase))
			close_pause(lane, timer, end);
		if (likely(!(gate & SHM_GATE_OFF)))
			write_sample(lane, timer.phase, end - timer.start);
		if (unlikely(gate & SHM_GATE_TRACED))
			tracing_write(lane, timer.phase, SHM_TRACE_PHASE, 0, timer.start, end);
	}
	thread_end_write(lane);
}

/* `end` is 0 if the clock has yet to be read. */
static __attribute__((noinline)) uint64_t end_any(uint64_t phase, uint64_t start, uint64_t origin,
						  uint64_t end)
{
	statd_timer timer = { phase, start, origin };
	uint8_t gate;

	if (unlikely(!id_is(timer.phase, KIND_CONCURRENT, KIND_STALL)))
		return 0;
	if (!end)
		end = clock_now();
	/* Another thread's clock may be a few ns ahead. */
	if (unlikely(end < timer.start))
		end = timer.start;
	gate = thread_gate(timer.phase, KIND_CONCURRENT, KIND_STALL);
	if (likely(!(gate & SHM_GATE_OFF)) || (timer.origin & ORIGIN_OPENED))
		finish(timer, end, gate);
	if (unlikely(timer.origin & ORIGIN_UNTIMED))
		return 0;
	PROBE(phase_end, name_of(timer.phase), end - timer.start);
	return end - timer.start;
}

/* The usual case, by way of the view and with no call. False if it has written nothing. */
HOT_INLINE bool try_end(statd_timer timer, uint64_t end)
{
	struct lane *lane;
	struct record *record = view_open(timer.phase, &lane);
	struct shm_pause *open = NULL;
	bool done;

	if (unlikely(!record))
		return false;
	if (stops_threads(timer.phase))
		open = still_open(lane, timer);
	/* An end before the start is too large a sample for any run. */
	done = likely(open || !stops_threads(timer.phase)) &&
	       likely(sampler_try_ahead(record, end - timer.start));
	if (done && open)
		close_in_place(lane, open, end);
	view_close(lane);
	return done;
}

uint64_t statd_end_v1(uint64_t phase, uint64_t start, uint64_t origin)
{
	uint64_t end;

	if (unlikely(!id_is(phase, KIND_CONCURRENT, KIND_STALL) || PROBE_IS_ON(phase_end) ||
		     !clock_try(&end)))
		return end_any(phase, start, origin, 0);
	if (likely(try_end((statd_timer){ phase, start, origin }, end)))
		return end - start;
	return end_any(phase, start, origin, end);
}

uint64_t statd_end(statd_timer timer)
{
	return statd_end_(timer);
}

void statd_cancel(statd_timer timer)
{
	struct lane *lane;

	if (!id_is(timer.phase, KIND_PAUSE, KIND_STALL) || !(timer.origin & ORIGIN_OPENED))
		return;
	lane = thread_begin_write();
	if (!lane)
		return;
	lane->pause = NULL;
	if (was_opened(lane, timer) &&
	    !append(lane, (struct shm_pause){ id_handle(timer.phase), BATCH_PAUSE_CANCEL,
					      timer.origin & ORIGIN_SERIAL, timer.start, 0 }))
		log_lose(&lane->bank->pauses, 1, timer.start, clock_now());
	thread_end_write(lane);
}

void statd_phase_record(statd_phase phase, uint64_t start_ns, uint64_t end_ns)
{
	uint8_t gate = thread_gate(phase.id, KIND_CONCURRENT, KIND_STALL);

	if (gate & SHM_GATE_OFF || (this_thread.timers_off && !stops_threads(phase.id)))
		return;
	if (end_ns < start_ns || end_ns > INT64_MAX) {
		write_refuse();
		return;
	}
	finish((statd_timer){ phase.id, start_ns, this_thread.timers_off ? ORIGIN_UNTIMED : 0 },
	       end_ns, gate);
	if (!this_thread.timers_off)
		PROBE(phase_end, name_of(phase.id), end_ns - start_ns);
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
