/* Fuzzes the reader. The input is a segment without its unused tail. */
#include "shm/reader.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void on_series(void *context, const struct shm_series *series)
{
	(void)context;
	for (size_t i = 0; i < series->n_labels; i++)
		if (!utf8_valid(series->labels[i].value, strlen(series->labels[i].value)))
			abort();
	if (!utf8_valid(series->name, strlen(series->name)) ||
	    !utf8_valid(series->help, strlen(series->help)))
		abort();
}

static void on_batch(void *context, const struct batch *batch, const struct shm_traces *traces,
		     const struct shm_receipt *receipt)
{
	size_t at = 0;

	(void)context;
	(void)receipt;
	while (at < traces->size)
		at += (size_t)((const struct shm_trace *)((const char *)traces->records + at))
			      ->words *
		      8;
	if (!batch_is_sound(batch, batch->size) || at != traces->size)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct shm_sink sink = { on_series, on_batch, NULL };
	char *segment = malloc(size + 1), why[SHM_WHY_SIZE];
	struct shm_drained drained;
	struct shm_reader *reader;

	if (!segment)
		return 0;
	memcpy(segment, data, size);
	if (shm_reader_open_memory(segment, size, SHM_INSPECT, &reader, why) == 0) {
		if (shm_reader_names(reader, &sink) == 0)
			(void)shm_reader_drain(reader, SHM_DRAIN_DEAD, 0, &sink, &drained);
		shm_reader_close(reader);
	}
	free(segment);
	return 0;
}
