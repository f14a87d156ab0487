/* Prints the CPU time that the daemon's MMU module takes, over a minute of a made-up clock. */
#include "tests/mmu/rig.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define TICK_MS 100
#define TICKS 600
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
static void feed(struct mmu_rig *rig, uint64_t process, uint64_t per_second, const char *phase,
		 uint64_t threads, unsigned short seed[3])
{
	for (int64_t i = (int64_t)per_second / 10; i > 0; i--) {
		int64_t gap = SECOND / (int64_t)per_second, start = rig->now - i * gap;

		(void)rig_step(rig, process, 1 + (uint64_t)nrand48(seed) % threads, phase,
			       BATCH_PAUSE_WHOLE, start, start + nrand48(seed) % (gap / 5));
	}
}

/* The first process's row, with the usual windows over every horizon. */
static struct timing ask(const struct mmu_rig *rig)
{
	struct mmu_question question = { .n_windows = MMU_USUAL_WINDOWS, .n_ranges = HORIZONS };
	struct mmu_figures *figures = mmu_figures_new(rig->model, &question);
	const struct mmu_result *row = NULL;
	struct timing timing = { 0 };

	for (size_t w = 0; w < MMU_USUAL_WINDOWS; w++)
		question.windows[w] = (int64_t)mmu_usual_windows[w];
	for (unsigned horizon = 0; horizon < HORIZONS; horizon++)
		question.ranges[horizon] = mmu_history_range(horizon, rig->now);
	if (!figures || !mmu_figures_begin(figures, &rig_find_process(rig, PROCESS)->owner))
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
	struct mmu_rig rig;

	rig_init(&rig);
	rig.config.limits.memory_per_user = UINT32_MAX;
	for (uint64_t process = PROCESS; process < PROCESS + load.processes; process++) {
		rig_process(&rig, process);
		for (uint64_t thread = 1; thread <= load.threads; thread++)
			rig_thread(&rig, process, thread, 0, 0);
	}
	for (int tick = 0; tick < TICKS; tick++) {
		double since = cpu_ms();

		rig_advance(&rig, TICK_MS * MS);
		for (uint64_t process = PROCESS; process < PROCESS + load.processes; process++) {
			feed(&rig, process, load.pauses, "pause", load.threads, seed);
			feed(&rig, process, load.stalls, "stall", load.threads, seed);
		}
		add_time(&ticks, since);
	}
	query = ask(&rig);
	printf("%9.0f %8.0f %8.0f %7.0f %7.2f %% %9.1f ms %5.1f MiB %6.1f ms %9.1f ms\n",
	       (double)load.processes, (double)load.pauses, (double)load.stalls,
	       (double)load.threads, 100 * ticks.all / (TICKS * TICK_MS), ticks.longest,
	       (double)rig_find_process(&rig, PROCESS)->pauses->bytes / (1 << 20), query.all,
	       query.longest);
	rig_done(&rig);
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
