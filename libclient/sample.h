/* libclient/sample.h: a sample of a sampler or a phase, where the inline path could not put it. */
#pragma once

#include "libclient/write.h"

/* Whether it is on and not traced, and this thread has a writer that the daemon is reading. */
HOT_INLINE bool sample_is_armed(struct writer *writer, uint64_t id, enum statd_form_ form)
{
	uint64_t key = shm_load(&((struct shm_cell *)cell_find(writer, id))->key);

	return key == STATD_KEY_(id, form) || key == STATD_KEY_(id, form + 1);
}

/* Writes a sample that the inline path has refused only for being a new min or max. */
bool sample_try_wider(uint64_t id, uint64_t value, enum statd_form_ form);

/* `value` is under 2^63. If there is no room for it, that is counted. */
void sample_write(const struct write *write, uint64_t value, enum statd_form_ form);
