/* libclient/report.c: prints the totals at exit, for STATD_REPORT. */
#include "libclient/report.h"

#include "base/sys.h"
#include "libclient/totals.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NAME_WIDTH 40
#define WRITE_WAIT_MS 1000
#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

struct scale {
	const char *unit;
	double step;
	const char *names[6];
};

static const struct scale scales[] = {
	{ "ns", 1000, { "ns", "us", "ms", "s" } },
	{ "bytes", 1024, { "B", "KiB", "MiB", "GiB", "TiB", "PiB" } },
};

/* Control characters in users' text must not reach a terminal. Returns the bytes put. */
static int put_text(FILE *out, const char *text)
{
	int length = 0;

	for (const unsigned char *p = (const unsigned char *)text; *p; p++) {
		if (*p == 0xc2 && p[1] >= 0x80 && p[1] < 0xa0)
			length += fprintf(out, "\\u%04x", *++p);
		else
			length += fprintf(out, *p < ' ' || *p == 0x7f ? "\\x%02x" : "%c", *p);
	}
	return length;
}

/* Whole numbers are exact, and are followed by their scaled form where the unit has one. */
static void put_value(FILE *out, const char *before, struct wide value, const char *unit)
{
	double scaled = wide_to_double(value);

	if (wide_fits(value))
		(void)fprintf(out, "%s%" PRId64, before, (int64_t)value.lo);
	else
		(void)fprintf(out, "%s%.15g", before, scaled);
	if (*unit) {
		(void)fputc(' ', out);
		(void)put_text(out, unit);
	}
	for (const struct scale *scale = scales; scale < scales + LENGTH(scales); scale++) {
		size_t i = 0;

		if (strcmp(unit, scale->unit) != 0)
			continue;
		for (; scaled >= scale->step && i + 1 < LENGTH(scale->names) && scale->names[i + 1];
		     i++)
			scaled /= scale->step;
		if (i)
			(void)fprintf(out, " (%.1f %s)", scaled, scale->names[i]);
	}
}

static void put_samples(FILE *out, const struct total *total)
{
	(void)fprintf(out, "%" PRIu64 " times", total->count);
	if (!total->count)
		return;
	put_value(out, ", sum ", total->sum, total->series->unit);
	put_value(out, ", min ", wide_of_unsigned(total->min), "");
	(void)fprintf(out, ", avg %.1f", wide_to_double(total->sum) / (double)total->count);
	put_value(out, ", max ", wide_of_unsigned(total->max), "");
}

static void put_share(FILE *out, double part, double whole)
{
	if (whole != 0)
		(void)fprintf(out, " (%.1f %%)", 100 * part / whole);
}

static void put_figures(FILE *out, const struct totals *totals, const struct total *total)
{
	const struct total_series *series = total->series;
	struct wide above, below;

	if (series->kind == SHM_SAMPLER || series->kind == SHM_PHASE) {
		put_samples(out, total);
	} else if (series->kind == SHM_STATE) {
		put_value(out, "", total->sum, "ns");
		(void)fprintf(out, ", %" PRIu64 " entries", total->count);
		put_share(out, wide_to_double(total->sum), totals_state_time(totals, total));
	} else if (series->kind == SHM_GAUGE && !total->count) {
		(void)fputs("never set", out);
	} else if (series->kind == SHM_GAUGE && total->is_real) {
		(void)fprintf(out, "%.15g ", total->real);
		(void)put_text(out, series->unit);
	} else if (series->kind != SHM_RATIO) {
		put_value(out, "", total->sum, series->unit);
	}
	if (totals_ratio(totals, total, &above, &below)) {
		if (series->kind == SHM_RATIO)
			put_value(out, "", above, "");
		put_value(out, " of ", below, "");
		put_share(out, wide_to_double(above), wide_to_double(below));
	}
}

static void put_totals(FILE *out, const struct totals *totals)
{
	const char *owner = "";

	for (size_t i = 0; i < totals->count; i++) {
		const struct total *total = &totals->rows[i];
		int width;

		if (!total->series->wanted)
			continue;
		if (strcmp(owner, total->owner) != 0) {
			owner = total->owner;
			(void)put_text(out, owner);
			(void)fputc('\n', out);
		}
		width = fprintf(out, total->series->kind == SHM_STATE ? "  state " : "  ");
		width += put_text(out, total->series->title);
		(void)fprintf(out, "%*s", width < NAME_WIDTH ? NAME_WIDTH - width : 2, "");
		put_figures(out, totals, total);
		(void)fputc('\n', out);
	}
}

static void compose(FILE *out, struct client_process *process)
{
	const char *by = secure_getenv("STATD_REPORT_BY"), *why = NULL;
	uint32_t used = shm_load(&process->header->used);
	void *segment = heap_map(&process->heap, process->header, 0, 0, used);
	struct totals totals = { 0 };

	(void)fputs("statd: totals of ", out);
	(void)put_text(out, process_app(process));
	(void)fprintf(out, ", pid %d\n", (int)getpid());
	if (!segment)
		why = "the segment cannot be mapped";
	else if (totals_read(&totals, segment, used, process->settings.report,
			     by && *by ? by : "process", &why) == 0)
		put_totals(out, &totals);
	if (why)
		(void)fprintf(out, "  none: %s\n", why);
	for (enum shm_drop cause = 0; cause < SHM_DROPS; cause++)
		if (process->header->drops[cause])
			(void)fprintf(out, "  dropped: %" PRIu64 " (%s)\n",
				      (uint64_t)process->header->drops[cause],
				      shm_drop_name(cause));
	totals_free(&totals);
	if (segment)
		sys_unmap(segment, used);
}

/* A closed pipe would raise SIGPIPE, and a full one would hold up the exit. */
static void put_out(const char *text, size_t size)
{
	while (size) {
		struct pollfd error = { .fd = STDERR_FILENO, .events = POLLOUT };
		ssize_t written;

		if (poll(&error, 1, WRITE_WAIT_MS) != 1 || error.revents != POLLOUT)
			return;
		written = sys_write(STDERR_FILENO, text, size < PIPE_BUF ? size : PIPE_BUF);
		if (written <= 0)
			return;
		text += written;
		size -= (size_t)written;
	}
}

void report_print(struct client_process *process)
{
	char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return;
	compose(out, process);
	if (fclose(out) == 0)
		put_out(text, size);
	free(text);
}
