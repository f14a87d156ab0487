/*
 * Unified logging: decorators in brackets, then a message. A pause's result is logged as it ends:
 *
 *     [0.207s][info][gc] GC(0) Pause Young (G1 Evacuation Pause) 14M->12M(128M) 7.033ms
 *
 * Its start line, if there is one, lacks the length and is passed over.
 */
#include "runtimes/jvm.h"
#include "runtimes/scan.h"

/* More ms than this are the time since 1970, not since the start: it is 15 years. */
#define WALL_MIN (INT64_C(500000000) * SCAN_SECOND)
#define DECORATOR_MAX 300
#define PREFIX_MAX 300 /* Of what a log collector puts before the line. */

struct decorators {
	struct jvm_stamp stamp;
	int64_t wall;
	int64_t numbers[2]; /* The pid and the tid; one alone could be either. */
	size_t n_numbers;
};

static bool ends_decorator(const char *text, const char *unit)
{
	return scan_word(&text, unit) && *scan_past_blanks(text) == ']';
}

static void read_decorator(const char *text, struct decorators *found)
{
	struct decimal number;
	int64_t time;

	if (!scan_is_digit(*text))
		return;
	if (scan_date(&text, &time)) {
		found->wall = time;
	} else if (!scan_decimal(&text, &number)) {
		return;
	} else if (ends_decorator(text, "s") && decimal_to_ns(number, SCAN_SECOND, &time)) {
		jvm_stamp_offer(&found->stamp, JVM_CLOCK_UPTIME, time);
	} else if (ends_decorator(text, "ms") && decimal_to_ns(number, SCAN_MS, &time)) {
		if (time >= WALL_MIN)
			found->wall = time;
		else
			jvm_stamp_offer(&found->stamp, JVM_CLOCK_UPTIME, time);
	} else if (ends_decorator(text, "ns") && decimal_to_ns(number, 1, &time)) {
		/* Of timenanos and uptimenanos, the second is the one that people can place. */
		found->stamp = (struct jvm_stamp){ .clock = JVM_CLOCK_NANOS, .time = time };
	} else if (ends_decorator(text, "") && found->n_numbers < 2) {
		(void)decimal_to_ns(number, 1, &found->numbers[found->n_numbers++]);
	}
}

/* Returns the message. */
static const char *read_decorators(const char *text, struct jvm_stamp *ret)
{
	struct decorators found = { 0 };

	while (*text == '[') {
		const char *end = text + 1;

		while (*end && *end != ']' && end - text < DECORATOR_MAX)
			end++;
		if (*end != ']')
			break;
		read_decorator(scan_past_blanks(text + 1), &found);
		text = end + 1;
	}
	if (found.wall && found.stamp.clock)
		found.stamp.epoch = found.wall - found.stamp.time;
	if (found.wall)
		jvm_stamp_offer(&found.stamp, JVM_CLOCK_WALL, found.wall);
	found.stamp.pid = found.n_numbers == 2 ? found.numbers[0] : 0;
	*ret = found.stamp;
	return text + (*text == ' ');
}

/* Looks past whatever stands before the decorators, such as the journal's own stamp. */
static const char *find_message(const char *text, struct jvm_stamp *ret)
{
	const char *first = read_decorators(text, ret);

	for (const char *next = strchr(first, '['); !ret->clock && next && next - text < PREFIX_MAX;
	     next = strchr(next + 1, '[')) {
		const char *message = read_decorators(next, ret);

		if (ret->clock)
			return message;
	}
	return first;
}

/* The length that the message ends with, as " 7.033ms". */
static bool read_length(const char *message, const char *end, int64_t *ret)
{
	const char *number = end - strlen("ms");
	struct decimal decimal;

	if (end - message < 4 || strcmp(number, "ms") != 0)
		return false;
	number -= number[-1] == ' ';
	while (number > message && number[-1] != ' ')
		number--;
	return scan_decimal(&number, &decimal) && strcmp(scan_past_blanks(number), "ms") == 0 &&
	       decimal_to_ns(decimal, SCAN_MS, ret);
}

/* Up to its cause, or to the sizes or the length. */
static size_t name_length(const char *name)
{
	const char *end = name;

	while (*end && !(*end == ' ' && (end[1] == '(' || end[1] == ' ' || scan_is_digit(end[1]))))
		end++;
	return (size_t)(end - name);
}

/* Generational ZGC puts "y: ", "Y: " or "O: " first. */
static bool is_pause(const char *text)
{
	if (*text && text[1] == ':' && text[2] == ' ')
		text += 3;
	return scan_word(&text, "Pause ");
}

static bool is_stall(const char *text)
{
	return scan_word(&text, "Allocation Stall (") || scan_word(&text, "Relocation Stall (");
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

static void read_cycle(struct jvm *jvm, const struct line *line, const struct jvm_stamp *stamp,
		       const char *message, int64_t id)
{
	struct mmu_pause pause = { .end = stamp->time };
	int64_t length;

	jvm->n_cycles++;
	if (is_pause(message) && read_length(message, line->text + line->length, &length)) {
		pause.start = pause.end - length;
		pause.phase = pausefile_phase(jvm->file, message, name_length(message));
		jvm_note_pause(jvm, &jvm->pauses, stamp, pause, id, line->number);
	} else if (line->is_cut) {
		skipped_add(&jvm->foreign, line->number);
	} else if (is_pause(message) && strstr(message, "->")) {
		skipped_add(&jvm->broken, line->number);
	}
}

bool jvm_read_unified(struct jvm *jvm, const struct line *line)
{
	struct jvm_stamp stamp;
	const char *message = find_message(scan_past_blanks(line->text), &stamp);
	int64_t id;

	jvm_note_stamp(jvm, &stamp);
	message = scan_past_blanks(message);
	if (scan_word(&message, "GC(") && scan_whole(&message, &id) && scan_word(&message, ") "))
		read_cycle(jvm, line, &stamp, message, id);
	else if (is_banner(message))
		jvm->pauses.after_banner = jvm->safepoints.after_banner = true;
	else if (is_stall(message))
		jvm->n_stalls++;
	else if (!stamp.clock || line->is_cut)
		return stamp.clock && jvm_read_safepoint(jvm, &stamp, message, line->number);
	else
		(void)jvm_read_safepoint(jvm, &stamp, message, line->number);
	return true;
}
