/* daemon/trace/filter.c: copies the records of a chunk that pass a filter. */
#include "daemon/trace/filter.h"

#include "daemon/trace/client.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct series_choice {
	bool selected;
	bool used;
	struct where_binding binding;
};

struct filter_pass {
	const struct filter *filter;
	const struct chunk_view *view;
	struct series_choice *choices; /* By series. */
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
static bool choose(const struct filter_pass *pass)
{
	const struct filter *filter = pass->filter;
	const struct chunk_view *view = pass->view;
	struct scope writer = writer_of(view);
	struct labelled_subject room;
	bool all = true;

	for (size_t i = 0; i < view->chunk->n_series; i++) {
		const struct definition *definition = view->series[i].definition;
		struct series_choice *choice = &pass->choices[i];

		if (!definition)
			continue;
		choice->selected =
			definition->selected &&
			filter->selects(filter->context, subject_of(&room, &writer, definition));
		all = all && choice->selected;
		if (filter->where && choice->selected)
			where_note_series(filter->where, definition);
		if (filter->where)
			where_bind(filter->where, view, &view->series[i], &choice->binding);
	}
	return all;
}

static bool passes(const struct filter_pass *pass, const struct shm_trace *record)
{
	const struct filter *filter = pass->filter;
	struct value values[SHM_FIELDS_MAX];

	if (record->time < filter->from || record->time >= filter->until)
		return false;
	if (record->series == RECORD_NO_SERIES)
		return true;
	if (!pass->choices[record->series].selected &&
	    !(record->type == SHM_TRACE_STATE && pass->choices[record->payload[0]].selected))
		return false;
	if (!filter->where || record->type == RECORD_LOST)
		return true;
	record_values(pass->view, record, values);
	return where_holds(filter->where, &pass->choices[record->series].binding, record->time,
			   values);
}

static void copy_records(const struct filter_pass *pass, struct chunk *out)
{
	const struct shm_trace *end = chunk_records_end(pass->view->chunk);

	out->writes = out->records_size = 0;
	for (const struct shm_trace *r = chunk_records(pass->view->chunk); r < end;
	     r = record_next(r)) {
		if (!passes(pass, r))
			continue;
		if (r->series != RECORD_NO_SERIES)
			pass->choices[r->series].used = true;
		if (r->type == SHM_TRACE_STATE)
			pass->choices[r->payload[0]].used = true;
		memcpy((char *)(out + 1) + out->records_size, r, record_size(r));
		out->records_size += (uint32_t)record_size(r);
		out->writes += record_writes(r);
		out->frame.time = r->time;
	}
}

/* Returns the chunk's size. */
static size_t copy_text(const struct filter_pass *pass, struct chunk *out)
{
	const struct chunk_view *view = pass->view;
	char *at = (char *)(out + 1) + out->records_size;

	for (size_t i = 0; i < CHUNK_NAMES; i++)
		at = stpcpy(at, view->names[i]) + 1;
	for (size_t i = 0; i < out->n_series; i++) {
		struct definition *definition = (struct definition *)at;

		if (pass->choices[i].used) {
			at = mempcpy(at, view->series[i].definition, view->series[i].size);
			definition->selected = pass->choices[i].selected;
		} else {
			*at++ = 0;
		}
	}
	return (size_t)(at - (char *)out);
}

/* Copies into a draft, so that what is kept takes no more memory than it needs. */
static int copy_what_passes(const struct filter_pass *pass, struct shared_frame **ret)
{
	struct chunk *draft = malloc(pass->view->chunk->frame.size);
	int r = 0;

	if (!draft)
		return -ENOMEM;
	*draft = *pass->view->chunk;
	copy_records(pass, draft);
	if (draft->records_size > 0) {
		size_t size = copy_text(pass, draft);

		*ret = frame_new(FRAME_CHUNK, draft->frame.time, size);
		if (*ret)
			memcpy(frame_of(*ret) + 1, &draft->frame + 1, size - sizeof(draft->frame));
		else
			r = -ENOMEM;
	}
	free(draft);
	return r;
}

int filter_apply(const struct filter *filter, struct shared_frame *shared,
		 const struct chunk_view *view, struct shared_frame **ret)
{
	const struct chunk *chunk = view->chunk;
	struct filter_pass pass = { .filter = filter, .view = view };
	int r = 0;

	*ret = NULL;
	if (!thread_passes(filter, view))
		return 0;
	pass.choices = calloc((size_t)chunk->n_series + 1, sizeof(*pass.choices));
	if (!pass.choices)
		return -ENOMEM;
	if (choose(&pass) && !filter->where && chunk_records(chunk)->time >= filter->from &&
	    chunk->frame.time < filter->until)
		*ret = frame_share(shared);
	else
		r = copy_what_passes(&pass, ret);
	free(pass.choices);
	return r;
}
