/* libclient/numbers.c: the writes to counters, levels and gauges. */
#include "libclient/numbers.h"

#include "libclient/registry.h"
#include "libclient/tracing.h"

#define SUM_MASK ((UINT64_C(1) << SHM_SUM_BITS) - 1)
/* Between two calls, inline adds move a sum by at most ADDS << STATD_ADD_BITS_, which is 2^47. */
#define ADDS 2048u
#define ADDS_UNATTENDED 256u
#define PENDING_MOST (INT64_C(1) << 49)
/* A level that might pass 64 bits is kept by thread, where sums are wider. */
#define LEVEL_MOST (INT64_C(1) << 61)

static bool is_within(int64_t n, int64_t most)
{
	return n < most && n > -most;
}

/* False if the sum cannot hold it. */
static bool add_to(const struct write *write, struct shm_sum *sum, int64_t n)
{
	uint64_t adds = write->is_attended ? ADDS : ADDS_UNATTENDED, old;
	int64_t next;

	do {
		uint64_t taken = write->process->settings.report ? 0 : shm_load(&sum->taken);

		old = shm_load(&sum->written);
		if (shm_load(&sum->cell.type) == SHM_CELL_WIDE_SUM) {
			if (__builtin_add_overflow((int64_t)old, n, &next))
				return false;
		} else if (is_within(n, PENDING_MOST) &&
			   is_within(shm_sum_pending(old, taken), PENDING_MOST)) {
			next = (int64_t)(((old + (uint64_t)n) & SUM_MASK) |
					 (ADDS - adds) << SHM_SUM_BITS);
		} else {
			return false;
		}
	} while (!statd_replace_(&sum->written, old, (uint64_t)next));
	return true;
}

/* Adds to this thread's sum. The one that cannot hold it stays for the daemon to take. */
static void add(struct write *write, int64_t n, enum statd_form_ form)
{
	struct shm_sum *sum = cell_get(write->writer, write->id, SHM_CELL_SUM);

	while (sum && !add_to(write, sum, n)) {
		shm_store(&sum->cell.key, 0);
		sum = cell_make(write->writer, id_handle(write->id), SHM_CELL_WIDE_SUM);
		if (sum)
			cell_install(write->writer, write->id, &sum->cell);
	}
	if (sum)
		write_arm(write, write->writer, sum,
			  shm_load(&sum->cell.type) == SHM_CELL_SUM ? STATD_KEY_(write->id, form)
								    : 0);
	else
		write_drop(write, SHM_DROP_SPACE);
	tracing_add_number(write, SHM_TRACE_INT, (uint64_t)n);
	write_end(write);
}

static __attribute__((noinline)) void add_slowly(uint64_t id, uint64_t n)
{
	struct write write;

	if (!write_check(&write, id, KIND_COUNTER, KIND_COUNTER))
		return;
	if (n > INT64_MAX)
		write_drop(&write, SHM_DROP_RANGE);
	else if (write_begin(&write))
		add(&write, (int64_t)n, STATD_FORM_COUNTER_);
}

void statd_add(statd_counter counter, uint64_t n)
{
	if (!statd_try_add_(counter.id, n, STATD_FORM_COUNTER_) &&
	    !write_is_dropped(counter.id, KIND_COUNTER))
		add_slowly(counter.id, n);
}

struct shm_value *numbers_value(const struct write *write)
{
	struct writer *common = writer_common(write->process);

	return common ? cell_get(common, write->id, SHM_CELL_VALUE) : NULL;
}

/* Each thread sees a value that the level really had. */
HOT_INLINE void move_level(struct shm_value *level, int64_t n)
{
	struct shm_number *number = &level->numbers[SHM_NUMBER_INT];
	int64_t value = (int64_t)shm_add((shm_u64 *)&number->value, (uint64_t)n);

	cell_widen(&number->range, value);
}

static __attribute__((noinline)) void level_add_slowly(statd_level level, int64_t n)
{
	struct shm_value *value = NULL;
	struct write write;

	if (!write_check(&write, level.id, KIND_LEVEL, KIND_LEVEL) || !write_begin(&write))
		return;
	if (!(shm_load(&write.descriptor->options) & SHM_OPTION_PER_THREAD))
		value = numbers_value(&write);
	if (value && is_within(n, LEVEL_MOST) &&
	    is_within(shm_load(&value->numbers[SHM_NUMBER_INT].value), LEVEL_MOST)) {
		move_level(value, n);
		shm_release(&value->type, SHM_NUMBER_INT);
		write_arm(&write, write.process->common, value,
			  STATD_KEY_(level.id, STATD_FORM_LEVEL_VALUE_));
		add(&write, n, STATD_FORM_LEVEL_SHARED_);
	} else {
		(void)statd_level_per_thread(level);
		add(&write, n, STATD_FORM_LEVEL_);
	}
}

void statd_level_add(statd_level level, int64_t n)
{
	struct writer *writer = thread_writer();
	struct statd_cell_ *sum = cell_find(writer, level.id);
	struct shm_value *value = NULL;

	if (shm_load(&sum->key) == STATD_KEY_(level.id, STATD_FORM_LEVEL_SHARED_))
		value = cell_find(writer->process->common, level.id);
	if (likely(value && is_within(n, INT64_C(1) << STATD_ADD_BITS_) &&
		   shm_load(&value->cell.key) == STATD_KEY_(level.id, STATD_FORM_LEVEL_VALUE_))) {
		move_level(value, n);
		statd_commit_add_(sum, (uint64_t)n);
	} else if (!statd_try_add_(level.id, (uint64_t)n, STATD_FORM_LEVEL_) &&
		   !write_is_dropped(level.id, KIND_LEVEL)) {
		level_add_slowly(level, n);
	}
}

/* The range comes first, so that no value is overwritten before it is in one. */
HOT_INLINE void store_number(struct shm_value *gauge, enum shm_number_type type, int64_t value)
{
	if (type == SHM_NUMBER_INT ||
	    is_within(value + (value < 0), statd_ordered_(__builtin_inf())))
		cell_widen(&gauge->numbers[type].range, value);
	shm_release(&gauge->numbers[type].value, value);
}

static __attribute__((noinline)) void set_slowly(uint64_t id, enum shm_number_type type,
						 int64_t value)
{
	struct shm_value *gauge;
	struct write write;

	if (!write_check(&write, id, KIND_GAUGE, KIND_GAUGE) || !write_begin(&write))
		return;
	gauge = numbers_value(&write);
	if (gauge) {
		store_number(gauge, type, value);
		if (shm_load(&gauge->type) != type) {
			(void)shm_swap(&gauge->type, type);
			(void)shm_swap(&gauge->cell.key, 0);
		}
		cell_install(write.writer, id, &gauge->cell);
		write_arm(&write, write.process->common, gauge,
			  STATD_KEY_(id, STATD_FORM_INT_ + type));
		/* Another thread may have changed the type meanwhile. */
		if (shm_acquire(&gauge->type) != type)
			shm_store(&gauge->cell.key, 0);
	} else {
		write_drop(&write, SHM_DROP_SPACE);
	}
	if (type == SHM_NUMBER_INT)
		tracing_add_number(&write, SHM_TRACE_INT, (uint64_t)value);
	else
		tracing_add_number(&write, SHM_TRACE_REAL, (uint64_t)shm_ordered(value));
	write_end(&write);
}

HOT_INLINE void set(uint64_t id, enum shm_number_type type, int64_t value)
{
	struct shm_value *gauge = cell_find(thread_writer(), id);

	if (likely(shm_load(&gauge->cell.key) == STATD_KEY_(id, STATD_FORM_INT_ + type)))
		store_number(gauge, type, value);
	else if (!write_is_dropped(id, KIND_GAUGE))
		set_slowly(id, type, value);
}

void statd_set(statd_gauge gauge, double value)
{
	set(gauge.id, SHM_NUMBER_REAL, statd_ordered_(value));
}

void statd_set_int(statd_gauge gauge, int64_t value)
{
	set(gauge.id, SHM_NUMBER_INT, value);
}
