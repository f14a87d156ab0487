/*
 * Tells rotated files that were joined out of order from the runs of a restarted program.
 *
 * Time going back shows one or the other. The pieces are one run if, put in order of time, their
 * collections are numbered in order too. Else each is a run, so that none is laid over another.
 */
#include "ctl/cli/command.h"
#include "runtimes/jvm.h"
#include "runtimes/scan.h"

#include <inttypes.h>
#include <stdlib.h>

#define RUNS_MAX 10000
/* Stamps are in ms, and threads may log a little out of turn. */
#define JITTER (2 * SCAN_MS)
/* Within one run the wall clock stays this close to the uptime, unless it is stepped. */
#define EPOCH_DRIFT (5 * SCAN_SECOND)

static void *grown(void *items, size_t n, size_t *capacity, size_t size)
{
	if (n < *capacity)
		return items;
	*capacity = 2 * *capacity + 64;
	return must(reallocarray(items, *capacity, size));
}

static bool goes_back(const struct jvm_pauses *pauses, const struct jvm_stamp *stamp,
		      uint32_t phase, int64_t id)
{
	size_t before = pauses->last_of_phase[phase];

	return stamp->time < pauses->last.time - JITTER ||
	       (before > pauses->pieces[pauses->n_pieces - 1].first &&
		id < pauses->items[before - 1].id);
}

void jvm_pauses_add(struct jvm_pauses *pauses, const struct jvm_stamp *stamp,
		    struct mmu_pause pause, int64_t id, uint64_t line)
{
	const struct jvm_stamp *last = &pauses->last;
	bool is_other = pauses->n && (stamp->clock != last->clock || stamp->pid != last->pid);

	if (!pauses->n || is_other || pauses->after_banner ||
	    goes_back(pauses, stamp, pause.phase, id)) {
		is_other |= stamp->epoch && last->epoch &&
			    llabs(stamp->epoch - last->epoch) > EPOCH_DRIFT;
		pauses->pieces = grown(pauses->pieces, pauses->n_pieces, &pauses->pieces_capacity,
				       sizeof(*pauses->pieces));
		pauses->pieces[pauses->n_pieces++] =
			(struct jvm_piece){ pauses->n, line, pauses->after_banner, is_other };
	}
	pauses->items = grown(pauses->items, pauses->n, &pauses->capacity, sizeof(*pauses->items));
	pauses->items[pauses->n++] = (struct jvm_pause){ pause, id, pauses->n_pieces - 1 };
	pauses->last_of_phase[pause.phase] = pauses->n;
	pauses->last = *stamp;
	pauses->after_banner = false;
}

void jvm_pauses_clear(struct jvm_pauses *pauses)
{
	free(pauses->items);
	free(pauses->pieces);
	memset(pauses, 0, sizeof(*pauses));
}

static int compare_ends(const void *left, const void *right)
{
	const struct jvm_pause *a = left, *b = right;

	if (a->pause.end != b->pause.end)
		return a->pause.end < b->pause.end ? -1 : 1;
	if (a->id != b->id)
		return a->id < b->id ? -1 : 1;
	return (a->pause.phase > b->pause.phase) - (a->pause.phase < b->pause.phase);
}

/* The same line twice, as when files overlap. */
static bool repeats(const struct jvm_pause *a, const struct jvm_pause *b)
{
	return (a->id != JVM_NO_ID || a->piece != b->piece) && a->pause.start == b->pause.start &&
	       compare_ends(a, b) == 0;
}

/* Only ZGC's Mark End is tried again within a collection. */
static bool may_recur(const struct pausefile *file, uint32_t phase)
{
	const char *name = mmu_phases_name(&file->phases, phase);

	return name && strstr(name, "Mark End");
}

/* The pauses are by time. */
static bool ids_are_in_order(struct jvm_pauses *pauses, const struct pausefile *file)
{
	memset(pauses->last_of_phase, 0, sizeof(pauses->last_of_phase));
	for (size_t i = 0; i < pauses->n; i++) {
		const struct jvm_pause *item = &pauses->items[i], *before;
		size_t *last = &pauses->last_of_phase[item->pause.phase];

		before = *last ? &pauses->items[*last - 1] : NULL;
		*last = i + 1;
		if (!before || item->id > before->id || repeats(item, before))
			continue;
		if (item->id < before->id ||
		    (item->piece != before->piece && !may_recur(file, item->pause.phase)))
			return false;
	}
	return true;
}

/* With no numbers to go by, dates show that the pieces belong together; failing those, each must
 * have a stretch of time to itself. */
static bool pieces_are_apart(const struct jvm_pauses *pauses)
{
	size_t changes = 0;

	if (pauses->last.epoch || pauses->last.clock == JVM_CLOCK_WALL)
		return true;
	for (size_t i = 1; i < pauses->n; i++)
		changes += pauses->items[i].piece != pauses->items[i - 1].piece;
	return changes < pauses->n_pieces;
}

static bool is_one_run(struct jvm_pauses *pauses, const struct pausefile *file)
{
	size_t n_banners = 0;

	if (pauses->n_pieces == 1)
		return true;
	for (size_t i = 0; i < pauses->n_pieces; i++) {
		n_banners += pauses->pieces[i].after_banner;
		if (pauses->pieces[i].is_other_process || n_banners > 1)
			return false;
	}
	qsort(pauses->items, pauses->n, sizeof(*pauses->items), compare_ends);
	return pauses->items[0].id == JVM_NO_ID ? pieces_are_apart(pauses)
						: ids_are_in_order(pauses, file);
}

static int split_into_runs(struct jvm_pauses *pauses, struct pausefile *file, bool is_sure)
{
	if (pauses->n_pieces > RUNS_MAX)
		return pausefile_fail(file,
				      "line %" PRIu64
				      ": time goes back, and the lines are not those of "
				      "one run; give each run of the JVM a file of its own",
				      pauses->pieces[1].line);
	for (size_t i = 0; i < pauses->n_pieces; i++)
		(void)pausefile_run(file);
	for (size_t i = 0; i < pauses->n; i++)
		pause_run_add(&file->runs[pauses->items[i].piece], pauses->items[i].pause);
	pausefile_warn(file,
		       "the log has %zu %s, the second from line %" PRIu64
		       "; each window shows the worst of them",
		       pauses->n_pieces, is_sure ? "runs" : "runs, or parts of runs",
		       pauses->pieces[1].line);
	/* Two parts of one run may have had a worse window across the gap between them. */
	file->exact &= is_sure;
	return 0;
}

/* Whether every piece but the first shows that a JVM started with it. */
static bool pieces_are_restarts(const struct jvm_pauses *pauses)
{
	for (size_t i = 1; i < pauses->n_pieces; i++) {
		const struct jvm_piece *piece = &pauses->pieces[i];

		if (!piece->after_banner && !piece->is_other_process &&
		    pauses->items[piece->first].id != 0)
			return false;
	}
	return true;
}

int jvm_pauses_to_runs(struct jvm_pauses *pauses, struct pausefile *file)
{
	bool is_sure = pieces_are_restarts(pauses); /* Before they are sorted. */
	struct pause_run *run;

	if (!is_one_run(pauses, file))
		return split_into_runs(pauses, file, is_sure);
	run = pausefile_run(file);
	for (size_t i = 0; i < pauses->n; i++)
		if (!i || !repeats(&pauses->items[i], &pauses->items[i - 1]))
			pause_run_add(run, pauses->items[i].pause);
	return 0;
}
