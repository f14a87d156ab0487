/* Remembers the settings of the wall clock. */
#include "daemon/model/wall_clock.h"

#include <string.h>

/* The two clocks of a tick are read one after the other, so a small difference is no step. */
#define STEP_MIN_NS UINT64_C(250000000)

void wall_clock_note(struct wall_clock *clock, uint64_t before, uint64_t time, uint64_t wall)
{
	if (clock->n > 0 && wall - wall_clock_at(clock, time) + STEP_MIN_NS < 2 * STEP_MIN_NS)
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
