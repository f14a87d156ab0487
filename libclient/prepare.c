/* libclient/prepare.c: takes, ahead of time, the system calls and page faults of later writes. */
#include "libclient/clock.h"
#include "libclient/series.h"
#include "libclient/thread.h"

/* For each bank. Past these, a prepared thread counts a drop where another would grow its log. */
#define PAUSE_BYTES (512u << 10)
#define TRACE_BYTES (8u << 20)

static bool prepare_logs(struct lane *lane, uint64_t id)
{
	bool pauses = id_is(id, KIND_PAUSE, KIND_STALL);

	for (size_t i = 0; i < 2 && (pauses || id_kind(id) == KIND_EVENT); i++) {
		struct log *log = pauses ? &lane->banks[i].pauses : &lane->banks[i].traces;

		if (!log_provide(log, lane->process, pauses ? PAUSE_BYTES : TRACE_BYTES))
			return false;
		log->pinned = true;
	}
	return true;
}

int statd_prepare(uint64_t id)
{
	struct process *process;
	struct lane *lane;
	bool done;

	if (settings_disabled())
		return 0;
	if (id && !registry_find(id))
		return series_refuse(__func__);
	process = process_get();
	if (!process)
		return -1;
	lane = thread_begin_write();
	done = lane && cells_prepare(lane, id ? id : ID_OTHER) && prepare_logs(lane, id);
	if (lane)
		thread_end_write(lane);
	(void)clock_anchor();
	return done ? 0 : process_heap_error(process);
}
