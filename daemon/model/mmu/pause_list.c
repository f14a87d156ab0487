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

static struct mmu_thread *thread_of(struct mmu_log *log)
{
	return CONTAINER_OF(log, struct mmu_thread, track.log);
}

/* logs[0] is the process's, and the rest are threads'. */
static int list_logs(struct mmu_process *process, struct mmu_log *const *logs, size_t n_logs,
		     const struct mmu_range *range, size_t limit, struct mmu_list *ret)
{
	int64_t since = mmu_newest_since(logs, n_logs, limit);
	struct mmu_list list = { .items = reallocarray(NULL, limit, sizeof(*list.items)) };

	if (!list.items)
		return -ENOMEM;
	list.from = mmu_max(mmu_max(process->since, process->app->reset), range->from);
	list.from = mmu_max(list.from, mmu_max(since, process->track.cut));
	list_log(&list, logs[0], (struct mmu_listed){ 0 }, since, range);
	for (size_t i = 1; i < n_logs; i++) {
		const struct mmu_thread *thread = thread_of(logs[i]);

		list.from = mmu_max(list.from, thread->track.cut);
		list_log(&list, logs[i],
			 (struct mmu_listed){ .is_stall = true, .thread = thread->entry.id }, since,
			 range);
	}
	list.to = process->end ? mmu_min(mmu_max(process->end, list.from), range->to) : range->to;
	list.from = mmu_min(list.from, list.to);
	qsort(list.items, list.n, sizeof(*list.items), compare_listed);
	*ret = list;
	return 0;
}

int mmu_list_make(struct mmu *mmu, struct mmu_subject subject, const struct mmu_range *range,
		  size_t limit, struct mmu_list *ret)
{
	struct mmu_process *process = mmu_process_find(mmu, subject.process);
	bool is_process = subject.by == REQUEST_BY_PROCESS;
	struct mmu_thread *thread;
	struct mmu_log **logs;
	size_t n_logs = 0;
	int r;

	if (!process)
		return -ENOENT;
	logs = reallocarray(NULL, is_process ? process->n_stallers + 1 : 2,
			    sizeof(struct mmu_log *));
	if (!logs)
		return -ENOMEM;
	logs[n_logs++] = &process->track.log;
	if (is_process) {
		TAILQ_FOREACH(thread, &process->stallers, link)
			logs[n_logs++] = &thread->track.log;
	} else if ((thread = mmu_thread_find(mmu, subject.process, subject.id))) {
		logs[n_logs++] = &thread->track.log;
	}
	r = list_logs(process, logs, n_logs, range, limit, ret);
	free(logs);
	return r;
}
