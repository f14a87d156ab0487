/*
 * base/sys.h: system calls for code that runs inside other people's programs.
 *
 * libc's wrappers for these are cancellation points, or are commonly interposed by allocators and
 * tracers that may themselves write metrics. Each returns a negative errno on failure.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

int sys_open(int dir, const char *path, int flags, mode_t mode); /* Adds O_CLOEXEC. */
void sys_close(int fd);
ssize_t sys_read(int fd, void *buffer, size_t size);
ssize_t sys_write(int fd, const void *buffer, size_t size);
ssize_t sys_write_at(int fd, const void *buffer, size_t size, uint32_t offset);
/* Reads the start of a file, and adds a NUL. Never waits for a FIFO. */
ssize_t sys_read_file(int dir, const char *path, char *buffer, size_t size);
/* Takes, or only tests for, an OFD write lock on a whole file. An error counts as locked. */
int sys_lock(int fd);
bool sys_is_locked(int fd);

/* These four return NULL on failure, and leave errno set. */
void *sys_map(size_t size, int flags, int fd, uint32_t offset); /* Readable and writable. */
void *sys_map_at(void *address, size_t size, int flags, int fd, uint32_t offset);
void *sys_map_again(void *shared, size_t size); /* The same file from there on, at a new address. */
void *sys_map_grow(void *memory, size_t size, size_t new_size); /* It may move. */
void sys_unlock_memory(void *address, size_t size);
void sys_unmap(void *address, size_t size);
int sys_advise(void *address, size_t size, int advice);

void sys_nap(void); /* For a millisecond. Leaves errno alone. */
uint64_t sys_clock(clockid_t clock);
/* This process's time namespace's offset of CLOCK_MONOTONIC. False if it cannot be known. */
bool sys_clock_offset(int64_t *ret);
/* 1 if the kernel keeps its own time by the CPU's counter, 0 if not, or a negative errno. */
int sys_clock_is_counter(void);
uint64_t sys_boot(void); /* A hash of the boot ID, or 0. */

/* Reads a decimal number after any blanks, and moves *text past it. */
bool sys_parse(const char **text, uint64_t *ret);
/* Appends to a string of *length bytes in a buffer of `size`. *length reaches size if it is cut. */
void sys_append(char *buffer, size_t size, size_t *length, const char *text);
void sys_append_number(char *buffer, size_t size, size_t *length, uint64_t number, unsigned base);

/* FNV-1a, with the NUL. */
#define SYS_HASH_START UINT64_C(0xcbf29ce484222325)
uint64_t sys_hash(uint64_t hash, const char *text);
