/* libclient/text.c: packs and unpacks a series' strings. */
#include "libclient/text.h"

#include "libclient/memory.h"

#include <string.h>

static size_t put(char *out, size_t at, const char *string)
{
	size_t size = strlen(string) + 1;

	if (out)
		memory_copy(out + at, string, size);
	return at + size;
}

size_t text_pack(char *out, const char *const *parts, const struct shm_label *labels,
		 size_t n_labels)
{
	size_t size = 0;

	for (size_t i = 0; parts && i < SHM_TEXTS; i++)
		size = put(out, size, parts[i]);
	for (size_t i = 0; i < n_labels; i++)
		size = put(out, put(out, size, labels[i].key), labels[i].value);
	return size;
}

static const char *take(const char **packed)
{
	const char *string = *packed;

	*packed += strlen(string) + 1;
	return string;
}

void text_unpack(const char *packed, size_t n_labels, struct text *ret)
{
	for (size_t i = 0; i < SHM_TEXTS; i++)
		ret->parts[i] = take(&packed);
	for (size_t i = 0; i < n_labels; i++) {
		ret->labels[i].key = take(&packed);
		ret->labels[i].value = take(&packed);
	}
	ret->n_labels = n_labels;
}
