/* A libFuzzer target: any bytes, read as a file of pauses and then made into a reply. */
#include "ctl/client/file_reply.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_reply(const struct pause_runs *file)
{
	struct file_query query = { .path = "fuzz", .curve = true, .pause_list = true };
	json_t *reply = file_reply(file, &query), *entries, *entry;
	size_t i;

	if (json_unpack(reply, "{s[{s{s{so}}}]}", "rows", "over", "total", "mmu", &entries) < 0)
		abort();
	json_array_foreach(entries, i, entry) {
		double value = json_real_value(json_object_get(entry, "value"));

		if (!(value >= 0 && value <= 1))
			abort();
	}
	json_decref(reply);
}

static void check_event(void *context, const struct log_event *event)
{
	(void)context;
	if (event->end < event->start)
		abort();
}

static int feed(struct log_reader *reader, const uint8_t *data, size_t size)
{
	log_reader_begin(reader, "fuzz");
	return log_reader_feed(reader, data, size / 2) ?:
	       log_reader_feed(reader, data + size / 2, size - size / 2) ?: log_reader_end(reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct log_reader *live =
		log_reader_new((struct log_reader_options){ .take = check_event, .is_live = true });
	struct pause_runs file;

	(void)feed(live, data, size);
	log_reader_free(live);
	pause_runs_init(&file, false);
	if (feed(file.reader, data, size) == 0 && pause_runs_finish(&file) == 0)
		check_reply(&file);
	else if (!*log_reader_error(file.reader))
		abort();
	pause_runs_done(&file);
	return 0;
}
