/* ctl/cli/arguments.h: turns the command line into an invocation, and explains it in --help. */
#pragma once

#include "ctl/cli/command.h"

#include <stdio.h>

/* Lists of commands end with NULL. */

/* Option `index` of a command: its own, then its selection, then those of every command. NULL past
 * the last. With no command, only those of every command. */
const struct command_option *command_option_at(const struct command *command, size_t index);
bool option_repeats(const struct command_option *option);

/* NULL if there is none of that name, which is then explained. */
const struct command *command_find(const struct command *const *commands, const char *name);

/* Returns 0, or explains and returns the exit status for wrong usage. The invocation has no command
 * if none was named. Either way, invocation_done() must follow. */
int arguments_parse(const struct command *const *commands, int argc, char **argv,
		    struct invocation *invocation);
/* After a command has succeeded. Returns 0, or names an option that the command never read, and
 * returns the exit status for wrong usage. */
int invocation_check_read(const struct invocation *invocation);
void invocation_done(struct invocation *invocation);

void help_print_overview(const struct command *const *commands, FILE *out);
void help_print_command(const struct command *command, FILE *out);
