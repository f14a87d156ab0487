/* shm/name.h: the rules for names, labels and other text. Async-signal-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* In bytes, without the NUL. */
#define SHM_APP_MAX 255
#define SHM_NAME_MAX 255   /* Also a unit, a label's key, a thread's type or group. */
#define SHM_VALUE_MAX 4096 /* A label's value, a help text, a ratio's side, an event's fields. */
#define SHM_TEXT_MAX 16384 /* All of one series' strings. */
#define SHM_LABELS_MAX 48
#define SHM_OWN_LABELS_MAX 32 /* Of those, from a _new; the rest are for $STATD_LABELS. */

struct shm_label {
	const char *key;
	const char *value;
};

/* NULL if name is fit for a series or a label's key, else a static text such as "has a space". */
const char *shm_name_fault(const char *name);
/* The same for a ratio's side: names joined by '+'. */
const char *shm_sum_fault(const char *sum);

/* Keeps labels, which has room for one more, sorted by key. False if the key is there already. */
bool shm_labels_insert(struct shm_label *labels, size_t *count, struct shm_label label);

/* The length of the valid UTF-8 character at text, which has `size` bytes left; else 0. */
size_t shm_utf8_length(const char *text, size_t size);
bool shm_utf8_valid(const char *text, size_t size);

/* Copies `size` bytes, writing each NUL and each byte that is not UTF-8 as \xNN, and adds a NUL.
 * Returns the length of the whole result, as snprintf() does; a cut falls between characters. */
size_t shm_utf8_escape(char *out, size_t out_size, const char *text, size_t size);
