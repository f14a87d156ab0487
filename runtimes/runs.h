/* runtimes/runs.h: sorts the pauses of some files into the runs of the programs that logged them.
 */
#pragma once

#include "base/buffer.h"
#include "runtimes/reader.h"
#include "stats/mmu_log.h"
#include "stats/mmu_phases.h"

/* One life of a program. Its times mean nothing beside those of another. */
struct pause_run {
	struct mmu_log log;
	int64_t from, to; /* What the files cover. */
};

struct pause_runs {
	struct log_reader *reader; /* To be fed. */
	struct mmu_phases phases;
	bool is_exact;
	struct pause_run *runs; /* Once finished: at least one, each with a pause, and settled. */
	size_t n_runs;

	/* Private. */
	struct pause_run table; /* The rows of CSV. */
	struct buffer items, pieces, starts;
	size_t newest_piece;
	bool has_guessed, has_gone_back;
};

/* It must not be moved afterwards. */
void pause_runs_init(struct pause_runs *runs, bool no_safepoints);
/* After the last file. Returns 0, or -EINVAL with the cause in log_reader_error(). */
int pause_runs_finish(struct pause_runs *runs);
void pause_runs_done(struct pause_runs *runs);
