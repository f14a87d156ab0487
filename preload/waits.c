/* preload/waits.c: the calls in which a thread can block, and the state that each one is. */
#include "preload/next.h"
#include "preload/record.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): args has its own. */
#define WAIT_IF(condition, kind, type, name, params, args) \
	WRAP(type, name, params)                           \
	{                                                  \
		struct wait wait;                          \
		type result;                               \
                                                           \
		if (!(condition))                          \
			return NEXT(name) args;            \
		wait = wait_begin(WAIT_##kind);            \
		result = NEXT(name) args;                  \
		wait_end(wait);                            \
		return result;                             \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

#define WAIT(...) WAIT_IF(true, __VA_ARGS__)

/* What is only passed on needs no type of its own. */
typedef void *ptr;

/*
 * stdio calls read() and write() inside libc, where no wrapper sees them. So its own functions
 * count as waits whenever the buffer cannot serve them. The check takes no lock; a race can only
 * misplace some time.
 */
static inline bool must_read(const FILE *file, size_t size)
{
	return file && (uintptr_t)file->_IO_read_end - (uintptr_t)file->_IO_read_ptr < size;
}

static inline bool must_write(const FILE *file, size_t size)
{
	return file && (uintptr_t)file->_IO_write_ptr + size > (uintptr_t)file->_IO_write_end;
}

static inline bool must_flush(const FILE *file)
{
	return !file || file->_IO_write_ptr != file->_IO_write_base;
}

/* clang-format off */
WAIT(CONDITION, int, pthread_cond_wait, (ptr c, ptr m), (c, m))
WAIT(CONDITION, int, pthread_cond_timedwait, (ptr c, ptr m, ptr t), (c, m, t))
WAIT(CONDITION, int, pthread_cond_clockwait, (ptr c, ptr m, clockid_t id, ptr t), (c, m, id, t))
WAIT(CONDITION, int, cnd_wait, (ptr c, ptr m), (c, m))
WAIT(CONDITION, int, cnd_timedwait, (ptr c, ptr m, ptr t), (c, m, t))

WAIT(SEMAPHORE, int, sem_wait, (ptr s), (s))
WAIT(SEMAPHORE, int, sem_timedwait, (ptr s, ptr t), (s, t))
WAIT(SEMAPHORE, int, sem_clockwait, (ptr s, clockid_t id, ptr t), (s, id, t))
WAIT(SEMAPHORE, int, semop, (int id, ptr ops, size_t n), (id, ops, n))
WAIT(SEMAPHORE, int, semtimedop, (int id, ptr ops, size_t n, ptr t), (id, ops, n, t))

WAIT_IF(!(how & LOCK_UN), FILE_LOCK, int, flock, (int fd, int how), (fd, how))
WAIT_IF(how == F_LOCK, FILE_LOCK, int, lockf, (int fd, int how, __off_t n), (fd, how, n))
WAIT_IF(how == F_LOCK, FILE_LOCK, int, lockf64, (int fd, int how, off64_t n), (fd, how, n))

WAIT(JOIN, int, pthread_join, (pthread_t id, ptr ret), (id, ret))
WAIT(JOIN, int, pthread_timedjoin_np, (pthread_t id, ptr ret, ptr t), (id, ret, t))
WAIT(JOIN, int, pthread_clockjoin_np, (pthread_t id, ptr ret, clockid_t c, ptr t), (id, ret, c, t))
WAIT(JOIN, int, thrd_join, (pthread_t id, ptr ret), (id, ret))
WAIT(JOIN, int, pthread_barrier_wait, (ptr b), (b))
WAIT(JOIN, pid_t, wait, (ptr status), (status))
WAIT(JOIN, pid_t, waitpid, (pid_t pid, ptr status, int how), (pid, status, how))
WAIT(JOIN, int, waitid, (int kind, id_t id, ptr info, int how), (kind, id, info, how))
WAIT(JOIN, pid_t, wait3, (ptr status, int how, ptr use), (status, how, use))
WAIT(JOIN, pid_t, wait4, (pid_t pid, ptr status, int how, ptr use), (pid, status, how, use))
WAIT(JOIN, int, system, (ptr command), (command))
WAIT(JOIN, int, pclose, (ptr file), (file))

WAIT(POLL, int, poll, (ptr fds, nfds_t n, int ms), (fds, n, ms))
WAIT(POLL, int, __poll_chk, (ptr fds, nfds_t n, int ms, size_t room), (fds, n, ms, room))
WAIT(POLL, int, ppoll, (ptr fds, nfds_t n, ptr t, ptr mask), (fds, n, t, mask))
WAIT(POLL, int, __ppoll_chk, (ptr fds, nfds_t n, ptr t, ptr mask, size_t room),
     (fds, n, t, mask, room))
WAIT(POLL, int, select, (int n, ptr r, ptr w, ptr e, ptr t), (n, r, w, e, t))
WAIT(POLL, int, pselect, (int n, ptr r, ptr w, ptr e, ptr t, ptr mask), (n, r, w, e, t, mask))
WAIT(POLL, int, epoll_wait, (int fd, ptr events, int n, int ms), (fd, events, n, ms))
WAIT(POLL, int, epoll_pwait, (int fd, ptr events, int n, int ms, ptr mask),
     (fd, events, n, ms, mask))
WAIT(POLL, int, epoll_pwait2, (int fd, ptr events, int n, ptr t, ptr mask),
     (fd, events, n, t, mask))

WAIT(SLEEP, unsigned, sleep, (unsigned seconds), (seconds))
WAIT(SLEEP, int, usleep, (unsigned us), (us))
WAIT(SLEEP, int, nanosleep, (ptr t, ptr left), (t, left))
WAIT(SLEEP, int, clock_nanosleep, (clockid_t id, int how, ptr t, ptr left), (id, how, t, left))
WAIT(SLEEP, int, thrd_sleep, (ptr t, ptr left), (t, left))

WAIT(SIGNAL, int, pause, (void), ())
WAIT(SIGNAL, int, sigsuspend, (ptr mask), (mask))
WAIT(SIGNAL, int, sigwait, (ptr set, ptr ret), (set, ret))
WAIT(SIGNAL, int, sigwaitinfo, (ptr set, ptr info), (set, info))
WAIT(SIGNAL, int, sigtimedwait, (ptr set, ptr info, ptr t), (set, info, t))

WAIT(OPEN, int, __open_2, (ptr path, int how), (path, how))
WAIT(OPEN, int, __open64_2, (ptr path, int how), (path, how))
WAIT(OPEN, int, __openat_2, (int dir, ptr path, int how), (dir, path, how))
WAIT(OPEN, int, __openat64_2, (int dir, ptr path, int how), (dir, path, how))
WAIT(OPEN, int, creat, (ptr path, mode_t mode), (path, mode))
WAIT(OPEN, int, creat64, (ptr path, mode_t mode), (path, mode))
WAIT(OPEN, ptr, fopen, (ptr path, ptr how), (path, how))
WAIT(OPEN, ptr, fopen64, (ptr path, ptr how), (path, how))

WAIT(READ, ssize_t, read, (int fd, ptr p, size_t n), (fd, p, n))
WAIT(READ, ssize_t, __read_chk, (int fd, ptr p, size_t n, size_t room), (fd, p, n, room))
WAIT(READ, ssize_t, readv, (int fd, ptr v, int n), (fd, v, n))
WAIT(READ, ssize_t, pread, (int fd, ptr p, size_t n, __off_t at), (fd, p, n, at))
WAIT(READ, ssize_t, pread64, (int fd, ptr p, size_t n, off64_t at), (fd, p, n, at))
WAIT(READ, ssize_t, __pread_chk, (int fd, ptr p, size_t n, __off_t at, size_t room),
     (fd, p, n, at, room))
WAIT(READ, ssize_t, __pread64_chk, (int fd, ptr p, size_t n, off64_t at, size_t room),
     (fd, p, n, at, room))
WAIT(READ, ssize_t, preadv, (int fd, ptr v, int n, __off_t at), (fd, v, n, at))
WAIT(READ, ssize_t, preadv64, (int fd, ptr v, int n, off64_t at), (fd, v, n, at))
WAIT(READ, ssize_t, preadv2, (int fd, ptr v, int n, __off_t at, int how), (fd, v, n, at, how))
WAIT(READ, ssize_t, preadv64v2, (int fd, ptr v, int n, off64_t at, int how), (fd, v, n, at, how))
WAIT(READ, ssize_t, recv, (int fd, ptr p, size_t n, int how), (fd, p, n, how))
WAIT(READ, ssize_t, __recv_chk, (int fd, ptr p, size_t n, size_t room, int how),
     (fd, p, n, room, how))
WAIT(READ, ssize_t, recvfrom, (int fd, ptr p, size_t n, int how, ptr from, ptr size),
     (fd, p, n, how, from, size))
WAIT(READ, ssize_t, __recvfrom_chk,
     (int fd, ptr p, size_t n, size_t room, int how, ptr from, ptr size),
     (fd, p, n, room, how, from, size))
WAIT(READ, ssize_t, recvmsg, (int fd, ptr m, int how), (fd, m, how))
WAIT(READ, int, recvmmsg, (int fd, ptr m, unsigned n, int how, ptr t), (fd, m, n, how, t))
WAIT(READ, int, accept, (int fd, ptr from, ptr size), (fd, from, size))
WAIT(READ, int, accept4, (int fd, ptr from, ptr size, int how), (fd, from, size, how))
WAIT(READ, int, eventfd_read, (int fd, ptr ret), (fd, ret))
WAIT(READ, ssize_t, msgrcv, (int id, ptr p, size_t n, long type, int how), (id, p, n, type, how))
WAIT(READ, ssize_t, mq_receive, (int fd, ptr p, size_t n, ptr rank), (fd, p, n, rank))
WAIT(READ, ssize_t, mq_timedreceive, (int fd, ptr p, size_t n, ptr rank, ptr t),
     (fd, p, n, rank, t))

WAIT(READ, int, __uflow, (FILE *f), (f))
WAIT_IF(must_read(f, 1), READ, int, getc, (FILE *f), (f))
WAIT_IF(must_read(f, 1), READ, int, fgetc, (FILE *f), (f))
WAIT_IF(must_read(stdin, 1), READ, int, getchar, (void), ())
WAIT_IF(must_read(f, 1), READ, ptr, fgets, (ptr p, int n, FILE *f), (p, n, f))
WAIT_IF(must_read(f, 1), READ, ptr, fgets_unlocked, (ptr p, int n, FILE *f), (p, n, f))
WAIT_IF(must_read(f, 1), READ, ptr, __fgets_chk, (ptr p, size_t room, int n, FILE *f),
	(p, room, n, f))
WAIT_IF(must_read(f, 1), READ, ptr, __fgets_unlocked_chk, (ptr p, size_t room, int n, FILE *f),
	(p, room, n, f))
WAIT_IF(must_read(f, 1), READ, ssize_t, getline, (ptr p, ptr n, FILE *f), (p, n, f))
WAIT_IF(must_read(f, 1), READ, ssize_t, getdelim, (ptr p, ptr n, int end, FILE *f), (p, n, end, f))
WAIT_IF(must_read(f, 1), READ, ssize_t, __getdelim, (ptr p, ptr n, int end, FILE *f),
	(p, n, end, f))
WAIT_IF(must_read(f, size * n), READ, size_t, fread, (ptr p, size_t size, size_t n, FILE *f),
	(p, size, n, f))
WAIT_IF(must_read(f, size * n), READ, size_t, fread_unlocked,
	(ptr p, size_t size, size_t n, FILE *f), (p, size, n, f))
WAIT_IF(must_read(f, size * n), READ, size_t, __fread_chk,
	(ptr p, size_t room, size_t size, size_t n, FILE *f), (p, room, size, n, f))
WAIT_IF(must_read(f, size * n), READ, size_t, __fread_unlocked_chk,
	(ptr p, size_t room, size_t size, size_t n, FILE *f), (p, room, size, n, f))

WAIT(WRITE, ssize_t, write, (int fd, ptr p, size_t n), (fd, p, n))
WAIT(WRITE, ssize_t, writev, (int fd, ptr v, int n), (fd, v, n))
WAIT(WRITE, ssize_t, pwrite, (int fd, ptr p, size_t n, __off_t at), (fd, p, n, at))
WAIT(WRITE, ssize_t, pwrite64, (int fd, ptr p, size_t n, off64_t at), (fd, p, n, at))
WAIT(WRITE, ssize_t, pwritev, (int fd, ptr v, int n, __off_t at), (fd, v, n, at))
WAIT(WRITE, ssize_t, pwritev64, (int fd, ptr v, int n, off64_t at), (fd, v, n, at))
WAIT(WRITE, ssize_t, pwritev2, (int fd, ptr v, int n, __off_t at, int how), (fd, v, n, at, how))
WAIT(WRITE, ssize_t, pwritev64v2, (int fd, ptr v, int n, off64_t at, int how), (fd, v, n, at, how))
WAIT(WRITE, ssize_t, send, (int fd, ptr p, size_t n, int how), (fd, p, n, how))
WAIT(WRITE, ssize_t, sendto, (int fd, ptr p, size_t n, int how, ptr to, socklen_t size),
     (fd, p, n, how, to, size))
WAIT(WRITE, ssize_t, sendmsg, (int fd, ptr m, int how), (fd, m, how))
WAIT(WRITE, int, sendmmsg, (int fd, ptr m, unsigned n, int how), (fd, m, n, how))
WAIT(WRITE, ssize_t, sendfile, (int to, int from, ptr at, size_t n), (to, from, at, n))
WAIT(WRITE, ssize_t, sendfile64, (int to, int from, ptr at, size_t n), (to, from, at, n))
WAIT(WRITE, ssize_t, splice, (int from, ptr in, int to, ptr out, size_t n, unsigned how),
     (from, in, to, out, n, how))
WAIT(WRITE, ssize_t, copy_file_range, (int from, ptr in, int to, ptr out, size_t n, unsigned how),
     (from, in, to, out, n, how))
WAIT(WRITE, int, msgsnd, (int id, ptr p, size_t n, int how), (id, p, n, how))
WAIT(WRITE, int, mq_send, (int fd, ptr p, size_t n, unsigned rank), (fd, p, n, rank))
WAIT(WRITE, int, mq_timedsend, (int fd, ptr p, size_t n, unsigned rank, ptr t),
     (fd, p, n, rank, t))
WAIT(WRITE, int, connect, (int fd, ptr to, socklen_t size), (fd, to, size))
WAIT(WRITE, int, fsync, (int fd), (fd))
WAIT(WRITE, int, fdatasync, (int fd), (fd))
WAIT(WRITE, int, syncfs, (int fd), (fd))
WAIT(WRITE, int, msync, (ptr p, size_t n, int how), (p, n, how))

WAIT_IF(must_flush(f), WRITE, int, fflush, (FILE *f), (f))
WAIT_IF(must_flush(f), WRITE, int, fflush_unlocked, (FILE *f), (f))
WAIT_IF(must_write(f, size * n), WRITE, size_t, fwrite, (ptr p, size_t size, size_t n, FILE *f),
	(p, size, n, f))
WAIT_IF(must_write(f, size * n), WRITE, size_t, fwrite_unlocked,
	(ptr p, size_t size, size_t n, FILE *f), (p, size, n, f))
/* clang-format on */

/* The mode is there only if the flags say so. */
#define OPEN(name, params, ...)                                                                    \
	WRAP(int, name, params)                                                                    \
	{                                                                                          \
		struct wait wait;                                                                  \
		va_list list;                                                                      \
		mode_t mode;                                                                       \
		int fd;                                                                            \
                                                                                                   \
		va_start(list, how);                                                               \
		mode = how & O_CREAT || (how & O_TMPFILE) == O_TMPFILE ? va_arg(list, mode_t) : 0; \
		va_end(list);                                                                      \
		wait = wait_begin(WAIT_OPEN);                                                      \
		fd = NEXT(name)(__VA_ARGS__, how, mode);                                           \
		wait_end(wait);                                                                    \
		return fd;                                                                         \
	}

OPEN(open, (ptr path, int how, ...), path)
OPEN(open64, (ptr path, int how, ...), path)
OPEN(openat, (int dir, ptr path, int how, ...), dir, path)
OPEN(openat64, (int dir, ptr path, int how, ...), dir, path)

/* Like libc's, it takes a third argument whatever the caller gave. */
#define FCNTL(name)                                                 \
	WRAP(int, name, (int fd, int command, ...))                 \
	{                                                           \
		struct wait wait = { 0 };                           \
		va_list list;                                       \
		ptr argument;                                       \
		int result;                                         \
                                                                    \
		va_start(list, command);                            \
		argument = va_arg(list, ptr);                       \
		va_end(list);                                       \
		if (command == F_SETLKW || command == F_OFD_SETLKW) \
			wait = wait_begin(WAIT_FILE_LOCK);          \
		result = NEXT(name)(fd, command, argument);         \
		wait_end(wait);                                     \
		return result;                                      \
	}

FCNTL(fcntl)
FCNTL(fcntl64)

static bool is_futex_wait(long number, long operation)
{
	int command = (int)operation & FUTEX_CMD_MASK;

	return number == SYS_futex &&
	       (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || command == FUTEX_LOCK_PI);
}

/* Not so a call that only probes for a feature, and is meant to fail. */
static bool sets_filter(unsigned operation, unsigned flags, long filter)
{
	return (operation == SECCOMP_SET_MODE_STRICT && flags == 0) ||
	       (operation == SECCOMP_SET_MODE_FILTER && filter != 0);
}

/* Rust, GLib and C++ futures build their waits on this. Like libc's, it takes six arguments
 * whatever the caller gave. */
WRAP(long, syscall, (long number, ...))
{
	struct wait wait = { 0 };
	va_list list;
	long a[6], result;

	va_start(list, number);
	for (int i = 0; i < 6; i++)
		a[i] = va_arg(list, long);
	va_end(list);
	if (number == SYS_seccomp && sets_filter((unsigned)a[0], (unsigned)a[1], a[2]))
		record_stop_for_seccomp();
	if (is_futex_wait(number, a[1]))
		wait = wait_begin(WAIT_FUTEX);
	result = NEXT(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
	wait_end(wait);
	return result;
}

/* A handler that jumps out of a wait, as a shell's does, leaves its wrapper unfinished. */
#define JUMP(name)                                \
	WRAP(void, name, (ptr target, int value)) \
	{                                         \
		wait_abandon();                   \
		NEXT(name)(target, value);        \
	}

JUMP(longjmp)
JUMP(_longjmp)
JUMP(siglongjmp)
JUMP(__longjmp_chk)
