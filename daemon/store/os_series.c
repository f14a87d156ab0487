/* daemon/store/os_series.c: feeds the os.* series, and saves and loads their readings. */
#include "daemon/store/os_series.h"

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
			.name = os_declarations[i].name,
			.unit = os_declarations[i].unit,
			.help = os_declarations[i].help,
			.numerator = "",
			.denominator = "",
			.fields = "",
			.n_labels = os_declarations[i].resource != NULL,
			.labels = { { "resource", os_declarations[i].resource } },
		};
		model_measure(model, client, &series, (int64_t)news->values[i],
			      i <= OS_CRASHES ? 0 : since);
	}
}
