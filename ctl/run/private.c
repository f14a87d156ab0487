/* ctl/run/private.c: starts and stops a private daemon, under a process that cleans up after it. */
#include "ctl/run/private.h"

#include "ctl/cli/command.h"
#include "ctl/cli/text.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#define OPEN_DIRECTORIES 8

#ifndef STATD_BINDIR
#define STATD_BINDIR "/usr/bin"
#endif

struct private_daemon {
	char *dir;
	pid_t keeper;
	int lifeline; /* The daemon ends when this is closed. */
};

/* Beside statctl, as installed; else where a build tree has it. To be freed. */
static char *find_statd(void)
{
	static const char *const places[] = { "statd", "../daemon/statd", "../../daemon/statd" };
	char *self = realpath("/proc/self/exe", NULL), *path = NULL;

	for (size_t i = 0; self && !path && i < sizeof(places) / sizeof(*places); i++) {
		path = text_format("%.*s/%s", (int)(strrchr(self, '/') - self), self, places[i]);
		if (access(path, X_OK) < 0) {
			free(path);
			path = NULL;
		}
	}
	free(self);
	return path ? path : text_format("%s/statd", STATD_BINDIR);
}

static bool is_tmpfs(const char *path)
{
	struct statfs info;

	return statfs(path, &info) == 0 && info.f_type == TMPFS_MAGIC;
}

/* The path is absolute, as the program may change its directory. */
static char *make_dir_in(const char *parent)
{
	char *real = realpath(parent, NULL), *path;

	if (!real)
		return NULL;
	path = text_format("%s/statctl-run.XXXXXX", real);
	free(real);
	if (mkdtemp(path))
		return path;
	free(path);
	return NULL;
}

/* On a disk, a store into a mapped file can wait for writeback, so that is the last resort. */
static char *make_dir(const char *parent)
{
	const char *places[] = { "/dev/shm", getenv("XDG_RUNTIME_DIR"), getenv("TMPDIR"), "/tmp" };
	char *path = NULL;

	if (parent) {
		(void)mkdir(parent, 0700);
		return make_dir_in(parent);
	}
	for (int on_disk = 0; on_disk <= 1; on_disk++)
		for (size_t i = 0; !path && i < sizeof(places) / sizeof(*places); i++)
			if (places[i] && (on_disk || is_tmpfs(places[i])))
				path = make_dir_in(places[i]);
	return path;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *where)
{
	(void)info;
	(void)type;
	(void)where;
	(void)remove(path);
	return 0;
}

static void remove_dir(const char *path)
{
	(void)nftw(path, remove_entry, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

static void become_daemon(const char *statd, const char *dir, int ready, int lifeline)
{
	/* The copies stay open across exec. */
	char *ready_text = text_format("%d", fcntl(ready, F_DUPFD, STDERR_FILENO + 1));
	char *lifeline_text = text_format("%d", fcntl(lifeline, F_DUPFD, STDERR_FILENO + 1));

	/* Under a service manager, these speak of the program and not of our daemon. */
	(void)unsetenv("NOTIFY_SOCKET");
	(void)unsetenv("STATE_DIRECTORY");
	(void)execl(statd, "statd", "--private", "--dir", dir, "--ready-fd", ready_text,
		    "--exit-fd", lifeline_text, (char *)NULL);
	notice("cannot run %s: %m", statd);
	_exit(EXIT_FAILURE);
}

static void keep(const char *statd, const char *dir, int ready, int lifeline)
{
	static const int outlived[] = { SIGHUP, SIGINT, SIGTERM, SIGPIPE };
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	pid_t daemon;

	/* Ctrl-C is for the program, and so are stdin and stdout. */
	(void)setsid();
	(void)prctl(PR_SET_NAME, "run-keeper");
	(void)dup2(null, STDIN_FILENO);
	(void)dup2(null, STDOUT_FILENO);
	(void)fcntl(STDERR_FILENO, F_SETFD, 0);
	daemon = fork();
	if (daemon == 0)
		become_daemon(statd, dir, ready, lifeline);
	for (size_t i = 0; i < sizeof(outlived) / sizeof(*outlived); i++)
		(void)signal(outlived[i], SIG_IGN);
	(void)close(ready);
	if (daemon > 0)
		(void)TEMP_FAILURE_RETRY(waitpid(daemon, NULL, 0));
	remove_dir(dir);
	_exit(EXIT_SUCCESS);
}

static int start_keeper(struct private_daemon *daemon, const char *statd)
{
	int ready[2], lifeline[2], status = 0;
	char byte;

	if (pipe2(ready, O_CLOEXEC) < 0)
		return fail("cannot make a pipe: %m");
	if (pipe2(lifeline, O_CLOEXEC) < 0) {
		status = fail("cannot make a pipe: %m");
		(void)close(ready[1]);
		goto done;
	}
	daemon->lifeline = lifeline[1];
	daemon->keeper = fork();
	if (daemon->keeper == 0) {
		(void)close(lifeline[1]);
		keep(statd, daemon->dir, ready[1], lifeline[0]);
	}
	if (daemon->keeper < 0)
		status = fail("cannot start a process: %m");
	(void)close(lifeline[0]);
	(void)close(ready[1]);
	if (status == 0 && TEMP_FAILURE_RETRY(read(ready[0], &byte, 1)) != 1)
		status = fail("the private daemon did not start");
done:
	(void)close(ready[0]);
	return status;
}

int private_daemon_start(const char *parent, struct private_daemon **ret)
{
	struct private_daemon *daemon;
	char *dir = make_dir(parent), *statd;
	int status;

	if (!dir)
		return fail("cannot make a directory in %s: %m\nname a place for it with --dir",
			    parent ? parent : "/dev/shm or /tmp");
	daemon = must(malloc(sizeof(*daemon)));
	*daemon = (struct private_daemon){ .dir = dir, .keeper = -1, .lifeline = -1 };
	statd = find_statd();
	status = start_keeper(daemon, statd);
	free(statd);
	if (status)
		private_daemon_stop(daemon);
	else
		*ret = daemon;
	return status;
}

const char *private_daemon_dir(const struct private_daemon *daemon)
{
	return daemon->dir;
}

void private_daemon_stop(struct private_daemon *daemon)
{
	if (!daemon)
		return;
	if (daemon->lifeline >= 0)
		(void)close(daemon->lifeline);
	if (daemon->keeper > 0)
		(void)TEMP_FAILURE_RETRY(waitpid(daemon->keeper, NULL, 0));
	remove_dir(daemon->dir); /* In case the keeper never ran, or was killed. */
	free(daemon->dir);
	free(daemon);
}
