/* ctl/main.c: the table of commands, and the start and end of statctl. */
#include <config.h>

#include "ctl/cli/arguments.h"
#include "ctl/cmd/commands.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <locale.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

static const struct command command_help;

static const struct command *const commands[] = {
	&command_run,	  &command_attach,  &command_follow, &command_status,  &command_list,
	&command_get,	  &command_states,  &command_mmu,    &command_history, &command_worst,
	&command_explain, &command_watch,   &command_check,  &command_diff,    &command_trace,
	&command_enable,  &command_disable, &command_reset,  &command_forget,  &command_top,
	&command_report,  &command_dump,    &command_backup, &command_help,    NULL,
};

static int run_help(const struct invocation *invocation)
{
	const struct command *command;

	if (invocation->n_args == 0) {
		help_print_overview(commands, stdout);
		return EXIT_SUCCESS;
	}
	command = command_find(commands, invocation->args[0]);
	if (!command)
		return EXIT_USAGE;
	help_print_command(command, stdout);
	return EXIT_SUCCESS;
}

static const struct command command_help = {
	.name = "help",
	.usage = "[COMMAND]",
	.summary = "Show a command's options and examples",
	.description = "Lists the commands, or shows the options and examples of one.\n",
	.examples = "statctl help get\n",
	.no_dir = true,
	.no_json = true,
	.max_args = 1,
	.run = run_help,
};

static int dispatch(const struct invocation *invocation)
{
	int status;

	if (option_given(invocation, "version")) {
		(void)puts("statctl " PACKAGE_VERSION);
		return EXIT_SUCCESS;
	}
	if (!invocation->command) {
		bool asked = option_given(invocation, "help");

		help_print_overview(commands, asked ? stdout : stderr);
		return asked ? EXIT_SUCCESS : EXIT_USAGE;
	}
	if (option_given(invocation, "help")) {
		help_print_command(invocation->command, stdout);
		return EXIT_SUCCESS;
	}
	status = invocation->command->run(invocation);
	return status ? status : invocation_check_read(invocation);
}

/* A full disk is a failure. A reader that has seen enough, such as head(1), is not. */
static int finish_output(int status)
{
	struct pollfd out = { .fd = STDOUT_FILENO };
	int cause = fflush(stdout) == 0 ? EIO : errno;

	if (!ferror(stdout) || (poll(&out, 1, 0) == 1 && out.revents & (POLLERR | POLLHUP)))
		return status;
	errno = cause;
	notice("cannot write the output: %m");
	return status ? status : EXIT_FAILURE;
}

static void *must_malloc(size_t size)
{
	return must(malloc(size));
}

/* Else a socket or a pipe would take such a number. Any use of it still fails, and a program that
 * we run finds it closed. */
static void occupy_closed_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			(void)open("/dev/null",
				   (fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
}

int main(int argc, char **argv)
{
	struct invocation invocation;
	int status;

	memory_failure_is_fatal = true;
	occupy_closed_streams();
	(void)setvbuf(stderr, NULL, _IOLBF, 0); /* A report goes there too. */
	(void)setlocale(LC_CTYPE, "");
	json_set_alloc_funcs(must_malloc, free);
	status = arguments_parse(commands, argc, argv, &invocation);
	if (status == 0)
		status = dispatch(&invocation);
	invocation_done(&invocation);
	return finish_output(status);
}
