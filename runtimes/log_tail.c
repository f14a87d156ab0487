/*
 * runtimes/log_tail.c: reads a file as it grows, across rotation and truncation.
 *
 * A log's files are NAME and those beside it that add only a number or a date, such as NAME.3,
 * NAME-20310517 and Java 8's NAME.3.current; if NAME is a link, also those of the file that it
 * leads to. They are read in the order of their last change.
 */
#include "runtimes/log_tail.h"

#include "base/memory.h"
#include "base/units.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

#define HASHED_SIZE 512
#define LINKS_MAX 8
/* How much is read before its events are recorded. */
#define BATCH_SIZE (INT64_C(4) * 1024 * 1024)

struct log_file {
	int fd; /* -1 if there is none. */
	uint64_t inode;
	int64_t size, changed_ns, born_ns;
};

struct log_tail {
	struct log_tail_options options;
	struct log_file file;
	struct log_position position;
	int64_t read_ns; /* When it last came to the end, by CLOCK_MONOTONIC. */
	int error;	 /* Why NAME could not be opened, unless it is missing. */
	char block[65536];
};

static const struct log_file no_file = { .fd = -1 };

struct log_tail *log_tail_new(struct log_tail_options options)
{
	struct log_tail *tail = must(calloc(1, sizeof(*tail)));

	tail->options = options;
	tail->file = no_file;
	tail->read_ns = clock_ns(CLOCK_MONOTONIC);
	return tail;
}

static void replace(struct log_file *file, struct log_file other)
{
	if (file->fd >= 0)
		(void)close(file->fd);
	*file = other;
}

void log_tail_free(struct log_tail *tail)
{
	if (tail)
		replace(&tail->file, no_file);
	free(tail);
}

bool log_tail_has_file(const struct log_tail *tail)
{
	return tail->file.fd >= 0;
}

static int64_t timestamp_ns(struct statx_timestamp time)
{
	return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

static bool examine(struct log_file *file)
{
	struct statx info;

	if (statx(file->fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &info) < 0 ||
	    !S_ISREG(info.stx_mode))
		return false;
	file->inode = info.stx_ino;
	file->size = (int64_t)info.stx_size;
	file->changed_ns = timestamp_ns(info.stx_mtime);
	file->born_ns = info.stx_mask & STATX_BTIME ? timestamp_ns(info.stx_btime) : 0;
	return true;
}

static struct log_file open_file(struct log_tail *tail, int dir, const char *name)
{
	struct log_file file = { .fd = openat(dir, name,
					      O_RDONLY | O_CLOEXEC | O_NONBLOCK |
						      (tail->options.no_links ? O_NOFOLLOW : 0)) };

	if (name == tail->options.name)
		tail->error = file.fd < 0 && errno != ENOENT ? -errno : 0;
	if (file.fd >= 0 && !examine(&file))
		replace(&file, no_file);
	return file;
}

static bool is_rotated_name(const char *name, const char *log)
{
	size_t length = strlen(log), digits;

	if (strncmp(name, log, length) != 0 || !name[length] || !strchr(".-_", name[length]))
		return false;
	digits = strspn(name + length, "0123456789.-_");
	return digits > 1 &&
	       (!name[length + digits] || strcmp(name + length + digits, "current") == 0);
}

typedef bool file_order(const struct log_tail *, const struct log_file *,
			const struct log_file *best);

static void choose_beside(struct log_tail *tail, int dir, const char *name, file_order *is_better,
			  struct log_file *best)
{
	int fd = openat(dir, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *list = fd < 0 ? NULL : must(fdopendir(fd));

	for (const struct dirent *item; list && (item = readdir(list));) {
		struct log_file file = is_rotated_name(item->d_name, name)
					       ? open_file(tail, dir, item->d_name)
					       : no_file;

		if (file.fd >= 0 && is_better(tail, &file, best))
			replace(best, file);
		else
			replace(&file, no_file);
	}
	if (list)
		(void)closedir(list);
}

/* If `name` is a link, puts the name that it leads to there, and returns that one's folder; else
 * -1. That file may be missing, in the middle of a rotation. */
static int follow_link(int dir, char name[PATH_MAX])
{
	char path[PATH_MAX] = "", *last;

	if (readlinkat(dir, name, path, sizeof(path) - 2) <= 0)
		return -1;
	last = basename(path);
	(void)stpcpy(name, last);
	(void)stpcpy(last, ".");
	return openat(dir, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* Of the rotated files, the first that `is_better` than the best so far, and so on. */
static struct log_file choose_rotated(struct log_tail *tail, file_order *is_better)
{
	int dir = fcntl(tail->options.dir, F_DUPFD_CLOEXEC, 0), next;
	struct log_file best = no_file;
	char name[PATH_MAX];

	(void)snprintf(name, sizeof(name), "%s", tail->options.name);
	for (int links = tail->options.no_links ? 0 : LINKS_MAX; dir >= 0; dir = next) {
		choose_beside(tail, dir, name, is_better, &best);
		next = links-- > 0 ? follow_link(dir, name) : -1;
		(void)close(dir);
	}
	return best;
}

static bool is_later(const struct log_file *file, int64_t changed_ns, int64_t born_ns)
{
	return file->changed_ns != changed_ns ? file->changed_ns > changed_ns
					      : file->born_ns > born_ns;
}

static bool hash_before(int fd, int64_t offset, uint64_t *ret)
{
	size_t size = offset < HASHED_SIZE ? (size_t)offset : HASHED_SIZE;
	char bytes[HASHED_SIZE];

	if (pread(fd, bytes, size, offset - (int64_t)size) != (ssize_t)size)
		return false;
	*ret = XXH3_64bits(bytes, size);
	return true;
}

/* Whether it has the text that was last read, in the same place. */
static bool holds_position(const struct log_tail *tail, const struct log_file *file)
{
	uint64_t hash;

	return tail->position.offset && hash_before(file->fd, tail->position.offset, &hash) &&
	       hash == tail->position.hash;
}

static bool is_longer_copy(const struct log_tail *tail, const struct log_file *file,
			   const struct log_file *best)
{
	return file->size > best->size && holds_position(tail, file);
}

static bool is_newer(const struct log_tail *tail, const struct log_file *file,
		     const struct log_file *best)
{
	(void)tail;
	return is_later(file, best->changed_ns, best->born_ns);
}

static bool comes_sooner(const struct log_tail *tail, const struct log_file *file,
			 const struct log_file *best)
{
	return file->size && file->inode != tail->file.inode &&
	       is_later(file, tail->position.changed_ns, tail->position.born_ns) &&
	       (best->fd < 0 || is_later(best, file->changed_ns, file->born_ns)) &&
	       !holds_position(tail, file);
}

/* Feeds the file up to `end`. Its events are recorded in batches. */
static int feed(struct log_tail *tail, int64_t end, int64_t since_ns)
{
	struct log_reader *reader = log_bridge_reader(tail->options.bridge);
	struct log_position *position = &tail->position;

	while (position->offset < end) {
		/* The last batch is a whole one, as it has to reach back to `since_ns`. */
		int64_t batch_end = end - (end - position->offset - 1) / BATCH_SIZE * BATCH_SIZE;
		int64_t now = clock_ns(CLOCK_MONOTONIC),
			age = clock_ns(CLOCK_REALTIME) - tail->file.changed_ns;

		while (position->offset < batch_end) {
			int64_t size = batch_end - position->offset;
			ssize_t n = pread(tail->file.fd, tail->block,
					  size < (int64_t)sizeof(tail->block) ? (size_t)size
									      : sizeof(tail->block),
					  position->offset);

			if (n < 0 || log_reader_feed(reader, tail->block, (size_t)n) < 0)
				return n < 0 ? -errno : -EINVAL;
			if (n == 0) /* It has just been truncated. */
				end = batch_end = position->offset;
			position->offset += n;
		}
		(void)hash_before(tail->file.fd, position->offset, &position->hash);
		position->changed_ns = tail->file.changed_ns;
		position->born_ns = tail->file.born_ns;
		if (tail->options.save && since_ns != LOG_RECORD_NONE)
			tail->options.save(tail->options.context, position);
		log_reader_flush(reader);
		log_bridge_record(tail->options.bridge, age > 0 ? now - age : now,
				  batch_end < end && since_ns != LOG_RECORD_ALL ? LOG_RECORD_NONE
										: since_ns);
	}
	return 0;
}

static void start_file(struct log_tail *tail, struct log_file file)
{
	replace(&tail->file, file);
	tail->position =
		(struct log_position){ .changed_ns = file.changed_ns, .born_ns = file.born_ns };
}

/* If it was truncated, the rest is in the copy that was made first, or is lost. */
static int read_rest(struct log_tail *tail)
{
	struct log_file copy;

	if (tail->file.fd < 0 || !examine(&tail->file))
		return 0;
	if (tail->position.offset && !holds_position(tail, &tail->file)) {
		copy = choose_rotated(tail, is_longer_copy);
		log_bridge_note_gap(tail->options.bridge, tail->read_ns);
		if (copy.fd >= 0)
			replace(&tail->file, copy);
		else
			tail->position.offset = 0;
	}
	return feed(tail, tail->file.size, LOG_RECORD_ALL);
}

/* NAME is opened first: if it is rotated meanwhile, it is found twice and not passed over. */
static struct log_file find_next(struct log_tail *tail)
{
	struct log_file named = open_file(tail, tail->options.dir, tail->options.name), rotated;

	if (named.fd >= 0 && named.inode == tail->file.inode) {
		replace(&named, no_file);
		return no_file;
	}
	rotated = choose_rotated(tail, comes_sooner);
	if (rotated.fd >= 0 &&
	    (named.fd < 0 || !named.size || !is_later(&rotated, named.changed_ns, named.born_ns)))
		replace(&named, rotated);
	else
		replace(&rotated, no_file);
	/* Until the new file has text, the writer may still have the old one open. */
	if (tail->file.fd >= 0 && !named.size)
		replace(&named, no_file);
	return named;
}

int log_tail_read(struct log_tail *tail)
{
	int64_t now = clock_ns(CLOCK_MONOTONIC);
	struct log_file next;
	int r;

	do {
		r = read_rest(tail);
		next = r == 0 ? find_next(tail) : no_file;
		if (next.fd >= 0) {
			r = read_rest(tail); /* What was written just before the rotation. */
			start_file(tail, next);
		}
	} while (r == 0 && next.fd >= 0);
	tail->read_ns = now;
	return r ?: tail->file.fd < 0 ? tail->error : 0;
}

int log_tail_catch_up(struct log_tail *tail, int64_t since_ns)
{
	struct log_file file = open_file(tail, tail->options.dir, tail->options.name);

	start_file(tail, file.fd >= 0 || tail->error ? file : choose_rotated(tail, is_newer));
	if (tail->options.save && !tail->file.size)
		tail->options.save(
			tail->options.context,
			&(struct log_position){ .changed_ns = clock_ns(CLOCK_REALTIME_COARSE) });
	return tail->error ?: feed(tail, tail->file.size, since_ns);
}

int log_tail_resume(struct log_tail *tail, const struct log_position *position)
{
	struct log_file file = open_file(tail, tail->options.dir, tail->options.name);

	tail->position = *position;
	if (file.fd < 0 || !holds_position(tail, &file))
		replace(&file, choose_rotated(tail, is_longer_copy));
	if (file.fd < 0) {
		if (position->offset)
			log_bridge_note_gap(tail->options.bridge, position->changed_ns -
									  clock_ns(CLOCK_REALTIME) +
									  tail->read_ns);
		return tail->error;
	}
	/* Reading it again brings back what the parsers knew, such as a table's header. */
	start_file(tail, file);
	return feed(tail, position->offset, LOG_RECORD_NONE);
}
