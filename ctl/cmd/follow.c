/* ctl/cmd/follow.c: statctl follow, which records the pauses of a growing log or a pipe. */
#include "base/units.h"
#include "ctl/cli/interrupt.h"
#include "ctl/cli/text.h"
#include "ctl/client/pause_file.h"
#include "ctl/cmd/attach_session.h"
#include "ctl/cmd/commands.h"
#include "ctl/cmd/follow_position.h"
#include "runtimes/hotspot_attach.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define STEP (100 * NS_PER_MS)
/* The daemon places a pause that ended up to 10 s ago. */
#define LOOK_BACK (8 * NS_PER_SECOND)

struct follower {
	const char *path;
	const struct target *target; /* Or NULL. */
	struct bridge_session session;
	struct log_bridge *bridge;
	int position_fd; /* Negative if the position is not kept. */
	bool has_failed_to_save;
};

static void tell_warnings(const struct follower *follower)
{
	for (const char *text;
	     (text = log_reader_next_warning(log_bridge_reader(follower->bridge)));)
		notice("%s: %s", pause_file_name(follower->path), text);
}

static int fail_to_read(const struct follower *follower, int r)
{
	return fail("%s: %s", pause_file_name(follower->path),
		    r == -EINVAL ? log_reader_error(log_bridge_reader(follower->bridge))
				 : strerror(-r));
}

/* Reads what is waiting. Returns 1, or 0 at the pipe's end, or a negative errno. */
static int read_pipe(const struct follower *follower, int fd)
{
	struct log_reader *reader = log_bridge_reader(follower->bridge);
	struct pollfd ready = { .fd = fd, .events = POLLIN };
	static char block[1024 * 1024];
	ssize_t n;

	if (poll(&ready, 1, 0) <= 0)
		return 1;
	n = read(fd, block, sizeof(block));
	if (n < 0)
		return errno == EAGAIN || errno == EINTR ? 1 : -errno;
	if ((n ? log_reader_feed(reader, block, (size_t)n) : log_reader_end(reader)) < 0)
		return -EINVAL;
	log_reader_flush(reader);
	log_bridge_record(follower->bridge, monotonic_ns(), LOG_RECORD_ALL);
	tell_warnings(follower);
	return n > 0;
}

static int follow_pipe(const struct follower *follower)
{
	int fd = strcmp(follower->path, "-") == 0
			 ? STDIN_FILENO
			 : open(follower->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	bool goes_on = true;
	int r = fd < 0 ? -errno : 1;

	while (r > 0 && goes_on) {
		goes_on = bridge_session_wait(&follower->session, follower->target, fd, STEP);
		r = read_pipe(follower, fd);
	}
	if (fd > STDIN_FILENO)
		(void)close(fd);
	return r < 0 ? fail_to_read(follower, r) : 0;
}

static void save_position(void *context, const struct log_position *position)
{
	struct follower *follower = context;

	if (follower->position_fd < 0 || position_save(follower->position_fd, position) ||
	    follower->has_failed_to_save)
		return;
	notice("cannot keep the place in %s: %m", follower->path);
	/* An old place would have the next follower count pauses again. */
	(void)!ftruncate(follower->position_fd, 0);
	follower->has_failed_to_save = true;
}

/* Goes to where the last follower stopped. Else it starts with the log's last few seconds. */
static int find_start(struct follower *follower, struct log_tail *tail, const char *full_path)
{
	const struct bridge_session *session = &follower->session;
	int64_t since = monotonic_ns() - LOOK_BACK;
	struct log_position position;
	char *folder = NULL;
	int r;

	if (!session->private_daemon)
		follower->position_fd =
			position_open(full_path, session->dir, session->app, &folder);
	if (folder && follower->position_fd < 0 && follower->position_fd != -EWOULDBLOCK) {
		notice("cannot keep the place in %s: %s\nonly what is written from now on is "
		       "counted; name another folder in XDG_STATE_HOME",
		       folder, strerror(-follower->position_fd));
		since = LOG_RECORD_NONE;
	}
	free(folder);
	if (follower->position_fd == -EWOULDBLOCK)
		return fail("%s: another statctl is following it", follower->path);
	if (follower->position_fd >= 0 && position_load(follower->position_fd, &position)) {
		r = log_tail_resume(tail, &position);
	} else {
		r = log_tail_catch_up(tail, since);
		if (log_bridge_n_passed(follower->bridge))
			notice("%s: left out %" PRIu64
			       " pauses from before now; 'statctl mmu --file' reads those",
			       follower->path, log_bridge_n_passed(follower->bridge));
	}
	return r < 0 ? fail_to_read(follower, r) : 0;
}

static int follow_tail(const struct follower *follower, struct log_tail *tail)
{
	int r = log_tail_read(tail);
	bool goes_on = true;

	if (r == 0 && !log_tail_has_file(tail))
		notice("%s: waiting for it to be made", follower->path);
	while (r == 0 && goes_on) {
		tell_warnings(follower);
		goes_on = bridge_session_wait(&follower->session, follower->target, -1, STEP);
		r = log_tail_read(tail);
	}
	return r < 0 ? fail_to_read(follower, r) : 0;
}

static int follow_file(struct follower *follower)
{
	const char *slash = strrchr(follower->path, '/'),
		   *name = slash ? slash + 1 : follower->path;
	char *folder = text_format("%.*s.", (int)(name - follower->path), follower->path);
	char *real = realpath(folder, NULL), *full_path = text_format("%s/%s", real ?: "", name);
	int dir = real ? open(real, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
	int status = dir < 0 ? fail("%s: cannot be opened: %m", follower->path) : 0;
	struct log_tail *tail = log_tail_new((struct log_tail_options){ .dir = dir,
									.name = name,
									.bridge = follower->bridge,
									.save = save_position,
									.context = follower });

	status = status ?: find_start(follower, tail, full_path) ?: follow_tail(follower, tail);
	log_tail_free(tail);
	if (dir >= 0)
		(void)close(dir);
	if (follower->position_fd >= 0)
		(void)close(follower->position_fd);
	free(folder);
	free(real);
	free(full_path);
	return status;
}

static int follow(struct follower *follower)
{
	struct stat info;
	bool is_pipe = strcmp(follower->path, "-") == 0 ||
		       (stat(follower->path, &info) == 0 && !S_ISREG(info.st_mode));
	struct log_reader *reader;
	int status;

	follower->bridge = log_bridge_new((struct log_bridge_options){
		.target = follower->target,
		.no_safepoints = option_given(follower->session.invocation, "no-safepoints") });
	reader = log_bridge_reader(follower->bridge);
	status = is_pipe ? follow_pipe(follower) : follow_file(follower);
	log_bridge_finish(follower->bridge);
	/* That there was no pause is worth saying, and no failure. */
	if (status == 0 && log_reader_finish(reader) < 0)
		log_warn(reader, "%s", log_reader_error(reader));
	tell_warnings(follower);
	log_bridge_free(follower->bridge);
	return status;
}

/* With no process to name it, the file does. To be freed. */
static char *default_app(const struct follower *follower)
{
	const char *slash = strrchr(follower->path, '/'),
		   *name = slash ? slash + 1 : follower->path;

	if (follower->target)
		return target_name(follower->target);
	return must(strdup(strcmp(name, "-") == 0 || !*name ? "stdin" : name));
}

static int run_follow(const struct invocation *invocation)
{
	struct follower follower = { .path = invocation->args[0], .position_fd = -1 };
	struct target target = { .dir = -1, .pidfd = -1 };
	int64_t pid = 0;
	int status = option_integer(invocation, "pid", 1, INT32_MAX, &pid);

	if (status == 0 && pid && target_open(&target, (pid_t)pid) < 0)
		status = fail("%s", target.why);
	if (status == 0) {
		char *app;

		follower.target = pid ? &target : NULL;
		app = default_app(&follower);
		status = bridge_session_start(&follower.session, invocation, app);
		/* Each log of a JVM has the same pauses, and so has that of attach. */
		if (status == 0 && pid && hotspot_is_loaded(&target))
			status = bridge_session_claim(&follower.session, &target, "pauses");
		status = status ?: bridge_session_write_for(&follower.session, (pid_t)pid);
		status = bridge_session_end(&follower.session, status ?: follow(&follower));
		free(app);
	}
	target_close(&target);
	return status;
}

static const struct command_option options[] = {
	{ "pid", 0, "PID", "The process that writes the log; following ends when it does" },
	{ "app", 0, "NAME",
	  "The app's name in the figures (default: the program's, or the file's)" },
	{ "for", 0, "TIME", "Stop after this long" },
	{ "no-safepoints", 0, NULL, "Leave out a JVM's safepoints" },
	{ 0 },
};

const struct command command_follow = {
	.name = "follow",
	.usage = "FILE|-",
	.summary = "Record the pauses in a growing log of a JVM, Go or Node",
	.description =
		"Reads a growing log or a pipe, of any kind that 'statctl mmu --file' reads, and "
		"gives its "
		"pauses to the running daemon. With no daemon, there is a report at the end.\n"
		"Each pause is counted once, when the file is rotated or truncated and when the "
		"follower is "
		"started again. Go and Node count time from their start, so without --pid their "
		"MMU is inexact.\n",
	.examples = "statctl follow /var/log/kafka/gc.log --app kafka\n"
		    "# A Go program that runs with GODEBUG=gctrace=1\n"
		    "statctl follow server.log --pid 4711\n",
	.options = options,
	.min_args = 1,
	.max_args = 1,
	.run = run_follow,
};
