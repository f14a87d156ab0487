/*
 * daemon/source/os_readings.c: reads what the kernel says of each process, for the os.* series.
 *
 * One harvest of each second is a round, which reads every process. An app's figures then cover the
 * same time in all of its processes, and a cgroup that several share is counted once.
 */
#include "base/sys.h"
#include "daemon/core/log.h"
#include "daemon/source/internal.h"

#include <stdlib.h>
#include <sys/param.h>
#include <time.h>
#include <xxhash.h>

#define COST_FACTOR 200 /* Rounds are so far apart that they take 0.5 % of a core at most. */
#define CRASHES_LOGGED_PER_MINUTE 10
/* A process that does not run can still lose memory, or be moved to another cgroup. */
#define RENEW_EVERY (10 * NS_PER_S)
#define START_UP \
	(100 * NS_PER_MS) /* A segment that is made by then has the process's whole life. */
#define NO_EXIT "without calling exit(): by a crash, a kill or _exit()"
#define PROCESS_FIGURES ((1u << OS_THROTTLED) - 1)
#define PRESSURE_FIGURES (1u << OS_CPU_PRESSURE | 1u << OS_MEMORY_PRESSURE | 1u << OS_IO_PRESSURE)

/* A cgroup, or one app's cgroup or process, that this round or the last has read. */
struct os_seen {
	struct table_link link;
	uint64_t round;		  /* The time of the later one. */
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

	harvest->os.is_round =
		is_wanted(harvest) && second != harvest->os.second &&
		harvest->cycle.time - harvest->os.last_round >= harvest->os.cost_ns * COST_FACTOR;
	harvest->os.second = second;
	if (harvest->os.is_round)
		harvest->os.cost_ns = 0;
}

static void forget_before(struct table *table, uint64_t round)
{
	for (struct table_link *next, *link = table_walk(table, NULL); link; link = next) {
		struct os_seen *seen = CONTAINER_OF(link, struct os_seen, link);

		next = table_walk(table, link);
		if (seen->round >= round)
			continue;
		table_remove(table, link);
		free(seen);
	}
}

void os_round_end(struct harvest *harvest)
{
	if (!harvest->os.is_round)
		return;
	forget_before(&harvest->os.seen, harvest->cycle.time);
	harvest->os.last_round = harvest->cycle.time;
	harvest->os.is_round = false;
}

void os_done(struct harvest *harvest)
{
	forget_before(&harvest->os.seen, UINT64_MAX);
	table_done(&harvest->os.seen);
}

/* Returns NULL if there is no memory. */
static struct os_seen *find_seen(struct harvest *harvest, uint64_t hash)
{
	struct table_link *link = table_first(&harvest->os.seen, hash);
	struct os_seen *seen =
		link ? CONTAINER_OF(link, struct os_seen, link) : calloc(1, sizeof(*seen));

	if (seen && !link)
		table_insert(&harvest->os.seen, &seen->link, hash);
	return seen;
}

/* Notes that this round has read a process or a cgroup for the segment's app. Returns the round
 * that had done so before, or 0. */
static uint64_t see(const struct open_segment *segment, uint64_t what)
{
	struct harvest *harvest = segment->harvest;
	uint64_t hash = table_hash_number(&harvest->os.seen, segment->shown.uid, what);
	struct os_seen *seen =
		find_seen(harvest, table_hash_string(&harvest->os.seen, hash, segment->shown.app));
	uint64_t before = seen ? seen->round : 0;

	if (seen)
		seen->round = harvest->cycle.time;
	return before;
}

static int by_tid(const void *a, const void *b)
{
	return ((const struct thread_wait *)a)->tid - ((const struct thread_wait *)b)->tid;
}

static void add_wait(void *context, pid_t tid)
{
	struct wait_sum *sum = context;
	const struct buffer *last = &sum->segment->os.thread_waits;
	struct thread_wait now = { .tid = tid };
	const struct thread_wait *before =
		last->size
			? bsearch(&now, last->data, last->size / sizeof(now), sizeof(now), by_tid)
			: NULL;
	uint64_t cpu_ns;

	if (proc_schedstat(&sum->segment->harvest->proc, sum->segment->shown.pid, tid, &cpu_ns,
			   &now.ns) < 0)
		return;
	buffer_add(&sum->threads, &now, sizeof(now));
	sum->total += now.ns;
	sum->rise += before && before->ns <= now.ns ? now.ns - before->ns : now.ns;
}

/* The kernel keeps this only by thread, so the total falls when one ends. Where the threads of the
 * last reading are known, the rise is taken from each. */
static void read_wait(struct open_segment *segment, struct os_figures *totals,
		      struct os_figures *news)
{
	struct wait_sum sum = { .segment = segment };

	proc_each_thread(&segment->harvest->proc, segment->shown.pid, add_wait, &sum);
	if (sum.threads.failed)
		buffer_done(&sum.threads);
	if (sum.threads.size > 0) {
		qsort(sum.threads.data, sum.threads.size / sizeof(struct thread_wait),
		      sizeof(struct thread_wait), by_tid);
		os_figure_set(totals, OS_CPU_WAIT, sum.total);
		if (segment->os.thread_waits.size > 0)
			os_figure_set(news, OS_CPU_WAIT, sum.rise);
	}
	buffer_done(&segment->os.thread_waits);
	segment->os.thread_waits = sum.threads;
}

static void read_cgroup(struct open_segment *segment, struct os_reading *reading)
{
	struct harvest *harvest = segment->harvest;
	const char *cgroups = segment->os.cgroups ? segment->os.cgroups : "";
	struct os_seen *seen;

	reading->cgroup = XXH3_64bits(&segment->os.cgroup_ids, sizeof(segment->os.cgroup_ids));
	seen = find_seen(harvest,
			 table_hash_number(&harvest->os.seen, UINT64_MAX, reading->cgroup));
	if (!seen)
		return;
	if (seen->round != harvest->cycle.time) {
		seen->round = harvest->cycle.time;
		seen->totals = (struct os_figures){ 0 };
		cgroup_read(cgroups, &seen->totals);
	}
	reading->totals = seen->totals;
}

/* Returns whether it was due. */
static bool renew_cgroups(struct open_segment *segment)
{
	struct harvest *harvest = segment->harvest;
	char cgroups[PROC_TEXT_SIZE];

	if (harvest->cycle.time < segment->os.renew_at)
		return false;
	/* The processes are spread over the interval, so that no round has them all. */
	segment->os.renew_at = harvest->cycle.time + RENEW_EVERY - segment->shown.id % 5 * NS_PER_S;
	proc_cgroups(&harvest->proc, segment->shown.pid, cgroups);
	free(segment->os.cgroups);
	segment->os.cgroups = strdup(cgroups);
	segment->os.cgroup_ids = cgroup_ids_of(segment->os.cgroups ? cgroups : "");
	return true;
}

static uint64_t rise_of(const struct os_figures *now, const struct os_figures *before,
			enum os_figure figure)
{
	return os_figure_is_known(before, figure) && now->values[figure] > before->values[figure]
		       ? now->values[figure] - before->values[figure]
		       : 0;
}

/* A bridge cannot tell how the process that it writes for has ended. */
static bool knows_crashes(const struct open_segment *segment)
{
	return !shm_reader_identity(segment->reader)->is_bridged;
}

static void read_process(struct open_segment *segment)
{
	struct harvest *harvest = segment->harvest;
	struct os_reading before = segment->record->os, now = { .time = harvest->cycle.time };
	uint64_t cpu_ns, last_round = harvest->os.last_round, read_in;
	bool is_due = renew_cgroups(segment);
	struct proc_usage usage = { 0 };
	struct os_figures news = { 0 };
	uint32_t counted = 0;

	if (proc_cpu_time(segment->shown.pid, &cpu_ns) < 0)
		return;
	is_due |= before.time == 0 || cpu_ns != before.totals.values[OS_CPU];
	if (is_due &&
	    (proc_usage(&harvest->proc, segment->shown.pid, &usage) < 0 || usage.is_exiting))
		return;
	read_cgroup(segment, &now);
	if (see(segment, segment->os.cgroup_ids.throttled) != now.time)
		counted |= 1u << OS_THROTTLED;
	if (see(segment, segment->os.cgroup_ids.pressure) != now.time)
		counted |= PRESSURE_FIGURES;
	if (before.cgroup != now.cgroup)
		before.totals.known &= PROCESS_FIGURES;
	for (enum os_figure i = 0; i < OS_THROTTLED; i++)
		if (os_figure_is_known(&before.totals, i))
			os_figure_set(&now.totals, i, before.totals.values[i]);
	if (is_due) {
		counted |= PROCESS_FIGURES;
		os_figure_set(&now.totals, OS_EXITS, 0);
		if (knows_crashes(segment))
			os_figure_set(&now.totals, OS_CRASHES, 0);
		os_figure_set(&now.totals, OS_CPU, cpu_ns);
		os_figure_set(&now.totals, OS_MAJOR_FAULTS, usage.major_faults);
		os_figure_set(&news, OS_RESIDENT, usage.resident);
		read_wait(segment, &now.totals, &news);
	}
	read_in = see(segment, (uint64_t)segment->shown.pid);
	/* A process that has just begun counts from its start. An older one counts from now, as
	 * does one that was read before it called exec(), or worked before it had a segment. */
	if (before.time == 0 && last_round && !read_in &&
	    now.time + START_UP > shm_reader_identity(segment->reader)->start + usage.age_ns &&
	    usage.age_ns < MIN(now.time, now.time - last_round + NS_PER_S)) {
		before.time = MIN(now.time - usage.age_ns, last_round);
		before.totals.known = PROCESS_FIGURES;
	}
	counted &= now.totals.known & ~news.known;
	for (enum os_figure i = 0; i < OS_FIGURES; i++)
		if (counted >> i & 1)
			os_figure_set(&news, i, rise_of(&now.totals, &before.totals, i));
	if (read_in == now.time)
		news.known &= ~PROCESS_FIGURES; /* The process has a second segment. */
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
		if (other != segment && other->pid_confirmed &&
		    other->shown.pid == segment->shown.pid && other->is_announced &&
		    strcmp(other->shown.app, segment->shown.app) == 0)
			return true;
	return false;
}

static void log_crash(const struct open_segment *segment, uint32_t n_folded)
{
	struct harvest *harvest = segment->harvest;
	uint64_t minute = harvest->cycle.time / (60 * NS_PER_S);

	if (minute != harvest->os.minute)
		harvest->os.crashes_logged = 0;
	harvest->os.minute = minute;
	if (harvest->os.crashes_logged++ >= CRASHES_LOGGED_PER_MINUTE)
		return;
	if (n_folded > 0)
		log_warning(
			"while statd was away, %u of the processes of the app %s ended " NO_EXIT,
			n_folded, segment->shown.app);
	else
		log_warning("process %d of the app %s has ended " NO_EXIT, segment->shown.pid,
			    segment->shown.app);
}

/* A process outlives its segment if it calls exec(), makes a removed segment again, or is left by
 * its bridge. Its pid says so only if we saw it alive just now. */
static bool process_has_ended(const struct open_segment *segment)
{
	const struct shm_identity *identity = shm_reader_identity(segment->reader);
	struct proc_usage usage;

	if (identity->end != 0 && !identity->is_bridged)
		return true;
	if (!segment->pid_confirmed || !segment->is_counted)
		return !identity->is_bridged;
	return proc_usage(&segment->harvest->proc, segment->shown.pid, &usage) < 0 ||
	       usage.is_exiting;
}

enum ending os_count_exit(struct open_segment *segment, struct folded folded)
{
	struct os_reading reading = segment->record->os;
	bool has_crashed = knows_crashes(segment) && shm_reader_identity(segment->reader)->end == 0;
	struct os_figures news = { 0 };

	if (!process_has_ended(segment))
		return ENDING_PLAIN;
	if (is_wanted(segment->harvest) && reading.totals.values[OS_EXITS] == 0 &&
	    !(segment->pid_confirmed && has_other_segment(segment))) {
		os_figure_set(&reading.totals, OS_EXITS, 1);
		os_figure_set(&news, OS_EXITS, MAX(folded.processes, 1));
		if (knows_crashes(segment))
			os_figure_set(&news, OS_CRASHES,
				      folded.processes ? folded.crashed : has_crashed);
		journal_os(&segment->harvest->journal, segment->record, &reading, &news, 0);
		if (news.values[OS_CRASHES] > 0)
			log_crash(segment, folded.crashed);
	}
	return has_crashed ? ENDING_CRASHED : ENDING_PLAIN;
}
