/* ctl/client/pause_file.c: reads a file of pauses for a user, who sees progress and may stop it. */
#include "ctl/client/pause_file.h"

#include "base/units.h"
#include "ctl/cli/command.h"
#include "ctl/cli/interrupt.h"
#include "ctl/cli/progress.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define REDRAW_MS 100

struct pause_file {
	int fd;
	double size; /* 0 if unknown. */
	double done;
	struct progress progress;
	char block[65536];
};

const char *pause_file_name(const char *path)
{
	return strcmp(path, "-") == 0 ? "standard input" : path;
}

/* A plain read() would go on waiting for a silent pipe after Ctrl-C. */
static la_ssize_t read_block(struct archive *archive, void *context, const void **ret)
{
	struct pause_file *file = context;
	struct pollfd ready = { .fd = file->fd, .events = POLLIN };
	char done[UNITS_SIZE];
	ssize_t n;
	int r;

	do {
		if (interrupted())
			return 0;
		progress_show(&file->progress, file->size > 0 ? file->done / file->size : -1,
			      "read %s", units_bytes(done, file->done));
		r = interrupt_poll(&ready, 1, REDRAW_MS);
	} while (r == 0 || r == -EINTR);
	n = read(file->fd, file->block, sizeof(file->block));
	if (n < 0)
		archive_set_error(archive, errno, "%s", strerror(errno));
	else
		file->done += (double)n;
	*ret = file->block;
	return n;
}

/* Only what is told by a mark at its start: some other formats would claim plain text. */
static struct archive *archive_new(void)
{
	struct archive *archive = must(archive_read_new());

	(void)archive_read_support_filter_gzip(archive);
	(void)archive_read_support_filter_bzip2(archive);
	(void)archive_read_support_filter_xz(archive);
	(void)archive_read_support_filter_zstd(archive);
	(void)archive_read_support_filter_lz4(archive);
	(void)archive_read_support_format_tar(archive);
	(void)archive_read_support_format_zip_streamable(archive);
	(void)archive_read_support_format_empty(archive);
	(void)archive_read_support_format_raw(archive);
	return archive;
}

static int fail_to_read(struct archive *archive, struct log_reader *reader)
{
	return interrupted()
		       ? 0
		       : log_fail(reader, "cannot be read: %s",
				  archive_error_string(archive) ?: "it is cut short or damaged");
}

static int read_member(struct archive *archive, struct log_reader *reader)
{
	const void *block;
	la_int64_t offset;
	size_t size;
	int r;

	while ((r = archive_read_data_block(archive, &block, &size, &offset)) == ARCHIVE_OK)
		if (size && log_reader_feed(reader, block, size) < 0)
			return -EINVAL;
	if (r != ARCHIVE_EOF && fail_to_read(archive, reader) < 0)
		return -EINVAL;
	/* After Ctrl-C, the last row may look whole and have half its digits. */
	return interrupted() ? log_reader_stop(reader) : log_reader_end(reader);
}

static int read_archive(struct pause_file *file, struct log_reader *reader, const char *name)
{
	struct archive *archive = archive_new();
	struct archive_entry *member;
	int status = archive_read_open(archive, file, NULL, read_block, NULL), r = 0;

	while (r == 0 && status >= ARCHIVE_WARN &&
	       (status = archive_read_next_header(archive, &member)) != ARCHIVE_EOF) {
		bool is_bare = archive_format(archive) == ARCHIVE_FORMAT_RAW;

		if (status < ARCHIVE_WARN || archive_entry_filetype(member) != AE_IFREG)
			continue;
		log_reader_begin(reader, is_bare ? name : archive_entry_pathname(member) ?: name);
		r = read_member(archive, reader);
	}
	if (r == 0 && status != ARCHIVE_EOF)
		r = fail_to_read(archive, reader);
	(void)archive_read_free(archive);
	return r;
}

int pause_file_read(struct pause_runs *runs, const char *path)
{
	bool is_stdin = strcmp(path, "-") == 0;
	const char *name = pause_file_name(path);
	struct pause_file file = { 0 };
	struct stat info;
	int r;

	if (interrupted())
		return 0;
	file.fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
	if (file.fd < 0 || fstat(file.fd, &info) < 0)
		return fail("%s: cannot be opened: %m", name);
	if (S_ISREG(info.st_mode))
		file.size = (double)info.st_size;
	interrupt_catch();
	r = read_archive(&file, runs->reader, name);
	progress_clear(&file.progress);
	if (!is_stdin)
		(void)close(file.fd);
	if (interrupted()) {
		log_warn(runs->reader,
			 "interrupted: these are the figures of what was read so far");
		runs->is_exact = false;
	}
	return r < 0 ? fail("%s: %s", name, log_reader_error(runs->reader)) : 0;
}
