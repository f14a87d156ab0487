/* base/sys.c: makes system calls without libc's wrappers, and reads what the kernel says in files.
 */
#include "base/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define FIRST_TIME_NAMESPACE 0xeffffffau /* The kernel's PROC_TIME_INIT_INO. */
#define NS_PER_SECOND 1000000000

static long result(long r)
{
	return r < 0 ? -errno : r;
}

int sys_open(int dir, const char *path, int flags, mode_t mode)
{
	return (int)result(syscall(SYS_openat, dir, path, flags | O_CLOEXEC | O_LARGEFILE, mode));
}

void sys_close(int fd)
{
	(void)syscall(SYS_close, fd);
}

ssize_t sys_read(int fd, void *buffer, size_t size)
{
	return result(syscall(SYS_read, fd, buffer, size));
}

ssize_t sys_write(int fd, const void *buffer, size_t size)
{
	return result(syscall(SYS_write, fd, buffer, size));
}

ssize_t sys_write_at(int fd, const void *buffer, size_t size, uint32_t offset)
{
	return lseek(fd, offset, SEEK_SET) < 0 ? -errno : sys_write(fd, buffer, size);
}

ssize_t sys_read_file(int dir, const char *path, char *buffer, size_t size)
{
	int fd = sys_open(dir, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
	ssize_t length;

	buffer[0] = '\0';
	if (fd < 0)
		return fd;
	length = sys_read(fd, buffer, size - 1);
	sys_close(fd);
	if (length >= 0)
		buffer[length] = '\0';
	return length;
}

int sys_lock(int fd)
{
	struct flock lock = { .l_type = F_WRLCK };

	return (int)result(fcntl(fd, F_OFD_SETLK, &lock));
}

bool sys_is_locked(int fd)
{
	/* Asking as a reader ignores read locks, which anyone who can read the file could take. */
	struct flock lock = { .l_type = F_RDLCK };

	return fcntl(fd, F_OFD_GETLK, &lock) < 0 || lock.l_type != F_UNLCK;
}

void *sys_map(size_t size, int flags, int fd, uint32_t offset)
{
	return sys_map_at(NULL, size, flags, fd, offset);
}

void *sys_map_at(void *address, size_t size, int flags, int fd, uint32_t offset)
{
#ifdef SYS_mmap2
	long r =
		syscall(SYS_mmap2, address, size, PROT_READ | PROT_WRITE, flags, fd, offset / 4096);
#else
	long r = syscall(SYS_mmap, address, size, PROT_READ | PROT_WRITE, flags, fd, (off_t)offset);
#endif

	return r == -1 ? NULL : (void *)r;
}

void *sys_map_again(void *shared, size_t size)
{
	return sys_map_grow(shared, 0, size);
}

void *sys_map_grow(void *memory, size_t size, size_t new_size)
{
	long r = syscall(SYS_mremap, memory, size, new_size, MREMAP_MAYMOVE);

	return r == -1 ? NULL : (void *)r;
}

void sys_unlock_memory(void *address, size_t size)
{
	(void)syscall(SYS_munlock, address, size);
}

void sys_unmap(void *address, size_t size)
{
	(void)syscall(SYS_munmap, address, size);
}

int sys_advise(void *address, size_t size, int advice)
{
	return (int)result(syscall(SYS_madvise, address, size, advice));
}

void sys_nap(void)
{
	const long millisecond[2] = { 0, 1000000 };
	int saved = errno, never = 0;

	(void)syscall(SYS_futex, &never, FUTEX_WAIT_PRIVATE, 0, millisecond, NULL, 0);
	errno = saved;
}

uint64_t sys_clock(clockid_t clock)
{
	struct timespec now = { 0 };

	(void)clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

bool sys_clock_offset(int64_t *ret)
{
	struct stat own, children;
	uint64_t seconds, ns;
	const char *p;
	char text[128];
	bool negative;

	*ret = 0;
	/* This fails on a kernel with no time namespaces, or with no /proc. */
	if (stat("/proc/self/ns/time", &own) < 0)
		return stat("/proc/self/ns", &own) == 0;
	if (own.st_ino == FIRST_TIME_NAMESPACE)
		return true;
	/* The file describes the children's namespace, which differs after unshare(). */
	if (stat("/proc/self/ns/time_for_children", &children) < 0 ||
	    own.st_ino != children.st_ino ||
	    sys_read_file(AT_FDCWD, "/proc/self/timens_offsets", text, sizeof(text)) < 0 ||
	    strncmp(text, "monotonic", strlen("monotonic")) != 0)
		return false;
	p = text + strcspn(text, "-0123456789");
	negative = *p == '-';
	p += negative;
	if (!sys_parse(&p, &seconds) || !sys_parse(&p, &ns))
		return false;
	*ret = (int64_t)((negative ? -seconds : seconds) * NS_PER_SECOND + ns);
	return true;
}

int sys_clock_is_counter(void)
{
	char name[32];
	ssize_t r = sys_read_file(
		AT_FDCWD, "/sys/devices/system/clocksource/clocksource0/current_clocksource", name,
		sizeof(name));

	return r < 0 ? (int)r
		     : strcmp(name, "tsc\n") == 0 || strcmp(name, "arch_sys_counter\n") == 0;
}

uint64_t sys_boot(void)
{
	char id[64];

	if (sys_read_file(AT_FDCWD, "/proc/sys/kernel/random/boot_id", id, sizeof(id)) <= 0)
		return 0;
	return sys_hash(SYS_HASH_START, id);
}

bool sys_parse(const char **text, uint64_t *ret)
{
	const char *p = *text + strspn(*text, " \t");
	uint64_t number = 0;

	if (*p < '0' || *p > '9')
		return false;
	for (; *p >= '0' && *p <= '9'; p++)
		if (__builtin_mul_overflow(number, 10u, &number) ||
		    __builtin_add_overflow(number, (unsigned)(*p - '0'), &number))
			return false;
	*text = p;
	*ret = number;
	return true;
}

void sys_append(char *buffer, size_t size, size_t *length, const char *text)
{
	while (*text && *length + 1 < size)
		buffer[(*length)++] = *text++;
	if (*length < size)
		buffer[*length] = '\0';
	if (*text)
		*length = size;
}

void sys_append_number(char *buffer, size_t size, size_t *length, uint64_t number, unsigned base)
{
	char digits[24], *p = digits + sizeof(digits);

	*--p = '\0';
	do
		*--p = "0123456789abcdef"[number % base];
	while (number /= base);
	sys_append(buffer, size, length, p);
}

uint64_t sys_hash(uint64_t hash, const char *text)
{
	do
		hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
	while (*text++);
	return hash;
}
