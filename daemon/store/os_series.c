/* daemon/store/os_series.c: declares the os.* series, and saves and loads their readings. */
#include "daemon/store/os_series.h"

#define PRESSURE "Time for which some task in the app's cgroups waited for this resource"

static const struct {
	const char *name, *unit, *help, *resource;
} declarations[OS_FIGURES] = {
	[OS_EXITS] = { "os.exits", "", "Processes that have ended, in any way", NULL },
	[OS_CRASHES] = { "os.crashes", "", "Processes that have ended without calling exit()",
			 NULL },
	[OS_CPU] = { "os.cpu", "ns", "Time on a CPU", NULL },
	[OS_CPU_WAIT] = { "os.cpu_wait", "ns", "Time for which threads could run, but had no CPU",
			  NULL },
	[OS_MAJOR_FAULTS] = { "os.major_faults", "", "Page faults that waited for a disk", NULL },
	[OS_RESIDENT] = { "os.resident", "bytes", "Resident memory", NULL },
	[OS_THROTTLED] = { "os.throttled", "ns",
			   "Time for which the app's cgroups were held at their CPU limit", NULL },
	[OS_CPU_PRESSURE] = { "os.pressure", "ns", PRESSURE, "cpu" },
	[OS_MEMORY_PRESSURE] = { "os.pressure", "ns", PRESSURE, "memory" },
	[OS_IO_PRESSURE] = { "os.pressure", "ns", PRESSURE, "io" },
};

void os_figures_save(const struct os_figures *figures, struct buffer *out)
{
	encode_uint(out, figures->known);
	for (enum os_figure i = 0; i < OS_FIGURES; i++)
		if (os_figure_is_known(figures, i))
			encode_uint(out, figures->values[i]);
}

void os_figures_load(struct os_figures *figures, struct decoder *in)
{
	figures->known = (uint32_t)decode_below(in, 1u << OS_FIGURES);
	for (enum os_figure i = 0; i < OS_FIGURES; i++)
		figures->values[i] = os_figure_is_known(figures, i) ? decode_uint(in) : 0;
}

void os_reading_save(const struct os_reading *reading, struct buffer *out)
{
	encode_uint(out, reading->time);
	encode_uint(out, reading->cgroup);
	os_figures_save(&reading->totals, out);
}

void os_reading_load(struct os_reading *reading, struct decoder *in)
{
	reading->time = decode_below(in, INT64_MAX);
	reading->cgroup = decode_uint(in);
	os_figures_load(&reading->totals, in);
}

void os_series_add(struct model *model, uint64_t client, const struct os_figures *news,
		   uint64_t since)
{
	for (enum os_figure i = 0; i < OS_FIGURES; i++) {
		struct shm_series series;

		if (!os_figure_is_known(news, i) || news->values[i] > INT64_MAX)
			continue;
		series = (struct shm_series){
			.handle = SHM_INDEXES - 1 - i,
			.kind = i == OS_RESIDENT ? SHM_GAUGE : SHM_COUNTER,
			.name = declarations[i].name,
			.unit = declarations[i].unit,
			.help = declarations[i].help,
			.numerator = "",
			.denominator = "",
			.fields = "",
			.n_labels = declarations[i].resource != NULL,
			.labels = { { "resource", declarations[i].resource } },
		};
		model_measure(model, client, &series, (int64_t)news->values[i],
			      i <= OS_CRASHES ? 0 : since);
	}
}
