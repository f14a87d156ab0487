/*
 * runtimes/java.c: reads HotSpot's unified log, of Java 9 on: decorators in brackets, then a
 * message. A pause is logged as it ends:
 *
 *     [0.207s][info][gc] GC(0) Pause Young (G1 Evacuation Pause) 14M->12M(128M) 7.033ms
 */
#include "runtimes/parser.h"
#include "runtimes/scan.h"

#include <xxhash.h>

#define DECORATOR_MAX 300

struct decorators {
	struct log_stamp stamp;
	int64_t wall;
	bool is_debug;
};

static bool is_one_of(const char *text, size_t length, const char *const *words)
{
	for (; *words; words++)
		if (strlen(*words) == length && memcmp(text, *words, length) == 0)
			return true;
	return false;
}

/* The host, the level or the tags. Only the lines of these tags are ever taken as events. */
static void read_word(const char *text, struct decorators *found)
{
	static const char *const quiet_levels[] = { "debug", "trace", NULL };
	static const char *const others[] = { "gc", "info", "safepoint", "warning", "error", NULL };
	size_t length = strcspn(text, ", ]");

	if (!length || is_one_of(text, length, others))
		return;
	if (is_one_of(text, length, quiet_levels))
		found->is_debug = true;
	else
		found->stamp.host = XXH3_64bits(text, length);
}

static void read_decorator(const char *text, struct decorators *found)
{
	struct log_stamp *stamp = &found->stamp;
	const char *unit = text;
	struct decimal number;
	int64_t value;

	if (scan_date(&unit, &found->wall))
		return;
	if (!scan_decimal(&unit, &number)) {
		read_word(text, found);
		return;
	}
	if (scan_word(&unit, "s") && decimal_to_ns(number, NS_PER_SECOND, &value)) {
		log_stamp_offer(stamp, LOG_CLOCK_UPTIME, value);
	} else if (scan_word(&unit, "ms") && decimal_to_ns(number, NS_PER_MS, &value)) {
		if (value >= SCAN_WALL_MIN)
			found->wall = value;
		else
			log_stamp_offer(stamp, LOG_CLOCK_UPTIME, value);
	} else if (scan_word(&unit, "ns") && decimal_to_ns(number, 1, &value)) {
		/* Of timenanos and uptimenanos, the second is the one that people can place. */
		stamp->clock = LOG_CLOCK_NANOS;
		stamp->time = value;
	} else if (*scan_past_blanks(unit) == ']' && decimal_to_ns(number, 1, &value)) {
		stamp->pid = stamp->pid ? stamp->pid : value;
		stamp->tid = value;
	} else {
		read_word(text, found);
	}
}

/* Returns what follows them. */
static const char *read_decorators(const char *text, struct decorators *ret)
{
	*ret = (struct decorators){ 0 };
	while (*text == '[') {
		const char *end = text + 1;

		while (*end && *end != ']' && *end != '[' && end - text < DECORATOR_MAX)
			end++;
		if (*end != ']')
			break;
		read_decorator(scan_past_blanks(text + 1), ret);
		text = end + 1;
	}
	if (ret->wall && ret->stamp.clock)
		ret->stamp.epoch = ret->wall - ret->stamp.time;
	if (ret->wall)
		log_stamp_offer(&ret->stamp, LOG_CLOCK_WALL, ret->wall);
	return text;
}

/* The first length such as " 7.033ms". A carrier may have put more after it. */
static bool read_length(const char *message, int64_t *ret)
{
	for (const char *unit = strstr(message, "ms"); unit; unit = strstr(unit + 1, "ms")) {
		const char *number = unit - (unit > message && unit[-1] == ' ');

		while (number > message && number[-1] != ' ')
			number--;
		if (scan_time(&number, NS_PER_MS, unit > message && unit[-1] == ' ' ? " ms" : "ms",
			      ret))
			return true;
	}
	return false;
}

static bool end_at_stamp(struct log_event *event, const char *message)
{
	int64_t length;

	if (!read_length(message, &length))
		return false;
	event->end = event->stamp.time;
	event->start = event->end - length;
	return true;
}

/* Generational ZGC puts "y: ", "Y: " or "O: " first. */
static const char *past_generation(const char *message)
{
	return *message && message[1] == ':' && message[2] == ' ' ? message + 3 : message;
}

static bool is_stall(const char *message)
{
	return scan_word(&message, "Allocation Stall (") ||
	       scan_word(&message, "Relocation Stall (");
}

/* "Allocation Stall (main) 3.1ms" */
static bool read_stall(struct log_reader *reader, struct log_event *event, const char *message)
{
	const char *close;

	if (!is_stall(message))
		return false;
	close = strrchr(message, ')');
	message = strchr(message, '(') + 1;
	reader->n_stalls++;
	if (reader->options.is_live && close && end_at_stamp(event, close)) {
		log_event_name(event, message, (size_t)(close - message));
		log_give(reader, LOG_STALL, event);
	}
	return true;
}

/* At the level debug, ZGC of Java 11 to 15 names the parts of a pause as it does the pauses. */
static bool is_part_of_pause(const char *name)
{
	return scan_word(&name, "Roots") || scan_word(&name, "Weak Roots") ||
	       scan_word(&name, "Remap") || scan_word(&name, "Retire") ||
	       scan_word(&name, "Mark Try");
}

static void describe_pause(struct log_collection *collection, char generation, const char *name)
{
	collection->has = LOG_ANY_PAUSE;
	if (scan_word(&name, "Mark Start"))
		collection->has |= LOG_MARK_START;
	else if (scan_word(&name, "Mark End"))
		collection->has |= LOG_MARK_END;
	else if (scan_word(&name, "Relocate Start"))
		collection->has |= LOG_RELOCATE_START;
	if (collection->has != LOG_ANY_PAUSE)
		collection->needs = LOG_MARK_START | LOG_MARK_END | LOG_RELOCATE_START;
	collection->may_recur = collection->has & LOG_MARK_END || generation == 'Y';
	collection->is_background = generation == 'Y' || generation == 'O' ||
				    scan_word(&name, "Remark") || scan_word(&name, "Cleanup");
}

/* Most of a collection's lines tell nothing that the one before did not. */
static void give_collection(struct log_reader *reader, struct log_event *event)
{
	struct log_event *last = &reader->java.collection;

	if (!event->collection.needs && event->collection.id == last->collection.id &&
	    event->stamp.prefix == last->stamp.prefix && event->stamp.host == last->stamp.host &&
	    event->stamp.pid == last->stamp.pid)
		return;
	log_give(reader, LOG_COLLECTION, event);
	*last = *event;
}

static void read_pause(struct log_reader *reader, struct log_event *event, const char *message,
		       const char *name)
{
	if (end_at_stamp(event, name)) {
		describe_pause(&event->collection, *message, name);
		log_event_name(event, message, scan_name_length(message));
		log_give(reader, LOG_PAUSE, event);
		/* G1 gives the next number to the cycle that this starts, which may never pause. */
		if (strstr(name, "(Concurrent Start)") || strstr(name, "Initial Mark (G1")) {
			struct log_event cycle = *event;

			cycle.collection =
				(struct log_collection){ .id = event->collection.id + 1 };
			give_collection(reader, &cycle);
		}
	} else if (reader->file.is_cut || strstr(name, "->")) {
		log_give_damaged(reader);
	} else {
		event->collection.needs = LOG_ANY_PAUSE; /* The line at its start. */
		give_collection(reader, event);
	}
}

static void read_collection(struct log_reader *reader, struct log_event *event, const char *message,
			    bool is_debug)
{
	const char *name = past_generation(message);

	reader->n_collection_lines++;
	if (read_stall(reader, event, name))
		return;
	if (scan_word(&name, "Pause ") && !is_debug && !is_part_of_pause(name))
		read_pause(reader, event, message, name);
	else if (reader->file.is_cut)
		log_give_damaged(reader);
	else
		give_collection(reader, event);
	if (reader->options.is_live && !is_debug)
		java_read_details(reader, event, past_generation(message));
}

/* "Using G1", "Using The Z Garbage Collector": the first thing that a JVM logs under "gc". */
static bool is_banner(const char *text)
{
	static const char *const collectors[] = {
		"G1", "Parallel", "Serial", "The Z", "Shenandoah", "Epsilon", "Concurrent Mark"
	};

	if (!scan_word(&text, "Using "))
		return false;
	for (size_t i = 0; i < sizeof(collectors) / sizeof(collectors[0]); i++)
		if (scan_word(&text, collectors[i]))
			return true;
	return false;
}

static bool is_of_use(const char *message)
{
	return scan_word(&message, "GC(") || scan_word(&message, "Safepoint ") ||
	       scan_word(&message, "Total time ") || scan_word(&message, "Entering safepoint") ||
	       is_stall(message) || is_banner(message);
}

static bool read_message(struct log_reader *reader, const char *line, const char *own,
			 const struct decorators *found, const char *message)
{
	struct log_event event;
	const char *text = message;

	/* If another line starts in it, it was cut short. */
	if (!is_of_use(message) || strstr(message, "] GC("))
		return false;
	event = log_event_new(reader, LOG_JAVA, line, own, found->stamp);
	if (scan_word(&text, "GC(") && scan_whole(&text, &event.collection.id) &&
	    scan_word(&text, ") ")) {
		/* The file starts in the middle of this line's decorators. */
		if (reader->place.line == 1 && *line != '[' &&
		    (!event.stamp.clock ? own != line : own > line && own[-1] == ']'))
			line_count_add(&reader->foreign, reader->place);
		else
			read_collection(reader, &event, text, found->is_debug);
		return true;
	}
	if (is_banner(message)) {
		log_give(reader, LOG_START, &event);
		return true;
	}
	return read_stall(reader, &event, message) ||
	       (event.stamp.clock && java_read_safepoint(reader, &event, message));
}

/* Anything may stand before the decorators, such as the journal's own stamp. */
bool java_read(struct log_reader *reader, const struct log_line *line)
{
	const char *own = strchr(line->text, '[');
	struct decorators found;

	while (own) {
		const char *end = read_decorators(own, &found);

		if (end > own &&
		    read_message(reader, line->text, own, &found, scan_past_blanks(end)))
			return true;
		own = strchr(end > own ? end : own + 1, '[');
	}
	return read_message(reader, line->text, line->text, &(struct decorators){ 0 },
			    scan_past_blanks(line->text));
}

bool java_read_other(struct log_reader *reader, const struct log_line *line)
{
	struct decorators found = { 0 };

	if (reader->n_lines[LOG_JAVA8] || reader->n_lines[LOG_GO] || reader->n_lines[LOG_NODE])
		return false;
	for (const char *own = strchr(line->text, '['); own && !found.stamp.clock;) {
		const char *end = read_decorators(own, &found);

		own = strchr(end > own ? end : own + 1, '[');
	}
	log_note_stamp(reader, &found.stamp);
	return found.stamp.clock && !reader->file.is_cut;
}
