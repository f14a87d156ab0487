/* ctl/cli/message.c: notices and errors on standard error. */
#include "ctl/cli/command.h"
#include "ctl/cli/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define PREFIX "statctl: "

__attribute__((format(printf, 1, 0))) static void say(const char *format, va_list args)
{
	const char *prefix = PREFIX;
	int saved = errno;
	char *text = text_vformat(format, args), *rest;

	/* Keeps the order of the two streams where they meet, as in a log. */
	(void)fflush(stdout);
	for (rest = text; rest; prefix = "") {
		char *line = text_safe(strsep(&rest, "\n"));

		(void)fprintf(stderr, "%*s%s\n", (int)strlen(PREFIX), prefix, line);
		free(line);
	}
	free(text);
	errno = saved;
}

void notice(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say(format, args);
	va_end(args);
}

int fail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say(format, args);
	va_end(args);
	return EXIT_FAILURE;
}

int fail_usage(const struct invocation *invocation, const char *format, ...)
{
	const struct command *command = invocation->command;
	va_list args;

	va_start(args, format);
	say(format, args);
	va_end(args);
	if (!command) {
		(void)fputs("usage: statctl [OPTION...] COMMAND [ARGUMENT...]\n"
			    "'statctl --help' lists the commands.\n",
			    stderr);
		return EXIT_USAGE;
	}
	(void)fprintf(stderr,
		      "usage: statctl %s [OPTION...]%s%s\n"
		      "'statctl %s --help' has the options and examples.\n",
		      command->name, *command->usage ? " " : "", command->usage, command->name);
	return command->usage_status ? command->usage_status : EXIT_USAGE;
}
