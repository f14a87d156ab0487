/*
 * daemon/trace/reader_queue.h: the frames that wait for one reader, and their way onto its
 * connection, as they are or as JSON lines. What does not fit is counted, and sent as a loss in its
 * place.
 */
#pragma once

#include "daemon/trace/filter.h"

struct outlet;

/* Borrows the call. Returns 0 or -ENOMEM. */
int outlet_new(struct op_call *call, bool binary, struct outlet **ret);
void outlet_free(struct outlet *outlet); /* Accepts NULL. */

/* Takes over the reference to a chunk. */
void outlet_add(struct outlet *outlet, struct parcel *parcel);
void outlet_lose(struct outlet *outlet, uint64_t time, uint64_t writes);
/* Any frame but a chunk. After FRAME_END has been sent, the stream is ended. */
void outlet_signal(struct outlet *outlet, enum frame_type type, uint64_t time);

/* Takes over chunks of any size, to be passed through the borrowed filter as they leave. */
void outlet_add_past(struct outlet *outlet, struct parcel_queue *past, const struct filter *filter);

/* The connection has room again. */
void outlet_resume(struct outlet *outlet);
