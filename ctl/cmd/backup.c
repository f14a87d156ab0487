/* ctl/cmd/backup.c: saves the copy that the daemon makes of its state and its history. */
#include "ctl/cli/text.h"
#include "ctl/client/ask.h"
#include "ctl/cmd/commands.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/* The daemon is silent while it makes the copy. */
#define PATIENCE (3600 * INT64_C(1000000000))

static int ask_size(struct connection *connection, uint64_t *ret)
{
	json_t *request = json_pack("{s:s}", "op", "backup"), *accepted = NULL, *ready = NULL;
	int status = ask_on(connection, request, &accepted);

	connection_set_patience(connection, PATIENCE);
	if (!status)
		status = ask_status(connection, connection_receive(connection, request, &ready));
	*ret = (uint64_t)json_integer_value(json_object_get(ready, "size"));
	json_decref(ready);
	json_decref(accepted);
	json_decref(request);
	return status;
}

static int receive(const struct invocation *invocation, FILE *out)
{
	struct connection *connection = NULL;
	uint64_t left = 0;
	int status = ask_open(invocation, &connection);

	if (!status)
		status = ask_size(connection, &left);
	while (!status && left > 0 && !ferror(out)) {
		const char *bytes = "";
		size_t size = 0;

		status = ask_status(connection, connection_peek(connection, 1, &bytes, &size));
		size = (size_t)MIN(size, left);
		(void)fwrite(bytes, 1, size, out);
		connection_skip(connection, size);
		left -= size;
	}
	connection_close(connection);
	return status;
}

/* An earlier backup of that name stays until the new one is whole, and on the disk. */
static int save(const struct invocation *invocation, const char *path, char *temporary)
{
	int status, fd = mkstemp(temporary);
	FILE *out = fd < 0 ? NULL : fdopen(fd, "w");

	if (!out)
		return fail("cannot write %s: %s", path, strerror(errno));
	status = receive(invocation, out);
	if (!status &&
	    (ferror(out) || fflush(out) != 0 || fsync(fd) < 0 || rename(temporary, path) < 0))
		status = fail("cannot write %s: %s", path, strerror(errno));
	(void)fclose(out);
	if (status)
		(void)unlink(temporary);
	return status;
}

static int run_backup(const struct invocation *invocation)
{
	const char *path = invocation->args[0];
	struct stat st;
	char *temporary;
	int status;

	if (strcmp(path, "-") == 0)
		return isatty(STDOUT_FILENO)
			       ? fail_usage(invocation, "a backup is not text; name a file")
			       : receive(invocation, stdout);
	if (stat(path, &st) == 0 && !S_ISREG(st.st_mode))
		return fail_usage(invocation, "%s is not a regular file; use - for standard output",
				  path);
	temporary = text_format("%s.XXXXXX", path);
	status = save(invocation, path, temporary);
	free(temporary);
	return status;
}

const struct command command_backup = {
	.name = "backup",
	.usage = "FILE",
	.summary = "Save the daemon's figures and history to a file",
	.description =
		"Makes a consistent copy of all figures, settings and history while the daemon "
		"runs, and saves it as FILE, or with - writes it to standard output. Only a user "
		"who sees every user's figures may do so.\n"
		"To restore it, stop statd, copy FILE over statd.db in its state directory, and "
		"start statd.\n",
	.examples = "statctl backup statd.backup\n",
	.no_json = true,
	.min_args = 1,
	.max_args = 1,
	.run = run_backup,
};
