#include "daemon/trace/filter.h"

#include "daemon/trace/client.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct choice {
	bool selected;
	bool used;
	struct where_binding binding;
};

struct sieve {
	const struct filter *filter;
	const struct chunk_view *view;
	struct choice *choices; /* By series. */
};

static bool name_fits(const char *wanted, const char *name)
{
	return !wanted || strcmp(wanted, name) == 0;
}

static struct scope writer_of(const struct chunk_view *view)
{
	return (struct scope){ view->chunk->uid, view->chunk->pid, view->names[CHUNK_APP],
			       view->names[CHUNK_SYSTEMD_UNIT] };
}

static bool thread_passes(const struct filter *filter, const struct chunk_view *view)
{
	const struct chunk *chunk = view->chunk;
	struct scope writer = writer_of(view);

	if (!scope_holds(&filter->scope, &writer) || chunk->frame.time < filter->from ||
	    chunk_records(chunk)->time >= filter->until)
		return false;
	return chunk->tid == 0 || (name_fits(filter->type, view->names[CHUNK_TYPE]) &&
				   name_fits(filter->group, view->names[CHUNK_GROUP]));
}

/* Returns whether every series is selected. */
static bool choose(const struct sieve *sieve)
{
	const struct filter *filter = sieve->filter;
	const struct chunk_view *view = sieve->view;
	struct scope writer = writer_of(view);
	struct labelled_subject room;
	bool all = true;

	for (size_t i = 0; i < view->chunk->n_series; i++) {
		const struct definition *definition = view->series[i].definition;
		struct choice *choice = &sieve->choices[i];

		if (!definition)
			continue;
		choice->selected =
			definition->selected &&
			filter->selects(filter->context, subject_of(&room, &writer, definition));
		all = all && choice->selected;
		if (filter->where)
			where_bind(filter->where, view, &view->series[i], &choice->binding);
	}
	return all;
}

static bool passes(const struct sieve *sieve, const struct shm_trace *record)
{
	const struct filter *filter = sieve->filter;
	struct value values[SHM_FIELDS_MAX];

	if (record->time < filter->from || record->time >= filter->until)
		return false;
	if (record->series == RECORD_NO_SERIES)
		return true;
	if (!sieve->choices[record->series].selected &&
	    !(record->type == SHM_TRACE_STATE && sieve->choices[record->payload[0]].selected))
		return false;
	if (!filter->where || record->type == RECORD_LOST)
		return true;
	record_values(sieve->view, record, values);
	return where_holds(filter->where, &sieve->choices[record->series].binding, values);
}

static void copy_records(const struct sieve *sieve, struct chunk *out)
{
	const struct shm_trace *end = chunk_records_end(sieve->view->chunk);

	out->writes = out->records_size = 0;
	for (const struct shm_trace *r = chunk_records(sieve->view->chunk); r < end;
	     r = record_next(r)) {
		if (!passes(sieve, r))
			continue;
		if (r->series != RECORD_NO_SERIES)
			sieve->choices[r->series].used = true;
		if (r->type == SHM_TRACE_STATE)
			sieve->choices[r->payload[0]].used = true;
		memcpy((char *)(out + 1) + out->records_size, r, record_size(r));
		out->records_size += (uint32_t)record_size(r);
		out->writes += record_writes(r);
		out->frame.time = r->time;
	}
}

/* Returns the chunk's size. */
static size_t copy_text(const struct sieve *sieve, struct chunk *out)
{
	const struct chunk_view *view = sieve->view;
	char *at = (char *)(out + 1) + out->records_size;

	for (size_t i = 0; i < CHUNK_NAMES; i++)
		at = stpcpy(at, view->names[i]) + 1;
	for (size_t i = 0; i < out->n_series; i++) {
		struct definition *definition = (struct definition *)at;

		if (sieve->choices[i].used) {
			at = mempcpy(at, view->series[i].definition, view->series[i].size);
			definition->selected = sieve->choices[i].selected;
		} else {
			*at++ = 0;
		}
	}
	return (size_t)(at - (char *)out);
}

/* Sifts into a draft, so that what is kept takes no more memory than it needs. */
static int sift(const struct sieve *sieve, struct parcel **ret)
{
	struct chunk *draft = malloc(sieve->view->chunk->frame.size);
	int r = 0;

	if (!draft)
		return -ENOMEM;
	*draft = *sieve->view->chunk;
	copy_records(sieve, draft);
	if (draft->records_size > 0) {
		size_t size = copy_text(sieve, draft);

		*ret = parcel_new(FRAME_CHUNK, draft->frame.time, size);
		if (*ret)
			memcpy(parcel_frame(*ret) + 1, &draft->frame + 1,
			       size - sizeof(draft->frame));
		else
			r = -ENOMEM;
	}
	free(draft);
	return r;
}

int filter_apply(const struct filter *filter, struct parcel *parcel, const struct chunk_view *view,
		 struct parcel **ret)
{
	const struct chunk *chunk = view->chunk;
	struct sieve sieve = { .filter = filter, .view = view };
	int r = 0;

	*ret = NULL;
	if (!thread_passes(filter, view))
		return 0;
	sieve.choices = calloc((size_t)chunk->n_series + 1, sizeof(*sieve.choices));
	if (!sieve.choices)
		return -ENOMEM;
	if (choose(&sieve) && !filter->where && chunk_records(chunk)->time >= filter->from &&
	    chunk->frame.time < filter->until)
		*ret = parcel_share(parcel);
	else
		r = sift(&sieve, ret);
	free(sieve.choices);
	return r;
}
