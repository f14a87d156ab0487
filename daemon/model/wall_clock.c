/* Remembers the settings of the wall clock. */
#include "daemon/model/wall_clock.h"

#include <string.h>
#include <sys/param.h>

/* The two clocks of a tick are read one after the other, so a small difference is no step unless
 * the next tick finds the same. */
#define SURE_STEP_NS UINT64_C(250000000)
#define LEAST_STEP_NS UINT64_C(200000)
#define SAME_NS UINT64_C(20000)

static bool is_within(uint64_t a, uint64_t b, uint64_t ns)
{
	return a - b + ns < 2 * ns;
}

void wall_clock_note(struct wall_clock *clock, uint64_t before, uint64_t time, uint64_t wall)
{
	bool is_confirmed = is_within(wall - time, clock->last_offset, SAME_NS);

	clock->last_offset = wall - time;
	if (clock->n > 0 && is_within(wall, wall_clock_at(clock, time),
				      is_confirmed ? LEAST_STEP_NS : SURE_STEP_NS))
		return;
	if (clock->n == WALL_CLOCK_SETTINGS)
		memmove(clock->settings, clock->settings + 1,
			--clock->n * sizeof(clock->settings[0]));
	clock->settings[clock->n++] = (struct wall_setting){ before, wall - time };
}

uint64_t wall_clock_at(const struct wall_clock *clock, uint64_t time)
{
	size_t i = clock->n > 0 ? clock->n - 1 : 0;

	while (i > 0 && time <= clock->settings[i].after)
		i--;
	return time + clock->settings[i].offset;
}

uint64_t wall_clock_find(const struct wall_clock *clock, uint64_t wall)
{
	uint64_t found = 0;

	for (size_t i = 0; i < clock->n; i++) {
		uint64_t time = wall - clock->settings[i].offset;
		uint64_t last = i + 1 < clock->n ? clock->settings[i + 1].after : INT64_MAX;

		if (time <= clock->settings[i].after || time > last)
			continue;
		if (found)
			return 0;
		found = time;
	}
	return found;
}

struct wall_range wall_clock_range(const struct wall_clock *clock, uint64_t from, uint64_t to)
{
	uint64_t first = wall_clock_at(clock, from), last = wall_clock_at(clock, to);
	struct wall_range range = { MIN(first, last), MAX(first, last), false };

	for (size_t i = 1; i < clock->n; i++) {
		uint64_t at = clock->settings[i].after, was = at + clock->settings[i - 1].offset;
		uint64_t is = at + clock->settings[i].offset;

		if (at < from || at >= to)
			continue;
		range.earliest = MIN(range.earliest, is);
		range.latest = MAX(range.latest, was);
		range.went_back |= is + SURE_STEP_NS < was;
	}
	return range;
}

void wall_clock_save(const struct wall_clock *clock, struct buffer *out)
{
	encode_uint(out, clock->n);
	for (size_t i = 0; i < clock->n; i++) {
		encode_uint(out, clock->settings[i].after);
		encode_uint(out, clock->settings[i].offset);
	}
}

void wall_clock_load(struct wall_clock *clock, struct decoder *in)
{
	clock->n = (size_t)decode_below(in, WALL_CLOCK_SETTINGS + 1);
	for (size_t i = 0; i < clock->n; i++) {
		clock->settings[i].after = decode_uint(in);
		clock->settings[i].offset = decode_uint(in);
	}
}
