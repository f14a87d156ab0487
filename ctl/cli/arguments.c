#include "ctl/cli/arguments.h"

#include "base/suggest.h"
#include "ctl/cli/selection.h"
#include "ctl/render/text.h"

#include <stdlib.h>
#include <string.h>

static const struct command_option common_options[] = {
	{ "dir", 0, "DIR", "The daemon's directory, in place of $STATD_DIR or the usual one" },
	{ "json", 0, NULL, "Print JSON, for programs" },
	{ "help", 'h', NULL, "Show this help" },
	{ "version", 'V', NULL, "Show the version" },
	{ 0 },
};

const struct command_option *command_option_at(const struct command *command, size_t index)
{
	const struct command_option *option;

	for (option = command ? command->options : NULL; option && option->name; option++)
		if (index-- == 0)
			return option;
	for (unsigned bit = 0; command && (option = selection_option(bit)); bit++)
		if (option->name && command->selection & 1u << bit && index-- == 0)
			return option;
	for (option = common_options; option->name; option++)
		if (index-- == 0)
			return option;
	return NULL;
}

static bool is_option(const char *word)
{
	return word[0] == '-' && word[1] != '\0';
}

/* The value inside "--name=value" or "-xvalue", or NULL. */
static const char *attached_value(const char *word)
{
	const char *equals = strchr(word, '=');

	if (word[1] == '-')
		return equals ? equals + 1 : NULL;
	return word[2] ? word + 2 : NULL;
}

static const struct command_option *find_option(const struct command *command, const char *word)
{
	size_t length = strcspn(word + 2, "=");
	const struct command_option *option;

	for (size_t i = 0; (option = command_option_at(command, i)); i++) {
		if (word[1] != '-' ? option->letter == word[1]
				   : strlen(option->name) == length &&
					     strncmp(option->name, word + 2, length) == 0)
			break;
	}
	/* "-app x" is a long option short of a dash, not -a with the value "pp". */
	for (size_t i = 0; option && word[1] != '-' && command_option_at(command, i); i++)
		if (strcmp(command_option_at(command, i)->name, word + 1) == 0)
			return NULL;
	return option;
}

static const struct command *named(const struct command *const *commands, const char *name)
{
	while (*commands && strcmp((*commands)->name, name) != 0)
		commands++;
	return *commands;
}

const struct command *command_find(const struct command *const *commands, const char *name)
{
	const struct command *command = named(commands, name);
	struct suggestion suggestion = { .typed = name };
	const struct invocation none = { 0 };

	if (command)
		return command;
	for (; *commands; commands++)
		suggestion_offer(&suggestion, (*commands)->name);
	if (suggestion.best)
		(void)fail_usage(&none, "unknown command '%s'; did you mean '%s'?", name,
				 suggestion.best);
	else
		(void)fail_usage(&none, "unknown command '%s'", name);
	return NULL;
}

/* The command is not known yet, so any command's option may stand here. */
static bool takes_next_word(const struct command *const *commands, const char *word,
			    const char *next)
{
	const struct command_option *option = NULL;

	if (attached_value(word))
		return false;
	for (size_t i = 0; !option && commands[i]; i++)
		option = find_option(commands[i], word);
	/* A mistyped option is the fault to report, not the value that follows it. */
	return option ? option->value != NULL : next && !named(commands, next);
}

/* The index of the command's name, or argc. */
static int find_command_word(const struct command *const *commands, int argc, char **argv)
{
	int i = 1;

	while (i < argc && is_option(argv[i]))
		i += takes_next_word(commands, argv[i], argv[i + 1]) ? 2 : 1;
	return i < argc ? i : argc;
}

static int refuse_option(const struct invocation *invocation, const char *word)
{
	char *typed = text_format("%.*s", (int)strcspn(word, "="), word);
	struct suggestion suggestion = { .typed = typed + strspn(typed, "-") };
	const struct command_option *option;
	int status;

	for (size_t i = 0; (option = command_option_at(invocation->command, i)); i++)
		suggestion_offer(&suggestion, option->name);
	if (suggestion.best)
		status = fail_usage(invocation, "unknown option '%s'; did you mean '--%s'?", typed,
				    suggestion.best);
	else
		status = fail_usage(invocation, "unknown option '%s'", typed);
	free(typed);
	return status;
}

/* Takes the option at argv[*i], and moves *i to its last word. */
static int take_option(struct invocation *invocation, char **argv, int *i)
{
	const struct command_option *option = find_option(invocation->command, argv[*i]);
	const char *value = attached_value(argv[*i]);

	if (!option)
		return refuse_option(invocation, argv[*i]);
	if (value && !option->value)
		return fail_usage(invocation, "--%s takes no value", option->name);
	if (!value && option->value) {
		value = argv[++*i];
		if (!value || strcmp(value, "--") == 0)
			return fail_usage(invocation, "--%s needs a value: %s", option->name,
					  option->value);
	}
	invocation->given[invocation->n_given++] =
		(struct given_option){ option, value ? value : "" };
	return 0;
}

static int check_argument_count(const struct invocation *invocation)
{
	const struct command *command = invocation->command;

	if (!command || option_given(invocation, "help") || option_given(invocation, "version"))
		return 0;
	if (invocation->n_args < command->min_args)
		return fail_usage(invocation, "%s needs %s", command->name,
				  command->usage + strspn(command->usage, "- "));
	if (invocation->n_args > command->max_args)
		return fail_usage(invocation, "%s has no use for '%s'", command->name,
				  invocation->args[command->max_args]);
	return 0;
}

int arguments_parse(const struct command *const *commands, int argc, char **argv,
		    struct invocation *invocation)
{
	int command_word = find_command_word(commands, argc, argv);
	bool options_ended = false;

	*invocation = (struct invocation){
		.args = must(calloc((size_t)argc + 1, sizeof(*invocation->args))),
		.given = must(calloc((size_t)argc + 1, sizeof(*invocation->given))),
	};
	if (command_word < argc) {
		invocation->command = command_find(commands, argv[command_word]);
		if (!invocation->command)
			return EXIT_USAGE;
	}
	for (int i = 1; i < argc; i++) {
		int status = 0;

		if (i == command_word)
			continue;
		if (options_ended || !is_option(argv[i])) {
			invocation->args[invocation->n_args++] = argv[i];
			options_ended |=
				invocation->command && invocation->command->args_are_program;
		} else if (strcmp(argv[i], "--") == 0) {
			options_ended = true;
		} else {
			status = take_option(invocation, argv, &i);
		}
		if (status)
			return status;
	}
	invocation->dir = option_value(invocation, "dir");
	invocation->json = option_given(invocation, "json");
	/* A shell variable that is not set must not send "forget" to the usual daemon. */
	if (invocation->dir && !*invocation->dir)
		return fail_usage(invocation, "--dir is empty");
	if (invocation->json && option_given(invocation, "csv"))
		return fail_usage(invocation, "give only one of --csv and --json");
	return check_argument_count(invocation);
}

void invocation_done(struct invocation *invocation)
{
	free(invocation->args);
	free(invocation->given);
}
