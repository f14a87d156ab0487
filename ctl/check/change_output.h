/* ctl/check/change_output.h: the changes of a comparison as a table, CSV or JSON, on stdout. */
#pragma once

#include "ctl/check/compare.h"
#include "ctl/render/grid.h"

/* These print the first `n` changes. */
void changes_print_table(const struct comparison *comparison, size_t n, enum grid_style style);
void changes_print_csv(const struct comparison *comparison, size_t n);
/* `members` is an object of others, to follow the rows. */
void changes_print_json(const struct comparison *comparison, size_t n, json_t *members);
