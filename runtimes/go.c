/*
 * runtimes/go.c: reads Go's GODEBUG=gctrace=1. A collection is stamped as it starts. It pauses,
 * marks while the program runs, and pauses again:
 *
 *     gc 7 @1.234s 2%: 0.021+3.1+0.015 ms clock, 0.042+0.1/1.4/0+0.030 ms cpu, 4->4->2 MB, ...
 */
#include "runtimes/parser.h"
#include "runtimes/scan.h"

static void give_pause(struct log_reader *reader, struct log_event *event, const char *name,
		       int64_t start, int64_t length)
{
	event->start = start;
	event->stamp.time = event->end = start + length;
	log_event_name(event, name, strlen(name));
	log_note_stamp(reader, &event->stamp);
	log_give(reader, LOG_PAUSE, event);
}

static bool read_lengths(const char *text, int64_t ret[3])
{
	text = strstr(text, "%: ");
	if (!text)
		return false;
	text += strlen("%: ");
	for (int i = 0; i < 3; i++)
		if (!scan_time(&text, NS_PER_MS, i < 2 ? "+" : " ms clock", &ret[i]) ||
		    ret[i] > SCAN_MAX / 4)
			return false;
	return true;
}

bool go_read(struct log_reader *reader, const struct log_line *line)
{
	for (const char *own = strstr(line->text, "gc "); own; own = strstr(own + 1, "gc ")) {
		const char *text = own + strlen("gc ");
		int64_t id, start, lengths[3];
		struct log_event event;

		if (!scan_whole(&text, &id) || !scan_word(&text, " @"))
			continue;
		/* Go writes the line in many pieces, so the program's output can get into it. */
		if (!scan_time(&text, NS_PER_SECOND, "s ", &start) ||
		    !read_lengths(text, lengths)) {
			log_give_damaged(reader);
			return true;
		}
		event = log_event_new(
			reader, LOG_GO, line->text, own,
			(struct log_stamp){ .clock = LOG_CLOCK_UPTIME, .time = start });
		event.collection.id = id ? id - 1 : 0; /* From 0, as a JVM counts. */
		give_pause(reader, &event, "Sweep Termination", start, lengths[0]);
		give_pause(reader, &event, "Mark Termination", start + lengths[0] + lengths[1],
			   lengths[2]);
		return true;
	}
	return false;
}
