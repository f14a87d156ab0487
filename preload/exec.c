/*
 * preload/exec.c: takes the library out of LD_PRELOAD for a child whose loader would trip over it.
 * This may run after vfork(), so the child's environment is built on the stack.
 */
#include "preload/loadable.h"
#include "preload/next.h"
#include "preload/record.h"

#include <alloca.h>
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#define VARIABLE "LD_PRELOAD="

typedef char *const *strings;
typedef void *ptr;

static bool is_preload(const char *variable)
{
	return strncmp(variable, VARIABLE, strlen(VARIABLE)) == 0;
}

/* The bytes that a copy of the environment needs, or 0 if it is to stay as it is. */
static size_t size_of_copy(const char *program, bool search, strings env)
{
	int saved_errno = errno, cancel_state;
	size_t text = 0, n = 0;
	char path[PATH_MAX];
	enum loadable fault;
	bool is_interpreter;

	for (; env && env[n]; n++)
		text += is_preload(env[n]) ? strlen(env[n]) + 1 : 0;
	if (!program || text == 0 || !record_begin())
		return 0;
	(void)pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	fault = loadable_check(program, search, path, &is_interpreter);
	record_end();
	(void)pthread_setcancelstate(cancel_state, NULL);
	errno = saved_errno;
	if (fault != UNLOADABLE_ARCHITECTURE && fault != UNLOADABLE_MUSL)
		return 0;
	return (n + 1) * sizeof(*env) + text;
}

/* Copies "LD_PRELOAD=a:b" without our library, and returns the end. */
static char *copy_other_libraries(char *out, const char *variable)
{
	const size_t ours = strlen(PRELOAD_LIBRARY);

	out = stpcpy(out, VARIABLE);
	for (const char *item = variable + strlen(VARIABLE); *item;) {
		size_t length = strcspn(item, ": "), step = length + (item[length] != '\0');

		if (length < ours || memcmp(item + length - ours, PRELOAD_LIBRARY, ours) != 0)
			out = mempcpy(out, item, step);
		item += step;
	}
	*out = '\0';
	return out + 1;
}

static strings copy_without_library(strings env, char **copy)
{
	size_t n = 0;
	char *text;

	while (env[n])
		n++;
	text = (char *)(copy + n + 1);
	for (size_t i = 0; i <= n; i++) {
		copy[i] = env[i] && is_preload(env[i]) ? text : env[i];
		if (copy[i] == text)
			text = copy_other_libraries(text, env[i]);
	}
	return copy;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): args has its own. */
#define START(name, search, params, args)                              \
	WRAP(int, name, params)                                        \
	{                                                              \
		size_t size = size_of_copy(file, search, env);         \
                                                                       \
		if (size > 0)                                          \
			env = copy_without_library(env, alloca(size)); \
		return NEXT(name) args;                                \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
START(execve, false, (const char *file, strings argv, strings env), (file, argv, env))
START(execvpe, true, (const char *file, strings argv, strings env), (file, argv, env))
START(posix_spawn, false,
      (ptr ret, const char *file, ptr actions, ptr attr, strings argv, strings env),
      (ret, file, actions, attr, argv, env))
START(posix_spawnp, true,
      (ptr ret, const char *file, ptr actions, ptr attr, strings argv, strings env),
      (ret, file, actions, attr, argv, env))
/* clang-format on */

/* The rest are made of those, as they are in libc. */

WRAP(int, execv, (const char *file, strings argv))
{
	return size_of_copy(file, false, environ) ? wrap_execve(file, argv, environ)
						  : NEXT(execv)(file, argv);
}

WRAP(int, execvp, (const char *file, strings argv))
{
	return size_of_copy(file, true, environ) ? wrap_execvpe(file, argv, environ)
						 : NEXT(execvp)(file, argv);
}

static size_t count_arguments(const char *first, va_list list)
{
	size_t n = 1;

	for (const char *argument = first; argument; argument = va_arg(list, char *))
		n++;
	return n;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define START_WITH_LIST(name, call)                                                \
	EXPORT int list_##name(const char *file, char *first, ...) __asm__(#name); \
	int list_##name(const char *file, char *first, ...)                        \
	{                                                                          \
		va_list list;                                                      \
		char **argv;                                                       \
		int result;                                                        \
                                                                                   \
		va_start(list, first);                                             \
		argv = alloca(count_arguments(first, list) * sizeof(*argv));       \
		va_end(list);                                                      \
		va_start(list, first);                                             \
		argv[0] = first;                                                   \
		for (size_t i = 0; argv[i]; i++)                                   \
			argv[i + 1] = va_arg(list, char *);                        \
		result = call;                                                     \
		va_end(list);                                                      \
		return result;                                                     \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

START_WITH_LIST(execl, wrap_execv(file, argv))
START_WITH_LIST(execlp, wrap_execvp(file, argv))
START_WITH_LIST(execle, wrap_execve(file, argv, va_arg(list, strings)))
