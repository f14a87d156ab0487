/* daemon/trace/pack.h: checks a batch's trace records, and packs them into chunks. */
#pragma once

#include "daemon/trace/client.h"
#include "daemon/trace/frame.h"

struct chunk_packer;

/* Borrows a chunk, which is NULL if memory ran out for these `writes`. */
typedef void packer_deliver(void *context, uid_t uid, struct shared_frame *shared, uint64_t writes);

int packer_new(packer_deliver *deliver, void *context,
	       struct chunk_packer **ret);     /* 0 or -ENOMEM. */
void packer_free(struct chunk_packer *packer); /* Accepts NULL. */

/* Delivers the records, and the end of each thread whose states may be open in a reader. Returns
 * how many writes it had to report as lost. */
uint64_t packer_add_batch(struct chunk_packer *packer, struct trace_client *client,
			  const struct batch *batch, const struct shm_traces *traces, uint64_t now);
/* Delivers the end of the process, likewise. */
void packer_add_exit(struct chunk_packer *packer, struct trace_client *client, uint64_t time);
