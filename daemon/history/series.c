/* daemon/history/series.c: a series' key: its numbers, then its strings, each with its NUL. */
#include "daemon/history/series.h"

#include "base/utf8.h"

#include <stdlib.h>

/* The UID, lowest byte first; the subject, shape, kind, kind of phase and number of labels. */
#define HEAD_SIZE 9
#define AUTOMATIC 0x80 /* With the kind of phase. */

static void put(struct buffer *key, const char *text)
{
	buffer_add(key, text ? text : "", text ? strlen(text) + 1 : 1);
}

void history_series_key(const struct history_series *s, struct buffer *key)
{
	const uint8_t head[HEAD_SIZE] = {
		(uint8_t)s->uid,	 (uint8_t)(s->uid >> 8),
		(uint8_t)(s->uid >> 16), (uint8_t)(s->uid >> 24),
		(uint8_t)s->subject,	 (uint8_t)s->shape,
		(uint8_t)s->kind,	 (uint8_t)(s->phase_kind | (s->automatic ? AUTOMATIC : 0)),
		(uint8_t)s->n_labels,
	};

	key->size = 0;
	buffer_add(key, head, sizeof(head));
	put(key, s->app);
	put(key, s->systemd_unit);
	put(key, s->name);
	for (size_t i = 0; i < s->n_labels; i++) {
		put(key, s->labels[i].key);
		put(key, s->labels[i].value);
	}
	put(key, s->unit);
	put(key, s->numerator);
	put(key, s->denominator);
}

/* Sets *next to NULL, and gives "", if there is no further string. */
static const char *get(const char **next, const char *end)
{
	const char *text = *next, *nul = text ? memchr(text, '\0', (size_t)(end - text)) : NULL;
	bool is_sound = nul && utf8_valid(text, (size_t)(nul - text));

	*next = is_sound ? nul + 1 : NULL;
	return is_sound ? text : "";
}

bool history_series_decode(const struct series_bytes *bytes, struct shm_label *labels,
			   struct history_series *ret)
{
	const uint8_t *head = bytes->key;
	const char *next, *end;

	if (bytes->key_size < HEAD_SIZE || head[4] == 0 || head[4] >= HISTORY_SUBJECTS ||
	    head[5] >= STEP_SHAPES || head[6] >= SHM_KINDS || (head[7] & ~AUTOMATIC) > SHM_STALL ||
	    head[8] > SHM_LABELS_MAX || (unsigned)bytes->merge > SHM_MERGE_MIN)
		return false;
	next = (const char *)head + HEAD_SIZE;
	end = (const char *)head + bytes->key_size;
	*ret = (struct history_series){
		.uid = head[0] | (uid_t)head[1] << 8 | (uid_t)head[2] << 16 | (uid_t)head[3] << 24,
		.subject = head[4],
		.shape = head[5],
		.kind = head[6],
		.phase_kind = head[7] & (AUTOMATIC - 1),
		.automatic = head[7] & AUTOMATIC,
		.labels = labels,
		.n_labels = head[8],
		.merge = bytes->merge,
		.help = bytes->help,
	};
	ret->app = get(&next, end);
	ret->systemd_unit = get(&next, end);
	ret->name = get(&next, end);
	for (size_t i = 0; i < ret->n_labels; i++) {
		labels[i].key = get(&next, end);
		labels[i].value = get(&next, end);
	}
	ret->unit = get(&next, end);
	ret->numerator = get(&next, end);
	ret->denominator = get(&next, end);
	return next == end;
}

struct history_series *history_series_copy(const struct series_bytes *bytes)
{
	size_t n_labels = bytes->key_size < HEAD_SIZE ? 0 : ((const uint8_t *)bytes->key)[8];
	size_t help_size = strlen(bytes->help) + 1;
	struct history_series *series =
		malloc(sizeof(*series) + n_labels * sizeof(struct shm_label) + bytes->key_size +
		       help_size);
	struct series_bytes copy = *bytes;
	struct shm_label *labels;

	if (!series)
		return NULL;
	labels = (struct shm_label *)(series + 1);
	copy.key = memcpy(labels + n_labels, bytes->key, bytes->key_size);
	copy.help = memcpy((char *)(labels + n_labels) + bytes->key_size, bytes->help, help_size);
	if (history_series_decode(&copy, labels, series))
		return series;
	free(series);
	return NULL;
}

struct history_series history_app_of(const struct history_series *series)
{
	return (struct history_series){ .uid = series->uid,
					.app = series->app,
					.systemd_unit = series->systemd_unit,
					.subject = HISTORY_APP,
					.shape = STEP_APP };
}
