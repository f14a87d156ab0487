/* daemon/trace/client.h: a live client's series, as far as switches and traces need them. */
#pragma once

#include "daemon/source/harvest.h"
#include "daemon/trace/selector.h"
#include "proto/rules.h"
#include "proto/trace/chunk.h"

#include <sys/queue.h>

struct trace_series {
	struct series_block *block; /* That it lies in, if it is a client's. */
	uint32_t handle;
	struct shm_switches switches; /* As the client was last told. */
	struct event_shape shape;
	uint64_t mismatches;
	uint64_t packed_in; /* The last chunk that defined it, and its index there. */
	uint32_t packed_as;
	uint32_t size;	   /* Of the definition. */
	char definition[]; /* A struct definition. */
};

struct trace_client {
	TAILQ_ENTRY(trace_client) link;
	struct harvest_client *harvest;
	struct trace_series **series; /* By the handle's index. */
	size_t n_indexes;
	struct series_block *block; /* For the next series. */
	size_t swept;		    /* While it is stale: switches below this index are right. */
	bool stale;
	bool traced_states;
};

/* NULL if there is no memory. Free it with free(). */
struct trace_series *trace_series_new(const struct shm_series *announced);

static inline const struct definition *trace_series_definition(const struct trace_series *series)
{
	return (const struct definition *)series->definition;
}

static inline bool trace_series_can_be_traced(const struct trace_series *series)
{
	enum shm_kind kind = trace_series_definition(series)->kind;

	return kind != SHM_TAG && kind != SHM_RATIO;
}

void trace_client_free(struct trace_client *client);

/* Returns the series, which is made if it is new, or NULL if there is no memory. */
struct trace_series *trace_client_learn(struct trace_client *client,
					const struct shm_series *announced);

static inline struct trace_series *trace_client_find(const struct trace_client *client,
						     uint32_t handle)
{
	struct trace_series *series =
		shm_index(handle) < client->n_indexes ? client->series[shm_index(handle)] : NULL;

	return series && series->handle == handle ? series : NULL;
}

/* The name of a series or a tag, or "". */
const char *trace_client_name_of(const struct trace_client *client, uint32_t handle);

struct scope trace_client_scope(const struct trace_client *client);

/* A subject, with room for its labels. */
struct labelled_subject {
	struct shm_subject subject;
	struct shm_label labels[SHM_LABELS_MAX];
};

/* Fills `room` and returns its subject, which borrows the strings. */
const struct shm_subject *subject_of(struct labelled_subject *room, const struct scope *writer,
				     const struct definition *definition);
const struct shm_subject *trace_client_subject(struct labelled_subject *room,
					       const struct trace_client *client,
					       const struct trace_series *series);
