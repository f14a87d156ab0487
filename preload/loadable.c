/* preload/loadable.c: reads a program's file to tell whether the preload library can go into it. */
#include "preload/loadable.h"

#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#define DEFAULT_PATH "/bin:/usr/bin"
#define SCRIPT_HEAD 256 /* What the kernel reads of a "#!" line, */
#define SCRIPT_DEPTH 5	/* and how many of them it follows. */

extern const ElfW(Ehdr) __ehdr_start; /* Our own header, from the linker. */

union file_head {
	ElfW(Ehdr) elf;
	char text[SCRIPT_HEAD + 1];
};

static bool is_executable(const char *path)
{
	struct stat st;

	return stat(path, &st) == 0 && S_ISREG(st.st_mode) && access(path, X_OK) == 0;
}

static bool find_program(const char *name, bool search, char path[PATH_MAX])
{
	const char *dirs = getenv("PATH");

	if (!search || strchr(name, '/'))
		return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX && is_executable(path);
	for (const char *dir = dirs ? dirs : DEFAULT_PATH;; dir++) {
		int length = (int)strcspn(dir, ":");
		int size =
			snprintf(path, PATH_MAX, "%.*s%s%s", length, dir, length ? "/" : "", name);

		if (size < PATH_MAX && is_executable(path))
			return true;
		dir += length;
		if (!*dir)
			return false;
	}
}

/* The loader ignores LD_PRELOAD only if the exec changes who the process is: root can measure a
 * program that is setuid root. */
static enum loadable check_privileges(const char *path)
{
	struct statvfs mount;
	struct stat st;

	if (stat(path, &st) < 0 || (statvfs(path, &mount) == 0 && mount.f_flag & ST_NOSUID))
		return LOADABLE;
	if (st.st_mode & S_ISUID && st.st_uid != getuid())
		return UNLOADABLE_SETUID;
	if (st.st_mode & S_ISGID && st.st_mode & S_IXGRP && st.st_gid != getgid())
		return UNLOADABLE_SETGID;
	if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
		return UNLOADABLE_CAPABILITIES;
	return LOADABLE;
}

/* The loader itself has no interpreter either, but can run a program. It has a soname, which a
 * static PIE lacks. */
static bool has_soname(int fd, const ElfW(Phdr) * dynamic)
{
	ElfW(Dyn) entry;

	for (size_t at = 0; at < dynamic->p_filesz; at += sizeof(entry)) {
		if (pread(fd, &entry, sizeof(entry), (off_t)(dynamic->p_offset + at)) !=
			    sizeof(entry) ||
		    entry.d_tag == DT_NULL)
			break;
		if (entry.d_tag == DT_SONAME)
			return true;
	}
	return false;
}

static enum loadable check_interpreter(int fd, const ElfW(Phdr) * interpreter)
{
	char path[PATH_MAX] = "";
	size_t size = interpreter->p_filesz < PATH_MAX ? interpreter->p_filesz : PATH_MAX - 1;

	if (pread(fd, path, size, (off_t)interpreter->p_offset) > 0 && strstr(path, "/ld-musl-"))
		return UNLOADABLE_MUSL;
	return LOADABLE;
}

static enum loadable check_elf(int fd, const ElfW(Ehdr) * elf)
{
	bool is_loader = false;

	if (elf->e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS] ||
	    elf->e_machine != __ehdr_start.e_machine)
		return UNLOADABLE_ARCHITECTURE;
	for (size_t i = 0; i < elf->e_phnum; i++) {
		ElfW(Phdr) segment;

		if (pread(fd, &segment, sizeof(segment),
			  (off_t)(elf->e_phoff + i * sizeof(segment))) != sizeof(segment))
			return LOADABLE;
		if (segment.p_type == PT_INTERP)
			return check_interpreter(fd, &segment);
		if (segment.p_type == PT_DYNAMIC)
			is_loader = has_soname(fd, &segment);
	}
	return is_loader ? LOADABLE : UNLOADABLE_STATIC;
}

/* For a script, puts its interpreter in `path`. */
static enum loadable check_file(char path[PATH_MAX], bool *ret_script)
{
	int fd = is_executable(path) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	enum loadable fault = LOADABLE;
	union file_head head = { 0 };
	ssize_t size = fd < 0 ? 0 : read(fd, head.text, SCRIPT_HEAD);

	*ret_script = size > 2 && memcmp(head.text, "#!", 2) == 0;
	if (*ret_script) {
		const char *name = head.text + 2 + strspn(head.text + 2, " \t");

		(void)snprintf(path, PATH_MAX, "%.*s", (int)strcspn(name, " \t\n"), name);
	} else {
		fault = check_privileges(path);
		if (!fault && size >= (ssize_t)sizeof(head.elf) &&
		    memcmp(head.text, ELFMAG, SELFMAG) == 0)
			fault = check_elf(fd, &head.elf);
	}
	if (fd >= 0)
		(void)close(fd);
	return fault;
}

enum loadable loadable_check(const char *program, bool search, char path[PATH_MAX],
			     bool *ret_is_interpreter)
{
	bool script = find_program(program, search, path);
	enum loadable fault = LOADABLE;

	for (int depth = 0; script && !fault && depth <= SCRIPT_DEPTH; depth++) {
		fault = check_file(path, &script);
		*ret_is_interpreter = depth > 0;
	}
	return fault;
}
