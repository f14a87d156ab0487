/* daemon/store/snapshot.c: writes, checks and loads a snapshot. */
#include "daemon/store/snapshot.h"

#include "daemon/core/core.h"
#include "daemon/store/fault.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xxhash.h>

#define VERSION 2 /* 1: see migrate.c. 2: XXH3. */

struct snapshot_head {
	char magic[8];
	uint64_t version;
	uint64_t checksum; /* Of all that follows it. */
	uint64_t lineage, generation, token;
};

struct section_head {
	uint64_t part, size;
};

uint64_t snapshot_new_token(void)
{
	uint64_t token = daemon_now(); /* Stays if the kernel has no random numbers yet. */

	(void)!getrandom(&token, sizeof(token), GRND_NONBLOCK);
	return token | 1;
}

static uint64_t checksum_of(const struct buffer *file)
{
	size_t from = offsetof(struct snapshot_head, lineage);

	return htole64(XXH3_64bits(file->data + from, file->size - from));
}

static void add_section(struct buffer *file, enum part_id id, const struct saved_part *part)
{
	struct section_head head = { .part = htole64(id) };
	size_t start = file->size;

	buffer_add(file, &head, sizeof(head));
	part->save(part->context, file);
	head.size = htole64(file->size - start - sizeof(head));
	if (!file->failed)
		memcpy(file->data + start, &head, sizeof(head));
}

void snapshot_build(struct buffer *file, const struct snapshot_id *id,
		    const struct saved_part parts[PARTS])
{
	struct snapshot_head head = {
		.magic = SNAPSHOT_MAGIC,
		.version = htole64(VERSION),
		.lineage = htole64(id->lineage),
		.generation = htole64(id->generation),
		.token = htole64(id->token),
	};

	buffer_add(file, &head, sizeof(head));
	for (enum part_id part = 0; part < PARTS; part++)
		if (parts[part].save)
			add_section(file, part, &parts[part]);
	if (file->failed)
		return;
	head.checksum = checksum_of(file);
	memcpy(file->data, &head, sizeof(head));
}

int snapshot_write(int fd, const struct snapshot_id *id, const struct saved_part parts[PARTS])
{
	struct buffer file = { 0 };
	int r;

	snapshot_build(&file, id, parts);
	fault_point("snapshot-writing");
	r = file.failed ? -ENOMEM : file_write_at(fd, file.data, file.size, 0);
	buffer_done(&file);
	return r;
}

int snapshot_check(const struct buffer *file, struct snapshot_id *ret)
{
	struct snapshot_head head;
	int r = file_copy_head(file, SNAPSHOT_MAGIC, VERSION, &head, sizeof(head));

	if (r < 0)
		return r;
	if (head.checksum != checksum_of(file))
		return -EBADMSG;
	*ret = (struct snapshot_id){ le64toh(head.lineage), le64toh(head.generation),
				     le64toh(head.token) };
	return 0;
}

struct decoder snapshot_next_section(struct decoder *sections, enum part_id *ret_id)
{
	struct section_head head = { .size = UINT64_MAX };
	size_t size;

	if (decoder_left(sections) >= sizeof(head)) {
		memcpy(&head, sections->next, sizeof(head));
		sections->next += sizeof(head);
	}
	if (le64toh(head.size) > decoder_left(sections))
		decoder_fail(sections, -EBADMSG);
	if (le64toh(head.part) >= PARTS)
		decoder_fail(sections, -EPROTONOSUPPORT);
	size = sections->error ? 0 : (size_t)le64toh(head.size);
	*ret_id = sections->error ? 0 : (enum part_id)le64toh(head.part);
	sections->next += size;
	return decoder_of(sections->next - size, size);
}

int snapshot_load(const struct buffer *file, const struct saved_part parts[PARTS])
{
	struct decoder sections = decoder_of(file->data + sizeof(struct snapshot_head),
					     file->size - sizeof(struct snapshot_head));
	enum part_id id;
	int r = 0;

	while (r == 0 && decoder_left(&sections) > 0) {
		struct decoder in = snapshot_next_section(&sections, &id);

		r = sections.error;
		if (r == 0 && parts[id].load)
			r = parts[id].load(parts[id].context, &in);
		r = r < 0 ? r : in.error;
	}
	for (id = 0; id < PARTS && r < 0; id++)
		if (parts[id].load)
			(void)parts[id].load(parts[id].context, NULL);
	return r;
}

static void close_between(int first, int end)
{
#ifdef SYS_close_range
	if (first >= end || syscall(SYS_close_range, first, end - 1, 0) == 0)
		return;
#endif
	end = MIN(end, getdtablesize());
	for (int fd = first; fd < end; fd++)
		(void)close(fd);
}

/* The child must not keep connections open, outlive the daemon, or take its signals. */
static void detach_child(pid_t parent, int keep, int keep_too)
{
	(void)prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		_exit(ECANCELED);
	(void)prctl(PR_SET_NAME, "statd-snapshot");
	close_between(STDERR_FILENO + 1, MIN(keep, keep_too));
	close_between(MIN(keep, keep_too) + 1, MAX(keep, keep_too));
	close_between(MAX(keep, keep_too) + 1, INT_MAX);
}

int snapshot_fork(int fd, const struct snapshot_id *id, const struct saved_part parts[PARTS],
		  struct snapshot_child *ret)
{
	pid_t pid, parent = getpid();
	sigset_t all, before;
	int error, ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return -errno;
	(void)sigfillset(&all);
	(void)pthread_sigmask(SIG_BLOCK, &all, &before);
	pid = fork();
	error = errno;
	if (pid == 0) {
		detach_child(parent, fd, ends[1]);
		_exit(-snapshot_write(fd, id, parts));
	}
	(void)pthread_sigmask(SIG_SETMASK, &before, NULL);
	(void)close(ends[1]);
	if (pid < 0) {
		(void)close(ends[0]);
		return -error;
	}
	*ret = (struct snapshot_child){ pid, ends[0] };
	return 0;
}

int snapshot_reap(struct snapshot_child *child, bool kill_it)
{
	int status;
	pid_t pid;

	if (kill_it)
		(void)kill(child->pid, SIGKILL);
	do
		pid = waitpid(child->pid, &status, 0);
	while (pid < 0 && errno == EINTR);
	file_close(&child->fd);
	child->pid = 0;
	return pid > 0 && WIFEXITED(status) ? -WEXITSTATUS(status) : -ECANCELED;
}
