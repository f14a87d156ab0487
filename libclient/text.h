/* libclient/text.h: a series' strings, packed as a descriptor holds them. */
#pragma once

#include "proto/name.h"
#include "shm/layout.h"

struct text {
	const char *parts[SHM_TEXTS];
	size_t n_labels;
	struct shm_label labels[SHM_LABELS_MAX];
};

/* Packs `parts` and the labels into `out`, and returns the size. Either pointer may be NULL. */
size_t text_pack(char *out, const char *const *parts, const struct shm_label *labels,
		 size_t n_labels);
/* The reverse, for what this library packed. */
void text_unpack(const char *packed, size_t n_labels, struct text *ret);
