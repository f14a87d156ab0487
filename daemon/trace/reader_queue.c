/* daemon/trace/reader_queue.c: sends a reader's frames in slices, as its connection has room. */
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

struct reader_queue {
	struct core *core;
	struct reader_output output;
	struct event *pump;
	struct frame_queue frames;
	const struct filter *filter;
	bool is_past;		/* Its chunks have yet to be filtered. */
	bool needs_mark;	/* A chunk has been queued that no mark has let out. */
	uint64_t newest;	/* The time of the latest such record. */
	uint64_t lost, lost_at; /* Not reported yet. */
	bool failed;		/* Memory ran out where no loss can say so. */
	bool ended;

	/* For JSON. */
	struct merge *merge;
	struct buffer text;
	uint64_t end_time; /* 0 until FRAME_END has come. */
};

static void release_frame(const void *data, size_t size, void *shared)
{
	(void)data;
	(void)size;
	frame_drop(shared);
}

static int send_binary(struct reader_queue *queue, struct shared_frame *shared)
{
	const struct frame *frame = frame_of(shared);

	queue->ended = frame->type == FRAME_END;
	if (frame->size < REFERENCE_MIN)
		return evbuffer_add(queue->output.buffer, frame, frame->size);
	if (evbuffer_add_reference(queue->output.buffer, frame, frame->size, release_frame,
				   shared) < 0)
		return -ENOMEM;
	frame_share(shared);
	return 0;
}

static int feed_merge(struct reader_queue *queue, const struct frame *frame)
{
	if (frame->type == FRAME_START) {
		buffer_add_text(&queue->text, "{\"started\":true,\"time_ns\":");
		buffer_add_uint(&queue->text, frame->time);
		buffer_add_text(&queue->text, "}\n");
	}
	if (frame->type == FRAME_END)
		queue->end_time = frame->time;
	return merge_feed(queue->merge, frame);
}

static void print_end(struct reader_queue *queue)
{
	const struct merge_totals *totals = merge_totals(queue->merge);

	buffer_add_text(&queue->text, "{\"ended\":true,\"time_ns\":");
	buffer_add_uint(&queue->text, queue->end_time);
	buffer_add_text(&queue->text, ",\"total_delivered\":");
	buffer_add_uint(&queue->text, totals->delivered);
	buffer_add_text(&queue->text, ",\"total_lost\":");
	buffer_add_uint(&queue->text, totals->all_lost);
	if (*totals->error) {
		buffer_add_text(&queue->text, ",\"error\":");
		emit_quoted(&queue->text, totals->error);
	}
	buffer_add_text(&queue->text, "}\n");
	queue->ended = true;
}

/* Prints the records whose turn has come. Returns false if the slice is full before that. */
static bool print_records(struct reader_queue *queue)
{
	while (queue->text.size < SLICE_BYTES) {
		struct chunk_view *view;
		const struct shm_trace *record = merge_next(queue->merge, &view);

		if (!record) {
			if (queue->end_time)
				print_end(queue);
			return true;
		}
		print_line(&queue->text, view, record, NULL);
	}
	return false;
}

/* Replaces a chunk of the past by what passes of it. */
static int filter_past(const struct reader_queue *queue, struct shared_frame **shared)
{
	struct shared_frame *whole = *shared;
	struct chunk_view view;
	int r = chunk_open(chunk_of(whole), &view);

	if (r < 0)
		return r;
	r = filter_apply(queue->filter, whole, &view, shared);
	chunk_close(&view);
	frame_drop(whole);
	return r;
}

static int send_frame(struct reader_queue *queue, struct shared_frame *shared)
{
	return queue->merge ? feed_merge(queue, frame_of(shared)) : send_binary(queue, shared);
}

/* A trace may start before its series exist, so only its end can show that `where` was mistyped. */
static int send_error_of_where(struct reader_queue *queue)
{
	char why[WHERE_WHY_SIZE];
	struct shared_frame *shared;
	int r;

	if (!queue->filter->where || !where_has_unknown_name(queue->filter->where, why))
		return 0;
	shared = frame_new(FRAME_ERROR, 0, sizeof(struct frame) + strlen(why) + 1);
	if (!shared)
		return -ENOMEM;
	memcpy(frame_of(shared) + 1, why, strlen(why) + 1);
	r = send_frame(queue, shared);
	frame_drop(shared);
	return r;
}

/* Returns the size of the frame that it has taken from the queue. */
static size_t pass_frame(struct reader_queue *queue)
{
	struct shared_frame *shared = frame_queue_pop(&queue->frames);
	size_t size = frame_of(shared)->size;
	int r = 0;

	if (queue->is_past && frame_of(shared)->type == FRAME_CHUNK)
		r = filter_past(queue, &shared);
	else if (frame_of(shared)->type == FRAME_END)
		r = send_error_of_where(queue);
	if (r == 0 && shared)
		r = send_frame(queue, shared);
	frame_drop(shared);
	queue->failed |= r < 0;
	return size;
}

/* Returns whether there is more to do. */
static bool pass_slice(struct reader_queue *queue)
{
	size_t taken = 0;

	while (!queue->failed) {
		if (queue->merge && !print_records(queue))
			return true;
		if (queue->frames.n == 0 || taken >= SLICE_BYTES)
			break;
		taken += pass_frame(queue);
	}
	return queue->frames.n > 0;
}

static void pump(evutil_socket_t fd, short what, void *context)
{
	struct reader_queue *queue = context;
	bool more;

	(void)fd;
	(void)what;
	if (queue->ended || evbuffer_get_length(queue->output.buffer) >= SLICE_BYTES)
		return;
	more = pass_slice(queue);
	if (queue->text.size > 0 && !queue->text.failed)
		queue->failed |=
			evbuffer_add(queue->output.buffer, queue->text.data, queue->text.size) < 0;
	buffer_truncate(&queue->text, 0);
	/* A stream that stops with no end tells the reader that it is incomplete. */
	queue->ended |= queue->failed || queue->text.failed;
	if (queue->ended)
		queue->output.end(queue->output.context);
	else if (more)
		reader_queue_resume(queue);
}

int reader_queue_new(struct core *core, const struct reader_output *output,
		     const struct filter *filter, struct reader_queue **ret)
{
	struct reader_queue *queue = calloc(1, sizeof(*queue));

	if (!queue)
		return -ENOMEM;
	queue->core = core;
	queue->output = *output;
	queue->filter = filter;
	queue->pump = evtimer_new(core->base, pump, queue);
	if (!queue->pump || (!output->binary && merge_new(&queue->merge) < 0)) {
		reader_queue_free(queue);
		return -ENOMEM;
	}
	*ret = queue;
	return 0;
}

void reader_queue_free(struct reader_queue *queue)
{
	if (!queue)
		return;
	if (queue->pump)
		event_free(queue->pump);
	frame_queue_done(&queue->frames);
	merge_free(queue->merge);
	buffer_done(&queue->text);
	free(queue);
}

void reader_queue_resume(struct reader_queue *queue)
{
	(void)daemon_set_timer(queue->pump, 0);
}

static bool has_room(const struct reader_queue *queue, uint64_t headroom)
{
	size_t held = queue->merge ? merge_totals(queue->merge)->held : 0;

	return queue->frames.bytes + held < queue->core->config.trace.reader_buffer + headroom;
}

static bool queue_chunk(struct reader_queue *queue, struct shared_frame *shared)
{
	uint64_t time = shared ? frame_of(shared)->time : 0;

	if (!frame_queue_push(&queue->frames, shared))
		return false;
	queue->needs_mark = true;
	if (time > queue->newest)
		queue->newest = time;
	reader_queue_resume(queue);
	return true;
}

/* `records` are those of the writes that `status` has not counted as lost already. */
static void lose(struct reader_queue *queue, uint64_t time, uint64_t writes, uint64_t records)
{
	if (queue->lost == 0)
		queue->lost_at = time;
	queue->lost += writes;
	drops_add_of_unit(queue->core->drops, DROP_TRACE_READER, queue->output.caller->uid,
			  queue->output.caller->systemd_unit, NULL, records);
}

void reader_queue_lose(struct reader_queue *queue, uint64_t time, uint64_t writes)
{
	lose(queue, time, writes, writes);
}

static uint64_t count_records(const struct chunk *chunk)
{
	const struct shm_trace *end = chunk_records_end(chunk);
	uint64_t count = 0;

	for (const struct shm_trace *r = chunk_records(chunk); r < end; r = record_next(r))
		count += r->type != RECORD_LOST && r->type != RECORD_GONE;
	return count;
}

void reader_queue_add(struct reader_queue *queue, struct shared_frame *shared)
{
	const struct chunk *chunk = chunk_of(shared);

	if (!has_room(queue, 0) || !queue_chunk(queue, frame_share(shared)))
		lose(queue, chunk_records(chunk)->time, chunk->writes, count_records(chunk));
	frame_drop(shared);
}

static struct frame *last_frame(const struct reader_queue *queue)
{
	return queue->frames.n ? frame_of(frame_queue_at(&queue->frames, queue->frames.n - 1))
			       : NULL;
}

void reader_queue_signal(struct reader_queue *queue, enum frame_type type, uint64_t time)
{
	struct frame *last;

	if (queue->lost && (type == FRAME_END || has_room(queue, LOSS_HEADROOM))) {
		queue->failed |= !queue_chunk(
			queue, frame_of_loss(queue->lost_at, queue->lost, LOSS_READER));
		queue->lost = 0;
	}
	/* Marks cost nothing while the trace is quiet, and do not pile up while the reader is. */
	if (type == FRAME_MARK && !queue->needs_mark)
		return;
	if (type == FRAME_MARK)
		queue->needs_mark = time <= queue->newest;
	last = last_frame(queue);
	if (type == FRAME_MARK && last && last->type == FRAME_MARK)
		last->time = time;
	else if (!frame_queue_push(&queue->frames, frame_new(type, time, sizeof(struct frame))))
		queue->failed = true;
	reader_queue_resume(queue);
}

void reader_queue_add_past(struct reader_queue *queue, struct frame_queue *past)
{
	queue->is_past = true;
	while (past->n > 0)
		queue->failed |= !queue_chunk(queue, frame_queue_pop(past));
	frame_queue_done(past);
}
