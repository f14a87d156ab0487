/* libclient/settings.c: reads the STATD_ variables. */
#include "libclient/settings.h"

#include "base/sys.h"
#include "libclient/error.h"
#include "shm/layout.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static const struct limit {
	const char *variable;
	size_t field;
	uint32_t least, usual, most;
} limits[] = {
	/* The registry has 2^17 indexes for series, and overflow series need some. */
	{ "STATD_MAX_SERIES", offsetof(struct settings, max_series), 1, 65536, 120000 },
	{ "STATD_MAX_THREADS", offsetof(struct settings, max_threads), 1, 65536, 1u << 22 },
	{ "STATD_MAX_BYTES", offsetof(struct settings, max_bytes), 512u << 10, 1u << 30,
	  SHM_SIZE_MAX },
	{ "STATD_MAX_DEAD", offsetof(struct settings, max_dead), 1, 4096, 1u << 24 },
};

static const char *variable(const char *name)
{
	const char *value = secure_getenv(name);

	return value && *value ? value : NULL;
}

bool settings_flag(const char *name)
{
	static const char *const off[] = { "0", "no", "off", "false" };
	const char *value = variable(name);

	for (size_t i = 0; value && i < sizeof(off) / sizeof(off[0]); i++)
		if (strcasecmp(value, off[i]) == 0)
			return false;
	return value != NULL;
}

bool settings_disabled(void)
{
	static enum {
		UNKNOWN,
		ENABLED,
		DISABLED
	} verdict;

	if (shm_load(&verdict) == UNKNOWN)
		shm_store(&verdict, settings_flag("STATD_DISABLE") ? DISABLED : ENABLED);
	return shm_load(&verdict) == DISABLED;
}

static uint32_t read_limit(struct settings *settings, const struct limit *limit)
{
	static const char suffixes[] = "KMG";
	const char *text = variable(limit->variable), *suffix;
	uint64_t number = 0;

	if (!text)
		return limit->usual;
	if (sys_parse(&text, &number) && *text && (suffix = strchr(suffixes, *text & ~0x20)) &&
	    *suffix && number <= UINT32_MAX) {
		number <<= 10 * (suffix - suffixes + 1);
		text++;
	}
	if (!*text && number >= limit->least && number <= limit->most)
		return (uint32_t)number;
	settings->faults++;
	(void)error_set(EINVAL, limit->variable, " is not a number in its range, and was ignored");
	return limit->usual;
}

static char *copy_of(struct arena *arena, const char *text)
{
	char *copy = text ? arena_take(arena, strlen(text) + 1) : NULL;

	if (copy)
		memory_copy(copy, text, strlen(text) + 1);
	return copy;
}

static const char *add_label(struct settings *settings, char *pair)
{
	char *equals = strchr(pair, '=');
	const char *fault;

	if (!equals)
		return "has no =";
	*equals = '\0';
	fault = shm_name_fault(pair);
	if (fault)
		return fault;
	if (strlen(equals + 1) > SHM_NAME_MAX)
		return "has a value longer than 255 bytes";
	if (settings->n_labels == sizeof(settings->labels) / sizeof(settings->labels[0]))
		return "is past the limit of 16";
	if (!shm_labels_insert(settings->labels, &settings->n_labels,
			       (struct shm_label){ pair, equals + 1 }))
		return "is given twice";
	return NULL;
}

static void read_labels(struct settings *settings, char *text)
{
	while (text) {
		char *pair = strsep(&text, ",");
		const char *fault;

		pair += strspn(pair, " ");
		fault = *pair ? add_label(settings, pair) : NULL;
		if (fault) {
			settings->faults++;
			(void)error_set(EINVAL, "STATD_LABELS: \"", pair, "\" ", fault,
					", and was ignored");
		}
	}
}

/* A child must find its parent's directory, even after a chdir(). */
static int make_absolute(struct shm_dir *dir)
{
	static struct arena inherited = { .fate = MEMORY_INHERITED };
	static char *first_directory;
	char *directory = shm_acquire(&first_directory);
	struct shm_dir relative = *dir;
	size_t length = 0;

	if (!directory) {
		directory = arena_take(&inherited, sizeof(dir->path));
		if (!directory || !getcwd(directory, sizeof(dir->path)))
			return 0;
		shm_release(&first_directory, directory);
	}
	sys_append(dir->path, sizeof(dir->path), &length, directory);
	sys_append(dir->path, sizeof(dir->path), &length, "/");
	sys_append(dir->path, sizeof(dir->path), &length, relative.path);
	return length < sizeof(dir->path) ? 0 : -ENAMETOOLONG;
}

int settings_read(struct settings *settings, struct arena *arena)
{
	for (size_t i = 0; i < sizeof(limits) / sizeof(limits[0]); i++)
		*(uint32_t *)((char *)settings + limits[i].field) =
			read_limit(settings, &limits[i]);
	settings->probes = settings_flag("STATD_PROBES");
	settings->report = copy_of(arena, variable("STATD_REPORT"));
	settings->app = copy_of(arena, variable("STATD_APP"));
	read_labels(settings, copy_of(arena, variable("STATD_LABELS")));
	if (shm_dir_find(NULL, &settings->dir) < 0 ||
	    (settings->dir.path[0] != '/' && make_absolute(&settings->dir) < 0))
		return error_set(ENAMETOOLONG, "STATD_DIR is longer than 1023 bytes");
	return 0;
}
