/*
 * The log of Java 8: stamps, then an event in brackets, which others may nest in and which may run
 * over many lines. It is stamped as it starts, and its length is the last thing in it:
 * The concurrent collectors' threads write into the middle of each other's lines.
 *
 *     0.256: [GC (Allocation Failure) [PSYoungGen: 512K->96K(1024K)] 512K->104K, 0.0014 secs]
 */
#include "runtimes/jvm.h"
#include "runtimes/scan.h"

#define DEPTH_MAX 1000
#define STAMP_CHARACTERS "0123456789.,:+-T# "

/* Returns what follows them. Two threads that log at once may double them. */
static const char *read_stamps(const char *text, struct jvm_stamp *ret)
{
	int64_t wall = 0, time;

	*ret = (struct jvm_stamp){ 0 };
	for (;;) {
		const char *next = text;
		struct decimal number;

		if (scan_date(&next, &time) && *next == ':')
			wall = time;
		else if (*next == '#' && (next++, scan_whole(&next, &time)) && *next == ':')
			; /* -XX:+PrintGCID */
		else if (scan_decimal(&next, &number) && number.exponent < 0 && *next == ':' &&
			 decimal_to_ns(number, SCAN_SECOND, &time))
			*ret = (struct jvm_stamp){ .clock = JVM_CLOCK_UPTIME, .time = time };
		else
			break;
		text = next + strspn(next, ": ");
	}
	if (wall && ret->clock)
		ret->epoch = wall - ret->time;
	if (wall)
		jvm_stamp_offer(ret, JVM_CLOCK_WALL, wall);
	return text;
}

static bool starts_pause(const char *text)
{
	if (scan_word(&text, "[Full GC") || scan_word(&text, "[Pause "))
		return true;
	if (!scan_word(&text, "[GC"))
		return false;
	return !scan_word(&text, " concurrent") && !scan_word(&text, " Worker") &&
	       !scan_word(&text, " ref-proc");
}

/* Up to its cause, or to whatever is nested in it. */
static size_t name_length(const char *name)
{
	size_t length = strcspn(name, "0123456789([],-");

	while (length && name[length - 1] == ' ')
		length--;
	return length;
}

/* The length that stands before `close`, as ", 0.0014 secs". */
static bool read_length(const char *line, const char *close, int64_t *ret)
{
	const char *number = close;
	struct decimal decimal;

	for (int blanks = 0; number > line && (number[-1] != ' ' || ++blanks < 2);)
		number--;
	if (!scan_decimal(&number, &decimal))
		return false;
	if (scan_word(&number, " secs]"))
		return decimal_to_ns(decimal, SCAN_SECOND, ret);
	return scan_word(&number, " ms]") && decimal_to_ns(decimal, SCAN_MS, ret);
}

static void end_event(struct jvm *jvm, const char *line, const char *close)
{
	const struct jvm_event *event = &jvm->event;
	int64_t start = event->stamp.time, length;

	if (read_length(line, close, &length))
		jvm_note_pause(jvm, &jvm->pauses, &event->stamp,
			       (struct mmu_pause){ start, start + length, event->phase }, JVM_NO_ID,
			       event->line);
	/* Shenandoah also logs "[Pause Init Mark, start]". */
	else if (close - line < 5 || strncmp(close - 5, "start", 5) != 0)
		skipped_add(&jvm->broken, event->line);
}

/* Returns what follows the event, or NULL if that goes on in the next line. */
static const char *follow_event(struct jvm *jvm, const char *line, const char *text)
{
	for (text = strpbrk(text, "[]"); text; text = strpbrk(text + 1, "[]")) {
		if (strncmp(text, "[0x", 3) == 0)
			continue; /* A range of addresses, which ends in ')'. */
		jvm->event.depth += *text == '[' ? jvm->event.depth < DEPTH_MAX : -1;
		if (!jvm->event.depth) {
			end_event(jvm, line, text);
			return text + 1;
		}
	}
	return NULL;
}

/* Without -XX:+PrintGCCause, only the first thing in it tells. */
static bool is_remark(const char *event)
{
	const char *first = strchr(event + 1, '[');

	return first && scan_word(&first, "[YG occupancy");
}

static void start_event(struct jvm *jvm, const struct jvm_stamp *stamp, const char *text,
			uint64_t line)
{
	jvm->event = (struct jvm_event){
		.stamp = *stamp,
		.phase = pausefile_phase(jvm->file, text + 1, name_length(text + 1)),
		.line = line,
		.is_remark = is_remark(text),
	};
	jvm_note_stamp(jvm, stamp);
}

/* A pause that starts in mid-line, after its stamps or after another event; or NULL. */
static const char *find_pause(const char *from, struct jvm_stamp *ret)
{
	for (const char *text = strchr(from, '['); text; text = strchr(text + 1, '[')) {
		const char *stamps = text;

		if (!starts_pause(text))
			continue;
		while (stamps > from && strchr(STAMP_CHARACTERS, stamps[-1]))
			stamps--;
		if (read_stamps(stamps + strspn(stamps, ": "), ret) != text)
			*ret = (struct jvm_stamp){ 0 };
		if (ret->clock || (stamps > from && stamps[-1] == ']'))
			return text;
	}
	return NULL;
}

/* Whether text outside any event has the end of one. */
static bool has_stray_end(const char *text)
{
	size_t depth = 0;

	for (const char *at = strpbrk(text, "[]"); at; at = strpbrk(at + 1, "[]")) {
		if (*at == '[')
			depth++;
		else if (depth > 0)
			depth--;
		else if (at - text >= 4 && strncmp(at - 4, "secs", 4) == 0)
			return true;
	}
	return false;
}

static bool is_banner(const char *text)
{
	return scan_word(&text, "CommandLine flags: ") || scan_word(&text, "Memory: ") ||
	       scan_word(&text, "OpenJDK ") || scan_word(&text, "Java HotSpot(TM) ");
}

bool jvm_read_legacy(struct jvm *jvm, const struct line *line)
{
	struct jvm_stamp stamp;
	const char *text = read_stamps(line->text, &stamp), *pause;
	bool is_ours = true;

	if (starts_pause(text) && jvm->event.depth && jvm->event.is_remark) {
		jvm->event.is_remark = false; /* The one young collection inside it. */
		text = follow_event(jvm, line->text, text);
	} else if (starts_pause(text)) {
		if (jvm->event.depth)
			skipped_add(&jvm->broken, jvm->event.line);
		start_event(jvm, &stamp, text, line->number);
		text = follow_event(jvm, line->text, text);
	} else if (jvm->event.depth) {
		text = follow_event(jvm, line->text, text);
	} else if (jvm_read_safepoint(jvm, &stamp, text, line->number) ||
		   (stamp.clock && *text == '[')) {
		jvm_note_stamp(jvm, &stamp);
	} else {
		is_ours = is_banner(text);
	}
	while (text && (pause = find_pause(text, &stamp))) {
		start_event(jvm, &stamp, pause, line->number);
		text = follow_event(jvm, line->text, pause);
		is_ours = true;
	}
	if (text && jvm->n_legacy && jvm->pauses.n && has_stray_end(text))
		skipped_add(&jvm->broken, line->number);
	return is_ours;
}
