/* ctl/run/preload.c: finds the preload library, and refuses a program that cannot load it. */
#include "ctl/run/preload.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

/* make gives both. */
#ifndef PRELOAD_DIR
#define PRELOAD_DIR "/usr/lib/statd"
#define PRELOAD_FROM_BINDIR "../lib/statd"
#endif

#define LIBRARY_NAME "libstatd-preload.so"
#define DEFAULT_PATH "/bin:/usr/bin"
#define SCRIPT_HEAD 256 /* What the kernel reads of a "#!" line, */
#define SCRIPT_DEPTH 5	/* and how many of them it follows. */

extern const ElfW(Ehdr) __ehdr_start; /* Our own header, from the linker. */

union head {
	ElfW(Ehdr) elf;
	char text[SCRIPT_HEAD + 1];
};

__attribute__((format(printf, 4, 5))) static int refuse(int error, char *message, size_t size,
							const char *format, ...)
{
	va_list args;

	va_start(args, format);
	(void)vsnprintf(message, size, format, args);
	va_end(args);
	return -error;
}

static bool is_executable(const char *path)
{
	struct stat st;

	return stat(path, &st) == 0 && S_ISREG(st.st_mode) && access(path, X_OK) == 0;
}

static bool find_program(const char *name, char path[PATH_MAX])
{
	const char *dirs = getenv("PATH");

	if (strchr(name, '/'))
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
static const char *privilege_fault(const char *path)
{
	struct statvfs mount;
	struct stat st;

	if (stat(path, &st) < 0 || (statvfs(path, &mount) == 0 && mount.f_flag & ST_NOSUID))
		return NULL;
	if (st.st_mode & S_ISUID && st.st_uid != getuid())
		return "is setuid, so the dynamic loader will not preload into it; run it as its "
		       "owner, or run a copy";
	if (st.st_mode & S_ISGID && st.st_mode & S_IXGRP && st.st_gid != getgid())
		return "is setgid, so the dynamic loader will not preload into it; run it with "
		       "its group, or run a copy";
	if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
		return "has file capabilities, so the dynamic loader will not preload into it; "
		       "run it as root, or run a copy";
	return NULL;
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

static const char *interpreter_fault(int fd, const ElfW(Phdr) * interpreter)
{
	char path[PATH_MAX] = "";
	size_t size = interpreter->p_filesz < PATH_MAX ? interpreter->p_filesz : PATH_MAX - 1;

	if (pread(fd, path, size, (off_t)interpreter->p_offset) > 0 && strstr(path, "/ld-musl-"))
		return "is built for musl, and the preload library needs glibc";
	return NULL;
}

static const char *elf_fault(int fd, const ElfW(Ehdr) * elf)
{
	bool is_loader = false;

	if (elf->e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS] ||
	    elf->e_machine != __ehdr_start.e_machine)
		return "is built for another architecture than the preload library";
	for (size_t i = 0; i < elf->e_phnum; i++) {
		ElfW(Phdr) segment;

		if (pread(fd, &segment, sizeof(segment),
			  (off_t)(elf->e_phoff + i * sizeof(segment))) != sizeof(segment))
			return NULL;
		if (segment.p_type == PT_INTERP)
			return interpreter_fault(fd, &segment);
		if (segment.p_type == PT_DYNAMIC)
			is_loader = has_soname(fd, &segment);
	}
	return is_loader ? NULL
			 : "is statically linked, so no library can be preloaded into it; use a "
			   "dynamically linked build, or link it with libstatclient";
}

/* Returns what is wrong with the file, or NULL. For a script, puts its interpreter in `path`. */
static const char *file_fault(char path[PATH_MAX], bool *ret_script)
{
	int fd = is_executable(path) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	const char *fault = NULL;
	union head head = { 0 };
	ssize_t size = fd < 0 ? 0 : read(fd, head.text, SCRIPT_HEAD);

	*ret_script = size > 2 && memcmp(head.text, "#!", 2) == 0;
	if (*ret_script) {
		const char *name = head.text + 2 + strspn(head.text + 2, " \t");

		(void)snprintf(path, PATH_MAX, "%.*s", (int)strcspn(name, " \t\n"), name);
	} else {
		fault = privilege_fault(path);
		if (!fault && size >= (ssize_t)sizeof(head.elf) &&
		    memcmp(head.text, ELFMAG, SELFMAG) == 0)
			fault = elf_fault(fd, &head.elf);
	}
	if (fd >= 0)
		(void)close(fd);
	return fault;
}

static int check_program(const char *program, char *message, size_t size)
{
	char path[PATH_MAX];
	bool script = find_program(program, path);

	for (int depth = 0; script && depth <= SCRIPT_DEPTH; depth++) {
		const char *fault = file_fault(path, &script);

		if (fault && depth > 0)
			return refuse(ENOEXEC, message, size, "%s, which runs %s, %s", path,
				      program, fault);
		if (fault)
			return refuse(ENOEXEC, message, size, "%s %s", path, fault);
	}
	return 0;
}

/* Beside statctl first, so that a build tree or a moved prefix uses its own library. */
static bool find_library(char library[PATH_MAX])
{
	static const char *const places[] = { "../preload/.libs", PRELOAD_FROM_BINDIR };
	char self[PATH_MAX] = "", path[2 * PATH_MAX];
	char *slash =
		readlink("/proc/self/exe", self, PATH_MAX - 1) > 0 ? strrchr(self, '/') : NULL;

	for (size_t i = 0; slash && i < sizeof(places) / sizeof(places[0]); i++) {
		(void)snprintf(path, sizeof(path), "%.*s/%s/" LIBRARY_NAME, (int)(slash - self),
			       self, places[i]);
		if (realpath(path, library))
			return true;
	}
	return realpath(PRELOAD_DIR "/" LIBRARY_NAME, library) != NULL;
}

int preload_prepare(const char *program, char **ret, char *message, size_t message_size)
{
	const char *given = getenv("STATD_PRELOAD"), *others = getenv("LD_PRELOAD");
	char library[PATH_MAX], *value;
	int r = check_program(program, message, message_size);

	if (r < 0)
		return r;
	if (given && *given) {
		if (!realpath(given, library))
			return refuse(errno, message, message_size,
				      "cannot find %s, which STATD_PRELOAD names: %m", given);
	} else if (!find_library(library)) {
		return refuse(ENOENT, message, message_size,
			      "cannot find " PRELOAD_DIR "/" LIBRARY_NAME
			      "; install it, or give its path in STATD_PRELOAD");
	}
	if (strpbrk(library, " :"))
		return refuse(EINVAL, message, message_size,
			      "LD_PRELOAD cannot hold the space or colon in %s; copy the library "
			      "elsewhere, and give that path in STATD_PRELOAD",
			      library);

	/* Ours goes first, so that it sees the calls to an allocator that is preloaded too. */
	if (asprintf(&value, "%s%s%s", library, others && *others ? ":" : "",
		     others ? others : "") < 0)
		return refuse(ENOMEM, message, message_size, "out of memory");
	*ret = value;
	return 0;
}
