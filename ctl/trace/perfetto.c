/*
 * ctl/trace/perfetto.c: the Trace Event Format, a JSON that Perfetto and chrome://tracing open.
 *
 * A thread's track has its phases, events and writes. Its states cut across its phases, so they
 * have a track of their own.
 */
#include "base/digits.h"
#include "base/memory.h"
#include "ctl/cli/text.h"
#include "ctl/trace/nesting.h"
#include "ctl/trace/output.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <sys/queue.h>

struct perfetto_track {
	uint64_t process, thread; /* The key. */
	LIST_ENTRY(perfetto_track) link;
	int32_t pid, tid;
	char *title;
	bool has_states;
	struct nesting phases;
	char state[SHM_NAME_MAX + 1]; /* The one it is in; "" if that is not traced. */
	uint64_t since;
};

struct perfetto {
	void *by_key; /* For tsearch(). */
	LIST_HEAD(, perfetto_track) tracks;
	struct perfetto_track *latest;
	uint64_t async_slices;
	bool has_events;
};

static void print_microseconds(struct buffer *out, uint64_t ns)
{
	const char fraction[] = { '.', (char)('0' + ns / 100 % 10), (char)('0' + ns / 10 % 10),
				  (char)('0' + ns % 10) };

	buffer_add_uint(out, ns / 1000);
	buffer_add(out, fraction, sizeof(fraction));
}

/* Leaves the object open. */
static void open_event(struct trace_output *output, const char *phase, const char *name,
		       int32_t pid, int32_t tid)
{
	struct perfetto *perfetto = output->state;
	struct buffer *out = &output->text;

	buffer_add_text(out, perfetto->has_events ? ",\n{\"ph\":\"" : "\n{\"ph\":\"");
	perfetto->has_events = true;
	buffer_add_text(out, phase);
	buffer_add_text(out, "\",\"name\":");
	emit_quoted(out, name);
	buffer_add_text(out, ",\"pid\":");
	buffer_add_int(out, pid);
	buffer_add_text(out, ",\"tid\":");
	buffer_add_int(out, tid);
}

static void print_when(struct buffer *out, const char *category, uint64_t time)
{
	buffer_add_text(out, ",\"cat\":\"");
	buffer_add_text(out, category);
	buffer_add_text(out, "\",\"ts\":");
	print_microseconds(out, time);
}

static void name_track(struct trace_output *output, const char *what, int32_t pid, int32_t tid,
		       const char *name)
{
	open_event(output, "M", what, pid, tid);
	buffer_add_text(&output->text, ",\"args\":{\"name\":");
	emit_quoted(&output->text, name);
	buffer_add_text(&output->text, "}}");
}

static int compare_tracks(const void *a, const void *b)
{
	const struct perfetto_track *x = a, *y = b;

	if (x->process != y->process)
		return x->process < y->process ? -1 : 1;
	return (x->thread > y->thread) - (x->thread < y->thread);
}

static struct perfetto_track *find_track(struct perfetto *perfetto, uint64_t process,
					 uint64_t thread)
{
	struct perfetto_track key, *const *found;

	key.process = process;
	key.thread = thread;
	if (perfetto->latest && compare_tracks(&key, perfetto->latest) == 0)
		return perfetto->latest;
	found = tfind(&key, &perfetto->by_key, compare_tracks);
	return perfetto->latest = found ? *found : NULL;
}

static struct perfetto_track *track_of(struct trace_output *output, const struct chunk_view *view)
{
	struct perfetto *perfetto = output->state;
	const struct chunk *chunk = view->chunk;
	const char *type = view->names[CHUNK_TYPE], *name = view->names[CHUNK_THREAD];
	struct perfetto_track *track = find_track(perfetto, chunk->process, chunk->thread);

	if (track)
		return track;
	track = must(calloc(1, sizeof(*track)));
	track->process = chunk->process;
	track->thread = chunk->thread;
	track->pid = chunk->pid;
	track->tid = chunk->tid;
	track->title = *type ? text_format("%s (%s %d)", name, type, (int)chunk->id)
			     : text_format("%s", *name ? name : "ended threads");
	must(tsearch(track, &perfetto->by_key, compare_tracks));
	LIST_INSERT_HEAD(&perfetto->tracks, track, link);
	name_track(output, "process_name", track->pid, track->pid, view->names[CHUNK_APP]);
	name_track(output, "thread_name", track->pid, track->tid, track->title);
	return track;
}

static void add_stay(struct trace_output *output, struct perfetto_track *track, const char *state,
		     uint64_t start, uint64_t end)
{
	struct buffer *out = &output->text;

	if (start < output->from_ns)
		start = output->from_ns;
	if (end < start)
		return;
	if (!track->has_states) {
		char *title = text_format("%s: states", track->title);

		name_track(output, "thread_name", track->pid, track->tid + PERFETTO_STATES_TID,
			   title);
		free(title);
		track->has_states = true;
	}
	open_event(output, "X", state, track->pid, track->tid + PERFETTO_STATES_TID);
	print_when(out, "state", start);
	buffer_add_text(out, ",\"dur\":");
	print_microseconds(out, end - start);
	buffer_add_text(out, "}");
}

/* A change says when the state that it leaves began, so a stay is right even after a loss. */
static void add_change(struct trace_output *output, const struct chunk_view *view,
		       const struct shm_trace *record)
{
	const struct chunk_series *left = &view->series[record->payload[0]];
	const struct chunk_series *entered = &view->series[record->series];
	struct perfetto_track *track = track_of(output, view);
	size_t length = entered->definition->selected ? strnlen(entered->name, SHM_NAME_MAX) : 0;

	if (left->definition->selected)
		add_stay(output, track, left->name, record->payload[1], record->time);
	*(char *)mempcpy(track->state, entered->name, length) = '\0';
	track->since = record->time;
}

/* Leaves the args open. Perfetto would round an integer from 2^63, so that goes as text. */
static void open_args(struct buffer *out, const struct chunk_view *view,
		      const struct shm_trace *record)
{
	const struct chunk_series *series = &view->series[record->series];
	struct value values[SHM_FIELDS_MAX];
	size_t n = record_values(view, record, values);
	char digits[DIGITS_MAX];

	buffer_add_text(out, ",\"args\":{");
	for (size_t i = 0; i < n; i++) {
		if (values[i].type == SHM_FIELD_UINT && values[i].natural > INT64_MAX)
			values[i] = (struct value){
				.type = SHM_FIELD_STR,
				.length =
					(uint32_t)(digits_uint(digits, values[i].natural) - digits),
				.bytes = digits,
			};
		print_member(out, &series->fields[i], &values[i], i == 0);
	}
	print_labels(out, series->definition, series->shape.n_fields == 0);
}

/* A thread that has no track is known only by its number. */
static void name_thread(struct buffer *out, const char *role, int32_t tid,
			const struct perfetto_track *track)
{
	buffer_add_format(out, ",\"%s_tid\":%d", role, (int)tid);
	if (!track)
		return;
	buffer_add_format(out, ",\"%s_thread\":", role);
	emit_quoted(out, track->title);
}

/* The viewer finds room for it under the process. */
static void add_async_slice(struct trace_output *output, const struct chunk_view *view,
			    const struct shm_trace *record, const struct perfetto_track *ender)
{
	struct perfetto *perfetto = output->state;
	bool handed_over = phase_is_handed_over(record);
	int32_t tids[] = { handed_over ? (int32_t)record->payload[3] : ender->tid, ender->tid };
	struct buffer *out = &output->text;

	perfetto->async_slices++;
	for (size_t end = 0; end < 2; end++) {
		open_event(output, end ? "e" : "b", view->series[record->series].name, ender->pid,
			   tids[end]);
		print_when(out, "phase", record->payload[end]);
		buffer_add_format(out, ",\"id2\":{\"local\":\"%" PRIu64 "\"}",
				  perfetto->async_slices);
		if (!end) {
			open_args(out, view, record);
			name_thread(out, "begin", tids[0],
				    handed_over ? find_track(perfetto, ender->process,
							     record->payload[2])
						: ender);
			name_thread(out, "end", tids[1], ender);
		}
		buffer_add_text(out, end ? "}" : "}}");
	}
}

/* Only a phase that one thread began and ended, and that nests among its others, is on its track.
 */
static void add_phase(struct trace_output *output, const struct chunk_view *view,
		      const struct shm_trace *record)
{
	uint64_t start = record->payload[0], end = record->payload[1];
	struct perfetto_track *track = track_of(output, view);
	struct buffer *out = &output->text;

	if (phase_is_handed_over(record) || !nesting_admit(&track->phases, start, end)) {
		add_async_slice(output, view, record, track);
		return;
	}
	open_event(output, "X", view->series[record->series].name, track->pid, track->tid);
	print_when(out, "phase", start);
	buffer_add_text(out, ",\"dur\":");
	print_microseconds(out, end - start);
	open_args(out, view, record);
	buffer_add_text(out, "}}");
}

/* Most records of a busy trace come here, so all but the time and the fields is kept as a memo. A
 * track is named before its first event, so each of these starts with the same comma. */
static void add_instant(struct trace_output *output, const struct chunk_view *view,
			const struct shm_trace *record)
{
	struct chunk_series *series = &view->series[record->series];
	const struct print_memo *memo = series->memo;
	struct buffer *out = &output->text;

	if (memo) {
		buffer_add(out, memo->text, memo->size);
	} else {
		const struct perfetto_track *track = track_of(output, view);
		size_t start = out->size;

		open_event(output, "i", series->name, track->pid, track->tid);
		buffer_add_text(out, ",\"s\":\"t\",\"cat\":");
		emit_quoted(out, shm_kind_name(series->definition->kind));
		buffer_add_text(out, ",\"ts\":");
		series->memo = print_remember(out, start);
	}
	print_microseconds(out, record->time);
	open_args(out, view, record);
	buffer_add_text(out, "}}");
}

/* A gauge is drawn as a graph, which goes by its name and id, and can show only numbers. */
static void add_gauge(struct trace_output *output, const struct chunk_view *view,
		      const struct shm_trace *record)
{
	const struct chunk_series *series = &view->series[record->series];
	const struct perfetto_track *track = track_of(output, view);
	struct shm_label labels[SHM_LABELS_MAX];
	size_t n_labels = definition_labels(series->definition, labels);
	struct value values[SHM_FIELDS_MAX];
	struct buffer *out = &output->text;

	record_values(view, record, values);
	if (value_is_null(&values[0])) {
		add_instant(output, view, record);
		return;
	}
	open_event(output, "C", series->name, track->pid, track->tid);
	print_when(out, "gauge", record->time);
	for (size_t i = 0; i < n_labels; i++) {
		buffer_add_text(out, i == 0 ? ",\"id\":\"" : ",");
		emit_escaped(out, labels[i].key, strlen(labels[i].key));
		buffer_add_text(out, "=");
		emit_escaped(out, labels[i].value, strlen(labels[i].value));
	}
	buffer_add_text(out, n_labels ? "\",\"args\":{" : ",\"args\":{");
	print_fields(out, view, record);
	buffer_add_text(out, "}}");
}

/* A change of state may be among the lost, so what the threads are in is no longer known. */
static void add_loss(struct trace_output *output, const struct chunk_view *view,
		     const struct shm_trace *record)
{
	struct perfetto *perfetto = output->state;
	struct buffer *out = &output->text;
	struct perfetto_track *track;

	LIST_FOREACH(track, &perfetto->tracks, link)
		if (!view->chunk->pid || track->process == view->chunk->process)
			track->state[0] = '\0';
	open_event(output, "i", "lost", view->chunk->pid, view->chunk->tid);
	print_when(out, "lost", record->time);
	buffer_add_format(out, ",\"s\":\"%c\",\"args\":{\"lost\":%" PRIu64 ",\"cause\":",
			  view->chunk->tid ? 't' : 'g', record->payload[0]);
	emit_quoted(out, loss_name((enum loss)record->payload[1]));
	buffer_add_text(out, "}}");
}

static void end_track(struct trace_output *output, struct perfetto_track *track, uint64_t time)
{
	struct perfetto *perfetto = output->state;

	if (track->state[0])
		add_stay(output, track, track->state, track->since, time);
	tdelete(track, &perfetto->by_key, compare_tracks);
	LIST_REMOVE(track, link);
	perfetto->latest = NULL;
	nesting_done(&track->phases);
	free(track->title);
	free(track);
}

/* Of one process, or with NULL of all. */
static void end_tracks(struct trace_output *output, const struct chunk *chunk, uint64_t time)
{
	struct perfetto *perfetto = output->state;

	for (struct perfetto_track *track = LIST_FIRST(&perfetto->tracks), *next; track;
	     track = next) {
		next = LIST_NEXT(track, link);
		if (!chunk || track->process == chunk->process)
			end_track(output, track, time);
	}
}

static void add_gone(struct trace_output *output, const struct chunk *chunk, uint64_t time)
{
	struct perfetto_track *track = find_track(output->state, chunk->process, chunk->thread);

	if (chunk->thread == 0)
		end_tracks(output, chunk, time);
	else if (track)
		end_track(output, track, time);
}

static void perfetto_add(struct trace_output *output, struct chunk_view *view,
			 const struct shm_trace *record)
{
	if (record->type == RECORD_GONE)
		add_gone(output, view->chunk, record->time);
	else if (record->type == RECORD_LOST)
		add_loss(output, view, record);
	else if (record->type == SHM_TRACE_STATE)
		add_change(output, view, record);
	else if (record->type == SHM_TRACE_PHASE)
		add_phase(output, view, record);
	else if (view->series[record->series].definition->kind == SHM_GAUGE)
		add_gauge(output, view, record);
	else
		add_instant(output, view, record);
}

static void perfetto_begin(struct trace_output *output)
{
	output->state = must(calloc(1, sizeof(struct perfetto)));
	buffer_add_text(&output->text, "{\"traceEvents\":[");
}

static void perfetto_end(struct trace_output *output, uint64_t time)
{
	end_tracks(output, NULL, time);
	buffer_add_text(&output->text, "\n],\"metadata\":{\"host\":");
	emit_quoted(&output->text, output->origin.host);
	buffer_add_format(&output->text, ",\"wall_clock_offset_ns\":\"%" PRId64 "\"}}\n",
			  output->origin.wall_offset_ns);
	free(output->state);
}

const struct trace_format format_perfetto = {
	.name = "perfetto",
	.endings = ".pftrace .perfetto .perfetto-trace .perfetto.json ",
	.begin = perfetto_begin,
	.add = perfetto_add,
	.end = perfetto_end,
};
