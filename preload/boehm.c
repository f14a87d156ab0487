#include "preload/boehm.h"

#include "preload/account.h"
#include "preload/next.h"

#include <dlfcn.h>
#include <link.h>

/* GC_EventType is part of the collector's ABI, so the build needs none of its headers. */
enum gc_event {
	GC_MARK_START = 1,
	GC_MARK_END,
	GC_RECLAIM_START,
	GC_RECLAIM_END,
	GC_PRE_STOP_WORLD = 6,
	GC_POST_START_WORLD = 9
};

typedef void gc_listener(enum gc_event event);

static struct {
	atomic_bool attached;
	size_t (*heap_size)(void); /* These two take no lock. */
	size_t (*total_bytes)(void);
	gc_listener *_Atomic programs_listener;
	_Atomic size_t counted_bytes;

	statd_phase pause, mark, reclaim;
	statd_counter allocated;
	statd_gauge heap;
	statd_timer pausing, marking, reclaiming; /* Under the collector's lock. */
} gc;

struct nth_object {
	unsigned skip;
	const char *path;
};

static int find_nth_object(struct dl_phdr_info *info, size_t size, void *arg)
{
	struct nth_object *nth = arg;

	(void)size;
	nth->path = info->dlpi_name;
	return nth->skip-- == 0;
}

/* RTLD_NEXT does not see a collector that a plugin has brought with it. The object that has the
 * function stays open, since its address is kept. */
static void *find_anywhere(const char *name)
{
	void *ours = dlsym(RTLD_DEFAULT, name), *function = dlsym(RTLD_NEXT, name);

	for (unsigned i = 1; !function; i++) {
		struct nth_object nth = { .skip = i };
		void *object;

		if (!dl_iterate_phdr(find_nth_object, &nth))
			break;
		object = dlopen(nth.path, RTLD_LAZY | RTLD_NOLOAD);
		function = object ? dlsym(object, name) : NULL;
		if (function == ours)
			function = NULL;
		if (object && !function)
			(void)dlclose(object);
	}
	(void)dlerror();
	return function;
}

static void count_heap(void)
{
	size_t total = gc.total_bytes(), before = atomic_exchange(&gc.counted_bytes, total);

	/* The total wraps, and can step back a little when memory is freed by hand. */
	if (total - before <= SIZE_MAX / 2)
		statd_add(gc.allocated, total - before);
	else
		atomic_store(&gc.counted_bytes, before);
	statd_set_int(gc.heap, (int64_t)gc.heap_size());
}

/* The other threads may be stopped anywhere, so this only writes: no _new, no malloc(). */
static void record(enum gc_event event)
{
	switch (event) {
	case GC_PRE_STOP_WORLD:
		gc.pausing = statd_begin(gc.pause);
		break;
	case GC_POST_START_WORLD:
		(void)statd_end(gc.pausing);
		gc.pausing = (statd_timer){ 0 };
		break;
	case GC_MARK_START:
		gc.marking = statd_begin(gc.mark);
		break;
	case GC_MARK_END:
		(void)statd_end(gc.marking);
		gc.marking = (statd_timer){ 0 };
		break;
	case GC_RECLAIM_START:
		gc.reclaiming = statd_begin(gc.reclaim);
		break;
	case GC_RECLAIM_END:
		(void)statd_end(gc.reclaiming);
		gc.reclaiming = (statd_timer){ 0 };
		count_heap();
		break;
	}
}

static void on_event(enum gc_event event)
{
	gc_listener *programs = gc.programs_listener;

	if (account_open()) {
		record(event);
		account_close();
	}
	if (programs)
		programs(event);
}

static void make_handles(void)
{
	gc.pause = statd_phase_new("libgc.pause", STATD_PAUSE, "The world is stopped", NULL);
	gc.mark = statd_phase_new("libgc.pause.mark", STATD_CONCURRENT, "Marking", NULL);
	gc.reclaim = statd_phase_new("libgc.reclaim", STATD_STALL,
				     "A thread starts the sweep, holding the heap's lock", NULL);
	gc.allocated = statd_counter_new("libgc.allocated", "bytes",
					 "Bytes allocated, counted at each collection", NULL);
	gc.heap = statd_gauge_new("libgc.heap", "bytes", "Size of the heap", NULL);
}

static void attach(void)
{
	void (*listen)(gc_listener *);
	bool opened;

	if (atomic_exchange(&gc.attached, true))
		return;
	opened = account_open();
	listen = find_anywhere("GC_set_on_collection_event");
	gc.heap_size = find_anywhere("GC_get_heap_size");
	gc.total_bytes = find_anywhere("GC_get_total_bytes");
	if (listen && gc.heap_size && gc.total_bytes) {
		make_handles();
		listen(on_event);
	} else {
		gc.total_bytes = NULL;
	}
	if (opened)
		account_close();
}

/* The collector has room for one listener, so the program's is called from ours. */
EXPORT void GC_set_on_collection_event(gc_listener *listener);
void GC_set_on_collection_event(gc_listener *listener)
{
	gc.programs_listener = listener;
	attach();
}

EXPORT gc_listener *GC_get_on_collection_event(void);
gc_listener *GC_get_on_collection_event(void)
{
	return gc.programs_listener;
}

WRAP(void, GC_init, (void))
{
	if (!atomic_load(&next_GC_init.function))
		atomic_store(&next_GC_init.function, find_anywhere("GC_init"));
	if (NEXT(GC_init)) {
		attach();
		NEXT(GC_init)();
	}
}

void boehm_attach_if_linked(void)
{
	if (atomic_load(&next_GC_init.function))
		attach();
}

__attribute__((destructor)) static void count_last_bytes(void)
{
	if (gc.total_bytes && account_open()) {
		count_heap();
		account_close();
	}
}
