/* preload/alloc.c: counts allocations. The blocks are the next allocator's, so free() needs no
 * wrapper. Nor does reallocarray(), which calls realloc(). */
#include "preload/next.h"
#include "preload/record.h"

static inline void *count(void *block, size_t size)
{
	if (block && record_begin()) {
		statd_add(metrics.allocations, 1);
		statd_add(metrics.allocated, size);
		record_end();
	}
	return block;
}

#define ALLOCATOR(name, params, args, size)                          \
	WRAP(void *, name, params)                                   \
	{                                                            \
		__typeof__(&wrap_##name) allocate = NEXT(name);      \
                                                                     \
		return allocate ? count(allocate args, size) : NULL; \
	}

/* clang-format off */
ALLOCATOR(malloc, (size_t size), (size), size)
ALLOCATOR(calloc, (size_t n, size_t size), (n, size), (n * size))
ALLOCATOR(realloc, (void *old, size_t size), (old, size), size)
ALLOCATOR(aligned_alloc, (size_t alignment, size_t size), (alignment, size), size)
ALLOCATOR(memalign, (size_t alignment, size_t size), (alignment, size), size)
ALLOCATOR(valloc, (size_t size), (size), size)
ALLOCATOR(pvalloc, (size_t size), (size), size)
/* clang-format on */

WRAP(int, posix_memalign, (void **ret, size_t alignment, size_t size))
{
	int error = NEXT(posix_memalign)(ret, alignment, size);

	if (error == 0)
		(void)count(*ret, size);
	return error;
}
