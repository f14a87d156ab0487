/*
 * daemon/query/identity.h: what a row is about: whose it is, and of which series. The strings are
 * the model's, and last until the event loop next turns.
 */
#pragma once

#include "base/emit.h"
#include "base/label.h"
#include "proto/kind.h"
#include "proto/name.h"
#include "proto/request.h"

struct owner;
struct series;

struct row_owner {
	enum request_by by;
	const char *app;
	const char *user;
	uid_t uid;
	const char *systemd_unit; /* Or NULL. */
	/* Only in an export: its systemd service or NULL, and its STATD_LABELS. */
	const char *service;
	const struct shm_label *labels;
	size_t n_labels;
	bool alive;
	pid_t pid; /* 0 for a row of several processes. */
	/* As `by` has them. A row that stands for many threads has no tid and no id. */
	bool has_tid;
	pid_t tid;
	int32_t id;
	const char *thread;
	const char *type;
	const char *group;
};

struct row_series {
	const char *name;
	enum shm_kind kind;
	const char *unit; /* Or NULL. */
	const char *help; /* Or NULL. */
	size_t n_labels;
	struct shm_label labels[SHM_LABELS_MAX];
	enum shm_phase_kind phase_kind;
	enum shm_merge merge;	 /* Of a gauge. */
	const char *numerator;	 /* Of a ratio, */
	const char *denominator; /* and so is this. */
	bool enabled;
};

struct row_owner row_owner_of(const struct owner *owner);
/* With those labels of `labelled` whose bit is set. Leaves `enabled` false. */
void row_series_of(const struct series *series, const struct series *labelled, uint64_t labels,
		   struct row_series *ret);

/* These write members of an object that is open. */
void row_owner_emit(const struct row_owner *owner, struct emit *out);
void row_series_emit(const struct row_series *series, struct emit *out);
void row_labels_emit(const struct shm_label *labels, size_t n_labels, struct emit *out);
