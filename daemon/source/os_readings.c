/*
 * daemon/source/os_readings.c: reads what the kernel says of each process, for the os.* series.
 *
 * One harvest of each second is a round, which reads every process. An app's figures then cover the
 * same time in all of its processes, and a cgroup that several share is counted once.
 */
#include "base/sys.h"
#include "daemon/core/log.h"
#include "daemon/source/cgroup.h"
#include "daemon/source/internal.h"

#include <stdlib.h>
#include <sys/param.h>
#include <time.h>
#include <xxhash.h>

#define COST_FACTOR 200 /* Rounds are so far apart that they take 0.5 % of a core at most. */
#define CRASHES_LOGGED_PER_MINUTE 10

/* A process or a cgroup of one app that this round has read. */
struct os_seen {
	struct table_link link;
	struct os_figures totals; /* A cgroup's. */
};

struct thread_wait {
	pid_t tid;
	uint64_t ns;
};

struct wait_sum {
	const struct open_segment *segment;
	struct buffer threads;
	uint64_t total, rise;
};

/* A private daemon serves `statctl run`, whose report is about what the program measures. */
static bool is_wanted(const struct harvest *harvest)
{
	return harvest->core->config.metrics.os && !harvest->core->is_private;
}

void os_round_begin(struct harvest *harvest, uint64_t wall)
{
	uint64_t second = wall / NS_PER_S;

	harvest->os.is_round = is_wanted(harvest) && second != harvest->os.second &&
			       harvest->cycle.time - harvest->os.last_round >= harvest->os.cost_ns * COST_FACTOR;
	harvest->os.second = second;
	if (harvest->os.is_round)
		harvest->os.cost_ns = 0;
}

void os_round_end(struct harvest *harvest)
{
	struct table *seen = &harvest->os.seen;

	if (!harvest->os.is_round)
		return;
	for (struct table_link *next, *link = table_walk(seen, NULL); link; link = next) {
		next = table_walk(seen, link);
		table_remove(seen, link);
		free(CONTAINER_OF(link, struct os_seen, link));
	}
	harvest->os.last_round = harvest->cycle.time;
	harvest->os.is_round = false;
}

/* Returns NULL if there is no memory. */
static struct os_seen *see(const struct open_segment *segment, uint64_t what, bool *ret_is_first)
{
	struct table *table = &segment->harvest->os.seen;
	uint64_t hash = table_hash_number(table, segment->shown.uid, what);
	struct table_link *link;
	struct os_seen *seen;

	hash = table_hash_string(table, hash, segment->shown.app);
	link = table_first(table, hash);
	seen = link ? CONTAINER_OF(link, struct os_seen, link) : calloc(1, sizeof(*seen));
	if (seen && !link)
		table_insert(table, &seen->link, hash);
	*ret_is_first = seen && !link;
	return seen;
}

static int by_tid(const void *a, const void *b)
{
	return ((const struct thread_wait *)a)->tid - ((const struct thread_wait *)b)->tid;
}

static void add_wait(void *context, pid_t tid)
{
	struct wait_sum *sum = context;
	const struct buffer *last = &sum->segment->thread_waits;
	struct thread_wait now = { .tid = tid };
	const struct thread_wait *before =
		last->size ? bsearch(&now, last->data, last->size / sizeof(now), sizeof(now), by_tid) : NULL;
	uint64_t cpu_ns;

	if (proc_schedstat(&sum->segment->harvest->proc, sum->segment->shown.pid, tid, &cpu_ns, &now.ns) < 0)
		return;
	buffer_add(&sum->threads, &now, sizeof(now));
	sum->total += now.ns;
	sum->rise += before && before->ns <= now.ns ? now.ns - before->ns : now.ns;
}

/* The kernel keeps this only by thread, so the total falls when one ends. Where the threads of the
 * last reading are known, the rise is taken from each. */
static void read_wait(struct open_segment *segment, struct os_figures *totals, struct os_figures *news)
{
	struct wait_sum sum = { .segment = segment };

	proc_each_thread(&segment->harvest->proc, segment->shown.pid, add_wait, &sum);
	if (sum.threads.failed)
		buffer_done(&sum.threads);
	if (sum.threads.size > 0) {
		qsort(sum.threads.data, sum.threads.size / sizeof(struct thread_wait), sizeof(struct thread_wait), by_tid);
		os_figure_set(totals, OS_CPU_WAIT, sum.total);
		if (segment->thread_waits.size > 0)
			os_figure_set(news, OS_CPU_WAIT, sum.rise);
	}
	buffer_done(&segment->thread_waits);
	segment->thread_waits = sum.threads;
}

/* Returns whether it is this process that counts the cgroup's figures for its app. */
static bool read_cgroup(const struct open_segment *segment, struct os_reading *reading)
{
	char cgroups[PROC_TEXT_SIZE];
	struct os_seen *seen;
	bool is_first;

	proc_cgroups(&segment->harvest->proc, segment->shown.pid, cgroups);
	reading->cgroup = XXH3_64bits(cgroups, strlen(cgroups));
	seen = see(segment, reading->cgroup, &is_first);
	if (is_first)
		cgroup_read(cgroups, &seen->totals);
	if (seen)
		reading->totals = seen->totals;
	return is_first;
}

static uint64_t rise_of(const struct os_figures *now, const struct os_figures *before, enum os_figure figure)
{
	return os_figure_is_known(before, figure) && now->values[figure] > before->values[figure]
		       ? now->values[figure] - before->values[figure] : 0;
}

static void read_process(struct open_segment *segment)
{
	struct harvest *harvest = segment->harvest;
	struct os_reading before = segment->record->os, now = { .time = harvest->cycle.time };
	struct os_figures news = { 0 };
	struct proc_usage usage;
	bool is_first, counts_cgroup;

	if (proc_usage(&harvest->proc, segment->shown.pid, &usage) < 0 || usage.is_exiting)
		return;
	(void)see(segment, (uint64_t)segment->shown.pid, &is_first);
	counts_cgroup = read_cgroup(segment, &now);
	os_figure_set(&now.totals, OS_EXITS, 0);
	os_figure_set(&now.totals, OS_CRASHES, 0);
	os_figure_set(&now.totals, OS_CPU, usage.cpu_ns);
	os_figure_set(&now.totals, OS_MAJOR_FAULTS, usage.major_faults);
	os_figure_set(&news, OS_RESIDENT, usage.resident);
	read_wait(segment, &now.totals, &news);
	if (before.cgroup != now.cgroup)
		before.totals.known &= (1u << OS_THROTTLED) - 1;
	/* A process that has just begun counts from its start, and an older one from now. */
	if (before.time == 0 && harvest->os.last_round &&
	    usage.age_ns < MIN(now.time, now.time - harvest->os.last_round + NS_PER_S)) {
		before.time = MIN(now.time - usage.age_ns, harvest->os.last_round);
		before.totals.known = (1u << OS_THROTTLED) - 1;
	}
	for (enum os_figure i = 0; i < OS_FIGURES; i++)
		if (os_figure_is_known(&now.totals, i) && !os_figure_is_known(&news, i) &&
		    (i < OS_THROTTLED || counts_cgroup))
			os_figure_set(&news, i, rise_of(&now.totals, &before.totals, i));
	if (!is_first)
		news.known = 0; /* The process has a second segment. */
	journal_os(&harvest->journal, segment->record, &now, &news, before.time);
}

bool os_read(struct open_segment *segment)
{
	struct harvest *harvest = segment->harvest;
	uint64_t began;

	if (!harvest->os.is_round || !segment->pid_confirmed || !segment->is_announced)
		return false;
	began = sys_clock(CLOCK_THREAD_CPUTIME_ID);
	read_process(segment);
	harvest->os.cost_ns += sys_clock(CLOCK_THREAD_CPUTIME_ID) - began;
	return true;
}

static bool has_other_segment(const struct open_segment *segment)
{
	const struct open_segment *other;

	TAILQ_FOREACH(other, &segment->harvest->open.all, link)
		if (other != segment && other->pid_confirmed && other->shown.pid == segment->shown.pid &&
		    other->is_announced && strcmp(other->shown.app, segment->shown.app) == 0)
			return true;
	return false;
}

static void log_crash(const struct open_segment *segment)
{
	struct harvest *harvest = segment->harvest;
	uint64_t minute = harvest->cycle.time / (60 * NS_PER_S);

	if (minute != harvest->os.minute)
		harvest->os.crashes_logged = 0;
	harvest->os.minute = minute;
	if (harvest->os.crashes_logged++ < CRASHES_LOGGED_PER_MINUTE)
		log_warning("process %d of the app %s has ended without calling exit(): it crashed, was "
			    "killed, or called _exit()", segment->shown.pid, segment->shown.app);
}

void os_count_exit(struct open_segment *segment, bool has_crashed)
{
	struct os_reading reading = segment->record->os;
	struct os_figures news = { 0 };

	if (!is_wanted(segment->harvest) || reading.totals.values[OS_EXITS] > 0 ||
	    (segment->pid_confirmed && has_other_segment(segment)))
		return;
	os_figure_set(&reading.totals, OS_EXITS, 1);
	os_figure_set(&news, OS_EXITS, 1);
	os_figure_set(&news, OS_CRASHES, has_crashed);
	journal_os(&segment->harvest->journal, segment->record, &reading, &news, 0);
	if (has_crashed)
		log_crash(segment);
}
