/* proto/name.h: the rules for names, labels and other text. Async-signal-safe. */
#pragma once

#include "base/label.h"
#include "base/utf8.h"

/* NULL if name is fit for a series or a label's key, else a static text such as "has a space". */
const char *shm_name_fault(const char *name);
/* The same for a ratio's side: names joined by '+'. */
const char *shm_sum_fault(const char *sum);

/* Keeps labels, which has room for one more, sorted by key. False if the key is there already. */
bool shm_labels_insert(struct shm_label *labels, size_t *count, struct shm_label label);
