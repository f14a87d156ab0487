/* Chooses and compares labels. */
#include "daemon/query/labels.h"

#include <stdio.h>
#include <string.h>

uint64_t labels_among(const struct shm_label *labels, size_t n_labels, const char *const *keys,
		      size_t n_keys)
{
	uint64_t among = 0;

	for (size_t i = 0; i < n_labels; i++)
		for (size_t k = 0; k < n_keys; k++)
			if (strcmp(labels[i].key, keys[k]) == 0)
				among |= UINT64_C(1) << i;
	return among;
}

void label_keys_add(struct label_keys *keys, const struct shm_label *labels, size_t n_labels)
{
	uint64_t known = labels_among(labels, n_labels, keys->items, keys->n);

	for (size_t i = 0; i < n_labels && keys->n < sizeof(keys->items) / sizeof(*keys->items);
	     i++)
		if (!(known >> i & 1))
			keys->items[keys->n++] = labels[i].key;
}

int labels_compare(const struct shm_label *a, uint64_t of_a, const struct shm_label *b,
		   uint64_t of_b)
{
	for (; of_a && of_b; of_a &= of_a - 1, of_b &= of_b - 1) {
		const struct shm_label *x = &a[__builtin_ctzll(of_a)],
				       *y = &b[__builtin_ctzll(of_b)];
		int order = strcmp(x->key, y->key);

		order = order ? order : strcmp(x->value, y->value);
		if (order)
			return order;
	}
	return (of_a != 0) - (of_b != 0);
}

bool ratio_next_name(const char **side, char name[SHM_NAME_MAX + 1])
{
	size_t length = strcspn(*side, "+");
	bool has_more = **side != '\0';

	(void)snprintf(name, SHM_NAME_MAX + 1, "%.*s", (int)length, *side);
	*side += length + ((*side)[length] == '+');
	return has_more;
}
