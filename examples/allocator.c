/*
 * A pool allocator that says what it does with its carriers, the large regions that it cuts into
 * blocks. Each scheduler thread has an instance of each type of allocator. It hands an empty
 * carrier to a pool that all instances of the type share, and looks there before it makes one.
 *
 *     statctl run --trace carrier --trace scheduler.poll --trace-output trace.json -- ./allocator
 *
 * Or leave it running, and ask while it does:
 *
 *     ./allocator 60 &
 *     statctl trace carrier.create --where 'size > 64KiB'
 */
#include <statclient.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define SCHEDULERS 2
#define TYPES 2
#define BLOCKS_PER_CARRIER 64 /* A bit each in `used`. */
#define POOL_MAX 4
#define LIVE_MAX 1024

#define CARRIER_FIELDS                                                      \
	"type:str instance:int size:uint carriers:uint carrier_bytes:uint " \
	"blocks:uint block_bytes:uint fill:float"

struct carrier {
	struct carrier *next;
	uint64_t used;
	char blocks[];
};

struct type {
	const char *name;
	size_t block_size;
	pthread_mutex_t lock; /* Of the pool. */
	struct carrier *pool;
	unsigned pooled;
};

struct instance {
	struct type *type;
	int number;
	struct carrier *carriers;
	uint64_t n_carriers;
	uint64_t n_blocks;
};

struct block {
	struct carrier *carrier;
	unsigned index;
};

struct scheduler {
	pthread_t thread;
	int number;
	uint64_t until;
	struct instance instances[TYPES];
};

static struct type types[TYPES] = {
	{ .name = "ets_alloc", .block_size = 256, .lock = PTHREAD_MUTEX_INITIALIZER },
	{ .name = "binary_alloc", .block_size = 4096, .lock = PTHREAD_MUTEX_INITIALIZER },
};

static statd_event polled, created, destroyed, pool_put, pool_get;
static statd_state working, sleeping;
static statd_phase collecting;
static statd_level reserved;

static size_t carrier_size(const struct type *type)
{
	return BLOCKS_PER_CARRIER * type->block_size;
}

/* With no carriers the fill ratio is 0 / 0, and a trace shows that NaN as null. While nobody
 * traces the event, none of this arithmetic is done. */
static void report(statd_event event, const struct instance *instance)
{
	const struct type *type = instance->type;

	STATD_EMIT(event, type->name, instance->number, carrier_size(type), instance->n_carriers,
		   instance->n_carriers * carrier_size(type), instance->n_blocks,
		   instance->n_blocks * type->block_size,
		   (double)instance->n_blocks /
			   (double)(instance->n_carriers * BLOCKS_PER_CARRIER));
}

static struct carrier *take_from_pool(struct type *type)
{
	struct carrier *carrier;

	pthread_mutex_lock(&type->lock);
	carrier = type->pool;
	if (carrier) {
		type->pool = carrier->next;
		type->pooled--;
	}
	pthread_mutex_unlock(&type->lock);
	return carrier;
}

static int give_to_pool(struct type *type, struct carrier *carrier)
{
	int has_room;

	pthread_mutex_lock(&type->lock);
	has_room = type->pooled < POOL_MAX;
	if (has_room) {
		carrier->next = type->pool;
		type->pool = carrier;
		type->pooled++;
	}
	pthread_mutex_unlock(&type->lock);
	return has_room;
}

static struct carrier *add_carrier(struct instance *instance)
{
	struct carrier *carrier = take_from_pool(instance->type);

	report(carrier ? pool_get : created, instance);
	if (!carrier) {
		carrier = malloc(sizeof(*carrier) + carrier_size(instance->type));
		if (!carrier) {
			perror("allocator");
			exit(EXIT_FAILURE);
		}
		statd_level_add(reserved, (int64_t)carrier_size(instance->type));
	}
	carrier->used = 0;
	carrier->next = instance->carriers;
	instance->carriers = carrier;
	instance->n_carriers++;
	return carrier;
}

static void remove_carrier(struct instance *instance, struct carrier *carrier)
{
	struct carrier **link = &instance->carriers;

	while (*link != carrier)
		link = &(*link)->next;
	*link = carrier->next;
	instance->n_carriers--;
	if (give_to_pool(instance->type, carrier)) {
		report(pool_put, instance);
		return;
	}
	free(carrier);
	statd_level_add(reserved, -(int64_t)carrier_size(instance->type));
	report(destroyed, instance);
}

static struct block allocate(struct instance *instance)
{
	struct block block = { .carrier = instance->carriers };

	while (block.carrier && block.carrier->used == UINT64_MAX)
		block.carrier = block.carrier->next;
	if (!block.carrier)
		block.carrier = add_carrier(instance);
	block.index = (unsigned)__builtin_ctzll(~block.carrier->used);
	block.carrier->used |= UINT64_C(1) << block.index;
	block.carrier->blocks[block.index * instance->type->block_size] = 1;
	instance->n_blocks++;
	return block;
}

static void release(struct instance *instance, struct block block)
{
	block.carrier->used &= ~(UINT64_C(1) << block.index);
	instance->n_blocks--;
	if (block.carrier->used == 0)
		remove_carrier(instance, block.carrier);
}

/* A task allocates some blocks, and a collection frees them. */
static void run_task(struct instance *instance, unsigned *seed)
{
	struct block live[LIVE_MAX];
	size_t n = 1 + (size_t)rand_r(seed) % LIVE_MAX;
	statd_timer timer;

	for (size_t i = 0; i < n; i++)
		live[i] = allocate(instance);
	timer = statd_begin(collecting);
	for (size_t i = 0; i < n; i++)
		release(instance, live[i]);
	statd_end(timer);
}

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void *schedule(void *argument)
{
	struct scheduler *scheduler = argument;
	struct instance *instances = scheduler->instances;
	unsigned seed = (unsigned)scheduler->number;
	size_t turn = 0;

	statd_thread_set("scheduler", scheduler->number, NULL);
	for (size_t i = 0; i < TYPES; i++)
		instances[i] = (struct instance){ .type = &types[i], .number = scheduler->number };
	do {
		int runnable = 8 + rand_r(&seed) % 8;

		STATD_EMIT(polled, scheduler->number, runnable);
		statd_enter(working);
		while (runnable-- > 0)
			run_task(&instances[turn++ % TYPES], &seed);
		statd_enter(sleeping);
		nanosleep(&(struct timespec){ .tv_nsec = 10000000 }, NULL);
	} while (now_ns() < scheduler->until);
	return NULL;
}

static void declare(void)
{
	statd_init("allocator");
	polled = statd_event_new("scheduler.poll", "scheduler:int runnable:int");
	created = statd_event_new("carrier.create", CARRIER_FIELDS);
	destroyed = statd_event_new("carrier.destroy", CARRIER_FIELDS);
	pool_put = statd_event_new("carrier.pool.put", CARRIER_FIELDS);
	pool_get = statd_event_new("carrier.pool.get", CARRIER_FIELDS);
	working = statd_state_new("working");
	sleeping = statd_state_new("sleeping");
	collecting = statd_phase_new("task.collect", STATD_STALL, "Freeing a task's blocks", NULL);
	reserved = statd_level_new("memory.reserved", "bytes", "In carriers, pooled or not", NULL);
}

int main(int argc, char **argv)
{
	struct scheduler schedulers[SCHEDULERS];
	char *end = NULL;
	double seconds = argc > 1 ? strtod(argv[1], &end) : 1;

	if (argc > 2 || (end && (end == argv[1] || *end)) || !(seconds >= 0 && seconds < 1e9)) {
		(void)fprintf(stderr, "usage: %s [SECONDS]\n", argv[0]);
		return 2;
	}
	declare();
	for (int i = 0; i < SCHEDULERS; i++) {
		schedulers[i] = (struct scheduler){ .number = i + 1,
						    .until = now_ns() + (uint64_t)(seconds * 1e9) };
		if (pthread_create(&schedulers[i].thread, NULL, schedule, &schedulers[i]) != 0) {
			(void)fputs("allocator: cannot start a thread\n", stderr);
			exit(EXIT_FAILURE);
		}
	}
	for (int i = 0; i < SCHEDULERS; i++)
		pthread_join(schedulers[i].thread, NULL);
	return EXIT_SUCCESS;
}
