/* ctl/top/session.h: top's loop, from taking the terminal to giving it back. */
#pragma once

#include <jansson.h>
#include <stdint.h>

/* `selection` is the request that the options make. Returns the exit status. */
int top_run(const char *dir, json_t *selection, int64_t interval_ns);
