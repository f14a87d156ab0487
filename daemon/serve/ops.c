/* The table of ops. A new one needs its own file in daemon/query, and its name here. */
#include "daemon/serve/ops.h"

#include "daemon/serve/export.h"

const struct op *const served_ops[] = {
	&op_status, &op_list,	    &op_get,	&op_history, &op_states, &op_mmu,
	&op_worst,  &op_prometheus, &op_trace,	&op_record,  &op_enable, &op_disable,
	&op_reset,  &op_forget,	    &op_backup, &op_profile, NULL,
};
