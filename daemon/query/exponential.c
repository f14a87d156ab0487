/* Moves a histogram's counts into exponential buckets. */
#include "daemon/query/exponential.h"

#include <math.h>

void exponential_of(const struct spread *histogram, double scale, struct exponential *ret)
{
	ret->zeros = histogram->counts[0];
	ret->n = 0;
	for (uint32_t b = histogram->low > 0 ? histogram->low : 1; b < histogram->high; b++) {
		double middle;
		int32_t index;

		if (histogram->counts[b] == 0)
			continue;
		middle = ((double)shm_bucket_low(b) + (double)shm_bucket_high(b)) / 2;
		index = (int32_t)ceil(log2(middle * scale) * (1 << EXPONENTIAL_SCHEMA));
		if (ret->n == 0 || ret->indexes[ret->n - 1] != index) {
			ret->indexes[ret->n] = index;
			ret->counts[ret->n++] = 0;
		}
		ret->counts[ret->n - 1] += histogram->counts[b];
	}
}
