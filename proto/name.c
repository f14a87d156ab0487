/* Checks names, labels and other text. */
#include "proto/name.h"

#include <string.h>

const char *shm_name_fault(const char *name)
{
	size_t size;

	if (!name)
		return "is NULL";
	size = strnlen(name, SHM_NAME_MAX + 1);
	if (size == 0)
		return "is empty";
	if (size > SHM_NAME_MAX)
		return "is longer than 255 bytes";
	if (!utf8_valid(name, size))
		return "is not UTF-8";
	for (const unsigned char *p = (const unsigned char *)name; *p; p++) {
		if (*p == ' ')
			return "has a space";
		if (*p < ' ' || *p == 0x7f || (*p == 0xc2 && p[1] < 0xa0))
			return "has a control character";
	}
	return name[strcspn(name, "{}:*?[]+")] ? "has one of {}:*?[]+" : NULL;
}

const char *shm_sum_fault(const char *sum)
{
	if (!sum)
		return "is NULL";
	if (strnlen(sum, SHM_VALUE_MAX + 1) > SHM_VALUE_MAX)
		return "is longer than 4096 bytes";
	for (;;) {
		size_t length = strcspn(sum, "+");
		size_t kept = length <= SHM_NAME_MAX ? length : SHM_NAME_MAX + 1;
		char name[SHM_NAME_MAX + 2];
		const char *fault;

		memcpy(name, sum, kept);
		name[kept] = '\0';
		fault = shm_name_fault(name);
		if (fault || !sum[length])
			return fault;
		sum += length + 1;
	}
}

bool shm_labels_insert(struct shm_label *labels, size_t *count, struct shm_label label)
{
	size_t at = 0;

	while (at < *count && strcmp(labels[at].key, label.key) < 0)
		at++;
	if (at < *count && strcmp(labels[at].key, label.key) == 0)
		return false;
	for (size_t i = (*count)++; i > at; i--)
		labels[i] = labels[i - 1];
	labels[at] = label;
	return true;
}
