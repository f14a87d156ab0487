/* proto/mmu_curve.h: the window lengths that MMU is given for unless others are asked for. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define MMU_WINDOWS_MAX 256			     /* In one request. */
#define MMU_WINDOW_MAX_NS INT64_C(31536000000000000) /* 365 days. */

#define MMU_CURVE_SHORTEST 100000 /* Where a curve starts, unless it is told. */

#define MMU_USUAL_WINDOWS 7
extern const uint64_t mmu_usual_windows[MMU_USUAL_WINDOWS];

/* Sorts windows and takes out repeats. Returns how many are left. */
size_t mmu_windows_sort(uint64_t *windows, size_t n);

/* The windows of a curve, in ns: six to each factor of ten, the usual ones among them, from
 * `shortest` to `longest`. Returns how many. */
size_t mmu_curve_windows(uint64_t shortest, uint64_t longest, uint64_t ret[MMU_WINDOWS_MAX]);
