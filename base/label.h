/* base/label.h: a label of a series, and the limits on names and other text. */
#pragma once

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
