/*
 * runtimes/hotspot_attach.c: gives a running HotSpot JVM a diagnostic command, as jcmd does.
 *
 * A JVM listens on /tmp/.java_pidPID once it has had a SIGQUIT while /tmp/.attach_pidPID existed.
 * That signal kills most other programs, and makes a JVM that does not allow attaching print all
 * its stacks.
 */
#include "runtimes/hotspot_attach.h"

#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#define NAME_SIZE 320
#define PATIENCE_SECONDS 10
#define ANSWER_MAX ((size_t)1024 * 1024)

static bool is_other_user;

void hotspot_become_user(const struct target *target)
{
	is_other_user = geteuid() == 0 && target->uid != 0 && setegid(target->gid) == 0;
	if (is_other_user && seteuid(target->uid) < 0)
		hotspot_become_ourselves();
}

void hotspot_become_ourselves(void)
{
	int cause = errno;

	if (is_other_user && (seteuid(0) < 0 || setegid(getgid()) < 0))
		abort();
	is_other_user = false;
	errno = cause;
}

bool hotspot_is_loaded(const struct target *target)
{
	struct buffer maps = { 0 };
	bool is_loaded;

	(void)target_read(target, "maps", &maps);
	/* OpenJ9 has a library of that name too. */
	is_loaded = strstr(maps.data, "/libjvm.so") && !strstr(maps.data, "/libj9vm");
	buffer_done(&maps);
	return is_loaded;
}

/* The JVM's own word, from its file of counters: '1' if it allows attaching, '0' if not, or 0. */
static char read_capability(const struct target *target)
{
	static const char key[] = "sun.rt.jvmCapabilities";
	struct buffer maps = { 0 }, counters = { 0 };
	char *path, value = 0;
	const char *at;

	(void)target_read(target, "maps", &maps);
	for (char *rest = maps.data;
	     !counters.size && rest && (path = strstr(rest, "/tmp/hsperfdata_"));) {
		rest = path;
		path = strsep(&rest, "\n");
		/* It may have mapped the file of another JVM, to watch that. */
		if (strtol(basename(path), NULL, 10) == target->inner_pid)
			(void)target_read(target, path, &counters);
	}
	at = counters.size ? memmem(counters.data, counters.size, key, sizeof(key)) : NULL;
	/* The value follows the name, after any padding. */
	for (at = at ? at + sizeof(key) : NULL; at && !value && at < counters.data + counters.size;
	     at++)
		value = *at;
	buffer_done(&maps);
	buffer_done(&counters);
	return value;
}

/* Without the counters: whether all its options can be seen, and none forbids attaching. */
static bool options_allow_attaching(const struct target *target)
{
	static const char *const doubts[] = { "+DisableAttachMechanism",
					      "VMOptionsFile=", "-XX:Flags=", " @" };
	static const char *const variables[] = { "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS",
						 "_JAVA_OPTIONS" };
	struct buffer options = { 0 };
	char *program = target_program(target);
	bool allows = strcmp(program, "java") == 0 && target_read(target, "cmdline", &options);

	for (size_t i = 0; i < options.size; i++)
		options.data[i] = (char)(options.data[i] ?: ' ');
	for (size_t i = 0; i < sizeof(variables) / sizeof(*variables); i++) {
		char *value = target_getenv(target, variables[i]);

		buffer_add_format(&options, " %s", value ?: "");
		free(value);
	}
	for (size_t i = 0; i < sizeof(doubts) / sizeof(*doubts); i++)
		allows = allows && !strstr(options.data, doubts[i]);
	buffer_done(&options);
	free(program);
	return allows;
}

/* Returns the socket, or -1. Anyone can make a file in /tmp, so the listener must be the target. */
static int connect_to(const struct target *target, int tmp)
{
	struct timeval patience = { .tv_sec = PATIENCE_SECONDS };
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	socklen_t size = sizeof(struct ucred);
	struct ucred peer;
	struct stat info;
	int fd, r;

	(void)snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/.java_pid%d",
		       tmp, target->inner_pid);
	if (lstat(address.sun_path, &info) < 0 || !S_ISSOCK(info.st_mode) ||
	    info.st_uid != target->uid)
		return -1;
	fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return -1;
	(void)setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	(void)setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	hotspot_become_user(target);
	r = connect(fd, (const struct sockaddr *)&address, sizeof(address));
	hotspot_become_ourselves();
	if (r == 0 && getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
	    peer.pid == target->pid)
		return fd;
	(void)close(fd);
	return -1;
}

static bool has_thread(const struct target *target, const char *name)
{
	return target_thread_named(target, (const char *const[]){ name, NULL });
}

enum hotspot_readiness hotspot_readiness(struct target *target)
{
	char capability;

	if (!has_thread(target, HOTSPOT_THREAD))
		return HOTSPOT_ABSENT;
	if (geteuid() != 0 && geteuid() != target->uid) {
		(void)target_fail(target, "only its own user or root can attach to a JVM");
		return HOTSPOT_REFUSES;
	}
	/* The thread that takes the signal starts before these two. With -Xrs there is none, and
	 * the JVM listens from the start. */
	if (!hotspot_is_loaded(target) ||
	    !target_thread_named(
		    target, (const char *const[]){ "VM Periodic Tas", "Service Thread", NULL }))
		return HOTSPOT_ABSENT;
	if (has_thread(target, "Attach Listener"))
		return HOTSPOT_READY;
	if (!has_thread(target, "Signal Dispatch") || !target_catches(target, SIGQUIT))
		return HOTSPOT_ABSENT;
	capability = read_capability(target);
	if (capability ? capability == '1' : options_allow_attaching(target))
		return HOTSPOT_READY;
	(void)target_fail(target,
			  capability
				  ? "the JVM does not allow attaching (-XX:+DisableAttachMechanism)"
				  : "it is not certain that the JVM allows attaching: it shares no "
				    "counters, and its "
				    "options may forbid it; -XX:+StartAttachListener would tell");
	return HOTSPOT_REFUSES;
}

static int send_quit(const struct target *target)
{
	int r = (int)syscall(SYS_pidfd_send_signal, target->dir, SIGQUIT, NULL, 0);

	return r < 0 && errno == ENOSYS ? kill(target->pid, SIGQUIT) : r;
}

static int await_socket(const struct target *target, int tmp)
{
	int64_t deadline = clock_ns(CLOCK_MONOTONIC) + PATIENCE_SECONDS * NS_PER_SECOND;
	int fd;

	while ((fd = connect_to(target, tmp)) < 0 && clock_ns(CLOCK_MONOTONIC) < deadline &&
	       target_is_alive(target))
		(void)poll(NULL, 0, 2);
	return fd;
}

static int make_it_listen(struct target *target, int tmp)
{
	struct task_stat stat;
	char trigger[NAME_SIZE];
	int fd;

	if (hotspot_readiness(target) != HOTSPOT_READY)
		return target_fail(target, "the JVM no longer takes commands");
	/* It is about to listen, or its socket was removed; another signal could print its stacks.
	 */
	if (has_thread(target, "Attach Listener")) {
		fd = await_socket(target, tmp);
		return fd >= 0 ? fd
			       : target_fail(target,
					     "the JVM's socket /tmp/.java_pid%d is gone; run jcmd "
					     "once to bring it back",
					     target->inner_pid);
	}
	if (!task_stat_read(target->dir, "stat", &stat) || stat.state == 'T' || stat.state == 't')
		return target_fail(target, "the JVM is stopped");
	(void)snprintf(trigger, sizeof(trigger), ".attach_pid%d", target->inner_pid);
	hotspot_become_user(target);
	(void)unlinkat(tmp, trigger, 0);
	fd = openat(tmp, trigger, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	hotspot_become_ourselves();
	if (fd < 0)
		return target_fail(target, "cannot make %s in the JVM's /tmp: %m", trigger);
	(void)close(fd);
	if (send_quit(target) < 0) {
		(void)target_fail(target, "cannot signal the JVM: %m");
		(void)unlinkat(tmp, trigger, 0);
		return -1;
	}
	fd = await_socket(target, tmp);
	/* A JVM that comes to the signal late must still find the file. */
	if (fd >= 0 || !target_is_alive(target))
		(void)unlinkat(tmp, trigger, 0);
	return fd >= 0 ? fd
		       : target_fail(target, "the JVM did not listen within %d s",
				     PATIENCE_SECONDS);
}

/* The protocol's version, the operation and three arguments; then a status line, and the text. */
static int converse(struct target *target, int fd, const char *command, struct buffer *ret)
{
	struct buffer bytes = { 0 };
	char piece[4096], *text;
	ssize_t n;
	int r = 0;

	buffer_add_format(&bytes, "1%cjcmd%c%s%c%c%c", 0, 0, command, 0, 0, 0);
	n = send(fd, bytes.data, bytes.size, MSG_NOSIGNAL);
	buffer_truncate(&bytes, 0);
	while (n > 0 && bytes.size < ANSWER_MAX &&
	       (n = TEMP_FAILURE_RETRY(read(fd, piece, sizeof(piece)))) > 0)
		buffer_add(&bytes, piece, (size_t)n);
	text = strchr(bytes.data, '\n');
	if (n < 0 || !text)
		r = target_fail(target, "the JVM did not answer");
	else
		buffer_add_text(ret, text + 1);
	if (r == 0 && strncmp(bytes.data, "0\n", 2) != 0)
		r = target_fail(target, "the JVM refused: %.*s", (int)strcspn(text + 1, "\n"),
				text + 1);
	buffer_done(&bytes);
	return r;
}

int hotspot_command(struct target *target, const char *command, struct buffer *ret)
{
	int tmp = target_open_path(target, "/tmp", O_RDONLY | O_DIRECTORY), fd, r;

	buffer_add_text(ret, "");
	if (tmp < 0)
		return target_fail(target, "cannot open the JVM's /tmp: %m");
	fd = connect_to(target, tmp);
	if (fd < 0)
		fd = make_it_listen(target, tmp);
	(void)close(tmp);
	if (fd < 0)
		return -1;
	r = converse(target, fd, command, ret);
	(void)close(fd);
	return r;
}
