/*
 * runtimes/node.c: reads Node's --trace-gc. A pause is stamped as it ends, after the pid and the
 * isolate. The main thread and each worker have an isolate, and a clock, of their own.
 *
 *     [4711:0x5f3c0e0]   45 ms: Scavenge 4.1 (4.8) -> 3.5 (5.8) MB, 0.62 / 0.00 ms  (average mu...
 *     [4711:0x5f3c0e0]  980 ms: Mark-Compact 61.0 (90.2) -> 9.3 (40.1) MB, 3.2 / 0.0 ms  (+ 1.5 ms
 */
#include "runtimes/parser.h"
#include "runtimes/scan.h"

#include <stdlib.h>

/* "[PID:ISOLATE] TIME ms: ". Returns what follows, or NULL. */
static const char *read_stamp(const char *text, struct log_stamp *stamp)
{
	char *end;

	if (!scan_word(&text, "[") || !scan_whole(&text, &stamp->pid) || !scan_word(&text, ":") ||
	    !scan_is_digit(*text))
		return NULL;
	stamp->host = strtoull(text, &end, 16);
	text = end + strspn(end, ":0123456789");
	if (!scan_word(&text, "]"))
		return NULL;
	text = scan_past_blanks(text);
	stamp->clock = LOG_CLOCK_UPTIME;
	return scan_time(&text, NS_PER_MS, " ms: ", &stamp->time) ? text : NULL;
}

static bool read_length(const char *message, int64_t *ret)
{
	const char *slash = strstr(message, " / "), *number = slash;

	while (number && number > message && number[-1] != ' ')
		number--;
	return slash && scan_time(&number, NS_PER_MS, " / ", ret);
}

static void note_marking(struct log_reader *reader, const char *message)
{
	const char *steps = strstr(message, "(+ ");
	int64_t ns;

	if (!steps || !scan_word(&steps, "(+ ") || !scan_time(&steps, NS_PER_MS, " ms in ", &ns))
		return;
	if (!reader->marking_ns && ns && reader->options.is_live)
		log_warn(reader,
			 "the log does not say when steps of incremental marking ran, so they "
			 "are not counted as pauses; their sum follows at the end");
	if (reader->marking_ns < SCAN_MAX)
		reader->marking_ns += ns;
}

bool node_read(struct log_reader *reader, const struct log_line *line)
{
	for (const char *own = strchr(line->text, '['); own; own = strchr(own + 1, '[')) {
		struct log_stamp stamp = { 0 };
		const char *message = read_stamp(own, &stamp);
		struct log_event event;
		int64_t length;

		if (!message)
			continue;
		if (read_length(message, &length) && strstr(message, ") -> ")) {
			event = log_event_new(reader, LOG_NODE, line->text, own, stamp);
			event.start = stamp.time - length;
			event.end = stamp.time;
			log_event_name(&event, message, scan_name_length(message));
			log_give(reader, LOG_PAUSE, &event);
			note_marking(reader, message);
		} else if (scan_word(&message, "Scavenge") || scan_word(&message, "Mark-")) {
			log_give_damaged(reader);
		}
		return true;
	}
	return false;
}
