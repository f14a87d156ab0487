#include "daemon/trace/reader_queue.h"

#include "daemon/core/drops.h"
#include "daemon/trace/state.h"
#include "proto/trace/merge.h"
#include "proto/trace/print.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <stdlib.h>

/* The work of one turn of the event loop, and the most that waits in the connection's buffer. */
#define SLICE_BYTES (512u << 10)
/* Smaller frames are copied: each reference is a piece of its own in writev(). */
#define REFERENCE_MIN 8192
/* Losses are reported even to a reader whose buffer is full, up to this much more. */
#define LOSS_HEADROOM (64u << 10)

struct outlet {
	struct op_call *call;
	struct event *pump;
	struct parcel_queue queue;
	const struct filter *filter; /* For the past. */
	bool needs_mark;	     /* A chunk has been queued that no mark has let out. */
	uint64_t newest;	     /* The time of the latest such record. */
	uint64_t lost, lost_at;	     /* Not reported yet. */
	bool failed;		     /* Memory ran out where no loss can say so. */
	bool ended;

	/* For JSON. */
	struct merge *merge;
	struct buffer text;
	uint64_t end_time; /* 0 until FRAME_END has come. */
};

static struct evbuffer *output_of(const struct outlet *outlet)
{
	return stream_output(outlet->call->stream);
}

static void release_parcel(const void *data, size_t size, void *parcel)
{
	(void)data;
	(void)size;
	parcel_drop(parcel);
}

static int send_binary(struct outlet *outlet, struct parcel *parcel)
{
	const struct frame *frame = parcel_frame(parcel);

	outlet->ended = frame->type == FRAME_END;
	if (frame->size < REFERENCE_MIN)
		return evbuffer_add(output_of(outlet), frame, frame->size);
	if (evbuffer_add_reference(output_of(outlet), frame, frame->size, release_parcel, parcel) <
	    0)
		return -ENOMEM;
	parcel_share(parcel);
	return 0;
}

static int feed_merge(struct outlet *outlet, const struct frame *frame)
{
	if (frame->type == FRAME_START) {
		buffer_add_text(&outlet->text, "{\"started\":true,\"time_ns\":");
		buffer_add_uint(&outlet->text, frame->time);
		buffer_add_text(&outlet->text, "}\n");
	}
	if (frame->type == FRAME_END)
		outlet->end_time = frame->time;
	return merge_feed(outlet->merge, frame);
}

static void print_end(struct outlet *outlet)
{
	const struct merge_totals *totals = merge_totals(outlet->merge);

	buffer_add_text(&outlet->text, "{\"ended\":true,\"time_ns\":");
	buffer_add_uint(&outlet->text, outlet->end_time);
	buffer_add_text(&outlet->text, ",\"total_delivered\":");
	buffer_add_uint(&outlet->text, totals->delivered);
	buffer_add_text(&outlet->text, ",\"total_lost\":");
	buffer_add_uint(&outlet->text, totals->all_lost);
	buffer_add_text(&outlet->text, "}\n");
	outlet->ended = true;
}

/* Prints the records whose turn has come. Returns false if the slice is full before that. */
static bool print_records(struct outlet *outlet)
{
	while (outlet->text.size < SLICE_BYTES) {
		struct chunk_view *view;
		const struct shm_trace *record = merge_next(outlet->merge, &view);

		if (!record) {
			if (outlet->end_time)
				print_end(outlet);
			return true;
		}
		print_line(&outlet->text, view, record);
	}
	return false;
}

/* Replaces a chunk of the past by what passes of it. */
static int sift_past(const struct outlet *outlet, struct parcel **parcel)
{
	struct parcel *whole = *parcel;
	struct chunk_view view;
	int r = chunk_open(parcel_chunk(whole), &view);

	if (r < 0)
		return r;
	r = filter_apply(outlet->filter, whole, &view, parcel);
	chunk_close(&view);
	parcel_drop(whole);
	return r;
}

/* Returns the size of the frame that it has taken from the queue. */
static size_t pass_frame(struct outlet *outlet)
{
	struct parcel *parcel = parcel_queue_pop(&outlet->queue);
	size_t size = parcel_frame(parcel)->size;
	int r = 0;

	if (outlet->filter && parcel_frame(parcel)->type == FRAME_CHUNK)
		r = sift_past(outlet, &parcel);
	if (r == 0 && parcel)
		r = outlet->merge ? feed_merge(outlet, parcel_frame(parcel))
				  : send_binary(outlet, parcel);
	parcel_drop(parcel);
	outlet->failed |= r < 0;
	return size;
}

/* Returns whether there is more to do. */
static bool pass_slice(struct outlet *outlet)
{
	size_t taken = 0;

	while (!outlet->failed) {
		if (outlet->merge && !print_records(outlet))
			return true;
		if (outlet->queue.n == 0 || taken >= SLICE_BYTES)
			break;
		taken += pass_frame(outlet);
	}
	return outlet->queue.n > 0;
}

static void pump(evutil_socket_t fd, short what, void *context)
{
	struct outlet *outlet = context;
	bool more;

	(void)fd;
	(void)what;
	if (outlet->ended || evbuffer_get_length(output_of(outlet)) >= SLICE_BYTES)
		return;
	more = pass_slice(outlet);
	if (outlet->text.size > 0 && !outlet->text.failed)
		outlet->failed |=
			evbuffer_add(output_of(outlet), outlet->text.data, outlet->text.size) < 0;
	outlet->text.size = 0;
	/* A stream that stops with no end tells the reader that it is incomplete. */
	outlet->ended |= outlet->failed || outlet->text.failed;
	if (outlet->ended)
		stream_end(outlet->call->stream);
	else if (more)
		outlet_resume(outlet);
}

int outlet_new(struct op_call *call, bool binary, struct outlet **ret)
{
	struct outlet *outlet = calloc(1, sizeof(*outlet));

	if (!outlet)
		return -ENOMEM;
	outlet->call = call;
	outlet->pump = evtimer_new(call->backend->core->base, pump, outlet);
	if (!outlet->pump || (!binary && merge_new(&outlet->merge) < 0)) {
		outlet_free(outlet);
		return -ENOMEM;
	}
	*ret = outlet;
	return 0;
}

void outlet_free(struct outlet *outlet)
{
	if (!outlet)
		return;
	if (outlet->pump)
		event_free(outlet->pump);
	parcel_queue_done(&outlet->queue);
	merge_free(outlet->merge);
	buffer_done(&outlet->text);
	free(outlet);
}

void outlet_resume(struct outlet *outlet)
{
	(void)daemon_set_timer(outlet->pump, 0);
}

static bool has_room(const struct outlet *outlet, uint64_t headroom)
{
	size_t held = outlet->merge ? merge_totals(outlet->merge)->held : 0;

	return outlet->queue.bytes + held <
	       outlet->call->backend->core->config.trace.reader_buffer + headroom;
}

static bool queue_chunk(struct outlet *outlet, struct parcel *parcel)
{
	uint64_t time = parcel ? parcel_frame(parcel)->time : 0;

	if (!parcel_queue_push(&outlet->queue, parcel))
		return false;
	outlet->needs_mark = true;
	if (time > outlet->newest)
		outlet->newest = time;
	outlet_resume(outlet);
	return true;
}

/* `records` are those of the writes that `status` has not counted as lost already. */
static void lose(struct outlet *outlet, uint64_t time, uint64_t writes, uint64_t records)
{
	if (outlet->lost == 0)
		outlet->lost_at = time;
	outlet->lost += writes;
	drops_add(outlet->call->backend->core->drops, DROP_TRACE_READER, outlet->call->caller.uid,
		  NULL, records);
}

void outlet_lose(struct outlet *outlet, uint64_t time, uint64_t writes)
{
	lose(outlet, time, writes, writes);
}

static uint64_t count_records(const struct chunk *chunk)
{
	const struct shm_trace *end = chunk_records_end(chunk);
	uint64_t count = 0;

	for (const struct shm_trace *r = chunk_records(chunk); r < end; r = record_next(r))
		count += r->type != RECORD_LOST && r->type != RECORD_GONE;
	return count;
}

void outlet_add(struct outlet *outlet, struct parcel *parcel)
{
	const struct chunk *chunk = parcel_chunk(parcel);

	if (!has_room(outlet, 0) || !queue_chunk(outlet, parcel_share(parcel)))
		lose(outlet, chunk_records(chunk)->time, chunk->writes, count_records(chunk));
	parcel_drop(parcel);
}

static struct frame *last_frame(const struct outlet *outlet)
{
	return outlet->queue.n ? parcel_frame(parcel_queue_at(&outlet->queue, outlet->queue.n - 1))
			       : NULL;
}

void outlet_signal(struct outlet *outlet, enum frame_type type, uint64_t time)
{
	struct frame *last;

	if (outlet->lost && (type == FRAME_END || has_room(outlet, LOSS_HEADROOM))) {
		outlet->failed |= !queue_chunk(
			outlet, parcel_of_loss(outlet->lost_at, outlet->lost, LOSS_READER));
		outlet->lost = 0;
	}
	/* Marks cost nothing while the trace is quiet, and do not pile up while the reader is. */
	if (type == FRAME_MARK && !outlet->needs_mark)
		return;
	if (type == FRAME_MARK)
		outlet->needs_mark = time <= outlet->newest;
	last = last_frame(outlet);
	if (type == FRAME_MARK && last && last->type == FRAME_MARK)
		last->time = time;
	else if (!parcel_queue_push(&outlet->queue, parcel_new(type, time, sizeof(struct frame))))
		outlet->failed = true;
	outlet_resume(outlet);
}

void outlet_add_past(struct outlet *outlet, struct parcel_queue *past, const struct filter *filter)
{
	outlet->filter = filter;
	while (past->n > 0)
		outlet->failed |= !queue_chunk(outlet, parcel_queue_pop(past));
	parcel_queue_done(past);
}
