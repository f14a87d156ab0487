/* libclient/totals.c: adds up this process's own segment, for the report at exit. */
#include "libclient/totals.h"

#include "base/pattern.h"
#include "shm/segment.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum by {
	BY_PROCESS,
	BY_GROUP,
	BY_TYPE,
	BY_THREAD,
	BYS
};

/* A thread's last stay, which no cell has yet. */
struct stay {
	uint64_t serial;
	uint64_t since;
	const char *owner;
	uint32_t state;
	bool ended;
};

struct totals_work {
	enum by by;
	char *patterns;		      /* Each ends in a NUL, and so does the list. */
	struct total_series **series; /* By index. The first is the state "other". */
	struct bytes owned;	      /* Pointers to free. */
	struct bytes rows;
	struct bytes stays;
	struct total discarded; /* Stands in for a row that there was no memory for. */
	bool has_states;
	bool failed;
	char why[SHM_WHY_SIZE];
};

static void *own(struct totals_work *work, void *memory)
{
	void **place = memory ? bytes_add(&work->owned, sizeof(memory)) : NULL;

	if (place)
		return *place = memory;
	free(memory);
	work->failed = true;
	return NULL;
}

/* Commas and blanks separate, but not between braces. */
static const char *split_patterns(struct totals_work *work, const char *text)
{
	char *out = work->patterns = own(work, calloc(strlen(text) + 2, 1));
	int depth = 0;

	for (; out && *text; text++) {
		depth += (*text == '{') - (*text == '}');
		if (depth > 0 || !strchr(", ", *text))
			*out++ = *text;
		else if (out > work->patterns && out[-1])
			out++;
	}
	for (const char *p = work->patterns; p && *p; p += strlen(p) + 1)
		if (pattern_fault(p))
			return pattern_fault(p);
	return NULL;
}

static char *title_of(const struct shm_series *series)
{
	char *title = NULL;
	size_t size;
	FILE *out = open_memstream(&title, &size);

	if (!out)
		return NULL;
	(void)fputs(series->name, out);
	for (size_t i = 0; i < series->n_labels; i++) {
		(void)fprintf(out, "%c%s=\"", i ? ',' : '{', series->labels[i].key);
		for (const char *p = series->labels[i].value; *p; p++)
			(void)fprintf(out, *p == '"' || *p == '\\' ? "\\%c" : "%c", *p);
		(void)fputs(i + 1 == series->n_labels ? "\"}" : "\"", out);
	}
	(void)fclose(out);
	return title;
}

static struct total *add_row(struct totals_work *work, const char *owner, uint32_t handle)
{
	const struct total_series *series = work->series[shm_index(handle)];
	struct total *row = series && !work->failed ? bytes_add(&work->rows, sizeof(*row)) : NULL;

	if (!row) {
		work->failed = true;
		return &work->discarded;
	}
	*row = (struct total){ .owner = series->kind == SHM_GAUGE ? "" : owner,
			       .series = series,
			       .min = UINT64_MAX };
	return row;
}

static void on_series(void *context, const struct shm_series *announced)
{
	struct totals_work *work = context;
	struct total_series *series = own(work, calloc(1, sizeof(*series)));

	if (!series)
		return;
	series->kind = announced->kind;
	series->title = own(work, title_of(announced));
	series->name_length = strlen(announced->name);
	series->unit = own(work, strdup(announced->unit));
	series->numerator = own(work, strdup(announced->numerator));
	series->denominator = own(work, strdup(announced->denominator));
	for (const char *p = work->patterns; *p; p += strlen(p) + 1)
		series->wanted |=
			pattern_match(p, announced->name, announced->labels, announced->n_labels);
	work->series[shm_index(announced->handle)] = series;
	work->has_states |= announced->kind == SHM_STATE && announced->handle;
	if (announced->kind <= SHM_RATIO && !announced->is_base &&
	    (work->by == BY_PROCESS || announced->kind == SHM_GAUGE))
		(void)add_row(work, "", announced->handle);
}

static const char *tag_name(const struct totals_work *work, uint32_t handle)
{
	return handle && !work->failed ? work->series[shm_index(handle)]->title : "(none)";
}

static const char *owner_of(struct totals_work *work, const struct batch_thread *thread)
{
	char *owner = NULL;
	int r;

	if (work->by == BY_PROCESS)
		return "";
	if (work->by == BY_GROUP)
		r = asprintf(&owner, "group %s", tag_name(work, thread->group));
	else if (work->by == BY_TYPE)
		r = asprintf(&owner, "type %s", tag_name(work, thread->type));
	else if (!thread->serial)
		r = asprintf(&owner, "ended threads of type %s", tag_name(work, thread->type));
	else if (thread->type)
		r = asprintf(&owner, "thread %d: %s %d, group %s", thread->tid,
			     tag_name(work, thread->type), thread->id,
			     tag_name(work, thread->group));
	else
		r = asprintf(&owner, "thread %d", thread->tid);
	return own(work, r < 0 ? NULL : owner);
}

static const char *begin_thread(struct totals_work *work, const struct batch_thread *thread)
{
	const char *owner = owner_of(work, thread);
	struct stay *stay = bytes_add(&work->stays, sizeof(*stay));

	if (stay)
		*stay = (struct stay){ thread->serial, thread->since, owner, thread->state,
				       thread->end || thread->is_former || !thread->serial };
	work->failed |= !stay;
	return owner;
}

static void fill_row(struct total *row, const struct batch_item *item)
{
	const struct batch_samples *samples = (const void *)item;
	const struct batch_value *gauge = (const void *)item;
	const struct batch_state *state = (const void *)item;

	if (item->type == BATCH_ADD) {
		row->sum = wide_of(((const struct batch_add *)item)->value);
	} else if (item->type == BATCH_ADD_WIDE) {
		row->sum = ((const struct batch_add_wide *)item)->value;
	} else if (item->type == BATCH_GAUGE) {
		row->count = 1;
		row->is_real = !gauge->value.is_int;
		row->sum = wide_of(gauge->value.integer);
		row->real = gauge->value.real;
	} else if (item->type == BATCH_SAMPLES) {
		row->sum = samples->sum;
		row->count = samples->count;
		row->min = samples->min;
		row->max = samples->max;
	} else {
		row->sum = wide_of_unsigned(state->ns);
		row->count = state->entries;
	}
}

static void on_batch(void *context, const struct batch *batch, const struct shm_traces *traces,
		     const struct shm_receipt *receipt)
{
	struct totals_work *work = context;
	const char *owner = "";

	(void)traces;
	(void)receipt;
	for (const struct batch_item *item = NULL; (item = batch_next(batch, item));) {
		if (item->type == BATCH_THREAD)
			owner = begin_thread(work, (const void *)item);
		else if (item->type < BATCH_STATE ||
			 (item->type == BATCH_STATE && work->has_states))
			fill_row(add_row(work, owner, item->series), item);
	}
}

static int compare_stays(const void *left, const void *right)
{
	const struct stay *a = left, *b = right;

	if (a->serial != b->serial)
		return a->serial < b->serial ? -1 : 1;
	return a->since != b->since ? (a->since < b->since ? -1 : 1) : a->ended - b->ended;
}

static void close_stays(struct totals_work *work, uint64_t end)
{
	struct stay *stays = (struct stay *)work->stays.data;
	size_t count = work->stays.size / sizeof(*stays);

	if (!count || !work->has_states)
		return;
	qsort(stays, count, sizeof(*stays), compare_stays);
	for (size_t i = 0; i < count; i++)
		if ((i + 1 == count || stays[i + 1].serial != stays[i].serial) && !stays[i].ended &&
		    end > stays[i].since)
			add_row(work, stays[i].owner, stays[i].state)->sum =
				wide_of_unsigned(end - stays[i].since);
}

static int compare_rows(const void *left, const void *right)
{
	const struct total *a = left, *b = right;
	int r = strcmp(a->owner, b->owner);

	if (r == 0)
		r = (a->series->kind == SHM_STATE) - (b->series->kind == SHM_STATE);
	return r ? r : strcmp(a->series->title, b->series->title);
}

static void merge_rows(struct totals *totals)
{
	struct total *rows = totals->rows = (struct total *)totals->work->rows.data;
	size_t count = totals->work->rows.size / sizeof(*rows);

	totals->count = 0;
	if (count)
		qsort(rows, count, sizeof(*rows), compare_rows);
	for (size_t i = 0; i < count; i++) {
		struct total *last = totals->count ? &rows[totals->count - 1] : NULL;

		if (!last || compare_rows(last, &rows[i]) != 0) {
			rows[totals->count++] = rows[i];
		} else if (last->series->kind == SHM_GAUGE) {
			*last = rows[i].count ? rows[i] : *last;
		} else {
			last->sum = wide_add(last->sum, rows[i].sum);
			last->count += rows[i].count;
			last->min = rows[i].min < last->min ? rows[i].min : last->min;
			last->max = rows[i].max > last->max ? rows[i].max : last->max;
		}
	}
	totals->work->rows.size = totals->count * sizeof(*rows);
}

/* Gives each owner a row for each ratio. */
static void add_ratios(struct totals *totals)
{
	struct totals_work *work = totals->work;

	for (uint32_t index = 1; work->by != BY_PROCESS && index < SHM_INDEXES; index++) {
		for (size_t i = 0; work->series[index] && work->series[index]->kind == SHM_RATIO &&
				   i < totals->count;
		     i++) {
			const struct total *row = (const struct total *)work->rows.data + i;

			if (*row->owner && (i == 0 || strcmp(row->owner, row[-1].owner) != 0))
				(void)add_row(work, row->owner, index);
		}
	}
}

static const char *read_segment(struct totals *totals, const void *segment, size_t size)
{
	static const struct shm_series other = {
		.kind = SHM_STATE, .name = "other", .unit = "", .numerator = "", .denominator = ""
	};
	struct totals_work *work = totals->work;
	struct shm_sink sink = { on_series, on_batch, work };
	struct shm_drained drained;
	struct shm_reader *reader;
	int r = shm_reader_open_memory(segment, size, SHM_INSPECT_ALL, &reader, work->why);

	if (r < 0)
		return work->why;
	on_series(work, &other);
	r = shm_reader_names(reader, &sink);
	if (r == 0)
		r = shm_reader_drain(reader, SHM_DRAIN_DEAD, 0, &sink, &drained);
	close_stays(work, shm_reader_identity(reader)->end);
	shm_reader_close(reader);
	if (r == 0 && !work->failed) {
		merge_rows(totals);
		add_ratios(totals);
		merge_rows(totals);
	}
	return r < 0 ? "the segment cannot be read" : work->failed ? "out of memory" : NULL;
}

int totals_read(struct totals *totals, const void *segment, size_t size, const char *patterns,
		const char *by, const char **why)
{
	static const char *const bys[BYS] = { "process", "group", "type", "thread" };
	struct totals_work *work = totals->work = calloc(1, sizeof(*work));

	*why = "out of memory";
	if (!work)
		return -1;
	while (work->by < BYS && strcmp(by, bys[work->by]) != 0)
		work->by++;
	work->series = own(work, calloc(SHM_INDEXES, sizeof(struct total_series *)));
	if (work->by == BYS)
		*why = "STATD_REPORT_BY must be process, group, type or thread";
	else if (!(*why = split_patterns(work, patterns)))
		*why = work->failed ? "out of memory" : read_segment(totals, segment, size);
	return *why ? -1 : 0;
}

void totals_free(struct totals *totals)
{
	struct totals_work *work = totals->work;

	if (!work)
		return;
	for (size_t i = 0; i < work->owned.size / sizeof(void *); i++)
		free(((void **)work->owned.data)[i]);
	shm_free(work->owned.data);
	shm_free(work->rows.data);
	shm_free(work->stays.data);
	free(work);
}

/* The rows of one owner lie together: these are the first, and the one past the last. */
static const struct total *first_of(const struct totals *totals, const struct total *row,
				    const struct total **end)
{
	const struct total *first = row;

	while (first > totals->rows && strcmp(first[-1].owner, row->owner) == 0)
		first--;
	for (*end = row;
	     *end < totals->rows + totals->count && strcmp((*end)->owner, row->owner) == 0;)
		++*end;
	return first;
}

static struct wide side(const struct totals *totals, const struct total *ratio, const char *names)
{
	const struct total *end, *first = first_of(totals, ratio, &end);
	struct wide sum = { 0 };

	for (size_t length; *names; names += length + (names[length] == '+')) {
		length = strcspn(names, "+");
		for (const struct total *row = first; row < end; row++)
			if (row->series->kind != SHM_GAUGE && row->series->kind < SHM_RATIO &&
			    row->series->name_length == length &&
			    strncmp(row->series->title, names, length) == 0)
				sum = wide_add(sum, row->sum);
	}
	return sum;
}

bool totals_ratio(const struct totals *totals, const struct total *row, struct wide *above,
		  struct wide *below)
{
	static const char success[] = ".success", attempt[] = ".attempt";
	struct total_series series = *row->series;
	size_t stem = series.name_length - strlen(success);
	const struct total *found;

	if (series.kind == SHM_RATIO) {
		*above = side(totals, row, series.numerator);
		*below = side(totals, row, series.denominator);
		return true;
	}
	if (series.kind != SHM_COUNTER || stem > series.name_length ||
	    strncmp(series.title + stem, success, strlen(success)) != 0 ||
	    !(series.title = strdup(series.title)))
		return false;
	memcpy(series.title + stem, attempt, sizeof(attempt) - 1);
	found = bsearch(&(struct total){ .owner = row->owner, .series = &series }, totals->rows,
			totals->count, sizeof(*row), compare_rows);
	free(series.title);
	if (found) {
		*above = row->sum;
		*below = found->sum;
	}
	return found != NULL;
}

double totals_state_time(const struct totals *totals, const struct total *row)
{
	const struct total *end;
	double ns = 0;

	for (row = first_of(totals, row, &end); row < end; row++)
		if (row->series->kind == SHM_STATE)
			ns += wide_to_double(row->sum);
	return ns;
}
