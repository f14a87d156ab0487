/* The names of horizons. */
#include "proto/horizon.h"

#include <strings.h>

static const char *const names[HORIZONS] = { "1s", "10s", "1m", "10m", "1h", "10h", "total" };

const char *horizon_name(enum horizon horizon)
{
	return names[horizon];
}

enum horizon horizon_find(const char *name)
{
	enum horizon horizon = 0;

	while (horizon < HORIZONS && strcasecmp(names[horizon], name) != 0)
		horizon++;
	return horizon;
}
