/* libclient/settings.h: what the environment says. Async-signal-safe. */
#pragma once

#include "libclient/memory.h"
#include "proto/dir.h"
#include "proto/name.h"

struct settings {
	struct shm_dir dir;
	uint32_t max_series;
	uint32_t max_threads;
	uint32_t max_bytes;
	uint32_t max_dead;
	bool probes;
	const char *report; /* NULL, or the patterns to print at exit. */
	const char *app;    /* NULL, or the name that overrides all others. */
	size_t n_labels;
	struct shm_label labels[SHM_LABELS_MAX - SHM_OWN_LABELS_MAX];
	uint32_t faults; /* Variables, or parts of one, that were passed over. */
};

/* $STATD_DISABLE, as it was when it was first asked for after start-up. Makes no system call. */
bool settings_disabled(void);
bool settings_flag(const char *variable);

/* *settings starts zeroed. Returns 0, or -1 with the error set. */
int settings_read(struct settings *settings, struct arena *arena);
