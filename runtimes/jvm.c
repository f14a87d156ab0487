/* A HotSpot log, in the unified style of Java 9 on or in that of Java 8. */
#include "runtimes/jvm.h"

#include "ctl/cli/command.h"
#include "ctl/render/text.h"
#include "runtimes/scan.h"

#include <inttypes.h>
#include <stdlib.h>

#define UNIFIED_FLAG "-Xlog:gc*:file=gc.log:uptimenanos,tags"

void jvm_stamp_offer(struct jvm_stamp *stamp, enum jvm_clock clock, int64_t time)
{
	if (clock <= stamp->clock)
		return;
	stamp->clock = clock;
	stamp->time = time;
}

void jvm_note_stamp(struct jvm *jvm, const struct jvm_stamp *stamp)
{
	if (!stamp->clock)
		return;
	if (stamp->clock != jvm->clock) {
		/* Half a first line may have lost the decorator that the others are read by. */
		if (jvm->pauses.n == 1 && jvm->pauses.pieces[0].line == 1) {
			jvm_pauses_clear(&jvm->pauses);
			skipped_add(&jvm->foreign, 1);
		}
		jvm->clock = stamp->clock;
		jvm->from = jvm->to = stamp->time;
	}
	jvm->from = mmu_min(jvm->from, stamp->time);
	jvm->to = mmu_max(jvm->to, stamp->time);
}

void jvm_note_pause(struct jvm *jvm, struct jvm_pauses *list, const struct jvm_stamp *stamp,
		    struct mmu_pause pause, int64_t id, uint64_t line)
{
	if (!stamp->clock)
		skipped_add(&jvm->unstamped, line);
	else if (pause.start < -SCAN_MAX || pause.end > SCAN_MAX)
		skipped_add(&jvm->broken, line);
	else
		jvm_pauses_add(list, stamp, pause, id, line);
}

bool jvm_read_safepoint(struct jvm *jvm, const struct jvm_stamp *stamp, const char *message,
			uint64_t line)
{
	const char *name = "Safepoint", *number, *unit = " seconds";
	size_t length = strlen(name);
	struct decimal decimal;
	int64_t ns;

	if (scan_word(&message, "Safepoint \"")) {
		name = message;
		length = strcspn(name, "\"");
		number = strstr(message, "Total: ");
		number = number ? number + strlen("Total: ") : "";
		unit = " ns";
	} else if (scan_word(&message, "Total time for which application threads were stopped: ")) {
		number = message;
	} else {
		return false;
	}
	if (!jvm->pauses.n && stamp->clock && scan_decimal(&number, &decimal) &&
	    scan_word(&number, unit) && decimal_to_ns(decimal, scan_unit(unit + 1), &ns))
		jvm_note_pause(jvm, &jvm->safepoints, stamp,
			       (struct mmu_pause){ stamp->time - ns, stamp->time,
						   pausefile_phase(jvm->file, name, length) },
			       JVM_NO_ID, line);
	return true;
}

/* A log that was pasted from a page has no-break spaces, and one from a terminal its colours. */
static void clean(struct line *line)
{
	char *out = strpbrk(line->text, "\xc2\033");

	for (const char *in = out; in && *in;) {
		if (scan_word(&in, "\xc2\xa0")) {
			*out++ = ' ';
		} else if (scan_word(&in, "\033[")) {
			in += strspn(in, "0123456789;");
			in += *in != '\0';
		} else {
			*out++ = *in++;
		}
	}
	if (out)
		line->length = (size_t)(out - line->text);
	while (line->length && strchr(" \t", line->text[line->length - 1]))
		line->length--;
	line->text[line->length] = '\0';
}

static int read_jvm(void *state, struct line *line)
{
	struct jvm *jvm = state;

	clean(line);
	if (!line->length)
		return 0;
	if (!jvm->event.depth && jvm_read_unified(jvm, line))
		jvm->n_unified++;
	else if (jvm_read_legacy(jvm, line))
		jvm->n_legacy++;
	else if (!jvm->n_legacy || line->is_cut) /* Java 8 has many lines with no mark at all. */
		skipped_add(&jvm->foreign, line->number);
	return 0;
}

static int explain_no_pauses(struct jvm *jvm)
{
	bool is_legacy = jvm->n_legacy > jvm->n_unified;

	if (jvm->unstamped.n)
		return pausefile_fail(
			jvm->file,
			"its pauses have no time stamps (line %" PRIu64 "); run java with %s",
			jvm->unstamped.first, is_legacy ? "-XX:+PrintGCTimeStamps" : UNIFIED_FLAG);
	if (jvm->n_cycles)
		return pausefile_fail(
			jvm->file,
			"shows collections, but no line that gives the length of a pause; "
			"run java with -Xlog:gc* (or -Xlog:gc,gc+phases)");
	if (jvm->n_unified || jvm->n_legacy)
		return pausefile_fail(
			jvm->file,
			"has no pauses, so there is no MMU to give: the program never "
			"collected, or java lacked %s",
			is_legacy ? "-Xloggc:gc.log" : "-Xlog:gc*");
	if (!jvm->foreign.n)
		return pausefile_fail(jvm->file, "is empty: it has no pauses");
	return pausefile_fail(jvm->file,
			      "has no pauses: expected CSV with the columns start,end or "
			      "start,duration, or the log of java -Xlog:gc*");
}

static int finish_jvm(void *state)
{
	struct jvm *jvm = state;
	struct jvm_pauses *pauses = jvm->pauses.n ? &jvm->pauses : &jvm->safepoints;
	struct pausefile *file = jvm->file;
	int r;

	file->format = jvm->n_legacy > jvm->n_unified ? "java8" : "java";
	if (!jvm->pauses.n && (!jvm->safepoints.n || jvm->unstamped.n))
		return explain_no_pauses(jvm);
	if (!jvm->pauses.n)
		pausefile_warn(file, "there are no GC pause lines (-Xlog:gc* adds them), so its "
				     "safepoints are taken as the pauses");
	r = jvm_pauses_to_runs(pauses, file);
	if (r < 0)
		return r;
	if (file->n_runs == 1 && jvm->clock == pauses->last.clock)
		pause_run_cover(&file->runs[0], jvm->from, jvm->to);
	if (jvm->event.depth)
		skipped_add(&jvm->foreign, jvm->event.line);
	/* The first line may lack its stamp only because the log starts in the middle of it. */
	if (jvm->unstamped.n == 1 && jvm->unstamped.first == 1) {
		jvm->foreign = (struct skipped){ jvm->foreign.n + 1, 1 };
		jvm->unstamped.n = 0;
	}
	skipped_report(file, jvm->foreign, "cut short, or not from the JVM's log");
	skipped_report(file, jvm->unstamped, "a pause with no time stamp");
	skipped_report(file, jvm->broken, "a pause whose length cannot be read");
	file->exact &= !jvm->unstamped.n && !jvm->broken.n;
	if (jvm->n_stalls)
		pausefile_warn(file,
			       "the log has %" PRIu64
			       " allocation or relocation stall%s; a stall stops "
			       "one thread, so it is no pause here",
			       jvm->n_stalls, text_plural((double)jvm->n_stalls));
	return 0;
}

static void close_jvm(void *state)
{
	struct jvm *jvm = state;

	jvm_pauses_clear(&jvm->pauses);
	jvm_pauses_clear(&jvm->safepoints);
	free(jvm);
}

static struct jvm *jvm_new(struct pausefile *file)
{
	struct jvm *jvm = must(calloc(1, sizeof(*jvm)));

	jvm->file = file;
	return jvm;
}

static void *open_jvm(struct pausefile *file, const struct lines *head, uint64_t *ret_votes)
{
	struct lines *lines = lines_head(head);
	struct pausefile scratch;
	struct jvm *trial = jvm_new(&scratch);
	struct line line;

	pausefile_init(&scratch);
	while (lines_next(lines, &line) > 0)
		(void)read_jvm(trial, &line);
	*ret_votes = trial->n_unified + trial->n_legacy;
	close_jvm(trial);
	pausefile_done(&scratch);
	lines_free(lines);
	return jvm_new(file);
}

const struct pause_format pause_format_jvm = { open_jvm, read_jvm, finish_jvm, close_jvm };
