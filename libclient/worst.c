/* libclient/worst.c: writes candidates for the worst samples, and raises the bar for the next. */
#include "libclient/worst.h"

#include "libclient/laps.h"
#include "libclient/state.h"

static struct shm_worst *worst_of(struct writer *writer, struct shm_sampler *cell)
{
	uint32_t none = 0;

	if (!shm_load(&cell->worst))
		(void)shm_swap_if(&cell->worst, &none,
				  writer_take(writer, sizeof(struct shm_worst), ROOM_CELLS));
	return writer_at(writer, shm_load(&cell->worst), sizeof(struct shm_worst));
}

bool worst_prepare(struct writer *writer, struct shm_sampler *cell)
{
	return worst_of(writer, cell);
}

/* Of those that the daemon has not seen. NULL if it has seen both. */
static struct shm_candidate *largest_of(struct shm_worst *worst)
{
	struct shm_candidate *largest = NULL;

	for (struct shm_candidate *one = worst->candidates; one < worst->candidates + 2; one++)
		if (shm_load(&one->stamp) && shm_load(&one->stamp) != shm_load(&one->seen) &&
		    (!largest || shm_load(&one->value) > shm_load(&largest->value)))
			largest = one;
	return largest;
}

/* How well it deserves the room for its parts. */
static uint32_t rank_of(const struct shm_worst *worst, uint64_t value, uint64_t so_far)
{
	uint64_t threshold = shm_load(&worst->threshold);

	return value < threshold ? 0 : value / 2 > threshold && value / 2 > so_far ? 2 : 1;
}

static struct shm_candidate *store(struct shm_worst *worst, uint32_t series,
				   const struct shm_candidate *candidate)
{
	uint64_t turn = writer_count(&worst->turn, 1);
	struct shm_candidate *place = &worst->candidates[turn % 2];

	shm_store(&place->stamp, 0);
	memory_copy(place, candidate, offsetof(struct shm_candidate, stamp));
	shm_release(&place->stamp, shm_candidate_stamp(candidate, series, (uint32_t)turn));
	return place;
}

void worst_offer(struct writer *writer, struct shm_sampler *cell, uint64_t value,
		 const struct shm_span *span, uint16_t flags)
{
	struct shm_worst *worst = worst_of(writer, cell);
	struct shm_candidate *largest = worst ? largest_of(worst) : NULL;
	uint64_t so_far = largest ? shm_load(&largest->value) : 0;

	if (!worst)
		return;
	if (!largest || value > so_far) {
		struct shm_candidate candidate = {
			.value = value,
			.end = span->end,
			.tag = span->tag,
			.flags = (uint16_t)(flags | (span->has_tag ? SHM_CANDIDATE_TAGGED : 0)),
		};

		if (span->start) {
			candidate.since = state_since(writer, &candidate.state);
			laps_save(writer, span, rank_of(worst, value, so_far), &candidate);
		}
		largest = store(worst, span->series, &candidate);
		so_far = value;
	}
	/* The daemon marks one as seen, and then lowers the bar. So either it finds this bar, or
	 * this finds its mark. Pairs with take_candidates() in shm/worst.c. */
	(void)shm_swap(&cell->bar, so_far + 1);
	if (__atomic_load_n(&largest->seen, __ATOMIC_SEQ_CST) == shm_load(&largest->stamp))
		shm_store(&cell->bar, 0);
	cell_wake(writer, cell);
}
