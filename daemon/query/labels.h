/* daemon/query/labels.h: choices of a series' labels, as a bit for each; and the sides of ratios.
 */
#pragma once

#include "base/label.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The distinct keys that some series have. It borrows them. All zero is empty. */
struct label_keys {
	size_t n;
	const char *items[2 * SHM_LABELS_MAX];
};

void label_keys_add(struct label_keys *keys, const struct shm_label *labels, size_t n_labels);
/* Those labels whose key is one of `keys`. */
uint64_t labels_among(const struct shm_label *labels, size_t n_labels, const char *const *keys,
		      size_t n_keys);
/* Orders two choices by their keys and values. */
int labels_compare(const struct shm_label *a, uint64_t of_a, const struct shm_label *b,
		   uint64_t of_b);

/* Copies the next name of a side such as "a+b", and steps over it. False at the end. */
bool ratio_next_name(const char **side, char name[SHM_NAME_MAX + 1]);
