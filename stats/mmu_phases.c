/* Numbers the names of phases. */
#include "stats/mmu_phases.h"

#include <stdlib.h>
#include <string.h>

struct mmu_phase {
	struct table_link link;
	uint32_t number;
	char name[];
};

void mmu_phases_init(struct mmu_phases *phases)
{
	*phases = (struct mmu_phases){ 0 };
	table_init(&phases->table);
}

void mmu_phases_done(struct mmu_phases *phases)
{
	table_done(&phases->table);
	for (uint32_t i = 0; i < phases->n; i++)
		free(phases->by_number[i]);
	free(phases->by_number);
}

const char *mmu_phases_name(const struct mmu_phases *phases, uint32_t number)
{
	return number && number <= phases->n ? phases->by_number[number - 1]->name : NULL;
}

static uint32_t add(struct mmu_phases *phases, const char *name, uint64_t hash)
{
	size_t size = strlen(name) + 1;
	struct mmu_phase **by_number, *phase;

	if (!*name || phases->n == MMU_PHASES_MAX)
		return 0;
	by_number = reallocarray(phases->by_number, phases->n + 1, sizeof(struct mmu_phase *));
	if (!by_number)
		return 0;
	phases->by_number = by_number;
	phase = malloc(sizeof(*phase) + size);
	if (!phase)
		return 0;
	by_number[phases->n] = phase;
	phase->number = ++phases->n;
	memcpy(phase->name, name, size);
	table_insert(&phases->table, &phase->link, hash);
	return phase->number;
}

uint32_t mmu_phases_number(struct mmu_phases *phases, const char *name)
{
	const char *last = mmu_phases_name(phases, phases->last);
	uint64_t hash;

	if (last && strcmp(last, name) == 0)
		return phases->last;
	hash = table_hash_string(&phases->table, 0, name);
	for (struct table_link *l = table_first(&phases->table, hash); l; l = table_next(l)) {
		const struct mmu_phase *phase = CONTAINER_OF(l, struct mmu_phase, link);

		if (strcmp(phase->name, name) == 0)
			return phases->last = phase->number;
	}
	return phases->last = add(phases, name, hash);
}
