/*
 * runtimes/java8.c: reads the log of Java 8: stamps, then an event in brackets, which others may
 * nest in. It is stamped as it starts, and its length is the last thing in it:
 *
 *     0.256: [GC (Allocation Failure) [PSYoungGen: 512K->96K(1024K)] 512K->104K, 0.0014 secs]
 *
 * An event is written in pieces, and any output may come between them: another thread's, the
 * program's, or a class histogram. So a bracket counts beyond its line only if it is one that is
 * known to end with a length, and only such an end closes it.
 */
#include "runtimes/parser.h"
#include "runtimes/scan.h"

#define DATE_LENGTH (sizeof("2031-05-17T09:41:08.000+0200") - 1)
#define DEPTH_MAX 1000

struct cursor {
	struct log_reader *reader;
	const char *line;
	struct java8_event *event; /* The open one that the line goes on with, or NULL. */
	bool is_new;		   /* It started in this line. */
	int other_brackets;	   /* Open in this line. */
};

/* Reads back from `end`, so that it does not matter what stands before the stamps. Two threads that
 * log at once may double them. Returns where they start. */
static const char *read_stamps(const char *line, const char *end, struct log_stamp *stamp)
{
	int64_t wall = 0, value;

	for (;;) {
		const char *colon = end, *start, *text;

		while (colon > line && (colon[-1] == ' ' || colon[-1] == ':'))
			colon--;
		for (start = colon; start > line && scan_is_digit(start[-1]);)
			start--;
		if (*colon != ':' || start == colon || start == line)
			break;
		text = (size_t)(colon - line) >= DATE_LENGTH ? colon - DATE_LENGTH : colon;
		if (scan_date(&text, &value) && text == colon) {
			wall = wall ? wall : value;
			end = colon - DATE_LENGTH;
		} else if (start[-1] == '#') { /* -XX:+PrintGCID, whose numbers skip and repeat. */
			end = start - 1;
		} else if (colon - start == 3 && (start[-1] == '.' || start[-1] == ',')) {
			for (start--; start > line && scan_is_digit(start[-1]);)
				start--;
			end = start;
			if (scan_time(&start, NS_PER_SECOND, ":", &value))
				log_stamp_offer(stamp, LOG_CLOCK_UPTIME, value);
		} else {
			break;
		}
	}
	if (wall && stamp->clock)
		stamp->epoch = wall - stamp->time;
	if (wall)
		log_stamp_offer(stamp, LOG_CLOCK_WALL, wall);
	return end;
}

/* The event whose own text is at `text`, and the label of its line. */
static struct log_event stamped_event(const struct cursor *cursor, const char *text,
				      char ret_label[LOG_LABEL_SIZE])
{
	struct log_stamp stamp = { 0 };
	struct log_event event;
	const char *own = read_stamps(cursor->line, text, &stamp);
	const char *earlier = strstr(cursor->line, ": [");

	/* After another thread's text, the carrier's words are those before that. */
	while (earlier && earlier + 2 < text && !scan_is_digit(earlier[-(earlier > cursor->line)]))
		earlier = strstr(earlier + 1, ": [");
	if (earlier && earlier + 2 < text)
		own = read_stamps(cursor->line, earlier + 2, &(struct log_stamp){ 0 });
	event = log_event_new(cursor->reader, LOG_JAVA8, cursor->line, own, stamp);
	log_label(ret_label, cursor->line, own);
	return event;
}

static bool starts_pause(const char *text)
{
	if (scan_word(&text, "[Full GC") || scan_word(&text, "[Pause "))
		return true;
	if (!scan_word(&text, "[GC") || (*text && !strchr(" -0123456789,[", *text)))
		return false;
	return !scan_word(&text, " concurrent") && !scan_word(&text, " Worker") &&
	       !scan_word(&text, " ref-proc");
}

static bool is_dump(const char *text)
{
	return scan_word(&text, "[Class Histogram") || scan_word(&text, "[Heap Dump");
}

static bool may_span_lines(const char *text)
{
	static const char *const names[] = { "[ParNew",		"[ASParNew",	"[DefNew",
					     "[Tenured",	"[Rescan",	"[weak refs",
					     "[scrub ",		"[GC ref-proc", "[Finalize Marking",
					     "[class unloading" };
	const char *rest = text;

	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
		if (scan_word(&rest, names[i]))
			return true;
	if (scan_word(&rest, "[CMS"))
		return *rest != '-' && !scan_word(&rest, " Perm");
	if (scan_word(&rest, "[Unloading"))
		return !scan_word(&rest, " class");
	return starts_pause(text) || is_dump(text);
}

/* The length that stands before `close`, as ", 0.0014 secs". */
static bool read_length(const char *line, const char *close, int64_t *ret)
{
	const char *number = close, *text;

	for (int blanks = 0;
	     number > line && close - number < 32 && (number[-1] != ' ' || ++blanks < 2);)
		number--;
	text = number;
	return scan_time(&text, NS_PER_SECOND, " secs]", ret) ||
	       scan_time(&number, NS_PER_MS, " ms]", ret);
}

static void drop_event(struct cursor *cursor)
{
	struct log_reader *reader = cursor->reader;

	*cursor->event = reader->java8.open[--reader->java8.n_open];
	cursor->event = NULL;
}

/* Up to its cause, or to whatever is nested in it. */
static size_t name_length(const char *name)
{
	size_t length = strcspn(name, "0123456789([],-");

	while (length && name[length - 1] == ' ')
		length--;
	return length;
}

static void start_event(struct cursor *cursor, const char *text)
{
	struct log_reader *reader = cursor->reader;
	struct java8_event event = { .sender = reader->file.sender,
				     .n_before = reader->n_pauses + reader->n_safepoints,
				     .depth = 1,
				     .is_pause = !is_dump(text) };
	const char *first = strchr(text + 1, '[');

	event.pause = stamped_event(cursor, text, event.label);
	log_event_name(&event.pause, text + 1, name_length(text + 1));
	event.pause.file_number = reader->java8.file_number;
	/* Without -XX:+PrintGCCause, only the first thing in a remark tells what it is. */
	event.is_remark = first && scan_word(&first, "[YG occupancy");
	if (!cursor->event && reader->java8.n_open == JAVA8_OPEN_MAX)
		cursor->event = &reader->java8.open[0];
	if (cursor->event)
		log_give_hole(reader, &reader->broken, cursor->event->pause.place);
	else
		cursor->event = &reader->java8.open[reader->java8.n_open++];
	*cursor->event = event;
	cursor->is_new = true;
	cursor->other_brackets = 0;
}

static void open_bracket(struct cursor *cursor, const char *text)
{
	struct java8_event *event = cursor->event;
	bool is_inside = event && (cursor->is_new || event->is_remark);

	if (starts_pause(text) ? !is_inside : !event && is_dump(text)) {
		start_event(cursor, text);
	} else if (event && !cursor->other_brackets && may_span_lines(text)) {
		event->depth += event->depth < DEPTH_MAX;
		event->is_remark &= !starts_pause(text);
	} else {
		cursor->other_brackets++;
	}
}

static void close_bracket(struct cursor *cursor, const char *text)
{
	struct log_reader *reader = cursor->reader;
	struct java8_event *event = cursor->event;
	int64_t length;

	if (cursor->other_brackets) {
		cursor->other_brackets--;
	} else if (!read_length(cursor->line, text, &length)) {
		/* Shenandoah also logs "[Pause Init Mark, start]". */
		if (event && text - cursor->line >= 7 && strncmp(text - 7, ", start", 7) == 0)
			drop_event(cursor);
	} else if (!event) {
		/* At the top of a file, it is the end of one that started in the file before. */
		if (reader->file.is_log && text[-2] == 'c')
			log_give_hole(reader, &reader->broken, reader->place);
	} else if (!--event->depth) {
		event->pause.start = event->pause.stamp.time;
		event->pause.end = event->pause.start + length;
		if (event->is_pause)
			log_give(reader, LOG_PAUSE, &event->pause);
		drop_event(cursor);
	}
}

/* Of several JVMs in one file, the one whose words stand before this line. */
static struct java8_event *find_open_event(struct log_reader *reader, const struct log_line *line)
{
	struct java8_event *found = NULL;
	char label[LOG_LABEL_SIZE];

	if (reader->java8.n_open)
		log_label(label, line->text, line->text + line->length);
	for (size_t i = 0; i < reader->java8.n_open; i++) {
		struct java8_event *event = &reader->java8.open[i];

		if (event->sender == reader->file.sender &&
		    strncmp(label, event->label, strlen(event->label)) == 0 &&
		    (!found || strlen(event->label) > strlen(found->label)))
			found = event;
	}
	return found;
}

/* A JVM starts with a banner, and with -XX:+UseGCLogFileRotation so does each of its files. */
static bool read_banner(struct log_reader *reader, const char *line)
{
	const char *created = strstr(line, "GC log file created "), *number;
	const char *own = strstr(line, "OpenJDK ") ?: strstr(line, "Java HotSpot(TM) ");

	if (created) {
		number = strrchr(created, '.');
		if (number && scan_word(&number, "."))
			(void)scan_whole(&number, &reader->java8.file_number);
		reader->java8.is_rotated = true;
	} else if (own && strstr(own, " JRE (")) {
		struct log_event event =
			log_event_new(reader, LOG_JAVA8, line, own, (struct log_stamp){ 0 });

		if (!reader->java8.is_rotated) {
			reader->java8.file_number = 0;
			log_give(reader, LOG_START, &event);
		}
		reader->java8.is_rotated = false;
		return true;
	}
	return created;
}

/* A line that is no part of a pause. Returns whether it is stamped. */
static bool read_other(struct cursor *cursor)
{
	const char *safepoint = strstr(cursor->line, "Total time for which application");
	const char *text = safepoint ?: strstr(cursor->line, ": [");
	char label[LOG_LABEL_SIZE];
	struct log_event event;

	if (!text)
		return false;
	event = stamped_event(cursor, safepoint ?: text + 2, label);
	if (safepoint && event.stamp.clock)
		(void)java_read_safepoint(cursor->reader, &event, safepoint);
	return event.stamp.clock;
}

bool java8_read(struct log_reader *reader, const struct log_line *line)
{
	struct cursor cursor = { reader, line->text, find_open_event(reader, line), false, 0 };
	bool goes_on = cursor.event;

	for (const char *at = strpbrk(line->text, "[]"); at; at = strpbrk(at + 1, "[]"))
		(*at == '[' ? open_bracket : close_bracket)(&cursor, at);
	if (cursor.is_new && !strstr(line->text, "Total time for"))
		return true;
	return read_other(&cursor) || read_banner(reader, line->text) || goes_on;
}

void java8_end(struct log_reader *reader)
{
	while (reader->java8.n_open) {
		const struct java8_event *event = &reader->java8.open[--reader->java8.n_open];

		if (event->n_before == reader->n_pauses + reader->n_safepoints)
			line_count_add(&reader->foreign, event->pause.place);
		else
			log_give_hole(reader, &reader->broken, event->pause.place);
	}
}
