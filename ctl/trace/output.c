/* ctl/trace/output.c: opens a trace's file, and writes what its format makes of the records. */
#include "ctl/trace/output.h"

#include "base/units.h"
#include "ctl/cli/interrupt.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <time.h>
#include <unistd.h>

/* Large enough for few system calls, and small enough to stay in the cache. */
#define WRITE_SIZE (128u << 10)

static void add_line(struct trace_output *output, struct chunk_view *view,
		     const struct shm_trace *record)
{
	print_line(&output->text, view, record, &output->origin);
}

const struct trace_format format_json = { .name = "json", .endings = "", .add = add_line };

struct trace_origin output_origin(void)
{
	struct trace_origin origin = { 0 };
	struct timespec wall;

	(void)gethostname(origin.host, sizeof(origin.host) - 1);
	(void)clock_gettime(CLOCK_REALTIME, &wall);
	origin.wall_offset_ns =
		(int64_t)wall.tv_sec * NS_PER_SECOND + wall.tv_nsec - monotonic_ns();
	return origin;
}

static int open_file(struct trace_output *output)
{
	int fd = open(output->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);

	return fd < 0 ? -errno : fd;
}

int output_open(struct trace_output *output)
{
	if (output->path) {
		int fd = output->format->open ? output->format->open(output) : open_file(output);

		if (fd < 0)
			return fd;
		output->fd = fd;
	}
	output->origin = output_origin();
	if (output->format->begin)
		output->format->begin(output);
	return 0;
}

void output_write(struct trace_output *output, int fd, struct buffer *text)
{
	for (size_t done = 0; done < text->size && !output->error;) {
		ssize_t n = write(fd, text->data + done, text->size - done);

		if (n >= 0)
			done += (size_t)n;
		else if (errno == EAGAIN)
			(void)poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (errno != EINTR)
			output->error = -errno;
	}
	text->size = 0;
}

void output_flush(struct trace_output *output)
{
	if (output->format->seal)
		output->format->seal(output);
	output_write(output, output->fd, &output->text);
}

void output_add(struct trace_output *output, struct chunk_view *view,
		const struct shm_trace *record)
{
	output->format->add(output, view, record);
	if (output->text.size >= WRITE_SIZE)
		output_flush(output);
}

int output_close(struct trace_output *output, uint64_t time)
{
	output_flush(output);
	if (output->format->end)
		output->format->end(output, time);
	output_write(output, output->fd, &output->text);
	buffer_done(&output->text);
	if (output->path && close(output->fd) < 0 && !output->error)
		output->error = -errno;
	return output->error;
}
