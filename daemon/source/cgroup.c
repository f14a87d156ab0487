/* daemon/source/cgroup.c: finds a process's cgroup under /sys/fs/cgroup, and reads its files. */
#include "daemon/source/cgroup.h"

#include "base/sys.h"
#include "daemon/core/file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <xxhash.h>

#define ROOT "/sys/fs/cgroup"

/* For each figure, the first of these that is there holds. */
static const struct cgroup_file {
	enum os_figure figure;
	bool is_version_1;
	const char *name, *key;
	uint64_t ns;
} files[] = {
	/* Since Linux 6.6. It includes the time that a parent's limit has cost. */
	{ OS_THROTTLED, false, "cpu.stat.local", "throttled_usec ", 1000 },
	{ OS_THROTTLED, false, "cpu.stat", "throttled_usec ", 1000 },
	{ OS_THROTTLED, true, "cpu.stat", "throttled_time ", 1 },
	/* The first line is that of "some". */
	{ OS_CPU_PRESSURE, false, "cpu.pressure", "total=", 1000 },
	{ OS_MEMORY_PRESSURE, false, "memory.pressure", "total=", 1000 },
	{ OS_IO_PRESSURE, false, "io.pressure", "total=", 1000 },
};

static bool lists_cpu(const char *controllers)
{
	for (const char *name = controllers;; name += strcspn(name, ",:") + 1) {
		size_t length = strcspn(name, ",:");

		if (length == strlen("cpu") && strncmp(name, "cpu", length) == 0)
			return true;
		if (name[length] != ',')
			return false;
	}
}

/* A line is "ID:CONTROLLERS:PATH", with no controllers for version 2. False if there is none. */
static bool find_cgroup(const char *cgroups, bool is_version_1, char dir[PATH_MAX])
{
	/* Beside version 1, version 2 is mounted apart. */
	const char *mount = is_version_1		      ? "/cpu"
			    : strncmp(cgroups, "0::", 3) == 0 ? ""
							      : "/unified";

	for (const char *at = strchr(cgroups, ':'); at; at = strchr(strchrnul(at, '\n'), ':')) {
		const char *path = strchr(at + 1, ':');

		if (!path || (is_version_1 ? !lists_cpu(at + 1) : path != at + 1))
			continue;
		path++;
		/* With "..", it lies outside our cgroup namespace. */
		return strncmp(path, "/..", 3) != 0 &&
		       snprintf(dir, PATH_MAX, ROOT "%s%.*s", mount, (int)strcspn(path, "\n"),
				path) < PATH_MAX;
	}
	return false;
}

static int open_cgroup(const char *cgroups, bool is_version_1)
{
	char dir[PATH_MAX];

	return find_cgroup(cgroups, is_version_1, dir) ? open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC)
						       : -1;
}

struct cgroup_ids cgroup_ids_of(const char *cgroups)
{
	struct cgroup_ids ids = { 0 };
	char dir[PATH_MAX];

	if (find_cgroup(cgroups, false, dir))
		ids.pressure = XXH3_64bits(dir, strlen(dir));
	/* The cpu controller is in one hierarchy only. */
	if (find_cgroup(cgroups, true, dir) || find_cgroup(cgroups, false, dir))
		ids.throttled = XXH3_64bits_withSeed(dir, strlen(dir), OS_THROTTLED);
	return ids;
}

void cgroup_read(const char *cgroups, struct os_figures *totals)
{
	int dirs[] = { open_cgroup(cgroups, false), open_cgroup(cgroups, true) };

	for (const struct cgroup_file *file = files; file < files + sizeof(files) / sizeof(*files);
	     file++) {
		int dir = dirs[file->is_version_1];
		const char *number;
		char text[1024];
		uint64_t value;

		if (dir < 0 || os_figure_is_known(totals, file->figure) ||
		    file_read_text(dir, file->name, text, sizeof(text)) < 0 ||
		    !(number = strstr(text, file->key)))
			continue;
		number += strlen(file->key);
		if (sys_parse(&number, &value))
			os_figure_set(totals, file->figure, value * file->ns);
	}
	file_close(&dirs[0]);
	file_close(&dirs[1]);
}
