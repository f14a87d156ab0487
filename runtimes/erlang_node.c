/* runtimes/erlang_node.c: finds a node's cookie, connects as a hidden node, and calls functions. */
#include "runtimes/erlang_node.h"

#include "base/memory.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PATIENCE_MS 5000

static char *cookie_from_arguments(const struct target *target)
{
	static const char flag[] = "\0-setcookie";
	struct buffer line = { 0 };
	const char *at;
	char *cookie;

	(void)target_read(target, "cmdline", &line);
	at = memmem(line.data, line.size, flag, sizeof(flag));
	cookie = at ? must(strdup(at + sizeof(flag))) : NULL;
	buffer_done(&line);
	return cookie;
}

static char *cookie_from_file(const struct target *target, const char *variable, const char *rest)
{
	char *folder = target_getenv(target, variable), *cookie = NULL;
	struct buffer path = { 0 }, text = { 0 };

	buffer_add_format(&path, "%s%s/.erlang.cookie", folder ?: "", rest);
	if (folder && *folder == '/' && target_read(target, path.data, &text))
		cookie = must(strndup(text.data, strcspn(text.data, "\r\n")));
	buffer_done(&path);
	buffer_done(&text);
	free(folder);
	return cookie;
}

/* Ours if we are given one; else where the node itself found it. To be freed. */
static char *find_cookie(const struct target *target)
{
	const char *given = getenv("ERLANG_COOKIE");

	if (given && *given)
		return must(strdup(given));
	return cookie_from_arguments(target) ?: cookie_from_file(target, "HOME", "")
	       ?: cookie_from_file(target, "XDG_CONFIG_HOME", "/erlang") ?: cookie_from_file(target, "HOME", "/.config/erlang");
}

/* The node is on this host, and takes only a name of its own kind: with a dot in the host or not.
 */
static int connect_to(struct erlang_node *node, const char *name, const char *cookie)
{
	char alive[EI_MAXALIVELEN], self[MAXNODELEN + 1], own_name[32],
		own_host[HOST_NAME_MAX + 1] = "";
	struct in_addr loopback = { htonl(INADDR_LOOPBACK) };
	const char *at = strchrnul(name, '@');

	(void)gethostname(own_host, sizeof(own_host) - 1);
	own_host[strcspn(own_host, ".")] = '\0';
	(void)snprintf(alive, sizeof(alive), "%.*s", (int)(at - name), name);
	(void)snprintf(own_name, sizeof(own_name), "statctl_%d", getpid());
	(void)snprintf(self, sizeof(self), "%s@%s", own_name, *at ? at + 1 : own_host);
	if (ei_connect_xinit(&node->self, strchr(self, '@') + 1, own_name, self, &loopback, cookie,
			     1) < 0)
		return target_fail(node->target, "the node's name or its cookie is too long");
	node->fd = ei_xconnect_tmo(&node->self, &loopback, alive, PATIENCE_MS);
	/* It may listen only on the address that its name has. */
	if (node->fd < 0 && *at && erl_errno != EIO)
		node->fd = ei_connect_tmo(&node->self, (char *)name, PATIENCE_MS);
	if (node->fd < 0)
		return target_fail(
			node->target,
			"cannot connect to the node %s; check its name with 'epmd -names', and "
			"give its cookie in ERLANG_COOKIE if that is not in its ~/.erlang.cookie",
			name);
	return 0;
}

int erlang_node_open(struct erlang_node *node, struct target *target, const char *name)
{
	char *cookie = find_cookie(target);
	int r;

	*node = (struct erlang_node){ .target = target, .fd = -1 };
	if (ei_init() != 0 || ei_x_new(&node->answer) < 0)
		(void)must(NULL);
	r = cookie ? connect_to(node, name, cookie)
		   : target_fail(target, "cannot find the node's cookie; give it in ERLANG_COOKIE");
	free(cookie);
	return r;
}

void erlang_node_close(struct erlang_node *node)
{
	if (node->fd >= 0)
		(void)ei_close_connection(node->fd);
	(void)ei_x_free(&node->answer);
}

/* The answer comes as {rex, Value}, of which the value is kept. */
static int receive(struct erlang_node *node)
{
	erlang_msg message;
	int r, at = 0, version, arity;

	do {
		node->answer.index = 0;
		r = ei_rpc_from(&node->self, node->fd, PATIENCE_MS, &message, &node->answer);
	} while (r == ERL_TICK);
	node->is_awaiting = r == ERL_TIMEOUT;
	if (node->is_awaiting) {
		(void)target_fail(node->target, "the node did not answer within %d s",
				  PATIENCE_MS / 1000);
		return ERLANG_LATE;
	}
	if (r != ERL_MSG || ei_decode_version(node->answer.buff, &at, &version) < 0 ||
	    ei_decode_tuple_header(node->answer.buff, &at, &arity) < 0 || arity != 2 ||
	    ei_skip_term(node->answer.buff, &at) < 0)
		return target_fail(node->target, "the connection to the node was lost");
	node->answer.index -= at;
	memmove(node->answer.buff, node->answer.buff + at, (size_t)node->answer.index);
	return 0;
}

/* Frees `arguments`, which is a list that lacks its end. */
static int call(struct erlang_node *node, const char *module, const char *function,
		ei_x_buff *arguments)
{
	int r = 0;

	(void)ei_x_encode_empty_list(arguments);
	if (!node->is_awaiting)
		r = ei_rpc_to(&node->self, node->fd, (char *)module, (char *)function,
			      arguments->buff, arguments->index);
	(void)ei_x_free(arguments);
	return r < 0 ? target_fail(node->target, "the connection to the node was lost")
		     : receive(node);
}

static ei_x_buff arguments_new(int n)
{
	ei_x_buff arguments;

	if (ei_x_new(&arguments) < 0 || ei_x_encode_list_header(&arguments, n) < 0)
		(void)must(NULL);
	return arguments;
}

int erlang_node_call(struct erlang_node *node, const char *module, const char *function,
		     const char *atom)
{
	ei_x_buff arguments = arguments_new(1);

	(void)ei_x_encode_atom(&arguments, atom);
	return call(node, module, function, &arguments);
}

/* Finds X in the answer {Tag, X, ...}. */
static int find_value(struct erlang_node *node, const char *tag, int *ret)
{
	char atom[MAXATOMLEN];
	int arity;

	*ret = 0;
	if (ei_decode_tuple_header(node->answer.buff, ret, &arity) < 0 || arity < 2 ||
	    ei_decode_atom(node->answer.buff, ret, atom) < 0 || strcmp(atom, tag) != 0)
		return target_fail(node->target, "the node could not evaluate what it was asked");
	return 0;
}

/* Calls the function on X of the answer {ok, X, ...}, and with `n` of 2 on an empty list too. */
static int pass_on(struct erlang_node *node, const char *module, const char *function, int n)
{
	ei_x_buff arguments;
	int start, end;

	if (find_value(node, "ok", &start) < 0)
		return -1;
	end = start;
	(void)ei_skip_term(node->answer.buff, &end);
	arguments = arguments_new(n);
	(void)ei_x_append_buf(&arguments, node->answer.buff + start, end - start);
	if (n == 2)
		(void)ei_x_encode_empty_list(&arguments);
	return call(node, module, function, &arguments);
}

int erlang_node_eval(struct erlang_node *node, const char *text, int *ret)
{
	ei_x_buff arguments;

	if (node->is_awaiting && receive(node) < 0)
		return -1;
	arguments = arguments_new(1);
	(void)ei_x_encode_string(&arguments, text);
	if (call(node, "erl_scan", "string", &arguments) < 0 ||
	    pass_on(node, "erl_parse", "parse_exprs", 1) < 0 ||
	    pass_on(node, "erl_eval", "exprs", 2) < 0)
		return -1;
	return find_value(node, "value", ret);
}
