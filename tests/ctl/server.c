/*
 * A stand-in for a user's program: "server [ROUNDS [STATUS]]" writes known figures of every kind.
 * "server stay" goes on writing until its standard input ends. "server stall" only stalls, and
 * "server zero" only declares a counter.
 */
#include <statclient.h>

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#define PAUSE_NS UINT64_C(1000000)

static void work(void)
{
	statd_state before = statd_enter(statd_state_new("busy"));
	uint64_t now = statd_now();

	statd_add(statd_counter_new("gc.alloc", "bytes", "Allocated", NULL), 4096);
	statd_set_int(statd_gauge_new("gc.heap", "bytes", "Heap size", NULL), 3 << 20);
	statd_level_add(statd_level_new("queue.depth", NULL, NULL, NULL), 2);
	statd_sample(statd_sampler_new("request.size", "bytes", NULL, STATD_LABELS("verb", "get")),
		     100);
	statd_add(statd_counter_new("ready.pop.steal.attempt", NULL, NULL, NULL), 8);
	statd_add(statd_counter_new("ready.pop.steal.success", NULL, NULL, NULL), 2);
	statd_phase_record(statd_phase_new("gc.pause", STATD_PAUSE, NULL, NULL), now - PAUSE_NS,
			   now);
	statd_phase_record(statd_phase_new("gc.pause.mark", STATD_CONCURRENT, NULL, NULL),
			   now - PAUSE_NS / 4, now);
	STATD_EMIT(statd_event_new("carrier.create", "size:uint"), 8192u);
	(void)statd_enter(before);
}

int main(int argc, char **argv)
{
	struct pollfd input = { .fd = 0, .events = POLLIN };
	long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1;

	statd_thread_set("worker", 0, "pool");
	/* So that the first pause lies within the life of the process. */
	(void)poll(NULL, 0, 2 * PAUSE_NS / 1000000);
	if (argc > 1 && strcmp(argv[1], "stall") == 0) {
		statd_timer timer =
			statd_begin(statd_phase_new("gc.stall", STATD_STALL, NULL, NULL));

		(void)poll(NULL, 0, 3 * PAUSE_NS / 1000000);
		(void)statd_end(timer);
	}
	if (argc > 1 && strcmp(argv[1], "zero") == 0)
		(void)statd_counter_new("gc.failures", NULL, NULL, NULL);
	for (long i = 0; i < rounds; i++)
		work();
	if (argc > 1 && strcmp(argv[1], "stay") == 0)
		do
			work();
		while (poll(&input, 1, 50) == 0);
	return argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
}
