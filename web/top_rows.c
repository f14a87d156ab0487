/* web/top_rows.c: a bounded heap of rows, and the figures that they are sorted by. */
#include "web/top_rows.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#define MMU_WINDOW_NS 100000000
#define STATE_PREFIX "state:"

static struct top_row *rows_of(const struct top_rows *top)
{
	return BUFFER_ITEMS(&top->rows, struct top_row);
}

static size_t count_of(const struct top_rows *top)
{
	return BUFFER_COUNT(&top->rows, struct top_row);
}

static double key_of(const struct top_rows *top, double figure)
{
	if (!top->sort || isnan(figure))
		return INFINITY;
	return *top->sort == '-' ? -figure : figure;
}

static int compare(const void *one, const void *other)
{
	const struct top_row *a = one, *b = other;

	if (a->key != b->key)
		return a->key < b->key ? -1 : 1;
	return (a->number > b->number) - (a->number < b->number);
}

bool top_rows_offer(struct top_rows *top, double figure)
{
	top->total++;
	return count_of(top) < top->capacity ||
	       (top->capacity > 0 && key_of(top, figure) < rows_of(top)->key);
}

static void rise(struct top_row *heap, size_t i, struct top_row row)
{
	for (; i > 0 && compare(&row, &heap[(i - 1) / 2]) > 0; i = (i - 1) / 2)
		heap[i] = heap[(i - 1) / 2];
	heap[i] = row;
}

static void replace_top(struct top_row *heap, size_t n, struct top_row row)
{
	size_t i = 0;

	for (size_t child; (child = 2 * i + 1) < n; i = child) {
		child += child + 1 < n && compare(&heap[child + 1], &heap[child]) > 0;
		if (compare(&heap[child], &row) < 0)
			break;
		heap[i] = heap[child];
	}
	heap[i] = row;
}

int top_rows_keep(struct top_rows *top, double figure, const char *text, size_t size)
{
	struct top_row row = { key_of(top, figure), top->total, strndup(text, size) };
	size_t n = count_of(top);

	if (row.text && n < top->capacity)
		buffer_add(&top->rows, &row, sizeof(row));
	if (!row.text || top->rows.failed) {
		free(row.text);
		return -ENOMEM;
	}
	top->bytes += size;
	if (n < top->capacity) {
		rise(rows_of(top), n, row);
		return 0;
	}
	top->bytes -= strlen(rows_of(top)->text);
	free(rows_of(top)->text);
	replace_top(rows_of(top), n, row);
	return 0;
}

size_t top_rows_sort(struct top_rows *top, const struct top_row **ret)
{
	if (count_of(top) > 0)
		qsort(rows_of(top), count_of(top), sizeof(struct top_row), compare);
	*ret = rows_of(top);
	return count_of(top);
}

void top_rows_done(struct top_rows *top)
{
	for (size_t i = 0; i < count_of(top); i++)
		free(rows_of(top)[i].text);
	buffer_done(&top->rows);
}

const char *top_rows_sort_name(const struct top_rows *top)
{
	return top->sort ? top->sort + (*top->sort == '-') : NULL;
}

/* Of an object, such as drops by cause, the sum. */
static double number_of(const json_t *value)
{
	const json_t *member;
	const char *key;
	double sum = 0;

	json_object_foreach((json_t *)value, key, member)
		sum += json_number_value(member);
	if (json_is_object(value))
		return sum;
	return json_is_number(value) ? json_number_value(value) : NAN;
}

static double worst_mmu(const json_t *horizon)
{
	const json_t *window;
	size_t i;

	json_array_foreach(json_object_get(horizon, "mmu"), i, window)
		if (json_integer_value(json_object_get(window, "window_ns")) == MMU_WINDOW_NS)
			return fmin(number_of(json_object_get(window, "value")),
				    number_of(json_object_get(window, "thread_value")));
	return NAN;
}

static double listed_ns(const json_t *row)
{
	const json_t *pause;
	double sum = 0;
	size_t i;

	json_array_foreach(json_object_get(row, "pause_list"), i, pause)
		sum += number_of(json_object_get(pause, "end")) -
		       number_of(json_object_get(pause, "start"));
	return sum;
}

double row_figure(const json_t *row, const char *name)
{
	json_t *over = json_object_get(row, "over"), *horizon = json_object_get(over, "total");
	const json_t *value;
	double sum = 0;
	size_t i;

	json_array_foreach(json_object_get(row, "points"), i, value)
		sum += number_of(json_object_get(value, name));
	if (json_object_get(row, "points"))
		return sum;
	if (!horizon)
		horizon = json_object_iter_value(json_object_iter(over));
	if (strcmp(name, "listed_ns") == 0)
		return listed_ns(row);
	if (strcmp(name, "mmu") == 0)
		return worst_mmu(horizon);
	if (strncmp(name, STATE_PREFIX, strlen(STATE_PREFIX)) == 0) {
		value = json_object_get(json_object_get(horizon, "counters"),
					name + strlen(STATE_PREFIX));
		return number_of(json_object_get(value, "share"));
	}
	value = json_object_get(horizon, name);
	return number_of(value ? value : json_object_get(row, name));
}

/* Where a bucket's low bound stands on a log scale that has room for 0. */
static double octaves_of(const json_t *bucket)
{
	return log2(1 + json_number_value(json_array_get(bucket, 0)));
}

static void merge_buckets(json_t *buckets, double per_octave)
{
	size_t n = 0, i;
	json_t *bucket;

	json_array_foreach(buckets, i, bucket) {
		json_t *last = n > 0 ? json_array_get(buckets, n - 1) : NULL;
		json_t *count = json_array_get(last, 2);

		if (!last || floor(octaves_of(last) * per_octave) !=
				     floor(octaves_of(bucket) * per_octave)) {
			(void)json_array_set(buckets, n++, bucket);
			continue;
		}
		(void)json_array_set(last, 1, json_array_get(bucket, 1));
		(void)json_integer_set(count,
				       json_integer_value(count) +
					       json_integer_value(json_array_get(bucket, 2)));
	}
	while (json_array_size(buckets) > n)
		(void)json_array_remove(buckets, json_array_size(buckets) - 1);
}

void row_merge_buckets(json_t *row, unsigned bins)
{
	json_t *lists = json_array(), *figures, *buckets;
	double low = INFINITY, high = 0;
	const char *name;
	size_t i;

	json_object_foreach(json_object_get(row, "over"), name, figures)
		(void)json_array_append(lists, json_object_get(figures, "buckets"));
	json_array_foreach(json_object_get(row, "points"), i, figures)
		(void)json_array_append(lists, json_object_get(figures, "buckets"));
	json_array_foreach(lists, i, buckets) {
		if (json_array_size(buckets) == 0)
			continue;
		low = fmin(low, octaves_of(json_array_get(buckets, 0)));
		high = fmax(high,
			    octaves_of(json_array_get(buckets, json_array_size(buckets) - 1)));
	}
	json_array_foreach(lists, i, buckets)
		if (high > low)
			merge_buckets(buckets, exp2(floor(log2(bins / fmax(1, high - low)))));
	json_decref(lists);
}
