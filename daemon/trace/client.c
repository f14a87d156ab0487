/* daemon/trace/client.c: keeps the definitions of a client's series. */
#include "daemon/trace/client.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define BLOCK_BYTES 4000

/* A definition lasts until its index is used again. If it lay among the model's memory for its
 * series, it would keep that page from the kernel once the series has gone. */
struct series_block {
	size_t used, holders;
	char bytes[];
};

static char *put(char *at, const char *text)
{
	return stpcpy(at, text) + 1;
}

static size_t definition_size(const struct shm_series *announced)
{
	size_t size = sizeof(struct definition) + strlen(announced->name) + 1 +
		      strlen(announced->fields) + 1;

	for (size_t i = 0; i < announced->n_labels; i++)
		size += strlen(announced->labels[i].key) + strlen(announced->labels[i].value) + 2;
	return size;
}

static void define(struct definition *definition, const struct shm_series *announced)
{
	char *at = put(put(definition->text, announced->name), announced->fields);

	definition->kind = (uint8_t)announced->kind;
	definition->phase_kind = (uint8_t)announced->phase_kind;
	definition->n_labels = (uint8_t)announced->n_labels;
	definition->selected = true;
	for (size_t i = 0; i < announced->n_labels; i++)
		at = put(put(at, announced->labels[i].key), announced->labels[i].value);
}

struct trace_series *trace_series_new(const struct shm_series *announced)
{
	size_t size = definition_size(announced);
	struct trace_series *series = calloc(1, sizeof(*series) + size);
	struct shm_field room[SHM_FIELDS_MAX];
	const struct shm_field *fields;
	int n_fields;

	if (!series)
		return NULL;
	series->handle = announced->handle;
	series->size = (uint32_t)size;
	define((struct definition *)series->definition, announced);
	n_fields = definition_fields(trace_series_definition(series), room, &fields);
	if (n_fields > 0)
		series->shape = event_shape_of(fields, (size_t)n_fields);
	return series;
}

static void let_go(struct series_block *block)
{
	if (block && --block->holders == 0)
		free(block);
}

static struct trace_series *copy_to_block(struct trace_client *client,
					  const struct trace_series *made)
{
	size_t size = roundup(sizeof(*made) + made->size, sizeof(uint64_t));
	struct series_block *block = client->block;
	struct trace_series *series;

	if (!block || block->used + size > BLOCK_BYTES) {
		let_go(block);
		block = client->block = calloc(1, sizeof(*block) + MAX(size, BLOCK_BYTES));
		if (!block)
			return NULL;
		block->holders = 1; /* The client. */
	}
	series = memcpy(block->bytes + block->used, made, sizeof(*made) + made->size);
	series->block = block;
	block->used += size;
	block->holders++;
	return series;
}

void trace_client_free(struct trace_client *client)
{
	for (size_t i = 0; i < client->n_indexes; i++)
		if (client->series[i])
			let_go(client->series[i]->block);
	let_go(client->block);
	free(client->series);
	free(client);
}

static bool make_room(struct trace_client *client, size_t index)
{
	size_t n = 2 * index + 2;
	struct trace_series **series;

	if (index < client->n_indexes)
		return true;
	series = reallocarray(client->series, n, sizeof(struct trace_series *));
	if (!series)
		return false;
	while (client->n_indexes < n)
		series[client->n_indexes++] = NULL;
	client->series = series;
	return true;
}

struct trace_series *trace_client_learn(struct trace_client *client,
					const struct shm_series *announced)
{
	struct trace_series *series = trace_client_find(client, announced->handle);
	size_t index = shm_index(announced->handle);

	if (series || !make_room(client, index))
		return series;
	if (client->series[index])
		let_go(client->series[index]->block);
	series = trace_series_new(announced);
	client->series[index] = series ? copy_to_block(client, series) : NULL;
	free(series);
	return client->series[index];
}

const char *trace_client_name_of(const struct trace_client *client, uint32_t handle)
{
	const struct trace_series *series = trace_client_find(client, handle);

	return series ? trace_series_definition(series)->text : "";
}

struct scope trace_client_scope(const struct trace_client *client)
{
	const struct harvest_client *who = client->harvest;

	return (struct scope){ who->uid, who->pid, who->app,
			       who->systemd_unit ? who->systemd_unit : "" };
}

const struct shm_subject *subject_of(struct labelled_subject *room, const struct scope *writer,
				     const struct definition *definition)
{
	room->subject = (struct shm_subject){
		.uid = writer->uid,
		.pid = writer->pid,
		.app = writer->app,
		.systemd_unit = writer->systemd_unit,
		.kind = definition->kind,
		.name = definition->text,
		.labels = room->labels,
		.n_labels = definition_labels(definition, room->labels),
	};
	return &room->subject;
}

const struct shm_subject *trace_client_subject(struct labelled_subject *room,
					       const struct trace_client *client,
					       const struct trace_series *series)
{
	struct scope writer = trace_client_scope(client);

	return subject_of(room, &writer, trace_series_definition(series));
}
