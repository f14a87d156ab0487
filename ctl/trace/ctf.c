/*
 * ctl/trace/ctf.c: the Common Trace Format 1.8, a directory with the text `metadata` and one binary
 * stream. An event is declared before the first packet that has it, so the trace can be read at any
 * moment.
 */
#include "base/memory.h"
#include "base/units.h"
#include "ctl/cli/text.h"
#include "ctl/trace/output.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define METADATA "metadata"
#define STREAM "statd_stream"
#define PACKET_MAGIC 0xc1fc1fc1
#define NULL_TEXT "(null)"

struct packet_head {
	uint32_t magic;
	uint32_t stream_id;
	uint64_t timestamp_begin;
	uint64_t timestamp_end;
	uint64_t content_bits;
	uint64_t packet_bits;
	uint64_t events_discarded;
};

/* Nothing is aligned, so an event is its values back to back. */
static const char types[] =
	"/* CTF 1.8 */\n"
	"typealias integer { size = 32; align = 8; signed = true; } := int32_t;\n"
	"typealias integer { size = 32; align = 8; signed = false; } := uint32_t;\n"
	"typealias integer { size = 64; align = 8; signed = true; } := int64_t;\n"
	"typealias integer { size = 64; align = 8; signed = false; } := uint64_t;\n"
	"typealias floating_point { exp_dig = 11; mant_dig = 53; align = 8; } := float64_t;\n"
	"trace {\n"
	"\tmajor = 1;\n"
	"\tminor = 8;\n"
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
	"\tbyte_order = le;\n"
#else
	"\tbyte_order = be;\n"
#endif
	"\tpacket.header := struct { uint32_t magic; uint32_t stream_id; };\n"
	"};\n"
	"env {\n\ttracer_name = \"statd\";\n\thostname = ";

static const char stream[] =
	"typealias integer { size = 64; align = 8; signed = false; map = clock.monotonic.value; }\n"
	"\t:= time_ns_t;\n"
	"stream {\n"
	"\tid = 0;\n"
	"\tpacket.context := struct {\n"
	"\t\ttime_ns_t timestamp_begin;\n"
	"\t\ttime_ns_t timestamp_end;\n"
	"\t\tuint64_t content_size;\n"
	"\t\tuint64_t packet_size;\n"
	"\t\tuint64_t events_discarded;\n"
	"\t};\n"
	"\tevent.header := struct { uint32_t id; time_ns_t timestamp; };\n"
	"\tevent.context := struct { string _app; int32_t _pid; int32_t _tid; };\n"
	"};\n";

static const char *const type_names[] = {
	[SHM_FIELD_INT] = "int64_t",
	[SHM_FIELD_UINT] = "uint64_t",
	[SHM_FIELD_FLOAT] = "float64_t",
	[SHM_FIELD_STR] = "string",
};

struct ctf {
	int metadata_fd;
	struct buffer metadata; /* Not written yet. */
	json_t *ids;		/* By the text that declares the event. */
	struct packet_head packet;
};

/* Ids start at 1. A gauge has one for integers and one for floats. */
struct ctf_memo {
	uint32_t ids[2];
	uint8_t order[SHM_FIELDS_MAX]; /* In which the fields are written. */
};

/* A reader takes every file of the directory for a stream, so nothing else may be there. */
static int check_contents(const char *path)
{
	DIR *dir = opendir(path);
	const struct dirent *file;
	bool has_metadata = false, has_stream = false, has_other = false;

	if (!dir)
		return -errno;
	while ((file = readdir(dir))) {
		if (strcmp(file->d_name, METADATA) == 0)
			has_metadata = true;
		else if (strcmp(file->d_name, STREAM) == 0)
			has_stream = true;
		else if (file->d_name[0] != '.')
			has_other = true;
	}
	(void)closedir(dir);
	return has_other || (has_metadata && !has_stream) ? -ENOTEMPTY : 0;
}

static int create_in(const char *dir, const char *name)
{
	char *path = text_format("%s/%s", dir, name);
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);

	if (fd < 0)
		fd = -errno;
	free(path);
	return fd;
}

static int ctf_open(struct trace_output *output)
{
	int r = mkdir(output->path, 0777) < 0 && errno != EEXIST ? -errno
								 : check_contents(output->path);
	int fd = r < 0 ? r : create_in(output->path, STREAM);
	struct ctf *ctf;

	r = fd < 0 ? fd : create_in(output->path, METADATA);
	if (r < 0) {
		if (fd >= 0)
			(void)close(fd);
		return r;
	}
	output->state = ctf = must(calloc(1, sizeof(*ctf)));
	ctf->metadata_fd = r;
	ctf->ids = json_object();
	return fd;
}

/* The values are CLOCK_MONOTONIC, and the offset lets a reader show the time of day. */
static void declare_clock(struct buffer *out, int64_t offset)
{
	if (offset < 0)
		offset = 0;
	buffer_add_format(out,
			  "clock {\n\tname = monotonic;\n\tfreq = 1000000000;\n"
			  "\toffset_s = %" PRId64 ";\n\toffset = %" PRId64 ";\n"
			  "\tabsolute = true;\n};\n",
			  offset / NS_PER_SECOND, offset % NS_PER_SECOND);
}

static void open_packet(struct trace_output *output)
{
	struct ctf *ctf = output->state;

	if (output->text.size > 0)
		return;
	ctf->packet.timestamp_begin = ctf->packet.timestamp_end;
	buffer_add(&output->text, &ctf->packet, sizeof(ctf->packet));
}

static void ctf_seal(struct trace_output *output)
{
	struct ctf *ctf = output->state;

	output_write(output, ctf->metadata_fd, &ctf->metadata);
	if (output->text.size < sizeof(ctf->packet))
		return;
	ctf->packet.content_bits = ctf->packet.packet_bits = (uint64_t)output->text.size * 8;
	memcpy(output->text.data, &ctf->packet, sizeof(ctf->packet));
}

static void print_quoted(struct buffer *out, const char *text)
{
	buffer_add_text(out, "\"");
	for (; *text; text++) {
		if (*text == '"' || *text == '\\')
			buffer_add_text(out, "\\");
		buffer_add(out, text, 1);
	}
	buffer_add_text(out, "\"");
}

/* Losses are a packet's count less the last one's, so the first packet is empty and has none. */
static void ctf_begin(struct trace_output *output)
{
	struct ctf *ctf = output->state;

	buffer_add_text(&ctf->metadata, types);
	print_quoted(&ctf->metadata, output->origin.host);
	buffer_add_text(&ctf->metadata, ";\n};\n");
	declare_clock(&ctf->metadata, output->origin.wall_offset_ns);
	buffer_add_text(&ctf->metadata, stream);
	ctf->packet =
		(struct packet_head){ .magic = PACKET_MAGIC, .timestamp_end = output->from_ns };
	open_packet(output);
	output_flush(output);
}

static bool is_named(const struct shm_field *field, const char *name, size_t length)
{
	return field->name_length == length && memcmp(field->name, name, length) == 0;
}

/* Readers take off a field's first underscore, which lets it be named as a keyword is. These
 * three would become keywords by it. */
static bool takes_underscore(const struct shm_field *field)
{
	static const char *const names[] = { "Bool", "Complex", "Imaginary" };

	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
		if (is_named(field, names[i], strlen(names[i])))
			return false;
	return true;
}

static int compare_lengths(const void *a, const void *b, void *context)
{
	const struct shm_field *fields = context;
	int x = *(const uint8_t *)a, y = *(const uint8_t *)b;
	int order = (int)fields[x].name_length - (int)fields[y].name_length;

	return order ? order : x - y;
}

/* babeltrace2 takes `x` for a second `_x` if it comes after that. An event that has such a pair
 * gets its shorter names first. */
static void order_fields(const struct shm_field *fields, size_t n, uint8_t *order)
{
	bool clashes = false;

	for (size_t i = 0; i < n; i++) {
		order[i] = (uint8_t)i;
		for (size_t j = i + 1; j < n && fields[i].name[0] == '_'; j++)
			clashes |=
				is_named(&fields[j], fields[i].name + 1, fields[i].name_length - 1);
	}
	if (clashes)
		qsort_r(order, n, 1, compare_lengths, (void *)fields);
}

static void declare_event(struct buffer *out, const struct chunk_series *series,
			  const struct value *values, size_t n_values)
{
	const struct ctf_memo *memo = series->memo;

	buffer_add_text(out, "\tstream_id = 0;\n\tname = ");
	print_quoted(out, series->name);
	buffer_add_text(out, ";\n");
	if (series->definition->n_labels)
		buffer_add_text(out, "\tcontext := struct { string _labels; };\n");
	buffer_add_text(out, "\tfields := struct {\n");
	for (size_t i = 0; i < n_values; i++) {
		const struct shm_field *field = &series->fields[memo->order[i]];

		buffer_add_format(out, "\t\t%s %s%.*s;\n", type_names[values[memo->order[i]].type],
				  takes_underscore(field) ? "_" : "", (int)field->name_length,
				  field->name);
	}
	buffer_add_text(out, "\t};\n};\n");
}

static uint32_t find_id(struct ctf *ctf, const struct chunk_series *series,
			const struct value *values, size_t n_values)
{
	struct buffer text = { 0 };
	uint32_t id;

	declare_event(&text, series, values, n_values);
	id = (uint32_t)json_integer_value(json_object_get(ctf->ids, text.data));
	if (id == 0) {
		id = (uint32_t)json_object_size(ctf->ids) + 1;
		json_object_set_new_nocheck(ctf->ids, text.data, json_integer(id));
		buffer_add_format(&ctf->metadata, "event {\n\tid = %" PRIu32 ";\n%s", id,
				  text.data);
	}
	buffer_done(&text);
	return id;
}

static void add_labels(struct buffer *out, const struct definition *definition)
{
	struct shm_label labels[SHM_LABELS_MAX];
	size_t n = definition_labels(definition, labels);

	for (size_t i = 0; i < n; i++) {
		buffer_add_text(out, labels[i].key);
		buffer_add_text(out, "=");
		print_quoted(out, labels[i].value);
		buffer_add(out, i + 1 < n ? "," : "", 1);
	}
}

static void add_value(struct buffer *out, const struct value *value)
{
	char text[VALUE_TEXT_SIZE];

	if (value->type != SHM_FIELD_STR)
		buffer_add(out, &value->natural, sizeof(value->natural));
	else if (value_is_null(value))
		buffer_add(out, NULL_TEXT, sizeof(NULL_TEXT));
	else
		buffer_add(out, text, value_text(value, text) + 1);
}

static void add_event(struct trace_output *output, struct chunk_view *view,
		      const struct shm_trace *record)
{
	struct chunk_series *series = &view->series[record->series];
	struct value values[SHM_FIELDS_MAX];
	size_t n_values = record_values(view, record, values);
	struct buffer *out = &output->text;
	struct ctf *ctf = output->state;
	struct ctf_memo *memo = series->memo;
	uint32_t *id;

	if (!memo) {
		series->memo = memo = must(calloc(1, sizeof(*memo)));
		order_fields(series->fields, n_values, memo->order);
	}
	id = &memo->ids[record->type == SHM_TRACE_REAL];
	if (*id == 0)
		*id = find_id(ctf, series, values, n_values);
	buffer_add(out, id, sizeof(*id));
	buffer_add(out, &ctf->packet.timestamp_end, sizeof(ctf->packet.timestamp_end));
	buffer_add(out, view->names[CHUNK_APP], strlen(view->names[CHUNK_APP]) + 1);
	buffer_add(out, &view->chunk->pid, sizeof(view->chunk->pid));
	buffer_add(out, &view->chunk->tid, sizeof(view->chunk->tid));
	add_labels(out, series->definition);
	for (size_t i = 0; i < n_values; i++)
		add_value(out, &values[memo->order[i]]);
}

static void ctf_add(struct trace_output *output, struct chunk_view *view,
		    const struct shm_trace *record)
{
	struct ctf *ctf = output->state;

	if (record->type == RECORD_GONE)
		return;
	open_packet(output);
	if (record->time > ctf->packet.timestamp_end)
		ctf->packet.timestamp_end = record->time;
	if (record->type == RECORD_LOST)
		ctf->packet.events_discarded += record->payload[0];
	else
		add_event(output, view, record);
}

static void ctf_end(struct trace_output *output, uint64_t time)
{
	struct ctf *ctf = output->state;

	(void)time;
	if (close(ctf->metadata_fd) < 0 && !output->error)
		output->error = -errno;
	buffer_done(&ctf->metadata);
	json_decref(ctf->ids);
	free(ctf);
}

const struct trace_format format_ctf = {
	.name = "ctf",
	.endings = ".ctf / ",
	.open = ctf_open,
	.begin = ctf_begin,
	.add = ctf_add,
	.seal = ctf_seal,
	.end = ctf_end,
};
