/* The usual windows of the MMU, and those of a curve. */
#include "proto/mmu_curve.h"

#include <stdlib.h>

#define MS UINT64_C(1000000)

const uint64_t mmu_usual_windows[MMU_USUAL_WINDOWS] = {
	2 * MS, 5 * MS, 10 * MS, 20 * MS, 50 * MS, 100 * MS, 1000 * MS,
};

static int compare_windows(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

size_t mmu_windows_sort(uint64_t *windows, size_t n)
{
	size_t n_distinct = 0;

	qsort(windows, n, sizeof(*windows), compare_windows);
	for (size_t i = 0; i < n; i++)
		if (!n_distinct || windows[i] != windows[n_distinct - 1])
			windows[n_distinct++] = windows[i];
	return n_distinct;
}

size_t mmu_curve_windows(uint64_t shortest, uint64_t longest, uint64_t ret[MMU_WINDOWS_MAX])
{
	static const uint64_t tenths[] = { 10, 15, 20, 30, 50, 70 };
	size_t n = 0;

	for (uint64_t tenth = 1; tenth * 10 <= MMU_WINDOW_MAX_NS; tenth *= 10) {
		for (size_t i = 0; i < sizeof(tenths) / sizeof(*tenths); i++) {
			uint64_t window = tenths[i] * tenth;

			if (window >= shortest && window <= longest && window <= MMU_WINDOW_MAX_NS)
				ret[n++] = window;
		}
	}
	return n;
}
