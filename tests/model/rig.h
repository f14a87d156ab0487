/* tests/model/rig.h: a model on an injected clock, fed as the harvest would and asked as the socket
 * would. It aborts on any failure, and needs no test framework. */
#pragma once

#include "daemon/model/model.h"
#include "daemon/query/op.h"
#include "proto/horizon.h"

#define MS NS_PER_MS
#define SECONDS NS_PER_S
#define TICK (100 * MS)
#define RIG_WALL (UINT64_C(1700000000) * NS_PER_S) /* The wall clock at boot. */

struct rig {
	struct core core;
	struct backend backend;
	struct model *model;
	struct history *history; /* Or NULL. */
	bool has_started_history;
	struct caller caller; /* Root at first. */
	uint64_t now;
	uint64_t wall_at_boot;
	uint64_t client; /* Whom series and writes are from. */
	json_t *replies;
	struct {
		uint64_t client;
		uint32_t handle;
	} levels[16384]; /* To be reported. */
	size_t n_levels;
	size_t size; /* Of the batch being built. */
	uint64_t batch[8192];
};

struct rig *rig_new(void); /* Has not ticked yet. */
void rig_free(struct rig *rig);
/* Gives the model a history in memory. The first request that needs it starts it, and after that
 * the model cannot be loaded. */
void rig_add_history(struct rig *rig);
void rig_start_history(struct rig *rig);

void rig_tick(struct rig *rig, uint64_t after);
void rig_idle(struct rig *rig, uint64_t ns); /* Ticks at the usual pace. */
void rig_settle(struct rig *rig);	     /* Ends the harvest; ticks and requests do so too. */
void rig_reload(struct rig *rig);	     /* Saves and loads. */

/* A client whose pid is its id, started at the tick before the last unless `start` is set. */
void rig_client(struct rig *rig, struct model_client client);
void rig_as(struct rig *rig, uint64_t client); /* Goes back to an earlier one. */
void rig_end(struct rig *rig, uint64_t client, uint64_t time);
/* `labels` is NULL or "key=value,key=value". */
void rig_series(struct rig *rig, uint32_t handle, enum shm_kind kind, const char *name,
		const char *labels);
void rig_announce(struct rig *rig, struct shm_series series, const char *labels);

/* Begins a batch. Its tid is its serial. With no `start`, it began a tick ago if it is new. */
void rig_thread(struct rig *rig, struct batch_thread thread);
/* A level is also reported as the harvest ends, with no extremes but that value. */
void rig_add(struct rig *rig, uint32_t handle, int64_t value);
void rig_set(struct rig *rig, uint32_t handle, struct batch_number value);
void rig_sample(struct rig *rig, uint32_t handle, uint64_t value, uint64_t times);
void rig_stay(struct rig *rig, uint32_t handle, uint64_t ns, uint64_t entries);
/* Appends any item, whose head it fills in. */
void rig_item(struct rig *rig, enum batch_type type, uint32_t handle, void *item, size_t size);

/* A request being answered. Requests are JSON with ' for ". */
struct rig_call {
	struct rig *rig;
	const struct op *op;
	struct request request;
	struct op_call call;
	struct emit *out;
};

/* Returns as the op's open(). On failure there is only call->call.why. */
int rig_open(struct rig *rig, struct rig_call *call, const char *request);
bool rig_step(struct rig_call *call);	  /* Whether more is to come. */
json_t *rig_close(struct rig_call *call); /* Takes the remaining steps, and returns the rows. */

/* These results belong to the rig, until rig_forget_replies(). */
json_t *rig_ask(struct rig *rig, const char *format, ...) __attribute__((format(printf, 2, 3)));
json_t *rig_status(struct rig *rig);
json_t *rig_parse(struct rig *rig, const char *text);
void rig_forget_replies(struct rig *rig);

/* Follows a path such as "0/over/1s/sum". NULL if there is none. */
json_t *json_at(const json_t *value, const char *path);
