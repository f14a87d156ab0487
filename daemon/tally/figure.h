/* daemon/tally/figure.h: turns the cells of a row into the fields of its kind. */
#pragma once

#include "daemon/tally/view.h"
#include "stats/samples.h"

#include <math.h>

struct row {
	const struct view *view;
	const struct series *series;
	const struct part *parts;
	size_t n_parts;
	/* A sampler's sum over `summed`, so that a longer horizon adds only what is older. */
	struct span summed;
	struct samples_step samples;
	struct spread *spread;
	/* A counter's figures over the view's spans. */
	bool has_counts;
	struct count_step counts[HORIZONS];
};

struct figure {
	/* Writes the members of the row itself. May be NULL. */
	void (*emit_row)(const struct row *row, struct emit *out);
	/* Writes those of a horizon or a point, but "seconds". */
	void (*emit_span)(struct row *row, struct span span, double seconds, struct emit *out);
	bool (*is_zero)(struct row *row, struct span span);
};

/* NULL for a kind that `get` does not show. */
const struct figure *figure_of(enum shm_kind kind);

/* How much of a span the row's figures cover. */
double row_seconds(const struct row *row, struct span span);

/* What a reset has left of a span. */
struct span row_since_reset(const struct row *row, const struct part *part, struct span span);

static inline double divide(double dividend, double divisor)
{
	return divisor != 0 ? dividend / divisor : NAN;
}

/* The kinds that have files of their own, and what a ratio takes from them. */
extern const struct figure count_figure;
struct wide count_part_sum(const struct tally *tally, const struct part *part, struct span span);
extern const struct figure track_figure;
double track_part_mean(const struct row *row, const struct part *part, struct span span);
