/* ctl/check/estimate.c: Welch's confidence interval for the change between two sets of runs. */
#include "ctl/check/estimate.h"

#include <math.h>

/* Beyond this, Student's t is within 1 % of its limit, and a little wider does no harm. */
#define MOST_DEGREES 200

enum confidence {
	CONFIDENCE_95,
	CONFIDENCE_99,
	CONFIDENCES
};

struct moments {
	long double mean;
	double error; /* The variance of the mean. */
};

/* P(|T| < t) for a whole number of degrees of freedom, from 2: a finite series in the cosine of
 * atan(t / sqrt(degrees)). */
static double student_within(double angle, unsigned degrees)
{
	double term = degrees % 2 ? cos(angle) : 1, sum = term;

	for (unsigned k = 2 + degrees % 2; k < degrees; k += 2) {
		term *= cos(angle) * cos(angle) * (k - 1) / k;
		sum += term;
	}
	return degrees % 2 ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

static double student_whole(enum confidence confidence, unsigned degrees)
{
	static const double levels[CONFIDENCES] = { 0.95, 0.99 };
	static double known[CONFIDENCES][MOST_DEGREES + 2];
	double low = 0, high = M_PI_2;

	if (known[confidence][degrees] > 0)
		return known[confidence][degrees];
	while (high - low > 1e-12) {
		double middle = (low + high) / 2;

		*(student_within(middle, degrees) < levels[confidence] ? &low : &high) = middle;
	}
	return known[confidence][degrees] = tan(low) * sqrt(degrees);
}

/* Between whole numbers, its logarithm is nearly linear in 1 / degrees. */
static double student(enum confidence confidence, double degrees)
{
	double bounded = fmin(fmax(degrees, 2), MOST_DEGREES);
	unsigned whole = (unsigned)bounded;
	double part = (1.0 / whole - 1 / bounded) * whole * (whole + 1);

	return pow(student_whole(confidence, whole), 1 - part) *
	       pow(student_whole(confidence, whole + 1), part);
}

static bool is_positive(struct sample sample)
{
	for (size_t i = 0; i < sample.n; i++)
		if (sample.values[i] <= 0)
			return false;
	return true;
}

/* Measured from the first value, so that equal values have exactly that mean. */
static struct moments moments_of(struct sample sample, bool on_logs)
{
	long double first = sample.n ? sample.values[0] : NAN, sum = 0, squares = 0, mean;
	long double n = (long double)sample.n;

	if (sample.n < 2)
		return (struct moments){ first, NAN };
	for (size_t i = 1; i < sample.n; i++) {
		long double offset =
			on_logs ? logl(sample.values[i] / first) : sample.values[i] - first;

		sum += offset;
		squares += offset * offset;
	}
	mean = sum / n;
	return (struct moments){ on_logs ? first * expl(mean) : first + mean,
				 (double)((squares - sum * mean) / (n - 1) / n) };
}

/* Welch's own formula (1947). With few runs, Satterthwaite's gives too few, and so intervals that
 * are too wide. */
static double degrees_of_freedom(double error_a, double runs_a, double error_b, double runs_b)
{
	double error = error_a + error_b;
	double spread = error_a * error_a / (runs_a + 1) + error_b * error_b / (runs_b + 1);

	return fmin(error * error / spread, runs_a + runs_b) - 2;
}

/* The change, once `margin` has been added on the scale of the interval. */
static double shifted(const struct estimate *estimate, bool on_logs, double margin)
{
	long double difference =
		(on_logs ? estimate->b * exp(margin) : estimate->b + margin) - estimate->a;

	return difference == 0 ? 0 : (double)(difference / fabsl(estimate->a));
}

struct estimate estimate_change(struct sample a, struct sample b, double resolution)
{
	bool on_logs = is_positive(a) && is_positive(b);
	struct moments x = moments_of(a, on_logs), y = moments_of(b, on_logs);
	struct estimate estimate = { x.mean, y.mean, NAN, NAN, NAN, NAN, NAN };
	double error = x.error + y.error, degrees, least, margin;

	estimate.change = shifted(&estimate, on_logs, 0);
	if (a.n < ESTIMATE_LEAST_RUNS || b.n < ESTIMATE_LEAST_RUNS)
		return estimate;
	degrees = degrees_of_freedom(x.error, (double)a.n, y.error, (double)b.n);
	least = on_logs ? resolution : resolution * (double)fabsl(x.mean);
	margin = fmax(student(CONFIDENCE_95, degrees) * sqrt(error), least);
	estimate.low95 = shifted(&estimate, on_logs, -margin);
	estimate.high95 = shifted(&estimate, on_logs, margin);
	margin = fmax(student(CONFIDENCE_99, degrees) * sqrt(error), least);
	estimate.low99 = shifted(&estimate, on_logs, -margin);
	estimate.high99 = shifted(&estimate, on_logs, margin);
	return estimate;
}

bool estimate_is_significant(const struct estimate *estimate)
{
	return estimate->low99 > 0 || estimate->high99 < 0;
}

enum estimate_outcome estimate_judge(const struct estimate *estimate, double limit, bool inclusive)
{
	double change = limit > 0 ? estimate->change : -estimate->change;
	double furthest = limit > 0 ? estimate->high95 : -estimate->low95;

	if ((inclusive ? change > fabs(limit) : change >= fabs(limit)) &&
	    estimate_is_significant(estimate))
		return ESTIMATE_PAST;
	return furthest < 2 * fabs(limit) ? ESTIMATE_WITHIN : ESTIMATE_UNSURE;
}
