/* daemon/store/os_series.h: the series that hold what the kernel says of each process. */
#pragma once

#include "daemon/model/model.h"
#include "proto/os.h"

/* Bit i of `known` says whether values[i] holds. All zero is empty. */
struct os_figures {
	uint32_t known;
	uint64_t values[OS_FIGURES];
};

/* The kernel's totals at one harvest, which the next reading is compared with. */
struct os_reading {
	uint64_t time;
	uint64_t cgroup; /* A hash of its name. */
	struct os_figures totals;
};

static inline bool os_figure_is_known(const struct os_figures *figures, enum os_figure figure)
{
	return figures->known >> figure & 1;
}

static inline void os_figure_set(struct os_figures *figures, enum os_figure figure, uint64_t value)
{
	figures->known |= 1u << figure;
	figures->values[figure] = value;
}

void os_figures_save(const struct os_figures *figures, struct buffer *out);
void os_figures_load(struct os_figures *figures, struct decoder *in);
void os_reading_save(const struct os_reading *reading, struct buffer *out);
void os_reading_load(struct os_reading *reading, struct decoder *in);

/* Gives the model each counter's rise since that time, and the gauge's value. */
void os_series_add(struct model *model, uint64_t client, const struct os_figures *news,
		   uint64_t since);
