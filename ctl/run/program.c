/* ctl/run/program.c: starts the program, passes signals on to it, and collects its status. */
#include "ctl/run/program.h"

#include "ctl/cli/command.h"
#include "ctl/cli/interrupt.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define STATUS_NOT_RUN 126
#define STATUS_NOT_FOUND 127
#define STATUS_SIGNALLED 128

static const int passed_signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM };

/* How signals stood before we took them. */
struct inherited {
	sigset_t mask;
	struct sigaction child_action;
};

/*
 * A signal does not tell whether it was sent to us or to our process group, as Ctrl-C is. In the
 * second case the program has it already, and many take a second Ctrl-C as "quit at once". The
 * witness is a process of our group that keeps signals blocked, and says whether it got one too.
 */
struct witness {
	pid_t pid;
	int channel;
};

static bool take_pending(int number)
{
	static const struct timespec no_wait;
	sigset_t set;

	(void)sigemptyset(&set);
	(void)sigaddset(&set, number);
	return sigtimedwait(&set, NULL, &no_wait) == number;
}

/* Without a witness, every signal is passed on. */
static struct witness witness_start(void)
{
	struct witness witness = { -1, -1 };
	unsigned char byte;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return witness;
	witness = (struct witness){ fork(), ends[0] };
	if (witness.pid != 0) {
		(void)close(ends[1]);
		return witness;
	}
	(void)prctl(PR_SET_NAME, "run-witness");
	(void)close(ends[0]);
	while (read(ends[1], &byte, 1) == 1) {
		byte = take_pending(byte);
		(void)send(ends[1], &byte, 1, MSG_NOSIGNAL);
	}
	_exit(EXIT_SUCCESS);
}

static bool witness_saw(const struct witness *witness, int number)
{
	unsigned char byte = (unsigned char)number;

	return send(witness->channel, &byte, 1, MSG_NOSIGNAL) == 1 &&
	       read(witness->channel, &byte, 1) == 1 && byte;
}

static void witness_stop(const struct witness *witness)
{
	if (witness->channel >= 0)
		(void)close(witness->channel);
	if (witness->pid > 0) {
		(void)kill(witness->pid, SIGKILL);
		(void)TEMP_FAILURE_RETRY(waitpid(witness->pid, NULL, 0));
	}
}

static sigset_t take_signals(struct inherited *inherited)
{
	sigset_t set;

	(void)sigemptyset(&set);
	(void)sigaddset(&set, SIGCHLD);
	for (size_t i = 0; i < sizeof(passed_signals) / sizeof(*passed_signals); i++)
		(void)sigaddset(&set, passed_signals[i]);
	(void)pthread_sigmask(SIG_BLOCK, &set, &inherited->mask);
	/* If it were ignored, the program's status would be thrown away. */
	(void)sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL },
			&inherited->child_action);
	return set;
}

static void give_signals_back(const struct inherited *inherited)
{
	(void)sigaction(SIGCHLD, &inherited->child_action, NULL);
	(void)pthread_sigmask(SIG_SETMASK, &inherited->mask, NULL);
}

static void become_program(const struct program *program, const struct inherited *inherited,
			   int failure_pipe)
{
	int cause;

	give_signals_back(inherited);
	if (setenv("STATD_DIR", program->dir, 1) == 0 &&
	    (!program->preload || setenv("LD_PRELOAD", program->preload, 1) == 0)) {
		char **argv = program->before_exec
				      ? program->before_exec(program->context, program->argv)
				      : program->argv;

		(void)execvp(argv[0], argv);
	}
	cause = errno;
	_exit(write(failure_pipe, &cause, sizeof(cause)) < 0 ? EXIT_FAILURE : STATUS_NOT_RUN);
}

static int explain_failure(const char *name, int cause)
{
	if (cause == ENOENT && !strchr(name, '/') && access(name, X_OK) == 0)
		notice("%s: command not found; did you mean './%s'?", name, name);
	else if (cause == ENOENT && !strchr(name, '/'))
		notice("%s: command not found", name);
	else
		notice("cannot run %s: %s", name, strerror(cause));
	return cause == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_RUN;
}

static int start(const struct program *program, const struct inherited *inherited, pid_t *ret)
{
	int ends[2], cause, status = 0;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail("cannot make a pipe: %m");
	*ret = fork();
	if (*ret == 0)
		become_program(program, inherited, ends[1]);
	if (*ret < 0)
		status = fail("cannot start a process: %m");
	(void)close(ends[1]);
	if (read(ends[0], &cause, sizeof(cause)) == (ssize_t)sizeof(cause)) {
		(void)waitpid(*ret, NULL, 0);
		status = explain_failure(program->argv[0], cause);
	}
	(void)close(ends[0]);
	return status;
}

static bool is_running(pid_t pid)
{
	siginfo_t info = { 0 };

	return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
	       info.si_pid == 0;
}

static void await(const struct program *program, pid_t pid, int64_t started,
		  const sigset_t *signals, const struct witness *witness, struct ending *ending)
{
	bool got_interrupt = false;
	int status = 0;

	while (is_running(pid)) {
		siginfo_t info;
		int number = sigwaitinfo(signals, &info);
		bool has_it;

		if (number < 0 || number == SIGCHLD)
			continue;
		got_interrupt |= number == SIGINT;
		ending->was_asked_to_stop |= number == SIGHUP || number == SIGINT ||
					     number == SIGQUIT || number == SIGTERM;
		has_it = witness_saw(witness, number) && getpgid(pid) == getpgrp();
		if (!has_it && info.si_pid != pid)
			(void)kill(pid, number);
	}
	ending->elapsed_ns = monotonic_ns() - started;
	if (program->before_reap)
		program->before_reap(program->context);
	(void)wait4(pid, &status, 0, &ending->usage);
	/* What ended the program must not end us before the report. */
	got_interrupt |= take_pending(SIGINT);
	for (size_t i = 0; i < sizeof(passed_signals) / sizeof(*passed_signals); i++)
		(void)take_pending(passed_signals[i]);
	ending->was_asked_to_stop |= got_interrupt;
	ending->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	ending->status = ending->signal ? STATUS_SIGNALLED + ending->signal : WEXITSTATUS(status);
	ending->keyboard_interrupt = got_interrupt && ending->signal == SIGINT;
}

int program_run(const struct program *program, struct ending *ret)
{
	struct inherited inherited;
	sigset_t signals = take_signals(&inherited);
	struct witness witness = witness_start();
	int64_t started = monotonic_ns();
	pid_t pid = -1;
	int status = start(program, &inherited, &pid);

	if (status == 0)
		await(program, pid, started, &signals, &witness, ret);
	witness_stop(&witness);
	give_signals_back(&inherited);
	return status;
}
