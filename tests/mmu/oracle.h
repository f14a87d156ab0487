/* tests/mmu/oracle.h: MMU by brute force, sharing no code with the real thing. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define ORACLE_MAX 2048

struct oracle {
	struct oracle_pause {
		int64_t start, end;
		uint32_t phase;
	} pauses[ORACLE_MAX]; /* By start. */
	size_t n;
};

#define ORACLE_ANY_PHASE UINT32_MAX

void oracle_add(struct oracle *oracle, int64_t start, int64_t end, uint32_t phase);
int64_t oracle_paused(const struct oracle *oracle, int64_t from, int64_t to, uint32_t phase);
/* Those that end after `from` and have started by `to`. */
uint64_t oracle_count(const struct oracle *oracle, int64_t from, int64_t to);
/* The most pause in a window that ends from `from` to `to`. It tries every ns. */
int64_t oracle_most_by_steps(const struct oracle *oracle, int64_t window, int64_t from, int64_t to);
/* The same for long times: it tries each place where an edge of the window meets one of a pause. */
int64_t oracle_most(const struct oracle *oracle, int64_t window, int64_t from, int64_t to);
