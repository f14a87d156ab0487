/*
 * runtimes/runs.c: joins the pieces of a log into runs.
 *
 * Pieces whose stamps name the same host, pid and start time form a group. A group is one run if,
 * put in order of time, its collections are in order too: its files were only joined out of order.
 * Else each piece is a run, so that none is laid over another.
 */
#include "base/memory.h"
#include "base/units.h"
#include "runtimes/holes.h"
#include "runtimes/pieces.h"

#include <inttypes.h>
#include <stdlib.h>

#define RUNS_MAX 10000
/* Within one run the wall clock stays this close to the uptime, unless it is stepped. */
#define EPOCH_DRIFT (5 * NS_PER_SECOND)
#define HOLES_NAMED 3

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* The items of one group or run. */
struct item_range {
	struct log_item *items;
	size_t n;
};

struct joining {
	struct pause_runs *runs;
	struct log_piece *pieces;
	size_t n_pieces;
	struct log_place second_run;
	bool is_sure; /* That no two runs are parts of one. */
	size_t n_with_holes;
};

static void add_pause(struct pause_run *run, struct mmu_pause pause)
{
	(void)must(mmu_log_add(&run->log, pause) == 0 ? run : NULL);
	run->from = mmu_min(run->from, pause.start);
	run->to = mmu_max(run->to, pause.end);
}

static void add_run(struct pause_runs *runs, struct pause_run *run)
{
	if (!run->log.n_pauses)
		return;
	mmu_log_settle(&run->log);
	runs->runs = must(reallocarray(runs->runs, runs->n_runs + 1, sizeof(*run)));
	runs->runs[runs->n_runs++] = *run;
	run->log = (struct mmu_log){ 0 };
}

static void take(void *context, const struct log_event *event)
{
	struct pause_runs *runs = context;

	if (event->type == LOG_HOLE)
		runs->is_exact = false;
	else if (event->format == LOG_CSV)
		add_pause(&runs->table,
			  (struct mmu_pause){ event->start, event->end,
					      mmu_phases_number(&runs->phases, event->name) });
	else
		pieces_take(runs, event);
}

void pause_runs_init(struct pause_runs *runs, bool no_safepoints)
{
	*runs = (struct pause_runs){ .is_exact = true,
				     .table = { .from = MMU_LATEST, .to = MMU_EARLIEST } };
	mmu_phases_init(&runs->phases);
	runs->reader = log_reader_new((struct log_reader_options){
		.take = take, .context = runs, .no_safepoints = no_safepoints });
}

void pause_runs_done(struct pause_runs *runs)
{
	for (size_t i = 0; i < runs->n_runs; i++)
		mmu_log_done(&runs->runs[i].log);
	free(runs->runs);
	mmu_log_done(&runs->table.log);
	buffer_done(&runs->items);
	buffer_done(&runs->pieces);
	buffer_done(&runs->starts);
	mmu_phases_done(&runs->phases);
	log_reader_free(runs->reader);
}

/* The same line twice comes out side by side. */
static int compare_contents(const struct log_item *a, const struct log_item *b)
{
	return COMPARE(a->time, b->time)		      ?: COMPARE(a->type, b->type)
	       ?: COMPARE(a->collection.id, b->collection.id) ?: COMPARE(a->start, b->start)
	       ?: COMPARE(a->phase, b->phase) ?: COMPARE(a->collection.needs, b->collection.needs);
}

static int by_contents(const void *left, const void *right)
{
	const struct log_item *a = left, *b = right;

	return compare_contents(a, b) ?: COMPARE(a->order, b->order);
}

static int by_time(const void *left, const void *right)
{
	const struct log_item *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->order, b->order);
}

static int by_piece(const void *left, const void *right)
{
	const struct log_item *a = left, *b = right;

	return COMPARE(a->piece, b->piece) ?: COMPARE(a->order, b->order);
}

static int by_group(const void *left, const void *right, void *context)
{
	const struct log_item *a = left, *b = right;
	const struct log_piece *pieces = context;

	return COMPARE(pieces[a->piece].group, pieces[b->piece].group)
		       ?: COMPARE(a->order, b->order);
}

/* Whether the item is a line that was read before, as when files overlap. They are by contents. */
static bool repeats(struct item_range range, size_t i)
{
	const struct log_item *item = &range.items[i];

	return i && compare_contents(item, item - 1) == 0 &&
	       (item->piece != item[-1].piece || item->collection.id != LOG_NO_ID);
}

/* It starts only once. Pauses with numbers must be in their order; without, each piece needs a time
 * to itself. */
static bool is_one_run(const struct joining *joining, struct item_range group, size_t n_pieces)
{
	int64_t *last_ids = must(calloc(MMU_PHASES_MAX + 1, sizeof(*last_ids))); /* Plus 1. */
	const struct log_item *before = NULL;
	bool has_ids = false, is_in_order = true;
	size_t changes = 0;

	for (size_t i = 0; i < group.n; i++) {
		const struct log_item *item = &group.items[i];

		if (item->type == LOG_COLLECTION || repeats(group, i))
			continue;
		if (before && item->piece != before->piece) {
			const struct log_piece *piece = &joining->pieces[item->piece];

			changes++;
			is_in_order &= !piece->is_start ||
				       piece->first_time <= group.items[0].time ||
				       item->collection.id != LOG_NO_ID;
		}
		before = item;
		if (item->collection.id == LOG_NO_ID)
			continue;
		has_ids = true;
		is_in_order &=
			item->collection.id + item->collection.may_recur >= last_ids[item->phase];
		last_ids[item->phase] = item->collection.id + 1;
	}
	free(last_ids);
	return is_in_order && (has_ids || changes < n_pieces);
}

static void find_holes(struct joining *joining, struct item_range run)
{
	const struct log_piece *piece = &joining->pieces[run.items[0].piece];
	struct log_reader *reader = joining->runs->reader;
	int file_number = -1, missing_file = -1;
	struct holes holes = { 0 };

	for (const struct log_item *item = run.items; item < run.items + run.n; item++) {
		holes_note(&holes, &item->collection, item->type == LOG_PAUSE, item->time);
		if (item->type != LOG_PAUSE)
			continue;
		if (file_number >= 0 && item->file_number && item->file_number != file_number &&
		    item->file_number != file_number + 1)
			missing_file = file_number + 1;
		file_number = item->file_number;
	}
	holes_finish(&holes);
	if (!holes.n_missing && missing_file < 0)
		return;
	joining->runs->is_exact = false;
	if (joining->n_with_holes++ >= HOLES_NAMED)
		return;
	if (holes.n_missing)
		log_warn(reader,
			 "the log has a hole: it lacks pauses of %" PRIu64
			 " collection%s, from number %" PRId64 " on",
			 holes.n_missing, holes.n_missing == 1 ? "" : "s",
			 holes.first_missing + (piece->format == LOG_GO));
	else
		log_warn(reader, "the log has a hole: its rotated file number %d is missing",
			 missing_file);
}

/* A safepoint takes the place of the pauses that it held, and the name of the longest. */
static void absorb_pauses(const struct mmu_phases *phases, struct item_range run, size_t at)
{
	struct log_item *safepoint = &run.items[at];
	const char *operation = mmu_phases_name(phases, safepoint->phase) ?: "";
	int64_t longest = -1;

	while (at-- > 0 && run.items[at].type != LOG_SAFEPOINT) {
		struct log_item *pause = &run.items[at];

		if (pause->type != LOG_PAUSE ||
		    !safepoint_holds(operation, safepoint->start, safepoint->end, pause->start,
				     pause->end))
			continue;
		pause->type = LOG_COLLECTION;
		if (pause->end - pause->start > longest) {
			longest = pause->end - pause->start;
			safepoint->phase = pause->phase;
		}
	}
}

/* The items are in the order that they were logged. */
static void make_run(struct joining *joining, struct item_range range)
{
	struct pause_run run = { .from = MMU_LATEST, .to = MMU_EARLIEST };
	struct pause_runs *runs = joining->runs;
	struct log_span last = { 0 };

	find_holes(joining, range);
	for (size_t i = 0; i < range.n; i++)
		if (range.items[i].type == LOG_SAFEPOINT)
			absorb_pauses(&runs->phases, range, i);
	for (struct log_item *item = range.items; item < range.items + range.n; item++) {
		if (item->type == LOG_COLLECTION)
			continue;
		pause_place_after(&last, &item->start, &item->end, MMU_LATEST);
		add_pause(&run, (struct mmu_pause){ item->start, item->end, item->phase });
	}
	if (runs->n_runs == 1 && run.log.n_pauses)
		joining->second_run = joining->pieces[range.items[0].piece].place;
	add_run(runs, &run);
}

/* Two that ran at once, with other words before their lines or other numbers in them. */
static bool are_two_processes(const struct log_piece *a, const struct log_piece *b)
{
	bool has_ids = a->first_id != LOG_NO_ID && b->first_id != LOG_NO_ID;

	return a->first_time <= b->stamp.time && b->first_time <= a->stamp.time &&
	       (a->stamp.prefix != b->stamp.prefix ||
		(has_ids && (a->newest_id < b->first_id || b->newest_id < a->first_id)));
}

static void make_run_of_each_piece(struct joining *joining, struct item_range group)
{
	qsort(group.items, group.n, sizeof(*group.items), by_piece);
	joining->is_sure &= !(joining->runs->has_guessed && joining->runs->has_gone_back);
	for (size_t first = 0, end = 0; first < group.n; first = end) {
		const struct log_piece *piece = &joining->pieces[group.items[first].piece];

		while (end < group.n && group.items[end].piece == group.items[first].piece)
			end++;
		for (const struct log_piece *other = joining->pieces;
		     joining->is_sure && piece->has_pause && !piece->is_start && other < piece;
		     other++)
			joining->is_sure = other->group != piece->group || !other->has_pause ||
					   are_two_processes(other, piece);
		make_run(joining, (struct item_range){ &group.items[first], end - first });
	}
}

static int join_group(struct joining *joining, struct item_range group, size_t n_pieces)
{
	size_t n = 0;

	if (n_pieces == 1) {
		make_run(joining, group);
		return 0;
	}
	qsort(group.items, group.n, sizeof(*group.items), by_contents);
	if (!is_one_run(joining, group, n_pieces)) {
		if (joining->runs->n_runs + n_pieces > RUNS_MAX)
			return -1;
		make_run_of_each_piece(joining, group);
		return 0;
	}
	/* From the back, since repeats() looks at the one before. */
	for (size_t i = group.n; i-- > 0;)
		if (!repeats(group, i))
			group.items[group.n - ++n] = group.items[i];
	group = (struct item_range){ group.items + group.n - n, n };
	qsort(group.items, group.n, sizeof(*group.items), by_time);
	make_run(joining, group);
	return 0;
}

static bool may_be_one_process(const struct log_piece *a, const struct log_piece *b)
{
	return a->format == b->format && a->stamp.clock == b->stamp.clock &&
	       a->stamp.host == b->stamp.host &&
	       (a->stamp.pid == b->stamp.pid || !a->stamp.pid || !b->stamp.pid) &&
	       (!a->stamp.epoch || !b->stamp.epoch ||
		llabs(a->stamp.epoch - b->stamp.epoch) <= EPOCH_DRIFT);
}

/* Gives each piece its group. Returns how many pieces each has, or NULL past the limit. */
static size_t *group_pieces(struct joining *joining)
{
	const struct log_piece **leaders = must(calloc(RUNS_MAX, sizeof(void *)));
	size_t *sizes = must(calloc(RUNS_MAX, sizeof(*sizes)));

	for (struct log_piece *piece = joining->pieces; piece < joining->pieces + joining->n_pieces;
	     piece++) {
		uint32_t group = 0;

		while (group < RUNS_MAX && leaders[group] &&
		       !may_be_one_process(leaders[group], piece))
			group++;
		if (group == RUNS_MAX) {
			free(sizes);
			sizes = NULL;
			break;
		}
		if (!leaders[group] || piece->has_pause)
			leaders[group] = piece;
		piece->group = group;
		sizes[group]++;
	}
	free(leaders);
	return sizes;
}

static int join_pieces(struct joining *joining)
{
	struct log_item *items = BUFFER_ITEMS(&joining->runs->items, struct log_item);
	size_t n = BUFFER_COUNT(&joining->runs->items, struct log_item);
	size_t *sizes = group_pieces(joining);
	int r = sizes ? 0 : -1;

	if (sizes && sizes[1])
		qsort_r(items, n, sizeof(*items), by_group, joining->pieces);
	for (size_t first = 0, end = 0; r == 0 && first < n; first = end) {
		uint32_t group = joining->pieces[items[first].piece].group;

		while (end < n && joining->pieces[items[end].piece].group == group)
			end++;
		r = join_group(joining, (struct item_range){ &items[first], end - first },
			       sizes[group]);
	}
	free(sizes);
	return r;
}

int pause_runs_finish(struct pause_runs *runs)
{
	struct joining joining = { .runs = runs,
				   .pieces = BUFFER_ITEMS(&runs->pieces, struct log_piece),
				   .n_pieces = BUFFER_COUNT(&runs->pieces, struct log_piece),
				   .is_sure = true };
	int r = log_reader_finish(runs->reader);

	if (r < 0)
		return r;
	add_run(runs, &runs->table);
	if (joining.n_pieces && join_pieces(&joining) < 0)
		return log_fail(
			runs->reader,
			"%s: the lines are of more than %d runs, or parts of runs; give each "
			"run a file of its own",
			log_where(runs->reader, joining.pieces[1].place), RUNS_MAX);
	if (runs->n_runs == 1 && joining.n_pieces)
		log_reader_cover(runs->reader, joining.pieces[runs->newest_piece].stamp.clock,
				 &runs->runs[0].from, &runs->runs[0].to);
	if (runs->n_runs > 1)
		log_warn(runs->reader,
			 "the log has %zu %s, the second from %s; each window shows the worst of "
			 "them",
			 runs->n_runs, joining.is_sure ? "runs" : "runs, or parts of runs",
			 log_where(runs->reader, joining.second_run));
	/* Two parts of one run may have had a worse window across the gap between them. */
	runs->is_exact &= joining.is_sure;
	return 0;
}
