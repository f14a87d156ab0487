/* daemon/serve/otlp/encode.h: spells metrics as OTLP requests, each of a bounded size. */
#pragma once

#include "daemon/query/metrics.h"

struct otlp_request {
	struct buffer body;
	uint64_t n_points;
};

struct otlp_encoder;

/* A request ends with the point that takes it past `request_size`. NULL if there is no memory. */
struct otlp_encoder *otlp_encoder_new(size_t request_size);
void otlp_encoder_free(struct otlp_encoder *encoder);				 /* Accepts NULL. */
int otlp_encoder_add(struct otlp_encoder *encoder, const struct metric *metric); /* 0 or -ENOMEM */
/* After the last: moves its struct otlp_request's to `requests`, which must be empty. Returns 0 or
 * -ENOMEM. */
int otlp_encoder_finish(struct otlp_encoder *encoder, struct buffer *requests);

void otlp_requests_done(struct buffer *requests);
