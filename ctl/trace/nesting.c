/* ctl/trace/nesting.c: remembers a track's outermost slices, to tell whether the next one nests. */
#include "ctl/trace/nesting.h"

#include "base/search.h"

#define SPANS_MAX 4096

/* At the limit, the older half of the spans are joined two by two. A slice that starts between
 * such a pair is then refused though it would nest, which is safe. Returns how many are left. */
static size_t join_older(struct nesting_span *spans)
{
	const size_t half = SPANS_MAX / 2;

	for (size_t i = 0; i < half / 2; i++)
		spans[i] = (struct nesting_span){ spans[2 * i].start, spans[2 * i + 1].end };
	memmove(spans + half / 2, spans + half, half * sizeof(*spans));
	return half / 2 + half;
}

/* How many spans start before `time`. */
static size_t count_before(const struct nesting_span *spans, size_t n, uint64_t time)
{
	size_t low = 0;

	SEARCH_PAST(low, n, i, spans[i].start < time);
	return low;
}

bool nesting_admit(struct nesting *nesting, uint64_t start, uint64_t end)
{
	struct nesting_span *spans = BUFFER_ITEMS(&nesting->spans, struct nesting_span);
	size_t n = BUFFER_COUNT(&nesting->spans, struct nesting_span);
	size_t kept = count_before(spans, n, start);

	if ((n > 0 && end < spans[n - 1].end) || (kept > 0 && start < spans[kept - 1].end))
		return false;
	if (kept == SPANS_MAX)
		kept = join_older(spans);
	buffer_truncate(&nesting->spans, kept * sizeof(*spans));
	buffer_add(&nesting->spans, &(struct nesting_span){ start, end }, sizeof(*spans));
	return true;
}

void nesting_done(struct nesting *nesting)
{
	buffer_done(&nesting->spans);
}
