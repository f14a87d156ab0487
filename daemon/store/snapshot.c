#include "daemon/store/snapshot.h"

#include "daemon/store/fault.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The file is this head, then each part as a section. Numbers are little-endian. */
struct head {
	char magic[8];
	uint64_t version;
	uint64_t checksum; /* Of all that follows, chained from block to block. */
	uint64_t lineage, generation, token;
};

struct section {
	uint64_t part;
	uint64_t size; /* Of what follows this. */
};

#define MAGIC "statdsnp"
#define VERSION 1 /* 1: the first. */
#define CHECKED_FROM offsetof(struct head, lineage)
#define BLOCK (16u << 10)

struct output {
	int fd;
	uint64_t size;
};

static int append(void *context, const void *data, size_t size)
{
	struct output *output = context;

	output->size += size;
	return file_write_at(output->fd, data, size, output->size - size);
}

static int write_part(struct output *output, uint64_t id, const struct harvest_part *part)
{
	struct encoder out = { .flush = append, .context = output };
	struct section section = { .part = htole64(id) };
	uint64_t start = output->size;
	int r;

	output->size += sizeof(section);
	part->save(part->context, &out);
	r = encoder_flush(&out);
	encoder_done(&out);
	section.size = htole64(output->size - start - sizeof(section));
	return r < 0 ? r : file_write_at(output->fd, &section, sizeof(section), start);
}

static int write_checksum(const struct output *output)
{
	uint8_t block[BLOCK];
	uint64_t sum = 0;

	for (uint64_t at = CHECKED_FROM; at < output->size; at += BLOCK) {
		size_t size = (size_t)MIN(output->size - at, BLOCK);
		int r = file_read_at(output->fd, block, size, at);

		if (r < 0)
			return r;
		sum = file_checksum(sum, block, size);
	}
	sum = htole64(sum);
	return file_write_at(output->fd, &sum, sizeof(sum), offsetof(struct head, checksum));
}

int snapshot_write(int fd, const struct snapshot_mark *mark,
		   const struct harvest_part parts[HARVEST_PARTS])
{
	struct head head = {
		.magic = MAGIC,
		.version = htole64(VERSION),
		.lineage = htole64(mark->lineage),
		.generation = htole64(mark->generation),
		.token = htole64(mark->token),
	};
	struct output output = { .fd = fd };
	int r = append(&output, &head, sizeof(head));

	for (uint64_t id = 0; id < HARVEST_PARTS && r == 0; id++)
		if (parts[id].save)
			r = write_part(&output, id, &parts[id]);
	fault_point("snapshot-writing");
	return r < 0 ? r : write_checksum(&output);
}

int snapshot_check(const struct contents *file, struct snapshot_mark *ret)
{
	struct head head;
	uint64_t sum = 0;
	int r = contents_head(file, MAGIC, VERSION, &head, sizeof(head));

	if (r < 0)
		return r;
	for (size_t at = CHECKED_FROM; at < file->size; at += BLOCK)
		sum = file_checksum(sum, file->data + at, MIN(file->size - at, BLOCK));
	if (sum != le64toh(head.checksum))
		return -EBADMSG;
	*ret = (struct snapshot_mark){ le64toh(head.lineage), le64toh(head.generation),
				       le64toh(head.token) };
	return 0;
}

static int load_section(struct decoder *rest, const struct harvest_part parts[HARVEST_PARTS])
{
	struct section section;
	struct decoder in;
	uint64_t id, size;
	int r;

	if (decoder_left(rest) < sizeof(section))
		return -EBADMSG;
	memcpy(&section, rest->next, sizeof(section));
	rest->next += sizeof(section);
	id = le64toh(section.part);
	size = le64toh(section.size);
	if (size > decoder_left(rest))
		return -EBADMSG;
	if (id >= HARVEST_PARTS)
		return -EPROTONOSUPPORT;
	in = decoder_of(rest->next, (size_t)size);
	rest->next += size;
	r = parts[id].load ? parts[id].load(parts[id].context, &in) : 0;
	return r < 0 ? r : in.error;
}

int snapshot_load(const struct contents *file, const struct harvest_part parts[HARVEST_PARTS])
{
	struct decoder rest =
		decoder_of(file->data + sizeof(struct head), file->size - sizeof(struct head));
	int r = 0;

	while (r == 0 && decoder_left(&rest) > 0)
		r = load_section(&rest, parts);
	for (size_t id = 0; id < HARVEST_PARTS && r < 0; id++)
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
static void leave_daemon(pid_t core, int keep, int keep_too)
{
	(void)prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != core)
		_exit(ECANCELED);
	(void)prctl(PR_SET_NAME, "statd-snapshot");
	close_between(STDERR_FILENO + 1, MIN(keep, keep_too));
	close_between(MIN(keep, keep_too) + 1, MAX(keep, keep_too));
	close_between(MAX(keep, keep_too) + 1, INT_MAX);
}

int snapshot_fork(int fd, const struct snapshot_mark *mark,
		  const struct harvest_part parts[HARVEST_PARTS], struct snapshot_child *ret)
{
	pid_t pid, core = getpid();
	sigset_t all, before;
	int error, ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return -errno;
	(void)sigfillset(&all);
	(void)pthread_sigmask(SIG_BLOCK, &all, &before);
	pid = fork();
	error = errno;
	if (pid == 0) {
		leave_daemon(core, fd, ends[1]);
		_exit(-snapshot_write(fd, mark, parts));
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
