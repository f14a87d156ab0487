/*
 * runtimes/safepoint.c: reads a JVM's safepoints, which are stamped at their end.
 *
 *     Safepoint "G1CollectFull", Time since last: 9 ns, Reaching safepoint: 2 ns, ... Total: 7 ns
 *     Total time for which application threads were stopped: 0.007 seconds, Stopping threads took:
 *
 * The second is of Java 8 to 12.
 */
#include "runtimes/parser.h"
#include "runtimes/scan.h"

#define UNNAMED "Safepoint"

static bool is_collectors(const char *operation)
{
	static const char *const words[] = { "GC", "G1", "Collect", "CMS", "Shenandoah" };

	for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++)
		if (strstr(operation, words[i]))
			return true;
	return *operation == 'Z' || *operation == 'X';
}

/* A safepoint is logged once the threads run again, and they may keep the logger from a CPU. So it
 * can seem to start after a pause that it held. */
bool safepoint_holds(const char *operation, int64_t start, int64_t end, int64_t pause_start,
		     int64_t pause_end)
{
	int64_t delay = is_collectors(operation)	  ? NS_PER_SECOND
			: strcmp(operation, UNNAMED) == 0 ? 100 * NS_PER_MS
							  : 0;

	return pause_end + delay > start && pause_start < end + NS_PER_MS &&
	       pause_end - pause_start <= end - start + NS_PER_MS / 10;
}

void pause_place_after(struct log_span *last, int64_t *start, int64_t *end, int64_t latest)
{
	int64_t overlap = last->end - *start;
	/* One that starts earlier holds the last: Serial logs a full collection in a young one. */
	bool follows = overlap > 0 && overlap <= NS_PER_MS && *start >= last->start;

	last->start = *start;
	if (follows && *end <= latest - overlap) {
		*start += overlap;
		*end += overlap;
	}
	last->end = *end;
}

static bool read_field(const char *message, const char *name, int64_t unit, const char *suffix,
		       int64_t *ret)
{
	const char *text = strstr(message, name);

	return text && scan_word(&text, name) && scan_time(&text, unit, suffix, ret);
}

bool java_read_safepoint(struct log_reader *reader, struct log_event *event, const char *message)
{
	char *operation = reader->java.operation;
	const char *text = message;
	int64_t length;
	bool is_read;

	if (scan_word(&text, "Entering safepoint region: ")) {
		log_event_name(event, text, strcspn(text, "\\\" "));
		memcpy(operation, event->name, LOG_NAME_SIZE);
		return true;
	}
	/* A carrier may have escaped or doubled the quotes. */
	if (scan_word(&text, "Safepoint ") && strspn(text, "\\\"")) {
		text += strspn(text, "\\\"");
		log_event_name(event, text, strcspn(text, "\\\""));
		is_read = read_field(text, "Total: ", 1, " ns", &length);
		(void)read_field(text, "Reaching safepoint: ", 1, " ns", &event->reach_ns);
	} else if (scan_word(&text, "Total time for which application threads were stopped: ")) {
		text = *operation ? operation : UNNAMED;
		log_event_name(event, text, strlen(text));
		*operation = '\0';
		is_read = read_field(message, "stopped: ", NS_PER_SECOND, " seconds", &length);
		(void)read_field(message, "took: ", NS_PER_SECOND, " seconds", &event->reach_ns);
	} else {
		return false;
	}
	if (reader->options.no_safepoints)
		return true;
	if (is_read) {
		event->end = event->stamp.time;
		event->start = event->end - length;
		log_give(reader, LOG_SAFEPOINT, event);
	} else {
		log_give_damaged(reader);
	}
	return true;
}
