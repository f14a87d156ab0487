#include "ctl/client/pause_file.h"

#include "base/units.h"
#include "ctl/cli/command.h"
#include "ctl/cli/interrupt.h"
#include "ctl/cli/progress.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REDRAW_MS 100

struct source {
	int fd;
	double size; /* 0 if unknown. */
	double done;
	struct progress progress;
};

/* A plain read() would go on waiting for a silent pipe after Ctrl-C. */
static ssize_t read_source(void *cookie, char *buffer, size_t size)
{
	struct source *source = cookie;
	struct pollfd ready = { .fd = source->fd, .events = POLLIN };
	char done[UNITS_SIZE];
	ssize_t n;
	int r;

	do {
		if (interrupted()) {
			errno = EINTR;
			return -1;
		}
		progress_show(&source->progress,
			      source->size > 0 ? source->done / source->size : -1, "read %s",
			      units_bytes(done, source->done));
		r = interrupt_poll(&ready, 1, REDRAW_MS);
	} while (r == 0 || r == -EINTR);
	n = read(source->fd, buffer, size);
	if (n > 0)
		source->done += (double)n;
	return n;
}

int pausefile_load(struct pausefile *file, const char *path)
{
	bool is_stdin = strcmp(path, "-") == 0;
	struct source source = { .fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC) };
	struct stat status;
	FILE *in;
	int r;

	if (source.fd < 0 || fstat(source.fd, &status) < 0) {
		r = -errno;
		pausefile_init(file);
		(void)pausefile_fail(file, "cannot be opened: %s", strerror(-r));
		return r;
	}
	if (S_ISREG(status.st_mode))
		source.size = (double)status.st_size;
	interrupt_catch();
	in = must(fopencookie(&source, "r", (cookie_io_functions_t){ .read = read_source }));
	r = pausefile_read(file, in);
	progress_clear(&source.progress);
	(void)fclose(in);
	if (!is_stdin)
		(void)close(source.fd);
	return r;
}
