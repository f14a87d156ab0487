/*
 * Microstate accounting in a small VM: where each thread's time goes. Schedulers take requests from
 * a pipe and interpret a program for each. A thread is always in one state, so a call of
 * statd_enter() at each change is all that it takes.
 *
 *     statctl run -- examples/vm 3
 *     statctl states --for 1s      (while it runs beside statd)
 */
#include "examples/example.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <statclient.h>
#include <stdatomic.h>
#include <unistd.h>

#define USAGE "[SECONDS [SCHEDULERS]]"
#define SCHEDULERS_MAX 64
#define HEAP_CELLS 4096
#define NUMBERS_PER_REQUEST 200

enum op {
	CONS, /* Allocates a cell that holds x. */
	EXIT_IF_1,
	SKIP_IF_EVEN,
	TRIPLE_PLUS_1,
	HALVE,
	AGAIN
};

/* Follows a number's Collatz sequence down to 1. */
static const enum op program[] = { CONS, EXIT_IF_1, SKIP_IF_EVEN, TRIPLE_PLUS_1, HALVE, AGAIN };

struct heap {
	uint64_t cells[HEAP_CELLS];
	size_t used;
};

static int requests[2];
static _Atomic uint64_t served;

static statd_state emulator, gc, port, check_io, sleeping;
static statd_counter reductions;
static statd_phase request_phase;

static void declare_metrics(void)
{
	emulator = statd_state_new("emulator");
	gc = statd_state_new("gc");
	port = statd_state_new("port");
	check_io = statd_state_new("check_io");
	sleeping = statd_state_new("sleep");
	reductions = statd_counter_new("vm.reductions", NULL, "Instructions run", NULL);
	request_phase = statd_phase_new("vm.request", STATD_CONCURRENT, "One request", NULL);
}

/* Code that can be reached from any state goes back to the one that it found. */
static void collect(struct heap *heap)
{
	statd_state before = statd_enter(gc);
	size_t live = 0;

	for (size_t i = 0; i < heap->used && live < HEAP_CELLS / 2; i++)
		if (heap->cells[i] % 3 == 1)
			heap->cells[live++] = heap->cells[i];
	heap->used = live;
	statd_enter(before);
}

static void interpret(struct heap *heap, uint64_t x)
{
	for (size_t pc = 0;;) {
		statd_add(reductions, 1);
		switch (program[pc++]) {
		case CONS:
			if (heap->used == HEAP_CELLS)
				collect(heap);
			heap->cells[heap->used++] = x;
			break;
		case EXIT_IF_1:
			if (x == 1)
				return;
			break;
		case SKIP_IF_EVEN:
			pc += x % 2 == 0;
			break;
		case TRIPLE_PLUS_1:
			x = 3 * x + 1;
			break;
		case HALVE:
			x /= 2;
			break;
		case AGAIN:
			pc = 0;
			break;
		}
	}
}

static void serve(struct heap *heap, uint32_t request)
{
	STATD_SCOPE(request_phase);

	statd_enter(emulator);
	for (uint64_t i = 1; i <= NUMBERS_PER_REQUEST; i++)
		interpret(heap, request + i);
	served++;
}

static void *schedule(void *id)
{
	struct pollfd input = { .fd = requests[0], .events = POLLIN };
	struct heap heap = { .used = 0 };
	uint32_t request;
	ssize_t size;

	statd_thread_set("scheduler", (int)(intptr_t)id, NULL);
	do {
		statd_enter(check_io);
		if (poll(&input, 1, 0) == 0) {
			statd_enter(sleeping); /* Shown while it lasts, however long. */
			poll(&input, 1, -1);
		}
		statd_enter(port);
		size = read(input.fd, &request, sizeof(request));
		if (size == sizeof(request))
			serve(&heap, request);
	} while (size != 0);
	return NULL;
}

int main(int argc, char **argv)
{
	double end = seconds_now() + argument(argc, argv, 1, 3, 1e9, USAGE);
	int count = (int)argument(argc, argv, 2, 2, SCHEDULERS_MAX, USAGE);
	pthread_t threads[SCHEDULERS_MAX];
	uint32_t request = 0;

	declare_metrics();
	must(pipe2(requests, O_NONBLOCK) < 0 ? errno : 0, "make a pipe");
	for (int i = 0; i < count; i++)
		must(pthread_create(&threads[i], NULL, schedule, (void *)(intptr_t)i),
		     "start a thread");
	statd_thread_set("timer", 0, NULL);
	do {
		statd_enter(port);
		if (write(requests[1], &request, sizeof(request)) == sizeof(request))
			request += NUMBERS_PER_REQUEST;
		statd_enter(sleeping);
		sleep_for(0.0005);
	} while (seconds_now() < end);
	close(requests[1]);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	printf("%" PRIu64 " requests served\n", (uint64_t)served);
	return 0;
}
