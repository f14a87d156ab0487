/* Picks the newest pauses from the logs of a process and its threads. */
#include "daemon/model/mmu/pause_list.h"

#include <errno.h>
#include <stdlib.h>

static int compare_listed(const void *left, const void *right)
{
	const struct mmu_listed *a = left, *b = right;

	if (a->pause.start != b->pause.start)
		return a->pause.start < b->pause.start ? -1 : 1;
	return (a->thread > b->thread) - (a->thread < b->thread);
}

/* Those that start after `since` and overlap the range. */
static void list_log(struct mmu_list *list, const struct mmu_log *log, struct mmu_listed item,
		     int64_t since, const struct mmu_range *range)
{
	size_t first = mmu_log_pause_after(log, since), last = mmu_log_pause_after(log, range->to);

	if (since > range->from)
		list->omitted += mmu_log_count(log, range->from, mmu_min(since, range->to), true);
	for (size_t i = first; i < last; i++) {
		item.pause = log->pauses[i];
		item.pause.end = mmu_min(item.pause.end, range->to);
		if (item.pause.end > range->from)
			list->items[list->n++] = item;
	}
}

static struct thread_stalls *thread_of(struct mmu_log *log)
{
	return CONTAINER_OF(log, struct thread_stalls, record.log);
}

/* logs[0] is the process's, and the rest are threads'. */
static int list_logs(struct process_pauses *process, struct mmu_log *const *logs, size_t n_logs,
		     const struct mmu_range *range, size_t limit, struct mmu_list *ret)
{
	int64_t since = mmu_newest_since(logs, n_logs, limit);
	struct mmu_list list = { .items = reallocarray(NULL, limit, sizeof(*list.items)) };

	if (!list.items)
		return -ENOMEM;
	list.from = mmu_max(mmu_max(process->since, process->app->pauses->reset), range->from);
	list.from = mmu_max(list.from, mmu_max(since, process->record.forgotten_until));
	list_log(&list, logs[0], (struct mmu_listed){ 0 }, since, range);
	for (size_t i = 1; i < n_logs; i++) {
		const struct thread_stalls *thread = thread_of(logs[i]);

		list.from = mmu_max(list.from, thread->record.forgotten_until);
		list_log(&list, logs[i],
			 (struct mmu_listed){
				 .is_stall = true, .process = process->id, .thread = thread->id },
			 since, range);
	}
	list.to = process->end ? mmu_min(mmu_max(process->end, list.from), range->to) : range->to;
	list.from = mmu_min(list.from, list.to);
	for (size_t i = 0; i < list.n; i++)
		list.items[i].phase =
			mmu_phases_name(&process->app->pauses->phases, list.items[i].pause.phase);
	qsort(list.items, list.n, sizeof(*list.items), compare_listed);
	*ret = list;
	return 0;
}

int mmu_list_make(struct process_pauses *process, uint64_t first, uint64_t last,
		  const struct mmu_range *range, size_t limit, struct mmu_list *ret)
{
	struct mmu_log **logs =
		reallocarray(NULL, process->n_threads + 1, sizeof(struct mmu_log *));
	size_t n_logs = 0;
	int r;

	if (!logs)
		return -ENOMEM;
	logs[n_logs++] = &process->record.log;
	for (struct thread_stalls *thread = thread_stalls_from(process, first);
	     thread && thread->id <= last; thread = thread_stalls_next(thread))
		logs[n_logs++] = &thread->record.log;
	r = list_logs(process, logs, n_logs, range, limit, ret);
	free(logs);
	return r;
}
