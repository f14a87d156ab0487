/* ctl/cmd/dump.c: `statctl dump`, which reads the segments with no daemon. */
#include "base/sys.h"
#include "ctl/cli/selection.h"
#include "ctl/cli/text.h"
#include "ctl/client/connection.h"
#include "ctl/client/row.h"
#include "ctl/client/segment.h"
#include "ctl/cmd/commands.h"
#include "ctl/render/figures.h"
#include "ctl/render/owner.h"
#include "ctl/render/shares.h"
#include "ctl/run/health.h"
#include "proto/dir.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct dump {
	const struct invocation *invocation;
	const json_t *selection;
	json_t *segments, *rows, *states, *problems;
	size_t forbidden; /* Other users' files. */
};

static void add_problem(struct dump *dump, const char *path, const char *why)
{
	(void)json_array_append_new(
		dump->problems,
		json_pack("{s:o, s:o}", "what", row_json_text(path), "why", row_json_text(why)));
}

static json_t *user_name(uid_t uid)
{
	const struct passwd *account = getpwuid(uid);

	return account ? row_json_text(account->pw_name) : json_sprintf("%u", (unsigned)uid);
}

static bool is_selected(const struct dump *dump, const json_t *segment)
{
	static const char *const keys[] = { "app", "pid" };

	for (size_t i = 0; i < sizeof(keys) / sizeof(*keys); i++) {
		const json_t *wanted = json_object_get(dump->selection, keys[i]);

		if (wanted && !json_equal(wanted, json_object_get(segment, keys[i])))
			return false;
	}
	return true;
}

/* Moves a list of the segment to the dump's, and says in each row whose it is. */
static void move_rows(const struct dump *dump, json_t *segment, const char *key, json_t *to)
{
	const struct invocation *invocation = dump->invocation;
	json_t *row;
	size_t i;

	json_array_foreach(json_object_get(segment, key), i, row) {
		json_t *owned;

		if (!row_matches(row, invocation->args, (size_t)invocation->n_args))
			continue;
		owned = json_pack("{s:O, s:O, s:O}", "app", json_object_get(segment, "app"), "user",
				  json_object_get(segment, "user"), "pid",
				  json_object_get(segment, "pid"));
		(void)json_object_update(owned, row);
		(void)json_array_append_new(to, owned);
	}
	(void)json_object_del(segment, key);
}

static void add_segment(struct dump *dump, const char *path, int fd, const struct stat *info)
{
	char why[SHM_WHY_SIZE];
	json_t *segment;

	if (segment_read(fd, &segment, why) < 0) {
		add_problem(dump, path, why);
		return;
	}
	if (is_selected(dump, segment)) {
		(void)json_object_set_new(segment, "user", user_name(info->st_uid));
		(void)json_object_set_new(segment, "file", row_json_text(path));
		(void)json_object_set_new(segment, "bytes",
					  json_integer((json_int_t)info->st_blocks * 512));
		move_rows(dump, segment, "rows", dump->rows);
		move_rows(dump, segment, "states", dump->states);
		(void)json_array_append(dump->segments, segment);
	}
	json_decref(segment);
}

/* In clients/, anyone may have left a FIFO or a symlink. */
static void read_file(struct dump *dump, const char *path, bool named)
{
	int fd =
		open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC | (named ? 0 : O_NOFOLLOW));
	struct stat info;

	if (fd < 0) {
		if (!named && errno == EACCES)
			dump->forbidden++;
		else if (named || errno != ENOENT) /* Else a daemon has just finished with it. */
			add_problem(dump, path,
				    errno == ELOOP && !named ? "it is a symlink" : strerror(errno));
		return;
	}
	if (fstat(fd, &info) < 0 || !S_ISREG(info.st_mode))
		add_problem(dump, path, "it is not a regular file");
	else
		add_segment(dump, path, fd, &info);
	(void)close(fd);
}

static int is_finished(const struct dirent *entry)
{
	return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
	       strncmp(entry->d_name, SHM_UNFINISHED_PREFIX, strlen(SHM_UNFINISHED_PREFIX)) != 0;
}

static bool daemon_is_running(const char *dir)
{
	char *path = text_format("%s/" SHM_LOCK, dir);
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	bool running = fd >= 0 && sys_is_locked(fd);

	if (fd >= 0)
		(void)close(fd);
	free(path);
	return running;
}

static int read_directory(struct dump *dump)
{
	char why[CONNECTION_WHY_SIZE], *clients;
	struct dirent **entries;
	struct shm_dir dir;
	int n;

	if (connection_find_dir(dump->invocation->dir, &dir, why) < 0)
		return fail("%s", why);
	clients = text_format("%s/" SHM_CLIENTS, dir.path);
	n = scandir(clients, &entries, is_finished, alphasort);
	if (n < 0)
		notice("cannot read %s: %m\n%s", clients,
		       errno == EACCES ? "run as root, or name a segment with --file"
				       : "name the directory with --dir, or a segment with --file");
	for (int i = 0; i < n; i++) {
		char *path = text_format("%s/%s", clients, entries[i]->d_name);

		read_file(dump, path, false);
		free(path);
		free(entries[i]);
	}
	if (n >= 0)
		free(entries);
	if (n == 0)
		notice("there are no segments in %s", clients);
	if (daemon_is_running(dir.path))
		notice("a daemon is running, and has taken most writes: 'statctl get' has the "
		       "totals");
	free(clients);
	return n < 0 ? EXIT_FAILURE : 0;
}

static char *segment_remarks(const json_t *segment)
{
	char *drops = health_drops(json_object_get(segment, "dropped")), *text = NULL;
	json_t *pause;
	size_t i;

	if (drops)
		text_append(&text, "dropped %s", drops);
	json_array_foreach(json_object_get(segment, "open_pauses"), i, pause)
		text_append(&text, "%sinside %s", text ? "; " : "", row_text(pause, "name"));
	free(drops);
	return text;
}

static const char *fate(const json_t *segment)
{
	if (json_is_true(json_object_get(segment, "alive")))
		return "running";
	return json_is_null(json_object_get(segment, "ended")) ? "died" : "exited";
}

static void print_segments(const json_t *segments)
{
	struct grid *grid = grid_new(GRID_ALIGNED);
	json_t *segment;
	size_t i;

	json_array_foreach(segments, i, segment) {
		char *remarks = segment_remarks(segment);

		grid_row(grid);
		grid_member(grid, segment, "app", "APP", FIGURE_TEXT, NULL);
		grid_member(grid, segment, "user", "USER", FIGURE_TEXT, NULL);
		grid_member(grid, segment, "pid", "PID", FIGURE_ID, NULL);
		grid_text(grid_under(grid, NULL, "PROCESS", GRID_LEFT), fate(segment));
		grid_member(grid, segment, "bytes", "SIZE", FIGURE_VALUE, "bytes");
		grid_text(grid_under(grid, NULL, "FILE", GRID_LEFT),
			  basename(row_text(segment, "file")));
		grid_remark(grid, remarks);
		free(remarks);
	}
	grid_print(grid, stdout);
	grid_free(grid);
}

static void print_last_states(const json_t *threads)
{
	struct grid *grid = grid_new(GRID_ALIGNED);
	json_t *current = json_array(), *thread;
	unsigned columns;
	size_t i;

	json_array_foreach(threads, i, thread)
		if (*row_text(thread, "state") && strcmp(row_text(thread, "state"), "other") != 0)
			(void)json_array_append(current, thread);
	columns = owner_columns(grid, current);
	grid_column(grid, "LAST STATE", GRID_LEFT);
	json_array_foreach(current, i, thread) {
		grid_row(grid);
		owner_cells(grid, columns, thread);
		grid_text(grid, row_text(thread, "state"));
	}
	(void)fputs(grid_rows(grid) ? "\n" : "", stdout);
	grid_print(grid, stdout);
	grid_free(grid);
	json_decref(current);
}

static void print_tables(const struct dump *dump)
{
	json_t *horizons = json_pack("[s]", "total"), *problem;
	size_t i;

	print_segments(dump->segments);
	(void)fputs(json_array_size(dump->rows) ? "\n" : "", stdout);
	figures_print_rows(stdout, dump->rows, &(struct figures_view){ .horizons = horizons });
	(void)fputs(json_array_size(dump->states) ? "\n" : "", stdout);
	shares_print_list(stdout, dump->states, horizons);
	print_last_states(dump->states);
	json_array_foreach(dump->problems, i, problem) {
		char *path = text_safe(row_text(problem, "what"));

		notice("skipped %s: %s", path, row_text(problem, "why"));
		free(path);
	}
	json_decref(horizons);
}

static int by_name(const json_t *a, const json_t *b, const void *unused)
{
	(void)unused;
	return strcmp(row_text(a, "name"), row_text(b, "name"));
}

static int read_and_print(struct dump *dump, const json_t *result)
{
	const struct invocation *invocation = dump->invocation;
	bool named = option_given(invocation, "file");
	size_t position = 0;
	const char *path;

	shm_reader_catch_sigbus();
	while ((path = option_next(invocation, "file", &position)))
		read_file(dump, path, true);
	if (!named && read_directory(dump) != 0)
		return EXIT_FAILURE;
	rows_sort(dump->rows, by_name, NULL);
	owner_sort(dump->rows);
	owner_sort(dump->segments);
	owner_sort(dump->states);
	if (invocation->json)
		reply_print_json(stdout, result);
	else
		print_tables(dump);
	if (dump->forbidden > 0)
		notice("skipped %zu file%s of other users", dump->forbidden,
		       text_plural((double)dump->forbidden));
	return named && json_array_size(dump->problems) > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run_dump(const struct invocation *invocation)
{
	struct dump dump = { .invocation = invocation };
	json_t *selection, *result;
	int status = selection_request(invocation, "get", &selection);

	if (status)
		return status;
	dump.selection = selection;
	result = json_pack("{s:b, s:o, s:o, s:o, s:o}", "ok", true, "segments",
			   dump.segments = json_array(), "rows", dump.rows = json_array(), "states",
			   dump.states = json_array(), "problems", dump.problems = json_array());
	status = read_and_print(&dump, result);
	json_decref(result);
	json_decref(selection);
	return status;
}

static const struct command_option options[] = {
	{ "file", 'f', "FILE", "Read this segment, such as a copy of one; may be repeated" },
	{ 0 },
};

const struct command command_dump = {
	.name = "dump",
	.usage = "[PATTERN...]",
	.summary = "Read the clients' segments with no daemon",
	.description = "For a post-mortem: reads each file in the directory's clients/, and "
		       "changes nothing. It shows each process, whether it is running, has exited "
		       "or has died, its totals and open timers, and the state that each thread "
		       "was last in. A file that is no sound segment is named and skipped.\n"
		       "A segment holds only the writes that no daemon has taken yet. If none ever "
		       "ran, that is all of them.\n",
	.examples = "statctl dump\n"
		    "# One app's collector, for a program to read\n"
		    "statctl dump gc --app db --json\n",
	.options = options,
	.selection = SELECT_MATCH | SELECT_APP | SELECT_PID,
	.max_args = ARGS_ANY,
	.run = run_dump,
};
