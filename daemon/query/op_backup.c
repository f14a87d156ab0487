/* daemon/query/op_backup.c: the op `backup`, which sends a line with the size, then the file. */
#include "daemon/query/op.h"
#include "daemon/source/harvest.h"
#include "daemon/store/backup.h"

#include <errno.h>
#include <event2/buffer.h>
#include <inttypes.h>
#include <unistd.h>

static void send_error(struct evbuffer *output, const char *why)
{
	struct emit *out = emit_new_text();
	const char *text;
	size_t size;

	if (!out)
		return;
	op_emit_error(out, -EIO, why);
	text = emit_text(out, &size);
	(void)evbuffer_add(output, text, size);
	emit_free(out);
}

static void on_done(void *context, int fd, const char *why)
{
	struct op_call *call = context;
	struct evbuffer *output = stream_output(call->stream);
	off_t size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);

	call->cursor = NULL;
	if (size < 0) {
		send_error(output, why);
	} else {
		(void)evbuffer_add_printf(output, "{\"ok\":true,\"size\":%" PRId64 "}\n",
					  (int64_t)size);
		if (evbuffer_add_file(output, fd, 0, size) < 0)
			(void)close(fd);
	}
	stream_end(call->stream);
}

static int backup_open(struct op_call *call)
{
	struct backup *backup = harvest_backup(call->backend->harvest);
	int r;

	if (!call->caller.sees_all)
		return op_fail(call, -EPERM,
			       "a backup has every user's figures, so it is only for root, "
			       "the daemon's user and its admin_group");
	if (!backup)
		return op_fail(call, -ENOENT, "this daemon has no state directory");
	r = backup_start(backup, on_done, call);
	if (r < 0)
		return op_fail(call, r, "%s",
			       r == -EBUSY ? "another backup is being made" : strerror(-r));
	call->cursor = backup;
	return 0;
}

static void backup_close(struct op_call *call)
{
	if (call->cursor)
		backup_cancel(call->cursor);
	call->cursor = NULL;
}

static void backup_stop(struct op_call *call)
{
	struct backup *backup = call->cursor;

	if (!backup)
		return;
	backup_cancel(backup);
	on_done(call, -1, "it was stopped before the backup was made");
}

const struct op op_backup = {
	.name = "backup",
	.keys = "",
	.always_fresh = true,
	.takes_over = true,
	.open = backup_open,
	.close = backup_close,
	.stop = backup_stop,
};
