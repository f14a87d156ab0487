/*
 * What the tally alone costs, on an injected clock: time for each dirty cell, memory for each row
 * with all horizons full, and time for requests.
 *
 *     make tests/tally/bench && tests/tally/bench [PROCESSES]
 */
#include "shm/bucket.h"
#include "shm/sys.h"
#include "tests/tally/rig.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define SERIES 1000
#define BUCKETS 200

struct load {
	const char *what;
	unsigned processes;
	unsigned threads;
	bool one_app;
	bool labelled;
};

/* CPU time, so that a busy machine disturbs less. */
static double cpu_ns(void)
{
	return (double)sys_clock(CLOCK_THREAD_CPUTIME_ID);
}

static double heap_bytes(void)
{
	struct mallinfo2 info = mallinfo2();

	return (double)(info.uordblks + info.hblkhd);
}

static void start(struct rig *rig, const struct load *load, enum shm_kind kind, unsigned n_series)
{
	char app[32], name[32], label[32];

	rig_tick(rig, TICK);
	for (unsigned p = 1; p <= load->processes; p++) {
		(void)snprintf(app, sizeof(app), "app%u", load->one_app ? 0 : p);
		rig_client(rig, (struct tally_client){ .id = p, .app = app });
		for (unsigned s = 1; s <= n_series; s++) {
			(void)snprintf(name, sizeof(name), "server.request.s%u",
				       load->labelled ? 0 : s);
			(void)snprintf(label, sizeof(label), "id=%u", p * n_series + s);
			rig_series(rig, s, kind, name, load->labelled ? label : NULL);
		}
	}
}

static void write_counters(struct rig *rig, const struct load *load, unsigned n_series)
{
	for (unsigned p = 1; p <= load->processes; p++)
		for (unsigned t = 1; t <= load->threads; t++) {
			rig_as(rig, p);
			rig_thread(rig, (struct batch_thread){ .serial = t });
			for (unsigned s = 1; s <= n_series; s++)
				rig_add(rig, s, s);
		}
}

/* 100,000 samples a second, spread evenly. */
static void write_samplers(struct rig *rig, unsigned n_series, uint64_t ns)
{
	struct batch_samples *item = malloc(sizeof(*item) + BUCKETS * sizeof(item->buckets[0]));
	uint64_t each = ns / (BUCKETS * 10000);

	if (!item)
		abort();
	*item = (struct batch_samples){ .count = each * BUCKETS,
					.max = UINT32_MAX,
					.n_buckets = BUCKETS };
	for (unsigned b = 0; b < BUCKETS; b++)
		item->buckets[b] = (struct batch_bucket){ 500 + b, each };
	for (unsigned s = 1; s <= n_series; s++) {
		rig_thread(rig, (struct batch_thread){ .serial = 1 });
		rig_item(rig, BATCH_SAMPLES, s, item,
			 sizeof(*item) + BUCKETS * sizeof(item->buckets[0]));
	}
	free(item);
}

/* Fills every horizon with as few ticks as its steps allow. */
static void fill(struct rig *rig, const struct load *load, enum shm_kind kind, unsigned n_series)
{
	for (enum horizon h = HORIZON_TOTAL; h-- > 0;)
		for (int i = 0; i < (h == HORIZON_1S ? 30 : HORIZON_STEPS + 1); i++) {
			rig_tick(rig, horizon_ns(h) / HORIZON_STEPS);
			if (kind == SHM_COUNTER)
				write_counters(rig, load, n_series);
			else
				write_samplers(rig, n_series, horizon_ns(h) / HORIZON_STEPS);
		}
	rig_settle(rig);
}

static void time_request(struct rig *rig, const char *what, const char *request)
{
	double began = cpu_ns(), longest = 0, bytes = 0;
	struct rig_call call;
	size_t size;

	if (rig_open(rig, &call, request, emit_new_text()) < 0)
		abort();
	for (bool more = true; more;) {
		double step = cpu_ns();

		more = rig_step(&call);
		step = cpu_ns() - step;
		longest = step > longest ? step : longest;
		(void)emit_text(call.out, &size);
		emit_clear(call.out);
		bytes += (double)size;
	}
	printf("  %-34s %9.3f ms, longest step %.3f ms, %.0f bytes\n", what,
	       (cpu_ns() - began) / 1e6, longest / 1e6, bytes);
	(void)rig_close(&call);
}

static void time_ticks(struct rig *rig, const struct load *load)
{
	const int ticks = 200;
	double began = 0, longest = 0;

	/* Windows take their final size during the first half. */
	for (int i = -ticks; i < ticks; i++) {
		double tick = cpu_ns();

		if (i == 0) {
			began = tick;
			longest = 0;
		}

		rig_tick(rig, TICK);
		write_counters(rig, load, SERIES);
		rig_settle(rig);
		tick = cpu_ns() - tick;
		longest = tick > longest ? tick : longest;
	}
	printf("  %-34s %9.1f ns, longest tick %.1f ms\n", "a dirty counter cell",
	       (cpu_ns() - began) / ticks / load->processes / load->threads / SERIES,
	       longest / 1e6);
}

static void measure_counters(const struct load *load)
{
	struct rig *rig = rig_new();
	double empty = heap_bytes(), began;

	printf("%u processes x %u threads x %d counters, %s\n", load->processes, load->threads,
	       SERIES, load->what);
	start(rig, load, SHM_COUNTER, SERIES);
	fill(rig, load, SHM_COUNTER, SERIES);
	time_ticks(rig, load);
	printf("  %-34s %9.0f bytes\n", "a process's counter, all its rows",
	       (heap_bytes() - empty) / load->processes / SERIES);
	time_request(rig, "get one",
		     load->labelled  ? "{'op':'get','match':'server.request.s0{id=1777}'}"
		     : load->one_app ? "{'op':'get','match':'server.request.s777'}"
				     : "{'op':'get','app':'app1','match':'server.request.s777'}");
	time_request(rig, "get all", "{'op':'get'}");
	if (load->labelled)
		time_request(rig, "get all, summed by without", "{'op':'get','without':'id'}");
	rig_idle(rig, 10 * SECONDS);
	began = cpu_ns();
	rig_idle(rig, 1000 * TICK);
	printf("  %-34s %9.0f ns\n", "an idle tick", (cpu_ns() - began) / 1000);
	rig_free(rig);
}

static void measure_samplers(void)
{
	const struct load load = { .processes = 1, .threads = 1 };
	struct rig *rig = rig_new();
	double empty = heap_bytes(), began;

	printf("%d samplers of %d buckets, 100,000 samples a second each\n", SERIES, BUCKETS);
	start(rig, &load, SHM_SAMPLER, SERIES);
	fill(rig, &load, SHM_SAMPLER, SERIES);
	began = cpu_ns();
	for (int i = 0; i < 20; i++) {
		rig_tick(rig, TICK);
		write_samplers(rig, SERIES, TICK);
	}
	printf("  %-34s %9.0f ns\n", "a dirty sampler cell", (cpu_ns() - began) / 20 / SERIES);
	printf("  %-34s %9.0f bytes\n", "a sampler, all its rows", (heap_bytes() - empty) / SERIES);
	time_request(rig, "get all", "{'op':'get'}");
	rig_free(rig);
}

int main(int argc, char **argv)
{
	unsigned n = argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : 100;
	const struct load loads[] = {
		{ "each its own app", n, 1, false, false },
		{ "one app", n, 1, true, false },
		{ "one app and one name, by label", n, 1, true, true },
		{ "each its own app", (n + 3) / 4, 4, false, false },
	};

	for (size_t i = 0; n > 0 && i < sizeof(loads) / sizeof(loads[0]); i++)
		measure_counters(&loads[i]);
	measure_samplers();
	return 0;
}
