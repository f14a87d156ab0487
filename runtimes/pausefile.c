#include "runtimes/pausefile.h"

#include "ctl/cli/command.h"
#include "ctl/render/text.h"
#include "proto/name.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define PHASE_SIZE 128

/* Messages quote the file, which may hold any bytes. */
static void format_text(char out[PAUSEFILE_WHY_SIZE], const char *format, va_list args)
{
	char *text = text_vformat(format, args);

	utf8_escape(out, PAUSEFILE_WHY_SIZE, text, strlen(text));
	free(text);
}

int pausefile_fail(struct pausefile *file, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	format_text(file->why, format, args);
	va_end(args);
	return -EINVAL;
}

void pausefile_warn(struct pausefile *file, const char *format, ...)
{
	char text[PAUSEFILE_WHY_SIZE];
	va_list args;

	va_start(args, format);
	format_text(text, format, args);
	va_end(args);
	(void)json_array_append_new(file->warnings, must(json_string(text)));
}

void skipped_report(struct pausefile *file, struct skipped skipped, const char *why)
{
	if (skipped.n == 1)
		pausefile_warn(file, "skipped line %" PRIu64 ": %s", skipped.first, why);
	else if (skipped.n)
		pausefile_warn(file, "skipped %" PRIu64 " lines, from line %" PRIu64 " on: %s",
			       skipped.n, skipped.first, why);
}

uint32_t pausefile_phase(struct pausefile *file, const char *name, size_t length)
{
	const char *last = mmu_phases_name(&file->phases, file->phases.last);
	char text[PHASE_SIZE];

	if (last && strlen(last) == length && memcmp(last, name, length) == 0)
		return file->phases.last;
	utf8_escape(text, sizeof(text), name, length);
	return mmu_phases_number(&file->phases, text);
}

struct pause_run *pausefile_run(struct pausefile *file)
{
	file->runs = must(reallocarray(file->runs, file->n_runs + 1, sizeof(*file->runs)));
	file->runs[file->n_runs] = (struct pause_run){ .from = MMU_LATEST, .to = MMU_EARLIEST };
	return &file->runs[file->n_runs++];
}

void pause_run_cover(struct pause_run *run, int64_t from, int64_t to)
{
	run->from = mmu_min(run->from, from);
	run->to = mmu_max(run->to, to);
}

void pause_run_add(struct pause_run *run, struct mmu_pause pause)
{
	(void)must(mmu_log_add(&run->log, pause) == 0 ? run : NULL);
	pause_run_cover(run, pause.start, pause.end);
}

static int read_lines(struct pausefile *file, struct lines *lines,
		      const struct pause_format *format, void *state)
{
	struct line line = { 0 };
	int r;

	while ((r = lines_next(lines, &line)) > 0) {
		r = format->read(state, &line);
		if (r < 0)
			return r;
	}
	if (r == -EINTR) {
		pausefile_warn(file,
			       "interrupted: these are the figures of the first %" PRIu64 " lines",
			       line.number);
		file->exact = false;
	} else if (r < 0) {
		(void)pausefile_fail(file, "cannot be read: %s", strerror(-r));
		return r;
	}
	return format->finish(state);
}

void pausefile_init(struct pausefile *file)
{
	*file = (struct pausefile){ .exact = true, .warnings = must(json_array()) };
	mmu_phases_init(&file->phases);
}

int pausefile_read(struct pausefile *file, FILE *in)
{
	struct lines *lines = lines_new(in);
	uint64_t csv_votes, jvm_votes;
	void *csv, *jvm;
	int r;

	pausefile_init(file);
	csv = pause_format_csv.open(file, lines, &csv_votes);
	jvm = pause_format_jvm.open(file, lines, &jvm_votes);
	if (lines_compression(lines))
		r = pausefile_fail(file, "is compressed; try: %s FILE | statctl mmu --file -",
				   lines_compression(lines));
	else if (csv_votes > jvm_votes)
		r = read_lines(file, lines, &pause_format_csv, csv);
	else /* Even with no votes: a log may follow a program's own output. */
		r = read_lines(file, lines, &pause_format_jvm, jvm);
	pause_format_csv.close(csv);
	pause_format_jvm.close(jvm);
	lines_free(lines);
	for (size_t i = 0; i < file->n_runs; i++)
		mmu_log_settle(&file->runs[i].log);
	return r;
}

void pausefile_done(struct pausefile *file)
{
	for (size_t i = 0; i < file->n_runs; i++)
		mmu_log_done(&file->runs[i].log);
	free(file->runs);
	mmu_phases_done(&file->phases);
	json_decref(file->warnings);
}
