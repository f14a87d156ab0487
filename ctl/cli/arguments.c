/* ctl/cli/arguments.c: parses the command line with getopt_long(), and applies the options' rules.
 */
#include "ctl/cli/arguments.h"

#include "base/buffer.h"
#include "base/suggest.h"
#include "ctl/cli/selection.h"
#include "ctl/cli/text.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* getopt_long() returns an option's letter, or for one without, this plus its index. */
#define FIRST_LONG 256
/* What it returns for a word that is no option. */
#define OPERAND 1

static const struct command_option common_options[] = {
	{ "dir", 0, "DIR", "The daemon's directory, in place of $STATD_DIR or the usual one" },
	{ "json", 0, NULL, "Print JSON, for programs" },
	{ "help", 'h', NULL, "Show this help" },
	{ "version", 'V', NULL, "Show the version" },
	{ 0 },
};

static const struct option_rule common_rules[] = {
	RULE_ONLY_ONE("csv json"),
	{ "for", RULE_EXCLUDES, "over", "--for measures what is to come, and --over what is past" },
	{ "file", RULE_EXCLUDES, "dir for without no-zeros", "that is for a running daemon" },
	{ "since until step", RULE_EXCLUDES, "over for file", "each says which time is meant" },
	{ "run", RULE_NEEDS, "file", NULL },
	{ 0 },
};

static bool lacks(const struct command *command, const struct command_option *common)
{
	return command && ((command->no_dir && strcmp(common->name, "dir") == 0) ||
			   (command->no_json && strcmp(common->name, "json") == 0));
}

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
		if (!lacks(command, option) && index-- == 0)
			return option;
	return NULL;
}

bool option_repeats(const struct command_option *option)
{
	return option->value && strstr(option->value, "...");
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

/* A command's options, as getopt_long() takes them. */
struct getopt_tables {
	struct buffer letters, longs;
};

static int code_of(const struct command_option *option, size_t index)
{
	return option->letter ? option->letter : FIRST_LONG + (int)index;
}

static struct getopt_tables getopt_start(const struct command *command)
{
	struct getopt_tables tables = { 0 };
	const struct command_option *option;

	/* Operands come in their place, and a missing value gives ':' and no message. */
	buffer_add_text(&tables.letters, "-:");
	for (size_t i = 0; (option = command_option_at(command, i)); i++) {
		const struct option entry = { option->name,
					      option->value ? required_argument : no_argument, NULL,
					      code_of(option, i) };

		buffer_add(&tables.longs, &entry, sizeof(entry));
		if (option->letter)
			buffer_add_format(&tables.letters, "%c%s", option->letter,
					  option->value ? ":" : "");
	}
	buffer_add(&tables.longs, &(struct option){ 0 }, sizeof(struct option));
	optind = 0;
	return tables;
}

static int getopt_next(const struct getopt_tables *tables, int argc, char **argv)
{
	return getopt_long(argc, argv, tables->letters.data, (void *)tables->longs.data, NULL);
}

static void getopt_done(struct getopt_tables *tables)
{
	buffer_done(&tables->letters);
	buffer_done(&tables->longs);
}

/* A word that names a command may also be an option's value, as in "--app top get". It is the
 * command if that command's options lead up to it, or if one of them is wrong. */
static bool is_command_word(const struct command *command, int word, int argc, char **argv)
{
	struct getopt_tables tables = getopt_start(command);
	int code;

	do
		code = getopt_next(&tables, argc, argv);
	while (code != -1 && code != OPERAND && code != '?' && optind <= word);
	getopt_done(&tables);
	return code == '?' || (code == OPERAND && optind - 1 == word);
}

static int refuse_unknown(const struct invocation *invocation, const char *word)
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

/* The option that getopt_long() found in `word`, or NULL. It would also take "-app" for "-a pp",
 * and an abbreviation, whose meaning changes when an option is added. */
static const struct command_option *option_of(const struct command *command, int code,
					      const char *word)
{
	const struct command_option *option, *found = NULL;

	for (size_t i = 0; (option = command_option_at(command, i)); i++) {
		if (strcmp(option->name, word + 1) == 0)
			return NULL;
		if (code_of(option, i) == code &&
		    (word[1] != '-' || strcspn(word + 2, "=") == strlen(option->name)))
			found = option;
	}
	return found;
}

static int take_option(struct invocation *invocation, int code, const char *word)
{
	const struct command_option *option =
		option_of(invocation->command, code == '?' || code == ':' ? optopt : code, word);

	if (!option)
		return refuse_unknown(invocation, word);
	if (code == '?')
		return fail_usage(invocation, "--%s takes no value", option->name);
	if (option->value && (code == ':' || strcmp(optarg, "--") == 0))
		return fail_usage(invocation, "--%s needs a value: %.*s", option->name,
				  (int)strcspn(option->value, option_repeats(option) ? ",." : ""),
				  option->value);
	/* An empty value is a shell variable that was not set. In --dir, it would send "forget" to
	 * the usual daemon. */
	if (option->value && !*optarg)
		return fail_usage(invocation, "--%s is empty", option->name);
	for (size_t i = 0; i < invocation->n_given && !option_repeats(option); i++)
		if (invocation->given[i].option == option)
			return fail_usage(invocation, "--%s is given twice", option->name);
	invocation->given = must(reallocarray(invocation->given, invocation->n_given + 1,
					      sizeof(*invocation->given)));
	invocation->given[invocation->n_given++] =
		(struct given_option){ .option = option, .value = option->value ? optarg : "" };
	return 0;
}

/* The command's name comes out as the first argument. */
static int take_words(const struct command *const *commands, int argc, char **argv,
		      struct invocation *invocation)
{
	struct getopt_tables tables = getopt_start(invocation->command);
	int status = 0, code;

	for (int word = 1; status == 0 && (code = getopt_next(&tables, argc, argv)) != -1;
	     word = optind) {
		if (code != OPERAND) {
			status = take_option(invocation, code, argv[word]);
			continue;
		}
		invocation->args[invocation->n_args++] = optarg;
		if (!invocation->command ||
		    (invocation->command->args_are_program && invocation->n_args > 1))
			break;
	}
	getopt_done(&tables);
	while (optind < argc)
		invocation->args[invocation->n_args++] = argv[optind++];
	if (status || invocation->n_args == 0)
		return status;
	invocation->command = command_find(commands, invocation->args[0]);
	memmove(invocation->args, invocation->args + 1,
		(size_t)invocation->n_args-- * sizeof(*invocation->args));
	return invocation->command ? 0 : EXIT_USAGE;
}

/* Whether one item of a rule's list was given. */
static bool item_given(const struct invocation *invocation, const char *item)
{
	size_t length = strcspn(item, "=");

	for (size_t i = 0; i < invocation->n_given; i++) {
		const struct given_option *given = &invocation->given[i];

		if (strlen(given->option->name) == length &&
		    strncmp(given->option->name, item, length) == 0 &&
		    (!item[length] || strcasecmp(given->value, item + length + 1) == 0))
			return true;
	}
	return strcmp(item, "ARGUMENT") == 0 && invocation->n_args > 0;
}

/* The next item of a rule's list, to be freed, or NULL. */
static char *next_item(const char **list)
{
	const char *start = *list + strspn(*list, " ");

	*list = start + strcspn(start, " ");
	return *start ? must(strndup(start, (size_t)(*list - start))) : NULL;
}

static void add_item(char **text, const char *before, const char *item)
{
	if (strcmp(item, "ARGUMENT") == 0)
		text_append(text, "%san argument", before);
	else
		text_append(text, "%s--%s", before, item);
}

/* `option` is one of the rule's, and was given. */
static int apply_rule(const struct invocation *invocation, const struct option_rule *rule,
		      const char *option)
{
	bool needs = rule->relation == RULE_NEEDS, found = false;
	const char *list = rule->others, *before = needs ? " needs " : " does not go with ";
	char *text = NULL, *other;
	int status = 0;

	add_item(&text, "", option);
	while (!found && (other = next_item(&list))) {
		found = strcmp(other, option) != 0 && item_given(invocation, other);
		if (needs || found) {
			add_item(&text, before, other);
			before = " or ";
		}
		free(other);
	}
	if (found != needs)
		status = fail_usage(invocation, "%s%s%s", text, rule->why ? ": " : "",
				    rule->why ? rule->why : "");
	free(text);
	return status;
}

static int apply_rules(const struct invocation *invocation, const struct option_rule *rule)
{
	int status = 0;

	for (; rule && rule->options; rule++) {
		const char *list = rule->options;

		for (char *option; status == 0 && (option = next_item(&list)); free(option))
			if (item_given(invocation, option))
				status = apply_rule(invocation, rule, option);
	}
	return status;
}

static int check_usage(const struct invocation *invocation)
{
	const struct command *command = invocation->command;
	int status;

	if (invocation->n_args < command->min_args)
		return fail_usage(invocation, "%s needs %s", command->name,
				  command->usage + strspn(command->usage, "- "));
	if (invocation->n_args > command->max_args)
		return fail_usage(invocation, "%s has no use for '%s'", command->name,
				  invocation->args[command->max_args]);
	status = apply_rules(invocation, common_rules);
	return status ? status : apply_rules(invocation, command->rules);
}

int arguments_parse(const struct command *const *commands, int argc, char **argv,
		    struct invocation *invocation)
{
	int status;

	*invocation = (struct invocation){
		.args = must(calloc((size_t)argc + 1, sizeof(*invocation->args))),
	};
	for (int word = 1; word < argc && !invocation->command; word++) {
		const struct command *command = named(commands, argv[word]);

		if (command && is_command_word(command, word, argc, argv))
			invocation->command = command;
	}
	status = take_words(commands, argc, argv, invocation);
	invocation->dir = option_value(invocation, "dir");
	invocation->json = option_given(invocation, "json");
	if (status || !invocation->command || option_given(invocation, "help") ||
	    option_given(invocation, "version"))
		return status;
	return check_usage(invocation);
}

int invocation_check_read(const struct invocation *invocation)
{
	for (size_t i = 0; i < invocation->n_given; i++)
		if (!invocation->given[i].was_read)
			return fail_usage(invocation, "--%s had no effect here: leave it out",
					  invocation->given[i].option->name);
	return 0;
}

void invocation_done(struct invocation *invocation)
{
	free(invocation->args);
	free(invocation->given);
}
