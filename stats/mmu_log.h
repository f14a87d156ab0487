/*
 * stats/mmu_log.h: pauses in order of time, and the spans that they cover together.
 *
 * Pauses are added in any order, and put in their place by mmu_log_settle(). Until then nothing
 * that reads the log sees them. Times are ns. A range of time is (from, to].
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Times lie within these, so that a difference of two, and a window more, cannot overflow. */
#define MMU_EARLIEST (-MMU_LATEST)
#define MMU_LATEST INT64_C(4500000000000000000)
/* The end of a pause that is still in progress. */
#define MMU_OPEN MMU_LATEST

struct mmu_pause {
	int64_t start;
	int64_t end;
	uint32_t phase; /* Any small number; the log only compares them. */
};

/* Pauses that overlap or touch make one span. None is empty. */
struct mmu_span {
	int64_t start;
	int64_t end;
	int64_t before; /* The length of all earlier spans. */
};

/* All zero is an empty log. Others may read the fields. */
struct mmu_log {
	struct mmu_pause *pauses; /* The first n_settled are by start, the longer first. */
	size_t n_pauses;
	size_t n_settled;
	struct mmu_span *spans;
	size_t n_spans;
	size_t capacity;   /* Of each array. */
	uint32_t n_phases; /* More than any pause's phase. */
	bool is_mixed;	   /* If not, every pause has the phase n_phases - 1. */
};

void mmu_log_done(struct mmu_log *log); /* Leaves it empty. */
size_t mmu_log_bytes(const struct mmu_log *log);

/* Returns 0 or -ENOMEM. It makes all the room that the calls below need. */
int mmu_log_add(struct mmu_log *log, struct mmu_pause pause);
/* Its cost follows the pauses that start after the earliest new one. */
void mmu_log_settle(struct mmu_log *log);
/* Takes out one pause equal to this, if there is any. */
void mmu_log_remove(struct mmu_log *log, struct mmu_pause pause);
/* Settles, and takes out the pauses that end by `time`. Returns the latest of their ends, after
 * which the log is as it was, or MMU_EARLIEST if there were none. */
int64_t mmu_log_trim(struct mmu_log *log, int64_t time);

/* The index of the first pause that starts after `time`. */
size_t mmu_log_pause_after(const struct mmu_log *log, int64_t time);
/* An index before which no pause ends after `time`. */
size_t mmu_log_pause_near(const struct mmu_log *log, int64_t time);
/* The index of the first span that ends after `time`. Quick if that is near `hint`. */
size_t mmu_log_span_after(const struct mmu_log *log, int64_t time, size_t hint);

/* The time paused up to `time`, from an origin that only a trim moves. *hint is any index at
 * first, and speeds up a series of calls whose times are close. */
int64_t mmu_log_paused_by(const struct mmu_log *log, int64_t time, size_t *hint);
int64_t mmu_log_paused(const struct mmu_log *log, int64_t from, int64_t to);

/* How many pauses end in the range; with `in_progress`, also those that last past its end. */
uint64_t mmu_log_count(const struct mmu_log *log, int64_t from, int64_t to, bool in_progress);

static inline int64_t mmu_min(int64_t a, int64_t b)
{
	return a < b ? a : b;
}

static inline int64_t mmu_max(int64_t a, int64_t b)
{
	return a > b ? a : b;
}
