/* Prints the CPU time that the daemon's MMU module takes, over a minute of a made-up clock. */
#include "daemon/model/mmu/figures.h"
#include "proto/mmu_curve.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define TICK_MS 100
#define TICK (TICK_MS * NS_PER_MS)
#define TICKS 600
#define APP 1
#define PROCESS 2

struct load {
	uint64_t pauses, stalls; /* A second. */
	uint64_t threads, processes;
};

struct timing {
	double all, longest; /* ms */
};

static double cpu_ms(void)
{
	struct timespec now;

	(void)clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void add_time(struct timing *timing, double since)
{
	double ms = cpu_ms() - since;

	timing->all += ms;
	if (ms > timing->longest)
		timing->longest = ms;
}

/* A tick's worth, each up to a fifth of the time between two. */
static void feed(struct mmu *mmu, uint64_t process, uint64_t now, uint64_t per_second,
		 enum shm_phase_kind kind, uint64_t threads, unsigned short seed[3])
{
	for (uint64_t i = per_second / 10; i > 0; i--) {
		uint64_t gap = MMU_SECOND / per_second;
		struct batch_pause item = { .start = now - i * gap };

		item.end = item.start + (uint64_t)nrand48(seed) % (gap / 5);
		(void)mmu_pause(mmu, process, (uint64_t)nrand48(seed) % threads, &item, kind,
				kind == SHM_PAUSE ? "pause" : "stall");
	}
}

/* The first process's row, with the usual windows over every horizon. */
static struct timing ask(struct mmu *mmu)
{
	struct mmu_range ranges[HORIZONS];
	const struct mmu_row *row = NULL;
	struct mmu_figures *figures;
	struct timing timing = { 0 };

	for (unsigned horizon = 0; horizon < HORIZONS; horizon++)
		ranges[horizon] = mmu_history_range(horizon, mmu->calendar.now);
	if (mmu_figures_new(mmu, mmu_usual_windows, MMU_USUAL_WINDOWS, ranges, HORIZONS, &figures) <
		    0 ||
	    mmu_figures_begin(figures,
			      (struct mmu_subject){ REQUEST_BY_PROCESS, PROCESS, PROCESS }) < 0)
		abort();
	while (!row) {
		double since = cpu_ms();

		if (mmu_figures_step(figures, &row) < 0)
			abort();
		add_time(&timing, since);
	}
	mmu_figures_free(figures);
	return timing;
}

static void measure(struct load load)
{
	struct timing ticks = { 0 }, query;
	unsigned short seed[3] = { 0 };
	struct mmu *mmu;

	if (mmu_new(&mmu) < 0)
		abort();
	for (uint64_t process = PROCESS; process < PROCESS + load.processes; process++) {
		mmu_process_begin(mmu, process, APP, 0, 1, false);
		mmu_process_declare(mmu, process);
		for (uint64_t thread = 0; thread < load.threads; thread++)
			mmu_thread_begin(mmu, process, thread, 0, 0);
	}
	for (uint64_t now = TICK; now <= TICKS * TICK; now += TICK) {
		double since = cpu_ms();

		mmu_tick(mmu, now);
		for (uint64_t process = PROCESS; process < PROCESS + load.processes; process++) {
			feed(mmu, process, now, load.pauses, SHM_PAUSE, load.threads, seed);
			feed(mmu, process, now, load.stalls, SHM_STALL, load.threads, seed);
		}
		add_time(&ticks, since);
	}
	query = ask(mmu);
	printf("%9.0f %8.0f %8.0f %7.0f %7.2f %% %9.1f ms %5.1f MiB %6.1f ms %9.1f ms\n",
	       (double)load.processes, (double)load.pauses, (double)load.stalls,
	       (double)load.threads, 100 * ticks.all / (TICKS * TICK_MS), ticks.longest,
	       (double)mmu_process_find(mmu, PROCESS)->bytes / (1 << 20), query.all, query.longest);
	mmu_free(mmu);
}

int main(void)
{
	static const struct load loads[] = {
		{ 100, 0, 1, 1 },    { 10000, 0, 1, 1 },	{ 100000, 0, 1, 1 },
		{ 2000, 0, 1, 100 }, { 10000, 10000, 4096, 1 },
	};

	puts("processes pauses/s stalls/s threads of a core longest tick    pauses     query "
	     "longest step");
	for (size_t i = 0; i < sizeof(loads) / sizeof(loads[0]); i++)
		measure(loads[i]);
	return EXIT_SUCCESS;
}
