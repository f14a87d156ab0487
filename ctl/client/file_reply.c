/* ctl/client/file_reply.c: the MMU of files of pauses, as the daemon would give it. */
#include "ctl/client/file_reply.h"

#include "base/memory.h"
#include "base/search.h"
#include "base/units.h"
#include "ctl/cli/interrupt.h"
#include "ctl/client/row.h"
#include "proto/mmu_curve.h"
#include "stats/mmu.h"

#define LISTED_MAX 100000
#define LONGEST_SHOWN 5

struct file_figures {
	uint64_t windows[MMU_WINDOWS_MAX];
	size_t n_windows;
	struct mmu_worst worst[MMU_WINDOWS_MAX];
	size_t worst_run[MMU_WINDOWS_MAX];
	size_t listed_run; /* The one whose windows, taken together, hold the most pause. */
};

static void set(json_t *object, const char *key, json_t *value)
{
	(void)json_object_set_new(object, key, must(value));
}

static json_t *phase_json(const struct pause_runs *file, uint32_t phase)
{
	const char *name = mmu_phases_name(&file->phases, phase);

	return name ? json_string(name) : json_null();
}

static void choose_windows(const struct pause_runs *file, const struct file_query *query,
			   struct file_figures *figures)
{
	const uint64_t *windows = query->n_windows ? query->windows : mmu_usual_windows;
	int64_t longest = NS_PER_SECOND;

	figures->n_windows = query->n_windows ? query->n_windows : MMU_USUAL_WINDOWS;
	if (figures->n_windows > MMU_WINDOWS_MAX)
		figures->n_windows = MMU_WINDOWS_MAX;
	memcpy(figures->windows, windows, figures->n_windows * sizeof(*windows));
	if (!query->curve)
		return;
	for (size_t i = 0; i < file->n_runs; i++)
		longest = mmu_max(longest, file->runs[i].to - file->runs[i].from);
	figures->n_windows = mmu_curve_windows(MMU_CURVE_SHORTEST,
					       (uint64_t)mmu_min(longest, 3600 * NS_PER_SECOND),
					       figures->windows);
}

static void search_runs(const struct pause_runs *file, struct file_figures *figures)
{
	struct mmu_index index = { 0 };
	double worst_score = 0;

	for (size_t i = 0; i < file->n_runs; i++) {
		const struct pause_run *run = &file->runs[i];
		struct mmu_timeline timeline = { .pauses = &run->log };
		double score = 0;

		for (size_t w = 0; w < figures->n_windows; w++) {
			int64_t window = (int64_t)figures->windows[w];
			struct mmu_worst worst = { 0 };

			if (mmu_index_build(&index, &run->log, window, run->from, run->to) < 0 ||
			    mmu_search(timeline, &index, run->from, run->to, &worst) < 0)
				(void)must(NULL);
			score += 1 - mmu_value(worst.paused, window);
			if (worst.paused > figures->worst[w].paused) {
				worst.phase =
					mmu_main_phase(timeline, worst.end - window, worst.end);
				figures->worst[w] = worst;
				figures->worst_run[w] = i;
			}
		}
		if (score > worst_score) {
			worst_score = score;
			figures->listed_run = i;
		}
	}
	mmu_index_done(&index);
}

static json_t *windows_json(const struct pause_runs *file, const struct file_figures *figures)
{
	double values[MMU_WINDOWS_MAX] = { 0 }, bounded[MMU_WINDOWS_MAX];
	json_t *list = must(json_array());

	for (size_t w = 0; w < figures->n_windows; w++)
		values[w] = mmu_value(figures->worst[w].paused, (int64_t)figures->windows[w]);
	mmu_envelope(values, figures->n_windows, bounded);
	for (size_t w = 0; w < figures->n_windows; w++) {
		const struct mmu_worst *worst = &figures->worst[w];
		json_int_t window = (json_int_t)figures->windows[w];
		json_t *entry = must(json_pack("{sIsfsf}", "window_ns", window, "value", values[w],
					       "bmu", bounded[w]));

		set(entry, "worst_at",
		    worst->paused ? json_integer(worst->end - window) : json_null());
		set(entry, "worst_phase", phase_json(file, worst->phase));
		set(entry, "exact", json_boolean(file->is_exact));
		if (file->n_runs > 1)
			set(entry, "worst_run",
			    json_integer((json_int_t)figures->worst_run[w] + 1));
		(void)json_array_append_new(list, entry);
	}
	return list;
}

static int64_t length_of(const struct mmu_pause *pause)
{
	return pause->end - pause->start;
}

static json_t *longest_json(const struct pause_runs *file)
{
	struct {
		const struct mmu_pause *pause;
		size_t run;
	} longest[LONGEST_SHOWN + 1] = { 0 };
	json_t *list = must(json_array());

	for (size_t run = 0; run < file->n_runs; run++)
		for (size_t i = 0; i < file->runs[run].log.n_pauses; i++) {
			const struct mmu_pause *pause = &file->runs[run].log.pauses[i];
			size_t at = LONGEST_SHOWN;

			for (; at && (!longest[at - 1].pause ||
				      length_of(pause) > length_of(longest[at - 1].pause));
			     at--)
				longest[at] = longest[at - 1];
			longest[at].pause = pause;
			longest[at].run = run;
		}
	for (size_t i = 0; i < LONGEST_SHOWN && longest[i].pause; i++) {
		const struct mmu_pause *pause = longest[i].pause;
		json_t *item = must(json_pack("{sIsIso}", "start", (json_int_t)pause->start, "ns",
					      (json_int_t)length_of(pause), "phase",
					      phase_json(file, pause->phase)));

		if (file->n_runs > 1)
			set(item, "run", json_integer((json_int_t)longest[i].run + 1));
		(void)json_array_append_new(list, item);
	}
	return list;
}

static json_t *total_json(const struct pause_runs *file, const struct file_figures *figures)
{
	json_int_t pauses = 0;
	double seconds = 0;
	uint64_t paused = 0;

	for (size_t i = 0; i < file->n_runs; i++) {
		const struct pause_run *run = &file->runs[i];

		pauses += (json_int_t)run->log.n_pauses;
		seconds += (double)(run->to - run->from) / NS_PER_SECOND;
		paused += (uint64_t)mmu_log_paused(&run->log, run->from, run->to);
		if (paused > INT64_MAX)
			paused = INT64_MAX;
	}
	return json_pack("{sfsIsIsbsoso}", "seconds", seconds, "pauses", pauses, "paused_ns",
			 (json_int_t)paused, "exact", file->is_exact, "mmu",
			 windows_json(file, figures), "longest", longest_json(file));
}

static size_t count_longer(const struct mmu_log *log, int64_t length)
{
	size_t n = 0;

	for (size_t i = 0; i < log->n_pauses; i++)
		n += length_of(&log->pauses[i]) > length;
	return n;
}

/* The least length that no more than LISTED_MAX pauses exceed. */
static int64_t listed_length(const struct pause_run *run)
{
	int64_t low = 0, high = 1;

	while (count_longer(&run->log, high) > LISTED_MAX)
		high = high < MMU_LATEST / 16 ? high * 16 : run->to - run->from;
	SEARCH_PAST(low, high, length, count_longer(&run->log, length) > LISTED_MAX);
	return low;
}

/* The longest. Of those that are just as long as the limit, some from all through the run. */
static void list_pauses(json_t *row, const struct pause_runs *file, const struct pause_run *run)
{
	const struct mmu_log *log = &run->log;
	int64_t limit = listed_length(run);
	size_t n_longer = count_longer(log, limit), room = LISTED_MAX - n_longer;
	size_t n_equal = count_longer(log, limit - 1) - n_longer, credit = 0;
	json_t *list = must(json_array());

	for (size_t i = 0; i < log->n_pauses; i++) {
		const struct mmu_pause *pause = &log->pauses[i];
		int64_t length = length_of(pause);

		if (length < limit || (length == limit && (credit += room) < n_equal))
			continue;
		credit -= length == limit ? (room < n_equal ? n_equal : room) : 0;
		(void)json_array_append_new(
			list, must(json_pack("{sIsIsosn}", "start", (json_int_t)pause->start, "end",
					     (json_int_t)pause->end, "phase",
					     phase_json(file, pause->phase), "tid")));
	}
	set(row, "pauses_omitted",
	    json_integer((json_int_t)(log->n_pauses - json_array_size(list))));
	set(row, "pause_list", list);
}

json_t *file_reply(const struct pause_runs *file, const struct file_query *query)
{
	const char *slash = strrchr(query->path, '/');
	struct file_figures figures = { 0 };
	const struct pause_run *run;
	json_t *row = must(json_object());

	choose_windows(file, query, &figures);
	search_runs(file, &figures);
	run = &file->runs[figures.listed_run];
	set(row, "app",
	    row_json_text(strcmp(query->path, "-") ? (slash ? slash + 1 : query->path) : "stdin"));
	set(row, "user", json_null());
	set(row, "over", json_pack("{so}", "total", total_json(file, &figures)));
	set(row, "runs", json_integer((json_int_t)file->n_runs));
	set(row, "run", json_integer((json_int_t)figures.listed_run + 1));
	set(row, "start", json_integer(run->from));
	set(row, "end", json_integer(run->to));
	if (query->pause_list)
		list_pauses(row, file, run);
	return must(json_pack("{sbsfsis[o]sosssO*}", "ok", true, "time", wall_seconds(), "stale", 0,
			      "rows", row, "file", row_json_text(query->path), "format",
			      log_reader_format(file->reader), "warnings", query->warnings));
}
