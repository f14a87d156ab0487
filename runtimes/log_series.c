/* runtimes/log_series.c: writes the events of a log as series, through libstatclient. */
#include "runtimes/log_series.h"

#include "runtimes/scan.h"
#include "runtimes/thread_states.h"

#include <ctype.h>
#include <stdio.h>

#define NAME_SIZE 256
#define WORD_SIZE 48

static const char *const pause_names[LOG_FORMATS] = {
	[LOG_CSV] = "pause",   [LOG_JAVA] = "jvm.pause", [LOG_JAVA8] = "jvm.pause",
	[LOG_GO] = "go.pause", [LOG_NODE] = "v8.pause",
};

void log_series_init(struct log_series *series, const struct target *target)
{
	*series = (struct log_series){ .target = target };
	mmu_phases_init(&series->names);
	mmu_phases_init(&series->threads);
}

void log_series_done(struct log_series *series)
{
	mmu_phases_done(&series->names);
	mmu_phases_done(&series->threads);
}

/* Past the limit, which only a table's own names reach, the handle is zero. */
static statd_phase find_phase(struct log_series *series, const char *name,
			      enum statd_phase_kind kind, const char *help, const char *operation)
{
	char key[NAME_SIZE + LOG_NAME_SIZE];
	uint32_t number;

	(void)snprintf(key, sizeof(key), "%s %s", name, operation ?: "");
	number = mmu_phases_number(&series->names, key);
	if (!number || number > LOG_SERIES_NAMES_MAX)
		return (statd_phase){ 0 };
	if (!series->phases[number].id)
		series->phases[number] = statd_phase_new(
			name, kind, help,
			operation ? (const char *const[]){ "name", operation, NULL } : NULL);
	return series->phases[number];
}

void log_series_declare(struct log_series *series, enum log_format format)
{
	series->pause = find_phase(series, pause_names[format], STATD_PAUSE,
				   "Pauses, as the runtime logs them", NULL);
}

static void record(statd_phase phase, int64_t start, int64_t end)
{
	statd_phase_record(phase, (uint64_t)start, (uint64_t)end);
}

/* "Y: Pause Mark Start" adds ".young_mark_start". Returns false if it has no word to add. */
static bool add_word(char name[NAME_SIZE], const char *text)
{
	size_t first = strlen(name), n = first;

	name[n++] = '.';
	if (scan_word(&text, "y: ") || scan_word(&text, "Y: "))
		n = (size_t)(stpcpy(name + n, "young_") - name);
	else if (scan_word(&text, "O: "))
		n = (size_t)(stpcpy(name + n, "old_") - name);
	(void)scan_word(&text, "Pause ");
	for (; *text && n < first + WORD_SIZE; text++)
		if (isascii(*text) && isalnum(*text))
			name[n++] = (char)(*text | 0x20);
		else if (!strchr("._", name[n - 1]))
			name[n++] = '_';
	n -= name[n - 1] == '_';
	name[n] = '\0';
	return n > first + 1;
}

/* G1 gives only their lengths, so they are laid end to end. */
static void record_parts(struct log_series *series, const struct log_event *pause,
			 const char *parent)
{
	int64_t next = pause->start;

	for (const struct log_event *part = series->parts; part < series->parts + series->n_parts;
	     part++) {
		int64_t length = part->end - part->start,
			start = part->is_unplaced ? next : part->start;
		char name[NAME_SIZE];

		if (part->collection.id != pause->collection.id)
			continue;
		next += length;
		/* Its length is rounded, and its stamp is late. */
		start = start + length > pause->end ? pause->end - length : start;
		(void)snprintf(name, sizeof(name), "%s", parent);
		if (add_word(name, part->name))
			record(find_phase(series, name, STATD_CONCURRENT, "A part of these pauses",
					  NULL),
			       start > pause->start ? start : pause->start, start + length);
	}
}

void log_series_pause(struct log_series *series, const struct log_event *event,
		      enum log_pause_kind kind)
{
	char name[NAME_SIZE];

	if (kind == LOG_PAUSE_OF_WORKER) {
		record(find_phase(series, "v8.worker_pause", STATD_CONCURRENT,
				  "Pauses of one worker thread", NULL),
		       event->start, event->end);
		return;
	}
	log_series_declare(series, event->format);
	(kind == LOG_PAUSE_ALONE ? statd_phase_record : statd_phase_record_nested)(
		series->pause, (uint64_t)event->start, (uint64_t)event->end);
	(void)snprintf(name, sizeof(name), "%s", pause_names[event->format]);
	if (add_word(name, event->name)) {
		record(find_phase(series, name, STATD_CONCURRENT, "The pauses of one kind", NULL),
		       event->start, event->end);
		record_parts(series, event, name);
	}
	series->n_parts = 0;
}

void log_series_part(struct log_series *series, const struct log_event *event)
{
	if (series->n_parts < LOG_PARTS_MAX)
		series->parts[series->n_parts++] = *event;
}

void log_series_safepoint(struct log_series *series, const struct log_event *event)
{
	int64_t reached = event->reach_ns < event->end - event->start
				  ? event->start + event->reach_ns
				  : event->end;

	log_series_declare(series, event->format);
	record(find_phase(series, "jvm.safepoint", STATD_PAUSE,
			  "Times when every Java thread had to stop", NULL),
	       event->start, event->end);
	record(find_phase(series, "jvm.safepoint.reach", STATD_CONCURRENT,
			  "Until the last thread had stopped", NULL),
	       event->start, reached);
	record(find_phase(series, "jvm.safepoint.operation", STATD_CONCURRENT,
			  "What the JVM then did", event->name),
	       reached, event->end);
}

/* A thread logs its own stall. Without its id, it is known by its name. */
void log_series_stall(struct log_series *series, const struct log_event *event)
{
	pid_t tid = series->target && event->stamp.tid != series->target->inner_pid &&
				    event->stamp.tid <= INT32_MAX
			    ? target_find_thread(series->target, (pid_t)event->stamp.tid)
			    : 0;
	struct task_stat stat;

	if (tid && target_thread_stat(series->target, tid, &stat))
		thread_select(tid, stat.name, false);
	else
		thread_select(TID_FIRST_INVENTED +
				      (pid_t)mmu_phases_number(&series->threads, event->name),
			      event->name, false);
	record(find_phase(series, "jvm.stall", STATD_STALL, "Waits of one thread for memory", NULL),
	       event->start, event->end);
	(void)statd_bridge_thread(0, NULL);
}

void log_series_heap(struct log_series *series, int64_t used, int64_t allocated)
{
	if (!series->heap.id) {
		series->heap = statd_gauge_new("jvm.heap.used", "bytes",
					       "The heap after the last collection", NULL);
		series->allocated = statd_counter_new(
			"jvm.allocated", "bytes", "Heap handed to the program, by the log", NULL);
	}
	statd_set_int(series->heap, used);
	statd_add(series->allocated, (uint64_t)allocated);
}

void log_series_lost(struct log_series *series, int64_t start, int64_t end)
{
	statd_phase_lost(series->pause, start > 1 ? (uint64_t)start : 1,
			 end > 1 ? (uint64_t)end : 1);
}
