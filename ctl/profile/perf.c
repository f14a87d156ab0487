/*
 * ctl/profile/perf.c: has the kernel report a process's switches and stack samples, and reads them.
 *
 * It asks only for what any user may have of their own processes: nothing of kernel mode, and
 * nothing of a whole CPU. An event that is inherited needs a buffer for each CPU, which all threads
 * share.
 */
#include "ctl/profile/perf.h"

#include "base/memory.h"
#include "base/sys.h"
#include "base/units.h"
#include "ctl/cli/interrupt.h"
#include "ctl/cli/text.h"
#include "runtimes/target.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Just over 2 ms of CPU time, so as not to keep step with a program's own timers. */
#define SAMPLE_PERIOD_NS 2003000
#define STACK_BYTES 8192
/* The first is tried for the sake of a late reader; the kernel lets anyone lock the second. */
#define RING_BYTES_MOST ((size_t)2048 * 1024)
#define RING_BYTES_USUAL ((size_t)512 * 1024)
#define RING_BYTES_LEAST ((size_t)64 * 1024)

/* For each DWARF number, the place of that register among those that are asked for. */
#if defined(__x86_64__)
#define REGISTER_MASK UINT64_C(0xff01ff)
#define REGISTER_SP 7
static const uint8_t register_places[] = {
	0, 3, 2, 1, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 16, 8
};
#elif defined(__aarch64__)
#define REGISTER_MASK UINT64_C(0xffffffff)
#define REGISTER_SP 31
static const uint8_t register_places[] = { 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
					   11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
					   22, 23, 24, 25, 26, 27, 28, 29, 30, 31 };
#else
#define REGISTER_MASK UINT64_C(0)
#define REGISTER_SP 0
static const uint8_t register_places[1];
#endif

struct perf_ring {
	int fd;
	struct perf_event_mmap_page *page; /* NULL until the CPU has an event. */
	int64_t last_time;
};

struct perf {
	struct perf_ring *rings;
	int n_cpus, epoll;
	size_t ring_bytes, page_bytes;
	struct buffer fds;
	struct perf_event_attr attributes;
	int64_t clock_offset; /* The kernel stamps records as if there were no time namespaces. */
	int error;
	struct buffer process_records; /* Of one round, to be taken in order of time. */
};

/* What ends each record but a sample. */
struct record_id {
	uint32_t pid, tid;
	uint64_t time;
};

static struct perf_event_attr attributes_for(bool from_exec)
{
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = SAMPLE_PERIOD_NS,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       (REGISTER_MASK ? PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER : 0),
		.sample_regs_user = REGISTER_MASK,
		.sample_stack_user = REGISTER_MASK ? STACK_BYTES : 0,
		.disabled = from_exec,
		.enable_on_exec = from_exec,
		.inherit = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.mmap = 1,
		.comm = 1,
		.comm_exec = 1,
		.task = 1,
		.context_switch = 1,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.watermark = 1,
	};
}

static bool map_ring(struct perf *perf, struct perf_ring *ring, int fd)
{
	void *page = mmap(NULL, perf->page_bytes + perf->ring_bytes, PROT_READ | PROT_WRITE,
			  MAP_SHARED, fd, 0);

	if (page == MAP_FAILED) {
		errno = errno == EPERM ? ENOMEM : errno;
		return false;
	}
	*ring = (struct perf_ring){ fd, page, monotonic_ns() };
	return epoll_ctl(perf->epoll, EPOLL_CTL_ADD, fd,
			 &(struct epoll_event){ .events = EPOLLIN | EPOLLET }) == 0;
}

static bool watch_thread(void *context, pid_t tid)
{
	struct perf *perf = context;

	for (int cpu = 0; cpu < perf->n_cpus; cpu++) {
		struct perf_ring *ring = &perf->rings[cpu];
		int fd = (int)syscall(SYS_perf_event_open, &perf->attributes, tid, cpu, -1,
				      PERF_FLAG_FD_CLOEXEC);

		/* The thread has ended, or the CPU is off. */
		if (fd < 0 && (errno == ESRCH || errno == ENODEV))
			continue;
		if (fd >= 0)
			buffer_add(&perf->fds, &fd, sizeof(fd));
		if (fd < 0 || !(ring->page ? ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0
					   : map_ring(perf, ring, fd))) {
			perf->error = errno;
			return false;
		}
	}
	return true;
}

static bool add_tid(void *tids, pid_t tid)
{
	buffer_add(tids, &tid, sizeof(tid));
	return true;
}

/* They are listed first: one that starts meanwhile inherits its events, and must not get them
 * twice. */
static void watch_process(struct perf *perf, pid_t pid)
{
	struct buffer tids = { 0 };
	struct rlimit files;
	struct target target;

	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		(void)setrlimit(RLIMIT_NOFILE, &files);
	}
	if (target_open(&target, pid) == 0)
		(void)target_each_thread(&target, add_tid, &tids);
	target_close(&target);
	for (size_t i = 0;
	     i < BUFFER_COUNT(&tids, pid_t) && watch_thread(perf, BUFFER_ITEMS(&tids, pid_t)[i]);
	     i++)
		continue;
	buffer_done(&tids);
}

static char *explain(int error)
{
	char text[32] = "";
	long level;

	(void)sys_read_file(AT_FDCWD, "/proc/sys/kernel/perf_event_paranoid", text, sizeof(text));
	level = strtol(text, NULL, 10);
	if (error == ENOMEM)
		return text_format("the kernel has no buffer for it; raise "
				   "kernel.perf_event_mlock_kb or 'ulimit -l'");
	if (error == EMFILE)
		return text_format(
			"it takes a descriptor for each thread and CPU; raise 'ulimit -Hn'");
	if (error == ENOSYS || !*text)
		return text_format(
			"perf_event_open is missing: the kernel needs CONFIG_PERF_EVENTS, and a "
			"container's seccomp profile must allow it");
	if (error != EACCES && error != EPERM)
		return text_format("perf_event_open: %s", strerror(error));
	if (level > 2)
		return text_format(
			"kernel.perf_event_paranoid is %ld; 'sysctl kernel.perf_event_paranoid=2' "
			"lets users profile their own programs",
			level);
	return text_format(
		"perf_event_open is refused, though kernel.perf_event_paranoid is %ld: the process "
		"is another user's, or seccomp forbids the call; CAP_PERFMON allows it",
		level);
}

static struct perf *try_open(pid_t pid, size_t ring_bytes)
{
	struct perf *perf = must(malloc(sizeof(*perf)));

	*perf = (struct perf){ .n_cpus = (int)sysconf(_SC_NPROCESSORS_CONF),
			       .epoll = epoll_create1(EPOLL_CLOEXEC),
			       .ring_bytes = ring_bytes,
			       .page_bytes = (size_t)sysconf(_SC_PAGESIZE),
			       .attributes = attributes_for(!pid) };
	perf->attributes.wakeup_watermark =
		(uint32_t)(ring_bytes < RING_BYTES_USUAL ? ring_bytes : RING_BYTES_USUAL) / 4;
	(void)sys_clock_offset(&perf->clock_offset);
	perf->rings = must(calloc((size_t)perf->n_cpus, sizeof(*perf->rings)));
	if (pid)
		watch_process(perf, pid);
	else
		(void)watch_thread(perf, 0);
	if (!perf->error && !perf->fds.size)
		perf->error = ESRCH;
	return perf;
}

int perf_open(pid_t pid, struct perf **ret, char **ret_why)
{
	int error = ENOMEM;

	for (size_t bytes = RING_BYTES_MOST; error == ENOMEM && bytes >= RING_BYTES_LEAST;
	     bytes /= 2) {
		struct perf *perf = try_open(pid, bytes);

		error = perf->error;
		if (error)
			perf_close(perf);
		else
			*ret = perf;
	}
	if (error)
		*ret_why = explain(error);
	return error ? -1 : 0;
}

void perf_close(struct perf *perf)
{
	if (!perf)
		return;
	for (int cpu = 0; cpu < perf->n_cpus; cpu++)
		if (perf->rings[cpu].page)
			(void)munmap(perf->rings[cpu].page, perf->page_bytes + perf->ring_bytes);
	for (size_t i = 0; i < BUFFER_COUNT(&perf->fds, int); i++)
		(void)close(BUFFER_ITEMS(&perf->fds, int)[i]);
	if (perf->epoll >= 0)
		(void)close(perf->epoll);
	buffer_done(&perf->fds);
	buffer_done(&perf->process_records);
	free(perf->rings);
	free(perf);
}

int perf_fd(const struct perf *perf)
{
	return perf->epoll;
}

static struct record_id id_of(const struct perf_event_header *record)
{
	struct record_id id;

	memcpy(&id,
	       record->type == PERF_RECORD_SAMPLE
		       ? (const char *)(record + 1) + sizeof(uint64_t)
		       : (const char *)record + record->size - sizeof(id),
	       sizeof(id));
	return id;
}

/* ip, id, then the registers' ABI and the registers, the stack's room, the stack and its size. */
static struct stack_sample *read_sample(const struct perf_event_header *record)
{
	const uint64_t *words = (const uint64_t *)(record + 1), *registers = words + 4;
	const size_t n_registers = sizeof(register_places);
	bool has_stack =
		REGISTER_MASK && words[3] == PERF_SAMPLE_REGS_ABI_64 && registers[n_registers];
	const uint64_t *stack = registers + n_registers + 1;
	size_t size = has_stack ? (size_t)stack[stack[-1] / sizeof(*stack)] : 0;
	struct stack_sample *sample = must(malloc(sizeof(*sample) + size));

	*sample = (struct stack_sample){ .pid = (pid_t)id_of(record).pid,
					 .ip = words[0],
					 .n_registers = has_stack ? n_registers : 0,
					 .size = size };
	for (size_t i = 0; i < sample->n_registers; i++)
		sample->registers[i] = registers[register_places[i]];
	sample->sp = sample->registers[REGISTER_SP];
	memcpy(sample->stack, stack, size);
	return sample;
}

static void take_record(struct perf *perf, struct perf_ring *ring,
			const struct perf_event_header *record, struct timeline *timeline)
{
	struct record_id id = id_of(record);
	struct moment moment = { .time = (int64_t)id.time + perf->clock_offset,
				 .kind = MOMENT_SAMPLE };

	if (record->type == PERF_RECORD_SAMPLE) {
		moment.sample = read_sample(record);
		timeline_add(timeline, (pid_t)id.tid, moment);
	} else if (record->type == PERF_RECORD_SWITCH) {
		moment.kind = !(record->misc & PERF_RECORD_MISC_SWITCH_OUT) ? MOMENT_RUNS
			      : record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT
				      ? MOMENT_PREEMPTED
				      : MOMENT_BLOCKED;
		timeline_add(timeline, (pid_t)id.tid, moment);
	} else if (record->type == PERF_RECORD_LOST) {
		timeline_lose(timeline, ring->last_time, moment.time);
	} else {
		buffer_add(&perf->process_records, record, record->size);
	}
	ring->last_time = moment.time;
}

static void read_ring(struct perf *perf, struct perf_ring *ring, struct timeline *timeline)
{
	const char *data = (const char *)ring->page + perf->page_bytes;
	/* Acquire: the records up to there are written. Pairs with the kernel's store. */
	uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE),
		 tail = ring->page->data_tail;
	/* The kernel tells of a loss only with its next record, and there may be none. */
	bool is_full = head - tail + STACK_BYTES + 1024 > perf->ring_bytes;
	uint64_t whole[(UINT16_MAX + 1) / sizeof(uint64_t)];

	while (tail < head) {
		size_t at = (size_t)(tail % perf->ring_bytes), before_end = perf->ring_bytes - at;
		const struct perf_event_header *record = (const void *)(data + at);

		if (record->size > before_end) {
			memcpy(whole, record, before_end);
			memcpy((char *)whole + before_end, data, record->size - before_end);
			record = (const void *)whole;
		}
		take_record(perf, ring, record, timeline);
		tail += record->size;
	}
	/* Release: they have been read before the kernel may write over them. */
	__atomic_store_n(&ring->page->data_tail, tail, __ATOMIC_RELEASE);
	if (is_full)
		timeline_lose(timeline, ring->last_time, monotonic_ns());
}

static void take_process_record(const struct perf *perf, const struct perf_event_header *record,
				struct stacks *stacks)
{
	const uint32_t *ids = (const uint32_t *)(record + 1);
	const uint64_t *words = (const uint64_t *)(record + 1);

	/* A mapping: pid and tid, address, size, offset, path. A fork or exit: pid, parent, tid. */
	if (record->type == PERF_RECORD_MMAP)
		stacks_note_mapping(stacks, (pid_t)ids[0],
				    (struct code_mapping){ words[1], words[2], words[3],
							   (const char *)&words[4] });
	else if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC)
		stacks_note_exec(stacks, (pid_t)ids[0]);
	else if (record->type == PERF_RECORD_FORK && ids[0] == ids[2])
		stacks_note_fork(stacks, (pid_t)ids[0], (pid_t)ids[1]);
	else if (record->type == PERF_RECORD_EXIT && ids[0] == ids[2])
		stacks_note_exit(stacks, (pid_t)ids[0],
				 (int64_t)id_of(record).time + perf->clock_offset);
}

static int by_time(const void *left, const void *right)
{
	uint64_t a = id_of(*(const void *const *)left).time,
		 b = id_of(*(const void *const *)right).time;

	return (a > b) - (a < b);
}

void perf_read(struct perf *perf, struct timeline *timeline, struct stacks *stacks)
{
	struct buffer records = { 0 };
	struct epoll_event ready[64];

	while (epoll_wait(perf->epoll, ready, 64, 0) == 64)
		continue;
	for (int cpu = 0; cpu < perf->n_cpus; cpu++)
		if (perf->rings[cpu].page)
			read_ring(perf, &perf->rings[cpu], timeline);
	for (size_t at = 0; at < perf->process_records.size;) {
		const void *record = perf->process_records.data + at;

		buffer_add(&records, &record, sizeof(record));
		at += ((const struct perf_event_header *)record)->size;
	}
	if (records.size)
		qsort(records.data, BUFFER_COUNT(&records, void *), sizeof(void *), by_time);
	for (size_t i = 0; i < BUFFER_COUNT(&records, void *); i++)
		take_process_record(perf, BUFFER_ITEMS(&records, void *)[i], stacks);
	buffer_truncate(&perf->process_records, 0);
	buffer_done(&records);
}
