/* Sets the levels and gauges of processes, and merges them into those of their apps. */
#include "daemon/model/value.h"

#include "daemon/model/cell.h"

struct track_step value_read(const struct model *model, const struct cell *cell, struct span span)
{
	struct number initial = cell->kind == SHM_LEVEL ? number_of_int(0) : (struct number){ 0 };

	(void)model;
	return track_read(&cell_data(cell)->window, span, initial, cell->birth.seen);
}
