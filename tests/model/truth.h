/* tests/model/truth.h: works out a row's figures from a world's every write, and compares. */
#pragma once

#include "tests/model/expect.h"
#include "tests/model/world.h"

extern struct world *world;
extern uint64_t stall_ended; /* The last tick that came far too late, or 0. */

/* One horizon of one row. */
struct question {
	const json_t *row;
	const json_t *answer;
	const char *horizon;
	uint64_t from, to;
};

/* `reset_at` is the time of the last reset that the answer should heed, or 0. */
void check_answer(struct question question, uint64_t reset_at);
/* Of a counter that has been ticked evenly for two seconds. */
void check_trend(const json_t *row);

/* Of the row's thread or process, or else of the app. */
const struct life *life_of(const json_t *row);
