/* A libFuzzer target: any bytes, read as a file of pauses and then made into a reply. */
#include "ctl/client/file_reply.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_reply(const struct pausefile *file)
{
	struct pausefile_query query = { .path = "fuzz", .curve = true, .pause_list = true };
	json_t *reply = pausefile_reply(file, &query), *entries, *entry;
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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	FILE *in = size ? fmemopen((void *)data, size, "r") : NULL;
	struct pausefile file;

	if (!in)
		return 0;
	if (pausefile_read(&file, in) == 0)
		check_reply(&file);
	else if (!file.why[0])
		abort();
	pausefile_done(&file);
	(void)fclose(in);
	return 0;
}
