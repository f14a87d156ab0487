/* Stands in for the modules and ops that have no body yet; a real one takes precedence. */
#include "daemon/daemon.h"
#include "daemon/harvest/harvest.h"

#define WEAK __attribute__((weak))

WEAK const struct module tally_module, harvest_module, trace_module, http_module;
WEAK const struct op op_list = { .name = "" }, op_get = { .name = "" }, op_history = { .name = "" },
		     op_states = { .name = "" }, op_mmu = { .name = "" },
		     op_prometheus = { .name = "" }, op_trace = { .name = "" },
		     op_record = { .name = "" }, op_enable = { .name = "" },
		     op_disable = { .name = "" }, op_reset = { .name = "" },
		     op_forget = { .name = "" };

WEAK void harvest_fresh(struct harvest *harvest, struct harvest_wait *wait)
{
	(void)harvest;
	wait->done(wait->context, 0);
}

WEAK void harvest_cancel(struct harvest_wait *wait)
{
	(void)wait;
}
