/*
 * Measures the history on a clock of ours: its bytes on disk, its reads, and what busy counters
 * cost. Prints a JSON object.
 */
#include "base/memory.h"
#include "bench/common.h"
#include "stats/histogram.h"
#include "tests/history/rig.h"

#include <math.h>
#include <sys/stat.h>

#define SAMPLES 1000
#define READS 21
#define POOL 997 /* Steps to draw from: more than a block holds. */

static int64_t shrink = 1;

static double seconds_on(clockid_t clock)
{
	return (double)clock_ns(clock) / 1e9;
}

/* 100 a second, in ten ticks whose lengths vary by a thousandth. */
static struct step poisson_second(void)
{
	struct step step = { 0 };

	for (int tick = 0; tick < 10; tick++) {
		uint64_t n = 0;

		for (double product = drand48(); product > exp(-10); n++)
			product *= drand48();
		step.count.sum.lo += n;
		step.count.peak = fmax(step.count.peak, (double)n * (9.99 + drand48() / 50));
	}
	return step;
}

static struct step lognormal_second(void)
{
	uint64_t values[SAMPLES];

	for (size_t i = 0; i < SAMPLES; i++)
		values[i] = (uint64_t)(1e6 * exp(0.5 * sqrt(-2 * log(1 - drand48())) *
						 cos(2 * M_PI * drand48())));
	return past_samples(values, SAMPLES);
}

static struct history_series numbered(int number, enum step_shape shape)
{
	static char name[32];

	(void)snprintf(name, sizeof(name), "service.metric%d", number);
	return past_series(1, name, shape);
}

static void describe_numbered(void *number, struct history_series *ret)
{
	*ret = numbered(*(int *)number, STEP_COUNT);
}

static double file_bytes(struct past *past)
{
	char path[PATH_MAX];
	struct stat status;

	past_pass(past, 1000); /* So that the last seconds are compacted too. */
	past_restart(past, NULL);
	if (stat(past_path(past, HISTORY_FILE, path), &status) < 0)
		die("stat");
	past_start(past);
	past_pass(past, 0);
	return (double)status.st_size;
}

/* The file's growth over a second stretch like the first: at every resolution, and with SQLite's
 * own bytes. With no `make` the series only say that they exist. */
static double bytes_a_second(enum step_shape shape, struct step (*make)(void), int n_series,
			     int64_t seconds)
{
	struct past *past = past_new();
	double sizes[2];

	for (int half = 0; half < 2; half++) {
		for (int64_t i = 0; i < seconds; i++, past_pass(past, 1))
			for (int k = 0; k < n_series; k++) {
				struct history_series series = numbered(k, shape);

				if (make)
					past_add(past, &series, make());
				else if (i % HOUR == 0)
					history_add(past->history, NULL, describe_numbered, &k,
						    NULL);
			}
		sizes[half] = file_bytes(past);
	}
	past_free(past);
	return (sizes[1] - sizes[0]) / (double)seconds / n_series;
}

static void time_reads(struct past *past, const char *name, const struct history_series *series,
		       int64_t length, int64_t step)
{
	printf("%s\"%s\": [", step > 0 ? ", " : "", name);
	for (int i = 0; i < READS; i++) {
		struct history_read read = { .since = past->now - length,
					     .until = past->now,
					     .step = step };
		double start = seconds_on(CLOCK_MONOTONIC);

		if (step == 0) {
			read.since += lrand48() % (length / 2);
			read.until -= lrand48() % (DAY / shrink);
		}
		past_read(past, series, &read);
		if (read.n_points == 0 || !read.sums[0].any)
			die("an empty read");
		history_read_done(&read);
		printf("%s%.2f", i > 0 ? ", " : "", (seconds_on(CLOCK_MONOTONIC) - start) * 1e3);
	}
	printf("]");
}

/* Only the last day keeps its seconds, so before that one of each minute will do. */
static void read_a_month(void)
{
	struct history_series sampler = past_series(1, "sampler", STEP_SAMPLES);
	struct history_series counter = past_series(1, "counter", STEP_COUNT);
	int64_t day = DAY / shrink / 60 * 60, end = RIG_START + 30 * day;
	struct past *past = past_new();
	static struct step pool[POOL];
	size_t n = 0;

	for (size_t i = 0; i < POOL; i++) {
		pool[i] = lognormal_second();
		pool[i].bytes = memcpy(must(malloc(pool[i].size)), pool[i].bytes, pool[i].size);
	}
	for (; past->now < end; past_pass(past, past->now < end - day ? 60 : 1)) {
		past_add(past, &sampler, pool[n++ % POOL]);
		past_add(past, &counter, poisson_second());
		past_live(past, 1, 1);
	}
	time_reads(past, "month_ms", &sampler, 30 * day, 0);
	time_reads(past, "counter_day_ms", &counter, day, 1);
	time_reads(past, "sampler_day_ms", &sampler, day, 1);
	past_free(past);
}

/* Through one compaction, on both threads. */
static double busy_share(int n_series)
{
	struct history_cache *caches = must(calloc((size_t)n_series, sizeof(*caches)));
	struct past *past = past_new();
	struct step steps[POOL];
	double start;

	for (size_t i = 0; i < POOL; i++)
		steps[i] = poisson_second();
	start = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
	for (int i = 0; i < 16 * 60; i++, past_pass(past, 1))
		for (int k = 0; k < n_series; k++) {
			struct step *step = &steps[(k * 31 + i * 7) % POOL];

			step->second = past->now;
			history_add(past->history, &caches[k], describe_numbered, &k, step);
		}
	start = seconds_on(CLOCK_PROCESS_CPUTIME_ID) - start;
	past_free(past);
	free(caches);
	return start / (16 * 60) * 100000 / n_series;
}

int main(int argc, char **argv)
{
	static const char usage[] = "counter|sampler|idle|reads|busy SHRINK";
	const char *part = argc > 1 ? argv[1] : "";

	shrink = count_argument(argc, argv, 2, 100, usage);
	printf("{");
	if (strcmp(part, "reads") == 0)
		read_a_month();
	else if (strcmp(part, "busy") == 0)
		printf("\"busy\": %.2f", 100 * busy_share((int)(100000 / shrink)));
	else if (strcmp(part, "counter") == 0)
		printf("\"counter\": %.3f",
		       bytes_a_second(STEP_COUNT, poisson_second, (int)(100 / shrink), 8 * HOUR));
	else if (strcmp(part, "sampler") == 0)
		printf("\"sampler\": %.1f",
		       bytes_a_second(STEP_SAMPLES, lognormal_second, 1, 8 * HOUR / shrink));
	else
		printf("\"idle\": %.3f", bytes_a_second(STEP_COUNT, NULL, 100, 8 * HOUR / shrink));
	printf("}\n");
	return 0;
}
