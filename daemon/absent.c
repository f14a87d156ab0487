/* Stands in for the modules and ops that have no body yet; a real one takes precedence. */
#include "daemon/daemon.h"
#include "daemon/harvest/harvest.h"
#include "daemon/trace/trace.h"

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

WEAK uint64_t harvest_record(struct harvest *harvest, enum harvest_part_id id,
			     const struct encoder *command)
{
	(void)harvest;
	(void)id;
	(void)command;
	return 0;
}

WEAK bool trace_is_enabled(const struct trace *trace, const struct shm_subject *subject)
{
	(void)trace;
	(void)subject;
	return true;
}
