/* preload/boehm.c: listens to the Boehm collector, and records its pauses and its heap. */
#include "preload/boehm.h"

#include "preload/next.h"
#include "preload/record.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>

#define CALLER __builtin_return_address(0)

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
typedef void gc_listen(gc_listener *listener);

static void our_init(void); /* Exported as GC_init(). */
static void *linked_init;   /* That of a collector which was loaded with the program. */

static struct {
	gc_listen *_Atomic listen; /* Of the one collector that is measured. */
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

/* A handle of the library at `path`, if it or one that it needs is a collector. It stays open,
 * since the collector's addresses are kept. */
static void *open_if_collector(const char *path)
{
	void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
	void *init = library ? dlsym(library, "GC_init") : NULL;

	if (init && init != (void *)our_init)
		return library;
	if (library)
		(void)dlclose(library);
	return NULL;
}

/* A function of the collector that the code at `caller` would have reached without us, or NULL.
 * RTLD_NEXT does not see one that a plugin has brought with it, and two plugins may bring two. */
static void *find_function(void *caller, const char *name)
{
	void *function = dlsym(RTLD_NEXT, name), *library = NULL;
	int saved_errno = errno;
	Dl_info object;

	if (!function && dladdr(caller, &object))
		library = open_if_collector(object.dli_fname);
	/* After a tail call, `caller` is in some other library. */
	for (unsigned i = 1; !function && !library; i++) {
		struct nth_object nth = { .skip = i };

		if (!dl_iterate_phdr(find_nth_object, &nth))
			break;
		library = open_if_collector(nth.path);
	}
	if (library)
		function = dlsym(library, name);
	(void)dlerror();
	errno = saved_errno;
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

	if (record_begin()) {
		record(event);
		record_end();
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

/* Listens to the caller's collector, unless one has been met before. Returns whether the caller's
 * is the one that we listen to. */
static bool attach(void *caller)
{
	gc_listen *listen = find_function(caller, "GC_set_on_collection_event"), *first = NULL;
	size_t (*heap_size)(void) = find_function(caller, "GC_get_heap_size");
	size_t (*total_bytes)(void) = find_function(caller, "GC_get_total_bytes");
	int saved_errno = errno;
	bool recording;

	if (!listen || !heap_size || !total_bytes)
		return false;
	if (!atomic_compare_exchange_strong(&gc.listen, &first, listen))
		return first == listen;
	gc.heap_size = heap_size;
	gc.total_bytes = total_bytes;
	recording = record_begin();
	make_handles();
	listen(on_event);
	if (recording)
		record_end();
	errno = saved_errno;
	return true;
}

/* The collector has room for one listener, so the program's is called from ours. */
EXPORT void GC_set_on_collection_event(gc_listener *listener);
void GC_set_on_collection_event(gc_listener *listener)
{
	gc_listen *listen = find_function(CALLER, __func__);

	if (attach(CALLER))
		gc.programs_listener = listener;
	else if (listen)
		listen(listener);
}

EXPORT gc_listener *GC_get_on_collection_event(void);
gc_listener *GC_get_on_collection_event(void)
{
	gc_listener *(*get)(void) = find_function(CALLER, __func__);
	gc_listener *listener = get ? get() : NULL;

	return listener == on_event ? gc.programs_listener : listener;
}

static void our_init(void)
{
	void (*init)(void) = linked_init ? linked_init : find_function(CALLER, "GC_init");

	if (!linked_init)
		(void)attach(CALLER);
	if (init)
		init();
}

EXPORT void GC_init(void) __attribute__((alias("our_init")));

void boehm_attach_if_linked(void)
{
	linked_init = dlsym(RTLD_NEXT, "GC_init");
	if (linked_init)
		(void)attach(NULL);
	else
		(void)dlerror();
}

__attribute__((destructor)) static void count_last_bytes(void)
{
	if (gc.total_bytes && record_begin()) {
		count_heap();
		record_end();
	}
}
