/*
 * What a garbage collector reports: pauses and MMU, phases, allocation rate and heap size. Threads
 * build trees on the Boehm collector's heap, and the heap is sized by the measured allocation rate.
 *
 *     statctl run -- examples/collector 3
 */
#include "examples/example.h"

#define GC_THREADS
#include <errno.h>
#include <gc.h>
#include <inttypes.h>
#include <pthread.h>
#include <statclient.h>
#include <stdatomic.h>
#include <stdbool.h>

#define USAGE "[SECONDS [THREADS]]"
#define THREADS_MAX 64
#define TREES_KEPT 32 /* By each thread, so that there is something to mark. */
#define TREE_DEPTH 10
#define CYCLE_SECONDS 0.05   /* We aim to collect no more often than this, */
#define HEAP_MAX (256 << 20) /* within this many bytes. */

static statd_phase pause_phase, stop_phase, mark_phase, reclaim_phase;
static statd_counter allocated;
static statd_gauge heap_size, heap_goal;
static statd_state mutating, collecting, pacing, sleeping;

static atomic_bool stopping;
static _Atomic uint64_t trees_built;

static void declare_metrics(void)
{
	pause_phase = statd_phase_new("gc.pause", STATD_PAUSE, "The world is stopped", NULL);
	stop_phase = statd_phase_new("gc.pause.stop", STATD_CONCURRENT, "Stopping threads", NULL);
	mark_phase = statd_phase_new("gc.pause.mark", STATD_CONCURRENT, "Marking", NULL);
	reclaim_phase = statd_phase_new("gc.reclaim", STATD_STALL, "One thread sweeps", NULL);
	allocated = statd_counter_new("gc.allocated", "bytes", "Bytes asked for", NULL);
	heap_size = statd_gauge_new("gc.heap.size", "bytes", "Size of the heap", NULL);
	heap_goal = statd_gauge_new("gc.heap.goal", "bytes", "Size that the rate calls for", NULL);
	mutating = statd_state_new("mutate");
	collecting = statd_state_new("collect");
	pacing = statd_state_new("pace");
	sleeping = statd_state_new("sleep");
}

/*
 * Runs under the collector's lock, often with the other threads stopped inside malloc() or in the
 * middle of a statd_add(). Writes take no lock and allocate nothing, so they are safe here.
 */
static void on_event(GC_EventType event)
{
	static statd_timer pause, step;
	static statd_state interrupted;

	switch (event) {
	case GC_EVENT_START:
		interrupted = statd_enter(collecting);
		break;
	case GC_EVENT_PRE_STOP_WORLD:
		pause = statd_begin(pause_phase);
		step = statd_begin(stop_phase);
		break;
	case GC_EVENT_MARK_START:
		step = statd_begin(mark_phase);
		break;
	case GC_EVENT_RECLAIM_START:
		step = statd_begin(reclaim_phase);
		break;
	case GC_EVENT_POST_STOP_WORLD:
	case GC_EVENT_MARK_END:
	case GC_EVENT_RECLAIM_END:
		statd_end(step);
		break;
	case GC_EVENT_POST_START_WORLD:
		statd_end(pause);
		break;
	case GC_EVENT_END:
		statd_set_int(heap_size, (int64_t)GC_get_heap_size());
		statd_enter(interrupted);
		break;
	default:
		break;
	}
}

struct node {
	struct node *left, *right;
};

static struct node *build_tree(int depth)
{
	struct node *node = GC_NEW(struct node);

	must(node ? 0 : ENOMEM, "allocate");
	statd_add(allocated, sizeof(*node)); /* Cheap enough to count each one. */
	if (depth > 1) {
		node->left = build_tree(depth - 1);
		node->right = build_tree(depth - 1);
	}
	return node;
}

static void *mutate(void *id)
{
	struct node *volatile kept[TREES_KEPT] = { NULL };
	uint64_t trees = 0;

	statd_thread_set("mutator", (int)(intptr_t)id, NULL);
	statd_enter(mutating);
	while (!stopping)
		kept[trees++ % TREES_KEPT] = build_tree(TREE_DEPTH);
	trees_built += trees;
	return kept[0];
}

/* Makes room for what the program is predicted to allocate in a cycle. */
static void pace(void)
{
	struct statd_reading reading;
	double goal, size = (double)GC_get_heap_size();

	/* With no daemon there is no prediction, and the collector's own policy holds. */
	if (statd_read(allocated, &reading, sizeof(reading)) < 0 || !(reading.predicted > 0))
		return;
	goal = reading.predicted * CYCLE_SECONDS;
	goal = goal < HEAP_MAX ? goal : HEAP_MAX;
	statd_set(heap_goal, goal);
	if (goal > size && GC_expand_hp((size_t)(goal - size)))
		statd_set_int(heap_size, (int64_t)GC_get_heap_size());
}

int main(int argc, char **argv)
{
	double end = seconds_now() + argument(argc, argv, 1, 3, 1e9, USAGE);
	int count = (int)argument(argc, argv, 2, 2, THREADS_MAX, USAGE);
	pthread_t threads[THREADS_MAX];
	GC_word earlier_collections;

	declare_metrics();
	statd_thread_set("pacer", 0, NULL);
	GC_INIT();
	earlier_collections = GC_get_gc_no();
	GC_set_on_collection_event(on_event);
	for (int i = 0; i < count; i++)
		must(pthread_create(&threads[i], NULL, mutate, (void *)(intptr_t)i),
		     "start a thread");
	do {
		statd_enter(pacing);
		pace();
		statd_enter(sleeping);
		sleep_for(0.05);
	} while (seconds_now() < end);
	stopping = true;
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	GC_gcollect();
	printf("%" PRIu64 " bytes allocated, %lu collections\n",
	       trees_built * ((1 << TREE_DEPTH) - 1) * sizeof(struct node),
	       (unsigned long)(GC_get_gc_no() - earlier_collections));
	return 0;
}
