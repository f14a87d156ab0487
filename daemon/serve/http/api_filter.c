/* daemon/serve/http/api_filter.c: searches rows, and cuts them down to what the page shows. */
#include "daemon/serve/http/api_filter.h"

#include "base/pattern.h"
#include "web/top_rows.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#define PAUSES_MAX 300

bool api_filter_set_phase_kind(struct api_filter *filter, const char *name)
{
	static const char *const names[] = {
		[SHM_CONCURRENT] = "concurrent", [SHM_PAUSE] = "pause", [SHM_STALL] = "stall"
	};

	for (unsigned i = 0; i < sizeof(names) / sizeof(*names); i++)
		if (strcmp(names[i], name) == 0)
			filter->phase_kinds = 1u << i;
	return filter->phase_kinds;
}

bool api_filter_finds_series(struct api_filter *filter, const struct row_series *series)
{
	struct buffer *name = &filter->name;

	if (filter->phase_kinds &&
	    (series->kind != SHM_PHASE || !(filter->phase_kinds & 1u << series->phase_kind)))
		return false;
	if (filter->pattern &&
	    !pattern_match(filter->pattern, series->name, series->labels, series->n_labels))
		return false;
	if (!filter->search)
		return true;
	buffer_truncate(name, 0);
	buffer_add_text(name, series->name);
	for (size_t i = 0; i < series->n_labels; i++)
		buffer_add_format(name, " %s=%s", series->labels[i].key, series->labels[i].value);
	return name->size > 0 && strcasestr(name->data, filter->search);
}

bool api_filter_finds_row(const struct api_filter *filter, const json_t *row)
{
	static const char *const names[] = { "name", "app", "thread", "type", "group", NULL };
	json_int_t number;
	char *end;

	if (!filter->search)
		return true;
	for (const char *const *name = names; *name; name++) {
		const char *text = json_string_value(json_object_get(row, *name));

		if (text && strcasestr(text, filter->search))
			return true;
	}
	number = strtoll(filter->search, &end, 10);
	return !*end && number > 0 &&
	       (number == json_integer_value(json_object_get(row, "tid")) ||
		number == json_integer_value(json_object_get(row, "pid")));
}

/* What to add to an instant, in seconds, for the time since 1970. A worst window has both. NaN if
 * the row has no pauses since the last boot. */
static double wall_offset(const struct mmu_row *row)
{
	for (size_t h = 0; h < row->n_horizons; h++) {
		for (size_t i = 0; i < row->n_windows; i++) {
			const struct mmu_row_window *window = &row->horizons[h].windows[i];

			if (window->has_worst_at)
				return window->worst_time - (double)window->worst_at / 1e9;
		}
	}
	return NAN;
}

static int longest_first(const void *one, const void *other)
{
	const struct mmu_row_pause *a = one, *b = other;

	return (a->end - a->start < b->end - b->start) - (a->end - a->start > b->end - b->start);
}

int api_filter_emit_pauses(const struct api_filter *filter, const struct mmu_row *row,
			   struct emit *out)
{
	struct mmu_row_pause *list = calloc(row->n_listed + 1, sizeof(*list));
	struct mmu_row *copy = malloc(sizeof(*copy));
	double offset = wall_offset(row);
	size_t n = 0;
	int r = list && copy ? 1 : -ENOMEM;

	for (size_t i = 0; list && i < row->n_listed; i++)
		if (!(row->has_threads && row->list[i].is_stall) &&
		    (double)row->list[i].end / 1e9 + offset > filter->pauses_since &&
		    (double)row->list[i].start / 1e9 + offset < filter->pauses_until)
			list[n++] = row->list[i];
	if (copy && n > 0) {
		qsort(list, n, sizeof(*list), longest_first);
		*copy = *row;
		copy->list = list;
		copy->n_listed = n < PAUSES_MAX ? n : PAUSES_MAX;
		copy->list_omitted = n - copy->n_listed;
		mmu_row_emit(copy, out);
		r = 0;
	}
	free(copy);
	free(list);
	return r;
}

static bool has_text(const json_t *list, const char *text)
{
	for (size_t i = 0; i < (json_is_array(list) ? json_array_size(list) : 1); i++) {
		const char *item =
			json_string_value(json_is_array(list) ? json_array_get(list, i) : list);

		if (item && strcmp(item, text) == 0)
			return true;
	}
	return false;
}

static void keep_fields(json_t *row, const json_t *fields)
{
	json_t *point, *value;
	const char *key;
	void *next;
	size_t i;

	json_array_foreach(json_object_get(row, "points"), i, point) {
		json_object_foreach_safe(point, next, key, value)
		{
			if (strcmp(key, "from") != 0 && strcmp(key, "time") != 0 &&
			    !has_text(fields, key))
				(void)json_object_del(point, key);
		}
	}
}

void api_filter_emit_text(const struct api_filter *filter, const char *text, struct emit *out)
{
	json_t *row;

	if (!filter->bins && !filter->fields) {
		emit_verbatim(out, NULL, text);
		return;
	}
	row = json_loads(text, 0, NULL);
	if (filter->fields)
		keep_fields(row, filter->fields);
	if (filter->bins)
		row_merge_buckets(row, filter->bins);
	emit_json(out, NULL, row);
}
