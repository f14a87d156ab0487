/* daemon/serve/http/audience.h: whose series HTTP shows, since it knows no caller. */
#pragma once

#include "daemon/core/config.h"

#include <jansson.h>

/* An audience is a list of UIDs, or null for every user. */

/* From http.users; with none given, the daemon's own user. An unknown name is left out, and put in
 * *ret_unknown. Returns NULL if memory runs out. */
json_t *audience_new(const struct config_strings *users, const char **ret_unknown);
/* Whether it may see a row, by the row's "uid". */
bool audience_sees(const json_t *audience, const json_t *row);
