/* runtimes/log_bridge.c: decides whose each event of a growing log is, when it was, and what is
 * lost. */
#include "runtimes/log_bridge.h"

#include "base/memory.h"
#include "base/units.h"
#include "runtimes/holes.h"
#include "runtimes/log_origin.h"
#include "runtimes/log_series.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#define WRITERS_MAX 64
/* A log whose time goes back further than this is that of a new run. */
#define BACK_MAX NS_PER_SECOND
#define NO_TIME INT64_MIN

/* One run of a process, or one of Node's isolates. */
struct log_writer {
	struct log_stamp stamp; /* Its last. */
	struct log_origin origin;
	struct holes holes;
	bool has_paused, has_heap;
	int64_t heap_used, allocated_ahead; /* The second is what was recorded too early. */
};

struct queued_event {
	struct log_event event;
	struct log_writer *writer; /* NULL for a hole, and for a line that is not the target's. */
};

struct log_bridge {
	struct log_bridge_options options;
	struct log_reader *reader;
	struct log_series series;
	struct log_origin_hints hints;
	struct buffer queue;
	struct log_writer writers[WRITERS_MAX];
	size_t n_writers;
	const struct log_writer *last_writer; /* Of a pause. */

	int64_t now, since;
	struct log_span last_in_mmu;
	int64_t last_ns;    /* The end of the last pause. */
	int64_t lost_since; /* Until the next event is known, or NO_TIME. */
	bool has_safepoints;
	int64_t open_start,
		open_end; /* The pause that awaits its safepoint, if the end is not 0. */
	uint64_t n_passed;
	struct {
		bool origin, other_pid, mixed, hole;
	} has_warned;
};

static void enqueue(void *context, const struct log_event *event)
{
	struct log_bridge *bridge = context;

	bridge->has_safepoints |= event->type == LOG_SAFEPOINT;
	buffer_add(&bridge->queue, &(struct queued_event){ .event = *event },
		   sizeof(struct queued_event));
}

struct log_bridge *log_bridge_new(struct log_bridge_options options)
{
	struct log_bridge *bridge = must(calloc(1, sizeof(*bridge)));

	bridge->options = options;
	bridge->reader =
		log_reader_new((struct log_reader_options){ .take = enqueue,
							    .context = bridge,
							    .no_safepoints = options.no_safepoints,
							    .is_live = true });
	bridge->hints = (struct log_origin_hints){
		.start_ns = options.target ? options.target->start_ns : LOG_ORIGIN_UNKNOWN,
		.clock_offset = options.target ? target_clock_offset(options.target) : 0,
		.is_monotonic = options.is_our_log,
	};
	bridge->last_ns = clock_ns(CLOCK_MONOTONIC);
	bridge->lost_since = NO_TIME;
	bridge->has_safepoints = options.is_our_log && !options.no_safepoints;
	log_series_init(&bridge->series, options.target);
	log_reader_begin(bridge->reader, "");
	return bridge;
}

void log_bridge_free(struct log_bridge *bridge)
{
	if (!bridge)
		return;
	log_reader_free(bridge->reader);
	log_series_done(&bridge->series);
	buffer_done(&bridge->queue);
	free(bridge);
}

struct log_reader *log_bridge_reader(const struct log_bridge *bridge)
{
	return bridge->reader;
}

uint64_t log_bridge_n_passed(const struct log_bridge *bridge)
{
	return bridge->n_passed;
}

bool log_bridge_has_begun(const struct log_bridge *bridge)
{
	return bridge->n_writers;
}

void log_bridge_declare(struct log_bridge *bridge, enum log_format format)
{
	log_series_declare(&bridge->series, format);
}

static bool is_first(bool *has_warned)
{
	return !*has_warned && (*has_warned = true);
}

static void lose(struct log_bridge *bridge, int64_t start, int64_t end)
{
	if (end >= bridge->since)
		log_series_lost(&bridge->series, start, end < bridge->now ? end : bridge->now);
}

void log_bridge_note_loss(struct log_bridge *bridge, int64_t since_ns)
{
	if (bridge->lost_since == NO_TIME || since_ns < bridge->lost_since)
		bridge->lost_since = since_ns;
}

void log_bridge_note_gap(struct log_bridge *bridge, int64_t since_ns)
{
	/* Numbers will tell if anything is missing. */
	if (!bridge->last_writer || !bridge->last_writer->holes.has_first)
		log_bridge_note_loss(bridge, since_ns);
}

static void check_holes(struct log_bridge *bridge, struct log_writer *writer, int64_t until)
{
	if (!writer->holes.n_missing)
		return;
	lose(bridge, writer->origin.ns + writer->holes.missing_since, until);
	if (until >= bridge->since && is_first(&bridge->has_warned.hole))
		log_warn(
			bridge->reader,
			"collections are missing from the log, so the MMU of that time is inexact");
	writer->holes.n_missing = 0;
	writer->has_heap = false;
}

/* Node's main thread is the isolate that started first. */
static bool is_worker(const struct log_bridge *bridge, const struct log_writer *writer)
{
	for (size_t i = 0; i < bridge->n_writers && i < WRITERS_MAX; i++)
		if (bridge->writers[i].stamp.pid == writer->stamp.pid &&
		    bridge->writers[i].origin.bound < writer->origin.bound)
			return true;
	return false;
}

/* The pause before had no safepoint, so it is in no figure of the MMU. */
static void lose_open_pause(struct log_bridge *bridge)
{
	if (bridge->open_end)
		lose(bridge, bridge->open_start, bridge->open_end);
	bridge->open_end = 0;
}

static void record_pause(struct log_bridge *bridge, const struct log_writer *writer,
			 struct log_event *event)
{
	if (event->format == LOG_NODE && is_worker(bridge, writer)) {
		log_series_pause(&bridge->series, event, LOG_PAUSE_OF_WORKER);
		return;
	}
	if (bridge->open_end && event->start > bridge->open_end + BACK_MAX) {
		lose_open_pause(bridge);
		bridge->has_safepoints = false;
	}
	if (bridge->has_safepoints) {
		bridge->open_start = bridge->open_end ? bridge->open_start : event->start;
		bridge->open_end = event->end;
	} else if (event->format != LOG_CSV) {
		pause_place_after(&bridge->last_in_mmu, &event->start, &event->end, bridge->now);
	}
	log_series_pause(&bridge->series, event,
			 bridge->has_safepoints ? LOG_PAUSE_IN_SAFEPOINT : LOG_PAUSE_ALONE);
}

static void record_safepoint(struct log_bridge *bridge, struct log_event *event)
{
	/* Only its end is compared: a safepoint may hold several pauses, and time between them. */
	if (bridge->open_end && safepoint_holds(event->name, event->start, event->end,
						bridge->open_end, bridge->open_end))
		bridge->open_end = 0;
	lose_open_pause(bridge);
	pause_place_after(&bridge->last_in_mmu, &event->start, &event->end, bridge->now);
	log_series_safepoint(&bridge->series, event);
}

/* All that was allocated is what was freed, and what is still there. */
static void record_heap(struct log_bridge *bridge, struct log_writer *writer,
			const struct log_event *event, bool is_new)
{
	int64_t allocated =
		event->used + event->freed - writer->heap_used - writer->allocated_ahead;

	if (!writer->has_heap && event->collection.id != 0)
		allocated = 0;
	writer->has_heap = true;
	writer->heap_used = event->used;
	writer->allocated_ahead = allocated < 0 ? -allocated : 0;
	if (is_new)
		log_series_heap(&bridge->series, event->used, allocated + writer->allocated_ahead);
}

/* If that time is in doubt, so is the MMU. */
static void check_place(struct log_bridge *bridge, const struct log_writer *writer,
			const struct log_event *event)
{
	const struct log_writer *last = bridge->last_writer;
	bool is_mixed = writer->has_paused && last != writer &&
			(event->format != LOG_NODE || last->stamp.pid != writer->stamp.pid);

	if (!writer->origin.is_known && is_first(&bridge->has_warned.origin))
		log_warn(bridge->reader,
			 "the log's times are placed by when its lines arrive, so the MMU is "
			 "inexact%s",
			 bridge->options.target ? "" : "; --pid tells when its process started");
	if (is_mixed && is_first(&bridge->has_warned.mixed))
		log_warn(bridge->reader, "several processes write the log, so the MMU is inexact; "
					 "choose one with --pid");
	if (!writer->origin.is_known || is_mixed)
		lose(bridge, is_mixed ? bridge->last_ns : event->start, event->end);
}

/* Moves it to our clock: never ahead of now, nor before the machine started. */
static void place(const struct log_bridge *bridge, const struct log_writer *writer,
		  struct log_event *event)
{
	bool has_length = event->end || event->start;
	int64_t length = event->end - event->start;

	event->end = writer->origin.ns + (has_length ? event->end : event->stamp.time);
	event->end = event->end < bridge->now ? event->end : bridge->now;
	event->start = event->end - length;
}

static void record_event(struct log_bridge *bridge, struct log_writer *writer,
			 struct log_event *event)
{
	bool is_new;

	if (bridge->options.expects_start && !writer->holes.has_begun && event->collection.id > 0)
		log_bridge_note_loss(bridge, bridge->hints.start_ns);
	holes_note(&writer->holes, &event->collection, event->type == LOG_PAUSE, event->stamp.time);
	place(bridge, writer, event);
	check_holes(bridge, writer, event->end);
	is_new = event->end >= bridge->since;
	if (event->start < 1) {
		event->end += 1 - event->start;
		event->start = 1;
	}
	if (event->type == LOG_HEAP)
		record_heap(bridge, writer, event, is_new);
	if (!is_new) {
		bridge->n_passed += event->type == LOG_PAUSE;
	} else if (event->type == LOG_PAUSE) {
		record_pause(bridge, writer, event);
	} else if (event->type == LOG_SAFEPOINT) {
		record_safepoint(bridge, event);
	} else if (event->type == LOG_STALL) {
		log_series_stall(&bridge->series, event);
	} else if (event->type == LOG_PART) {
		log_series_part(&bridge->series, event);
	}
	if (event->type != LOG_PAUSE && event->type != LOG_SAFEPOINT)
		return;
	if (is_new)
		check_place(bridge, writer, event);
	if (bridge->lost_since != NO_TIME)
		lose(bridge, bridge->lost_since, event->end);
	bridge->lost_since = NO_TIME;
	writer->has_paused = true;
	bridge->last_writer = writer;
	bridge->last_ns = event->end;
}

static void record_events(struct log_bridge *bridge, struct queued_event *first,
			  const struct queued_event *end)
{
	for (; first < end; first++)
		if (first->event.type == LOG_HOLE)
			log_bridge_note_loss(bridge, bridge->last_ns);
		else if (first->writer)
			record_event(bridge, first->writer, &first->event);
}

/* A JVM's line with one number does not say whether that is the pid. */
static int64_t sure_pid(const struct log_stamp *stamp)
{
	return stamp->pid == stamp->tid ? 0 : stamp->pid;
}

static bool is_targets(struct log_bridge *bridge, const struct log_event *event)
{
	const struct target *target = bridge->options.target;
	int64_t pid = sure_pid(&event->stamp);

	if (!target || !pid || pid == target->pid || pid == target->inner_pid)
		return true;
	if (bridge->since != LOG_RECORD_NONE && is_first(&bridge->has_warned.other_pid))
		log_warn(bridge->reader,
			 "the lines of other processes, such as %" PRId64 ", are left out", pid);
	return false;
}

static struct log_writer *find_writer(struct log_bridge *bridge, const struct log_stamp *stamp)
{
	for (size_t i = 0; i < bridge->n_writers && i < WRITERS_MAX; i++)
		if (bridge->writers[i].stamp.host == stamp->host &&
		    sure_pid(&bridge->writers[i].stamp) == sure_pid(stamp))
			return &bridge->writers[i];
	return NULL;
}

static bool starts_anew(const struct log_writer *writer, const struct log_event *event)
{
	if (event->format == LOG_CSV)
		return event->stamp.clock != writer->stamp.clock;
	return event->type == LOG_START || event->stamp.clock != writer->stamp.clock ||
	       event->stamp.time < writer->stamp.time - BACK_MAX ||
	       (event->collection.id == 0 && event->type == LOG_PAUSE &&
		!event->collection.is_background &&
		event->stamp.time < writer->stamp.time - NS_PER_MS * 2);
}

void log_bridge_record(struct log_bridge *bridge, int64_t arrival_ns, int64_t since_ns)
{
	struct queued_event *first = BUFFER_ITEMS(&bridge->queue, struct queued_event);
	size_t n = BUFFER_COUNT(&bridge->queue, struct queued_event), done = 0;

	bridge->now = clock_ns(CLOCK_MONOTONIC);
	bridge->hints.wall_offset = clock_ns(CLOCK_REALTIME) - bridge->now;
	bridge->since = since_ns;
	for (size_t i = 0; i < n; i++) {
		const struct log_event *event = &first[i].event;
		struct log_writer *writer;

		if (event->type == LOG_HOLE || !is_targets(bridge, event))
			continue;
		log_series_declare(&bridge->series, event->format);
		writer = find_writer(bridge, &event->stamp);
		if (writer ? starts_anew(writer, event) : bridge->n_writers >= WRITERS_MAX) {
			/* An earlier run did not write as late as the file's time says. */
			bridge->since = since_ns == LOG_RECORD_ALL ? since_ns : LOG_RECORD_NONE;
			record_events(bridge, first + done, first + i);
			bridge->since = since_ns;
			done = i;
			if (writer && event->type != LOG_START && event->collection.id > 0)
				log_bridge_note_loss(bridge, bridge->last_ns);
			writer = writer
					 ?: &bridge->writers[WRITERS_MAX / 2 +
							     bridge->n_writers++ %
								     (WRITERS_MAX / 2)];
			*writer = (struct log_writer){ 0 };
		}
		writer = writer ?: &bridge->writers[bridge->n_writers++];
		writer->stamp = event->stamp;
		if (event->stamp.clock) {
			log_origin_learn(&writer->origin, event, arrival_ns, &bridge->hints);
			first[i].writer = writer;
		}
	}
	if (n)
		record_events(bridge, first + done, first + n);
	/* The pause that ends it may be long in coming. */
	if (bridge->lost_since != NO_TIME && bridge->series.pause.id) {
		lose(bridge, bridge->lost_since, bridge->now);
		bridge->lost_since = NO_TIME;
	}
	buffer_truncate(&bridge->queue, 0);
}

void log_bridge_finish(struct log_bridge *bridge)
{
	for (size_t i = 0; i < bridge->n_writers && i < WRITERS_MAX; i++) {
		holes_finish(&bridge->writers[i].holes);
		check_holes(bridge, &bridge->writers[i], bridge->now);
	}
	lose_open_pause(bridge);
}
