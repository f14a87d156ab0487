#include "ctl/trace/nesting.h"

#include "ctl/cli/command.h"

#include <stdlib.h>
#include <string.h>

#define SPANS_MAX 4096

/* At the limit, older spans are joined two by two. A slice that starts between such a pair is then
 * refused though it would nest, which is safe. */
static void make_room(struct nesting *nesting)
{
	struct nesting_span *spans = nesting->spans;
	const size_t half = SPANS_MAX / 2;

	if (nesting->capacity < SPANS_MAX) {
		nesting->capacity = nesting->capacity ? 2 * nesting->capacity : 4;
		nesting->spans = must(reallocarray(spans, nesting->capacity, sizeof(*spans)));
		return;
	}
	for (size_t i = 0; i < half / 2; i++)
		spans[i] = (struct nesting_span){ spans[2 * i].start, spans[2 * i + 1].end };
	memmove(spans + half / 2, spans + half, half * sizeof(*spans));
	nesting->n = half / 2 + half;
}

/* How many spans start before `time`. */
static size_t count_before(const struct nesting *nesting, uint64_t time)
{
	size_t low = 0, high = nesting->n;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (nesting->spans[middle].start < time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool nesting_admit(struct nesting *nesting, uint64_t start, uint64_t end)
{
	size_t kept = count_before(nesting, start);

	if ((nesting->n > 0 && end < nesting->spans[nesting->n - 1].end) ||
	    (kept > 0 && start < nesting->spans[kept - 1].end))
		return false;
	nesting->n = kept;
	if (nesting->n == nesting->capacity)
		make_room(nesting);
	nesting->spans[nesting->n++] = (struct nesting_span){ start, end };
	return true;
}

void nesting_done(struct nesting *nesting)
{
	free(nesting->spans);
	*nesting = (struct nesting){ 0 };
}
