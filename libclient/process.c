/* libclient/process.c: makes this process's segment, and sees to forks and to the exit. */
#include "libclient/process.h"

#include "base/sys.h"
#include "libclient/error.h"
#include "libclient/file.h"
#include "libclient/publish.h"
#include "libclient/report.h"
#include "libclient/sweep.h"
#include "libclient/thread.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define RETRY_NS 1000000000u
#define MOVE_WAITS 50 /* Of a millisecond. */

struct process_root *process_root;
int process_bridged_pid;

static char given_app[SHM_APP_MAX + 1];

static void after_fork_in_child(void)
{
	if (process_root)
		*process_root = (struct process_root){ 0 };
	thread_forget_writer();
}

static void hook_once(void)
{
	static bool hooked;

	if (__atomic_exchange_n(&hooked, true, __ATOMIC_ACQ_REL))
		return;
	thread_hook_exit();
	(void)pthread_atfork(NULL, NULL, after_fork_in_child);
}

/* Early, since setting one of the first 32 thread keys needs no malloc(). */
__attribute__((constructor(101))) static void on_load(void)
{
	if (!settings_flag("STATD_DISABLE"))
		hook_once();
}

/* Other threads, and later destructors, may still write: nothing is unmapped. */
__attribute__((destructor(101))) static void on_unload(void)
{
	struct client_process *process = process_current();

	thread_unhook_exit();
	if (!process)
		return;
	thread_note_exit();
	(void)shm_swap(&process->header->end, sys_clock(CLOCK_MONOTONIC));
	process_news(process);
	if (shm_load(&process->header->attended_until) < process->header->end)
		file_restore(process, true);
	if (process->settings.report && !shm_load(&is_confined))
		report_print(process);
}

const char *process_app(const struct client_process *process)
{
	if (process->settings.app)
		return process->settings.app;
	if (given_app[0])
		return given_app;
	return program_invocation_short_name && *program_invocation_short_name
		       ? program_invocation_short_name
		       : "unknown";
}

void process_drop(struct client_process *process, enum shm_drop cause, uint64_t count)
{
	(void)shm_add(&process->header->drops[cause], count);
	process_news(process);
}

void process_count_lost(struct client_process *process)
{
	uint64_t lost = shm_swap(&process_root->lost, 0);

	if (lost)
		process_drop(process, SHM_DROP_SPACE, lost);
}

int process_heap_error(const struct client_process *process)
{
	int error = shm_load(&process->heap.error) ? shm_load(&process->heap.error) : ENOMEM;

	return error_set(error, "cannot grow the segment in ", process->settings.dir.path, ": ",
			 error == EFBIG ? "it is at STATD_MAX_BYTES or ulimit -f"
					: error_of_mapping(error));
}

static int write_app(struct client_process *process)
{
	uint32_t offset = heap_take(&process->heap, SHM_APP_MAX + 1);
	const char *app = process_app(process);

	if (!offset)
		return process_heap_error(process);
	memory_copy(heap_at(&process->heap, offset, 1), app, strnlen(app, SHM_APP_MAX));
	shm_release(&process->header->app, offset);
	return 0;
}

static int write_labels(struct client_process *process)
{
	const struct settings *settings = &process->settings;
	size_t size = text_pack(NULL, NULL, settings->labels, settings->n_labels);
	uint32_t offset = size ? heap_take(&process->heap, (uint32_t)size) : 0;

	if (!offset)
		return size ? process_heap_error(process) : 0;
	(void)text_pack(heap_at(&process->heap, offset, 1), NULL, settings->labels,
			settings->n_labels);
	process->header->labels = offset;
	process->header->labels_size = (uint32_t)size;
	process->header->n_labels = (uint32_t)settings->n_labels;
	return 0;
}

static int write_header(struct client_process *process, uint64_t id)
{
	struct shm_header *header = process->header;
	struct stat status;
	int64_t offset;

	memory_copy(header->magic, SHM_MAGIC, sizeof(header->magic));
	header->version = SHM_VERSION;
	header->id = id;
	header->pid = process_bridged_pid > 0 ? process_bridged_pid : getpid();
	if (process_bridged_pid > 0)
		header->flags |= SHM_BRIDGED;
	header->pid_ns = stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
	header->boot = sys_boot();
	if (sys_clock_offset(&offset)) {
		header->flags |= SHM_HAS_CLOCK_OFFSET;
		header->clock_offset = offset;
	}
	if (process->settings.probes)
		header->flags |= SHM_PROBES;
	if (process->settings.report)
		header->flags |= SHM_KEEPS_ALL;
	header->start = sys_clock(CLOCK_MONOTONIC);
	header->start_real = (int64_t)sys_clock(CLOCK_REALTIME);
	header->drops[SHM_DROP_SETTING] = process->settings.faults;
	return write_app(process) < 0 ? -1 : write_labels(process);
}

static void discard(struct client_process *process)
{
	heap_stop(&process->heap);
	arena_free(&process->arena);
	sys_unmap(process, sizeof(*process));
}

static struct client_process *make(struct process_root *root)
{
	struct client_process *process = memory_map(sizeof(*process), MEMORY_WIPED), *first = NULL;
	struct file file = FILE_NONE;
	int error;

	if (!process) {
		(void)error_set(errno, "cannot map memory: ", error_of_mapping(errno));
		return NULL;
	}
	process->arena.fate = process->tables.fate = MEMORY_WIPED;
	process->first_serial = thread_next_serial();
	if (settings_read(&process->settings, &process->arena) == 0 &&
	    file_make(&file, process) == 0 && write_header(process, file.id) == 0 &&
	    file_reveal(&file, process) == 0 && shm_swap_if(&root->process, &first, process)) {
		process_count_lost(process);
		publish_ratios(process);
		if (file.clients >= 0)
			sweep_dead_files(process, &file);
		file_close(&file);
		return process;
	}
	error = errno;
	file_discard(&file);
	discard(process);
	errno = error;
	return shm_acquire(&root->process);
}

static struct process_root *get_root(void)
{
	struct process_root *root = shm_acquire(&process_root), *first = NULL;

	if (root)
		return root;
	root = memory_map(sizeof(*root), MEMORY_WIPED);
	if (!root)
		(void)error_set(errno, "cannot map memory: ", error_of_mapping(errno));
	else if (!shm_swap_if(&process_root, &first, root))
		sys_unmap(root, sizeof(*root));
	return shm_acquire(&process_root);
}

bool process_wait_for_move(struct client_process *process)
{
	for (int i = 0; shm_acquire(&process->mover); i++) {
		if (i == MOVE_WAITS || shm_load(&process->mover) == &this_thread)
			return false;
		sys_nap();
	}
	return true;
}

bool process_is_attended(struct client_process *process, uint64_t now)
{
	uint64_t due = shm_load(&process->restore_at);

	if (now < shm_load(&process->header->attended_until))
		return true;
	if (now >= due && shm_swap_if(&process->restore_at, &due, now + RETRY_NS) && due)
		file_restore(process, false);
	return false;
}

struct client_process *process_get(void)
{
	struct client_process *process = process_current();
	struct process_root *root;
	int saved = errno;

	if (likely(process)) {
		(void)process_wait_for_move(process);
		return process;
	}
	hook_once();
	root = get_root();
	process = root ? make(root) : NULL;
	if (process)
		errno = saved;
	return process;
}

struct client_process *process_for_write(void)
{
	struct client_process *process = process_current();
	struct process_root *root = shm_acquire(&process_root);
	int saved;

	/* With no root there has been no _new, so this is no handle of ours. */
	if (!root || (likely(process) && process_wait_for_move(process)))
		return process;
	if (process) {
		(void)shm_add(&root->lost, 1);
		return NULL;
	}
	saved = errno;
	if (sys_clock(CLOCK_MONOTONIC_COARSE) >= shm_load(&root->retry_at))
		process = make(root);
	errno = saved;
	if (!process) {
		uint64_t now = sys_clock(CLOCK_MONOTONIC_COARSE);

		if (now >= shm_load(&root->retry_at))
			shm_store(&root->retry_at, now + RETRY_NS);
		(void)shm_add(&root->lost, 1);
	}
	return process;
}

int statd_init(const char *app)
{
	struct client_process *process = process_current();

	if (settings_disabled())
		return 0;
	if (app && (!*app || strnlen(app, SHM_APP_MAX + 1) > SHM_APP_MAX))
		return error_set(EINVAL, "the app's name must have 1 to 255 bytes");
	if (!app || (process && (process->settings.app || strcmp(app, process_app(process)) == 0)))
		return process_get() ? 0 : -1;
	if (process && shm_load(&process->writers))
		return error_set(EBUSY, "too late to rename the app: \"", process_app(process),
				 "\" has written already");
	memory_copy(given_app, app, strlen(app) + 1);
	if (!process)
		return process_get() ? 0 : -1;
	if (write_app(process) < 0)
		return -1;
	publish_gates_again(process);
	shm_fence();
	process_news(process);
	return 0;
}

void statd_stop_v2(void)
{
	(void)shm_swap(&is_confined, true);
}
