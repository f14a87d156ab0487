/* ctl/render/ranking.c: keeps the first rows of a reply in some order, as text. */
#include "ctl/render/ranking.h"

#include "base/memory.h"
#include "ctl/client/row.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct ranked_row {
	long double value; /* NaN if it has none. */
	char *name;	   /* Only if they are sorted by it. */
	char *text;
	size_t position;
};

static struct ranked_row *candidates(const struct ranking *ranking)
{
	return (void *)ranking->kept.data;
}

static size_t count(const struct ranking *ranking)
{
	return ranking->kept.size / sizeof(struct ranked_row);
}

static long double value_of(const struct ranking *ranking, const json_t *row)
{
	/* A counter's value is its sum. */
	bool is_sum = ranking->field->id == FIELD_VALUE && row_series_kind(row) == SHM_COUNTER;

	return row_exact(row_field(row, row_over(row, ranking->horizon),
				   is_sum ? &field_table[FIELD_SUM] : ranking->field));
}

static int compare(const void *first, const void *second, void *context)
{
	const struct ranked_row *a = first, *b = second;
	const struct ranking *ranking = context;
	int order = (a->value < b->value) - (a->value > b->value);

	if (!isnan(a->value) != !isnan(b->value))
		return isnan(a->value) ? 1 : -1;
	if (a->name && b->name)
		order = strcmp(a->name, b->name);
	if (order)
		return ranking->reverse ? -order : order;
	return (a->position > b->position) - (a->position < b->position);
}

static void keep_first(struct ranking *ranking, int64_t limit)
{
	while ((int64_t)count(ranking) > limit) {
		struct ranked_row *last = &candidates(ranking)[count(ranking) - 1];

		free(last->name);
		free(last->text);
		ranking->kept.size -= sizeof(*last);
	}
}

static void sort_and_cut(struct ranking *ranking)
{
	if (count(ranking) > 1)
		qsort_r(candidates(ranking), count(ranking), sizeof(struct ranked_row), compare,
			ranking);
	keep_first(ranking, ranking->limit);
}

size_t ranking_read(struct ranking *ranking, struct stream *stream)
{
	while (ranking->sorts ? stream_next(stream) != NULL : stream_next_text(stream)) {
		struct ranked_row candidate = { NAN, NULL,
						must(strndup(stream->text, stream->length)),
						stream->n_rows };

		if (ranking->field)
			candidate.value = value_of(ranking, stream->row);
		else if (ranking->sorts)
			candidate.name = must(strdup(row_text(stream->row, "name")));
		buffer_add(&ranking->kept, &candidate, sizeof(candidate));
		if ((int64_t)count(ranking) / 2 > ranking->limit)
			sort_and_cut(ranking);
	}
	sort_and_cut(ranking);
	return count(ranking);
}

const char *ranking_text(const struct ranking *ranking, size_t place)
{
	return candidates(ranking)[place].text;
}

void ranking_done(struct ranking *ranking)
{
	keep_first(ranking, 0);
	free(ranking->kept.data);
}
