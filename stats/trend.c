/* Works out a counter's trend from its last two seconds. */
#include "stats/trend.h"

#include "proto/horizon.h"

#include <math.h>

#define SAMPLES 10
#define SAMPLE_NS (NS_PER_S / SAMPLES)
#define SPIKE_TOLERANCE 2.0
#define ONE_IN_1000 3.29 /* A normal variable strays further once in 1,000 times. */

/* What was counted in the last 0, 100, 200 ... ms. */
static void resample(const struct trend_point *points, size_t n_points, double ret[2 * SAMPLES])
{
	struct trend_point near = { 0, 0 };
	size_t far = 0;

	for (unsigned i = 0; i < 2 * SAMPLES; i++) {
		uint64_t ago = i * SAMPLE_NS;

		while (far < n_points && points[far].ago <= ago && ago > 0)
			near = points[far++];
		ret[i] = near.amount;
		if (far < n_points && ago > near.ago)
			ret[i] += (points[far].amount - near.amount) * (double)(ago - near.ago) /
				  (double)(points[far].ago - near.ago);
	}
}

struct trend trend_of(const struct trend_point *points, size_t n_points)
{
	uint64_t life = n_points > 0 ? points[n_points - 1].ago : 0;
	double amounts[2 * SAMPLES], means[SAMPLES], sum = 0, squares = 0;
	struct trend trend;
	unsigned n = 0;

	if (life == 0)
		return (struct trend){ NAN, NAN, NAN, NAN };
	resample(points, n_points, amounts);
	/* A mean over less than one sample would be mere noise, unless it is all there is. */
	do {
		uint64_t length = life - n * SAMPLE_NS < NS_PER_S ? life - n * SAMPLE_NS : NS_PER_S;

		means[n] =
			(amounts[n + SAMPLES] - amounts[n]) * ((double)NS_PER_S / (double)length);
		sum += means[n++];
	} while (n < SAMPLES && life >= (n + 1) * SAMPLE_NS);

	trend.avg = means[0];
	trend.avg_of_avg = sum / n;
	for (unsigned i = 0; i < n; i++)
		squares += (means[i] - trend.avg_of_avg) * (means[i] - trend.avg_of_avg);
	trend.sd = sqrt(squares / n);
	trend.predicted = SPIKE_TOLERANCE * trend.avg + ONE_IN_1000 * trend.sd;
	return trend;
}
