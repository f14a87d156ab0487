/*
 * runtimes/java_details.c: reads the heap and the parts of pauses from a collection's lines.
 *
 *     Pause Young (Normal) (G1 Evacuation Pause) 27M->22M(48M) 7.705ms
 *       Evacuate Collection Set: 7.4ms          G1, all just before the pause's own line
 *     Phase 1: Mark live objects 2.310ms        a full collection, each as it ends
 *        Used:  48M (100%)  48M (100%)  16M (33%)  14M (29%) ...     ZGC, after each phase
 *     Reclaimed:     -          -       34M (71%)  37M (79%) ...
 *     CMS: 12940K->18957K(43712K)               its old generation, before a pause's own line
 */
#include "runtimes/parser.h"
#include "runtimes/scan.h"

#define ZGC_LAST_PHASE 3

static bool scan_bytes(const char **text, int64_t *ret)
{
	static const char units[] = "BKMG";
	const char *unit;

	if (!scan_whole(text, ret) || !**text || !(unit = strchr(units, *(*text)++)))
		return false;
	return !__builtin_mul_overflow(*ret, INT64_C(1) << (10 * (unit - units)), ret) &&
	       *ret < INT64_C(1) << 50;
}

static bool read_zgc_row(const char *text, int64_t *ret)
{
	for (int column = 0; column < ZGC_LAST_PHASE; column++) {
		text = strpbrk(text, "-)");
		if (!text)
			return false;
		text = scan_past_blanks(text + 1);
		/* A count below zero, which ZGC may log, is not an empty cell. */
		column -= scan_is_digit(*text) && text[-1] == '-';
	}
	return scan_bytes(&text, ret);
}

/* Its collections run beside the program, so the heap before and after does not tell what was
 * freed. Each generation has a table of its own after that of the heap. */
static void read_zgc_table(struct log_reader *reader, struct log_event *event, const char *text)
{
	if (scan_word(&text, "Used:") && reader->java.zgc_used < 0) {
		(void)read_zgc_row(text, &reader->java.zgc_used);
	} else if (scan_word(&text, "Reclaimed:") && reader->java.zgc_used >= 0) {
		event->used = reader->java.zgc_used;
		reader->java.zgc_used = -1;
		if (!read_zgc_row(text, &event->freed))
			event->freed = 0;
		log_give(reader, LOG_HEAP, event);
	}
}

static bool read_change(const char *message, int64_t *ret_before, int64_t *ret_after)
{
	const char *text = strstr(message, "->");

	while (text && text > message && text[-1] != ' ')
		text--;
	return text && scan_bytes(&text, ret_before) && scan_word(&text, "->") &&
	       scan_bytes(&text, ret_after);
}

/* It sweeps beside the program, which shows only as a smaller generation at the next pause. */
static void read_cms(struct log_reader *reader, const char *message)
{
	int64_t before, after;

	if (!read_change(message, &before, &after))
		return;
	reader->java.cms_swept =
		reader->java.cms_used > before ? reader->java.cms_used - before : 0;
	reader->java.cms_used = after;
}

static void read_sizes(struct log_reader *reader, struct log_event *event, const char *message)
{
	int64_t before;

	if (!read_change(message, &before, &event->used))
		return;
	/* Serial's young collection ends after the full one inside it, which has told it all. */
	if (scan_word(&message, "Pause Young") && event->collection.id == reader->java.heap_id - 1)
		return;
	reader->java.heap_id = event->collection.id;
	event->freed = (before > event->used ? before - event->used : 0) + reader->java.cms_swept;
	reader->java.cms_swept = 0;
	log_give(reader, LOG_HEAP, event);
}

/* Parallel's have no mark in common. */
static bool is_phase_of_full(const char **name)
{
	static const char *const names[] = { "Marking Phase", "Summary Phase",	  "Forward",
					     "Adjust ",	      "Compaction Phase", "Post Compact" };
	const char *text = *name;
	int64_t number;

	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
		if (scan_word(&text, names[i]))
			return true;
	if (!scan_word(&text, "Phase ") || !scan_whole(&text, &number) || !scan_word(&text, ": "))
		return false;
	*name = text;
	return true;
}

static void read_part(struct log_reader *reader, struct log_event *event, const char *name)
{
	bool is_g1 = scan_word(&name, "  ") && *name != ' ';
	size_t length;
	const char *text;
	int64_t ns;

	if (!is_g1 && !is_phase_of_full(&name))
		return;
	length = scan_name_length(name);
	text = scan_past_blanks(name + length);
	if (!length || is_g1 != (name[length - 1] == ':') ||
	    !scan_time(&text, NS_PER_MS, "ms", &ns))
		return;
	log_event_name(event, name, length - is_g1);
	event->end = event->stamp.time;
	event->start = event->end - ns;
	event->is_unplaced = is_g1;
	log_give(reader, LOG_PART, event);
}

void java_read_details(struct log_reader *reader, struct log_event *event, const char *message)
{
	const char *text = message;

	if (scan_word(&text, "Pause ") || scan_word(&text, "Concurrent ")) {
		read_sizes(reader, event, message);
	} else if (scan_word(&text, "CMS: ")) {
		read_cms(reader, message);
	} else {
		read_part(reader, event, message);
		read_zgc_table(reader, event, scan_past_blanks(message));
	}
}
