/* stats/trend.h: where a counter's rate is heading, for a program that paces itself by it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Per second; NaN is unknown. */
struct trend {
	double avg;	   /* Over the last second. */
	double avg_of_avg; /* The mean of that, now and at nine earlier times 100 ms apart, */
	double sd;	   /* and its standard deviation. */
	double predicted;  /* 2 avg + 3.29 sd */
};

/* `amount` was counted in the last `ago` ns. */
struct trend_point {
	uint64_t ago;
	double amount;
};

/* Points ascend, and reach back 1.9 s or to the counter's birth. Between two of them the rate is
 * taken to be even. */
struct trend trend_of(const struct trend_point *points, size_t n_points);
