/* daemon/model/client.h: segments, and what their handles stand for. */
#pragma once

#include "daemon/model/app.h"

/* A segment that is found in one harvest may first be read in the next. */
#define FIRST_TICKS 2

struct client *client_find(const struct model *model, uint64_t id);
/* It has no process yet. NULL if there is no memory. */
struct client *client_new(struct model *model, const struct model_client *identity);
/* The client with its process, or NULL if it is unknown or there is no room for it. */
struct client *client_harvested(struct model *model, uint64_t id);
/* Counts what was turned away from a client for which there was no room. */
void client_refuse(struct model *model, uint64_t id, enum model_drop drop);
/* Once its first batch has come, or cannot reach back to its start any more. */
void client_settle_in(struct client *client);
void client_free(struct model *model, struct client *client);
void clients_end_all(struct model *model);

/* Call at each tick, and at the end of each harvest. */
void clients_tick(struct model *model);
void clients_settle(struct model *model);

/* The id of a client's thread within its process. */
static inline uint64_t client_thread_id(const struct client *client, uint64_t serial)
{
	return (uint64_t)(client->ordinal & 0x7fff) << 48 | (serial & ((UINT64_C(1) << 48) - 1));
}

static inline struct binding *binding_find(const struct client *client, uint32_t handle)
{
	struct binding *binding = handle_map_get(&client->bindings, handle);

	return binding && binding->handle == handle ? binding : NULL;
}

/* NULL for a tag, and for a handle that is unknown or was refused. */
static inline struct series *binding_series(const struct client *client, uint32_t handle)
{
	const struct binding *binding = binding_find(client, handle);

	return binding && binding->process_cell ? binding->process_cell->series : NULL;
}

/* Ties a free handle to a process's cell, or with `process_cell` NULL to a tag. It starts as
 * released. NULL if there is no memory. */
struct binding *binding_new(struct client *client, uint32_t handle, struct cell *process_cell,
			    const char *tag);
void binding_set_released(struct model *model, struct binding *binding, bool released);
void binding_set_disabled(struct model *model, struct binding *binding, bool disabled);
/* No thread may have it cached any more. */
void binding_free(struct model *model, struct binding *binding);
/* Binds a handle as announced, or brings its binding up to date. */
void binding_announce(struct model *model, struct client *client,
		      const struct shm_series *announced);
/* Binds handle 0 to the state "other". */
void binding_add_other(struct model *model, struct client *client);
/* Its process goes on without it, maybe in a copy of its segment, which reports them anew. */
void bindings_withdraw_levels(struct model *model, const struct client *client);
/* Announces to another client what it was announced as. */
void binding_copy(struct model *model, const struct binding *binding, struct client *client);

/* A binding whose own series found no room. */
struct waiting_binding {
	TAILQ_ENTRY(waiting_binding) link;
	struct binding *binding;
	size_t size;
	char wanted[]; /* That series' key and help, as saved. */
};

void binding_wait(struct binding *binding, const void *wanted, size_t size);
/* Each tick. Gives some of those that wait their own series, if there is room now. */
void bindings_retry(struct model *model);

/* apply.c. Its process is about to end: a pause or stall in progress becomes a sample up to then.
 */
void client_sample_unended(struct model *model, struct client *client, uint64_t end);
