/* ctl/cli/help.c: prints --help from the tables of commands and options. */
#include "ctl/cli/arguments.h"
#include "ctl/cli/selection.h"
#include "ctl/cli/text.h"

#include <stdlib.h>
#include <string.h>

#define WIDTH 80
#define OPTION_WIDTH 26

static const char patterns_help[] =
	"A PATTERN is a name, which selects its subtree too (gc), or a glob ('gc.*.mark'). It may "
	"end in labels: 'io.read{disk=\"sda\"}'.\n";

/* Prints up to the end of a line of `text`, starting at column `indent`. Returns what is left. */
static const char *print_wrapped(FILE *out, const char *text, int indent)
{
	int column = indent;

	while (*text && *text != '\n') {
		int length = (int)strcspn(text, " \n");

		if (column > indent && column + 1 + length > WIDTH) {
			(void)fprintf(out, "\n%*s", indent, "");
			column = indent;
		}
		column += fprintf(out, "%s%.*s", column > indent ? " " : "", length, text);
		text += length;
		text += strspn(text, " ");
	}
	(void)putc('\n', out);
	return text + (*text == '\n');
}

static const char *print_verbatim(FILE *out, const char *text, const char *indent)
{
	size_t length = strcspn(text, "\n");

	(void)fprintf(out, "%s%.*s\n", length ? indent : "", (int)length, text);
	return text + length + (text[length] == '\n');
}

/* A blank line goes before each paragraph. Indented lines stay with what introduces them. */
static void print_paragraphs(FILE *out, const char *text)
{
	while (text && *text) {
		if (*text == ' ') {
			text = print_verbatim(out, text, "");
		} else if (*text == '\n') {
			text++;
		} else {
			(void)putc('\n', out);
			text = print_wrapped(out, text, 0);
		}
	}
}

static void print_options(FILE *out, const struct command *command)
{
	const struct command_option *option;

	(void)fputs("\nOptions:\n", out);
	for (size_t i = 0; (option = command_option_at(command, i)); i++) {
		int column = option->letter ? fprintf(out, "  -%c, ", option->letter)
					    : fprintf(out, "      ");
		/* "PATTERN..." would read as several words after one option. */
		bool repeats = option_repeats(option) && !strchr(option->value, ',');
		char *help = text_format("%s%s", option->help, repeats ? "; may be repeated" : "");

		column += fprintf(out, "--%s", option->name);
		if (option->value)
			column += fprintf(out, " %.*s",
					  (int)strlen(option->value) - (repeats ? 3 : 0),
					  option->value);
		if (column + 2 > OPTION_WIDTH) {
			(void)putc('\n', out);
			column = 0;
		}
		(void)fprintf(out, "%*s", OPTION_WIDTH - column, "");
		(void)print_wrapped(out, help, OPTION_WIDTH);
		free(help);
	}
}

static void print_examples(FILE *out, const char *text)
{
	if (text)
		(void)fputs("\nExamples:\n", out);
	while (text && *text)
		text = print_verbatim(out, text, "  ");
}

void help_print_overview(const struct command *const *commands, FILE *out)
{
	(void)fputs("usage: statctl [OPTION...] COMMAND [ARGUMENT...]\n", out);
	print_paragraphs(out,
			 "Shows what programs measure with libstatclient: counters, latencies, "
			 "pauses and the time that threads spend in each state.\n");
	(void)fputs("\nCommands:\n", out);
	for (; *commands; commands++)
		(void)fprintf(out, "  %-9s%s\n", (*commands)->name, (*commands)->summary);
	print_options(out, NULL);
	print_examples(out, "# Measure one run of a program; this needs no daemon\n"
			    "statctl run -- ./server\n"
			    "# The same for a program that knows nothing of statd\n"
			    "statctl run --preload -- xz -T2 -k big.tar\n"
			    "# Ask the running daemon about the last minute\n"
			    "statctl get gc --over 1m\n");
	print_paragraphs(out,
			 "'statctl COMMAND --help' has each command's options and examples. "
			 "The exit status is 0 on success, 1 on failure and 2 on wrong usage.\n");
}

void help_print_command(const struct command *command, FILE *out)
{
	(void)fprintf(out, "usage: statctl %s [OPTION...]%s%s\n", command->name,
		      *command->usage ? " " : "", command->usage);
	print_paragraphs(out, command->description ? command->description : command->summary);
	if (command->selection & SELECT_MATCH)
		print_paragraphs(out, patterns_help);
	print_options(out, command);
	print_examples(out, command->examples);
}
