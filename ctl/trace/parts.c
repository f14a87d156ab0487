/*
 * ctl/trace/parts.c: lays out the parts of a slow phase as ctl/trace/perfetto.c does a trace. Its
 * thread's phases and states have a track each; all else is async slices under the process.
 */
#include "ctl/trace/parts.h"

#include "ctl/client/row.h"
#include "ctl/render/cause.h"
#include "ctl/trace/nesting.h"
#include "ctl/trace/output.h"

#include <math.h>

struct parts_layout {
	json_t *events;
	json_int_t pid, tid;
	struct nesting phases;
};

static json_t *add_event(struct parts_layout *layout, const char *phase, const char *name,
			 json_int_t tid)
{
	json_t *event = json_pack("{s:s, s:s, s:I, s:I}", "ph", phase, "name", name, "pid",
				  layout->pid, "tid", tid);

	(void)json_array_append_new(layout->events, event);
	return event;
}

static void name_track(struct parts_layout *layout, const char *what, json_int_t tid, json_t *name)
{
	(void)json_object_set_new(add_event(layout, "M", what, tid), "args",
				  json_pack("{s:o}", "name", name));
}

static void add_slice(struct parts_layout *layout, json_t *part)
{
	double start = fmax(row_number(part, "start_ns"), 0), ns = fmax(row_number(part, "ns"), 0);
	const json_t *tid = json_object_get(part, "tid");
	bool is_state = part_is(part, "state"),
	     is_here = !tid || json_integer_value(tid) == layout->tid;
	bool on_track = is_here && (is_state || (part_is(part, "phase") &&
						 nesting_admit(&layout->phases, (uint64_t)start,
							       (uint64_t)(start + ns))));
	const char *name = row_text(part, *row_text(part, "name") ? "name" : "kind");
	json_int_t id = (json_int_t)json_array_size(layout->events);

	for (int end = 0; end <= !on_track; end++) {
		json_t *event = add_event(
			layout,
			on_track ? "X"
			: end	 ? "e"
				 : "b",
			name, layout->tid + (on_track && is_state ? PERFETTO_STATES_TID : 0));

		(void)json_object_set(event, "cat", json_object_get(part, "kind"));
		(void)json_object_set_new(event, "ts", json_real((start + end * ns) / 1000));
		if (on_track)
			(void)json_object_set_new(event, "dur", json_real(ns / 1000));
		else
			(void)json_object_set_new(
				event, "id2",
				json_pack("{s:o}", "local",
					  json_sprintf("%" JSON_INTEGER_FORMAT, id)));
		if (!end)
			(void)json_object_set(event, "args", part);
	}
}

/* As a thread would have ended them. */
static int by_end(const json_t *a, const json_t *b, const void *unused)
{
	double later = row_number(a, "start_ns") + row_number(a, "ns") - row_number(b, "start_ns") -
		       row_number(b, "ns");

	(void)unused;
	if (later == 0)
		later = row_number(a, "ns") - row_number(b, "ns");
	return (later > 0) - (later < 0);
}

json_t *parts_trace(const json_t *row)
{
	struct parts_layout layout = { json_array(),
				       json_integer_value(json_object_get(row, "pid")),
				       .tid = json_integer_value(json_object_get(row, "tid")) };
	json_t *whole = json_copy((json_t *)row), *parts = json_array();

	name_track(&layout, "process_name", layout.pid, json_string(row_text(row, "app")));
	name_track(&layout, "thread_name", layout.tid, json_string(row_text(row, "thread")));
	name_track(&layout, "thread_name", layout.tid + PERFETTO_STATES_TID,
		   json_sprintf("%s: states", row_text(row, "thread")));
	(void)json_object_del(whole, "parts");
	(void)json_object_set_new(whole, "kind", json_string("phase"));
	(void)json_object_set_new(whole, "start_ns", json_integer(0));
	(void)json_object_set(whole, "ns", json_object_get(row, "value"));
	(void)json_array_extend(parts, json_object_get(row, "parts"));
	(void)json_array_append_new(parts, whole);
	rows_sort(parts, by_end, NULL);
	for (size_t i = 0; i < json_array_size(parts); i++)
		add_slice(&layout, json_array_get(parts, i));
	json_decref(parts);
	nesting_done(&layout.phases);
	/* Its times count from the sample's start. */
	return json_pack("{s:o, s:{s:o, s:o}}", "traceEvents", layout.events, "metadata", "host",
			 row_json_text(output_origin().host), "wall_clock_offset_ns",
			 json_sprintf("%.0Lf", roundl(row_number(row, "time") * 1e6L) * 1000 -
						       row_exact(json_object_get(row, "value"))));
}
