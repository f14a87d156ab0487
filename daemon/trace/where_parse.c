/* daemon/trace/where_parse.c: parses the text of a condition. */
#include "base/units.h"
#include "daemon/trace/where_tree.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t\r\n"
#define WORD_STOPS BLANKS "()<>=!~&|\"'"
#define SHOWN_MAX 24

struct parser {
	const char *at;
	struct where *where;
	unsigned depth;
	char *why;
};

/* Longer spellings come first. */
static const struct comparison {
	const char *spelling;
	unsigned accepts;
	bool is_glob;
} comparisons[] = {
	{ "==", WHERE_EQUAL, false },
	{ "!=", WHERE_LESS | WHERE_GREATER | WHERE_UNLIKE, false },
	{ "<=", WHERE_LESS | WHERE_EQUAL, false },
	{ ">=", WHERE_GREATER | WHERE_EQUAL, false },
	{ "!~", WHERE_UNLIKE, true },
	{ "=", WHERE_EQUAL, false },
	{ "<", WHERE_LESS, false },
	{ ">", WHERE_GREATER, false },
	{ "~", WHERE_EQUAL, true },
};

static int expected(const struct parser *parser, const char *what)
{
	char shown[SHOWN_MAX];

	utf8_escape(shown, sizeof(shown), parser->at, strlen(parser->at));
	if (*shown)
		(void)snprintf(parser->why, WHERE_WHY_SIZE, "expected %s at \"%s\"", what, shown);
	else
		(void)snprintf(parser->why, WHERE_WHY_SIZE, "expected %s at the end", what);
	return -EINVAL;
}

static int too_much(const struct parser *parser, int limit, const char *what)
{
	(void)snprintf(parser->why, WHERE_WHY_SIZE, "has more than %d %s", limit, what);
	return -EINVAL;
}

static void advance(struct parser *parser, size_t length)
{
	parser->at += length;
	parser->at += strspn(parser->at, BLANKS);
}

static size_t word_length(const struct parser *parser)
{
	return strcspn(parser->at, WORD_STOPS);
}

static bool take_symbol(struct parser *parser, const char *symbol)
{
	if (strncmp(parser->at, symbol, strlen(symbol)) != 0)
		return false;
	advance(parser, strlen(symbol));
	return true;
}

static bool take_word(struct parser *parser, const char *word)
{
	if (word_length(parser) != strlen(word) || strncasecmp(parser->at, word, strlen(word)) != 0)
		return false;
	advance(parser, strlen(word));
	return true;
}

static int take_quoted(struct parser *parser, char **ret)
{
	char quote = *parser->at, *text = malloc(strlen(parser->at));
	size_t length = 0;

	if (!text)
		return -ENOMEM;
	*ret = text;
	for (parser->at++; *parser->at != quote; parser->at++) {
		if (!*parser->at)
			return expected(parser, "a closing quote");
		if (*parser->at == '\\' && (parser->at[1] == quote || parser->at[1] == '\\'))
			parser->at++;
		text[length++] = *parser->at;
	}
	text[length] = '\0';
	advance(parser, 1);
	return 0;
}

static bool parse_whole(const char *text, long double *ret)
{
	bool negative = *text == '-';
	const char *digits = text + negative;
	char *end;

	if (!isdigit((unsigned char)*digits))
		return false;
	errno = 0;
	*ret = (long double)strtoull(digits, &end, strncasecmp(digits, "0x", 2) == 0 ? 16 : 10);
	if (negative)
		*ret = -*ret;
	return errno == 0 && !*end;
}

/* "5m" is minutes, and "5M" mebibytes. */
static bool parse_quantity(const char *text, long double *ret)
{
	int64_t amount;
	double real;

	if (parse_whole(text, ret))
		return true;
	if (units_parse_number(text, NULL, &real) == 0) {
		*ret = real;
		return true;
	}
	if ((strchr(text, 'M') || units_parse_duration(text, &amount) < 0) &&
	    units_parse_size(text, &amount) < 0)
		return false;
	*ret = (long double)amount;
	return true;
}

static int take_operand(struct parser *parser, struct where_term *term)
{
	bool ordered = term->accepts != WHERE_EQUAL && !(term->accepts & WHERE_UNLIKE);
	size_t length = word_length(parser);

	if (!ordered && (*parser->at == '"' || *parser->at == '\''))
		return take_quoted(parser, &term->text);
	if (!ordered && !term->is_glob && take_word(parser, "null"))
		return 0;
	term->text = strndup(parser->at, length);
	if (!term->text)
		return -ENOMEM;
	term->is_number = length > 0 && !term->is_glob && parse_quantity(term->text, &term->number);
	if (ordered && !term->is_number)
		return expected(parser, "a number such as 4096, 0.5, 4KiB or 2ms");
	if (length == 0 ||
	    (!term->is_number && !term->is_glob && isdigit((unsigned char)*parser->at)))
		return expected(parser, "a number, or text in quotes");
	advance(parser, length);
	return 0;
}

static int add_node(struct where *where, enum where_operator operation, int left, int right)
{
	where->nodes[where->n_nodes] = (struct where_node){ .operation = operation,
							    .left = (uint8_t)left,
							    .right = (uint8_t)right };
	return (int)where->n_nodes++;
}

/* Each parse_ function returns the node that it has added last, or a negative errno. */
static int parse_comparison(struct parser *parser)
{
	struct where *where = parser->where;
	size_t length = word_length(parser), i = 0;
	const size_t n_comparisons = sizeof(comparisons) / sizeof(comparisons[0]);
	struct where_term *term;
	int r;

	if (length == 0 || isdigit((unsigned char)*parser->at))
		return expected(parser, "the name of a field");
	if (where->n_terms == WHERE_TERMS_MAX)
		return too_much(parser, WHERE_TERMS_MAX, "comparisons");
	term = &where->terms[where->n_terms++];
	term->name = strndup(parser->at, length);
	if (!term->name)
		return -ENOMEM;
	advance(parser, length);
	while (i < n_comparisons && !take_symbol(parser, comparisons[i].spelling))
		i++;
	if (i == n_comparisons)
		return expected(parser, "one of == != < <= > >= ~ !~");
	term->accepts = comparisons[i].accepts;
	term->is_glob = comparisons[i].is_glob;
	r = take_operand(parser, term);
	return r < 0 ? r : add_node(where, WHERE_TERM, (int)where->n_terms - 1, 0);
}

static int parse_or(struct parser *parser);

static int parse_group(struct parser *parser)
{
	int node;

	if (++parser->depth > WHERE_DEPTH_MAX)
		return too_much(parser, WHERE_DEPTH_MAX, "levels of parentheses");
	node = parse_or(parser);
	parser->depth--;
	return node < 0 || take_symbol(parser, ")") ? node
						    : expected(parser, "\"and\", \"or\" or \")\"");
}

static int parse_factor(struct parser *parser)
{
	bool negated = false;
	int node;

	while (take_symbol(parser, "!") || take_word(parser, "not"))
		negated = !negated;
	node = take_symbol(parser, "(") ? parse_group(parser) : parse_comparison(parser);
	if (node >= 0)
		parser->where->nodes[node].negated ^= negated;
	return node;
}

static int parse_and(struct parser *parser)
{
	int left = parse_factor(parser);

	while (left >= 0 && (take_symbol(parser, "&&") || take_word(parser, "and"))) {
		int right = parse_factor(parser);

		left = right < 0 ? right : add_node(parser->where, WHERE_AND, left, right);
	}
	return left;
}

static int parse_or(struct parser *parser)
{
	int left = parse_and(parser);

	while (left >= 0 && (take_symbol(parser, "||") || take_word(parser, "or"))) {
		int right = parse_and(parser);

		left = right < 0 ? right : add_node(parser->where, WHERE_OR, left, right);
	}
	return left;
}

int where_parse(const char *text, struct where **ret, char why[WHERE_WHY_SIZE])
{
	struct parser parser = { .at = text, .where = calloc(1, sizeof(struct where)), .why = why };
	int r;

	if (!parser.where)
		return -ENOMEM;
	advance(&parser, 0);
	r = parse_or(&parser);
	if (r >= 0 && *parser.at)
		r = expected(&parser, "\"and\" or \"or\"");
	if (r < 0) {
		where_free(parser.where);
		return r;
	}
	*ret = parser.where;
	return 0;
}

void where_free(struct where *where)
{
	for (size_t i = 0; where && i < where->n_terms; i++) {
		free(where->terms[i].name);
		free(where->terms[i].text);
	}
	free(where);
}
