/* Prometheus's protobuf format, which adds native histograms, exemplars and created times. */
#include "daemon/query/exponential.h"
#include "daemon/serve/prometheus/families.h"
#include "daemon/serve/prometheus/formats.h"
#include "daemon/serve/prometheus/scrape.pb-c.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

/* Prometheus takes a histogram for native only if it has buckets, or a threshold above 0. This is
 * the one that its own library sends, and no sample but 0 is below it. */
#define ZERO_THRESHOLD 0x1p-128

struct protobuf_writer {
	struct prom_families *families;
	struct exponential native;
	PromWire__Span spans[SHM_BUCKETS], *span_list[SHM_BUCKETS];
	int64_t deltas[SHM_BUCKETS];
	struct buffer histogram;

	/* A family is sent after its length, so it is put together here first. */
	struct buffer family;
	const struct prom_item *next; /* It starts the family after that one. */
	bool is_whole;
	size_t sent;
};

struct packer {
	ProtobufCBuffer base;
	struct buffer *out;
};

static void append(ProtobufCBuffer *base, size_t size, const uint8_t *bytes)
{
	if (size > 0)
		buffer_add(((struct packer *)base)->out, bytes, size);
}

static void pack(const ProtobufCMessage *message, struct buffer *out)
{
	struct packer packer = { { append }, out };

	(void)protobuf_c_message_pack_to_buffer(message, &packer.base);
}

static void pack_native(struct protobuf_writer *writer, const struct metric *metric)
{
	const struct prom_unit *unit = prom_unit(metric->unit);
	const struct exponential *native = &writer->native;
	PromWire__Histogram message = PROM_WIRE__HISTOGRAM__INIT;

	exponential_of(metric->histogram, unit->multiplier / unit->divisor, &writer->native);
	message.has_schema = message.has_zero_threshold = message.has_zero_count = true;
	message.schema = EXPONENTIAL_SCHEMA;
	message.zero_threshold = ZERO_THRESHOLD;
	message.zero_count = native->zeros;
	message.span = writer->span_list;
	message.delta = writer->deltas;
	message.n_delta = native->n;
	for (size_t i = 0; i < native->n; i++) {
		int32_t offset = native->indexes[i] - (i > 0 ? native->indexes[i - 1] + 1 : 0);

		if (i == 0 || offset > 0) {
			PromWire__Span *span = &writer->spans[message.n_span];

			prom_wire__span__init(span);
			span->offset = offset;
			message.span[message.n_span++] = span;
		}
		message.span[message.n_span - 1]->length++;
		message.delta[i] =
			(int64_t)(native->counts[i] - (i > 0 ? native->counts[i - 1] : 0));
	}
	pack(&message.base, &writer->histogram);
}

static int protobuf_add(void *self, const struct metric *metric)
{
	struct protobuf_writer *writer = self;

	writer->histogram.size = 0;
	if (metric->type == METRIC_HISTOGRAM)
		pack_native(writer, metric);
	if (writer->histogram.failed)
		return -ENOMEM;
	return prom_families_add(writer->families, metric, &writer->histogram);
}

/* NULL for 0. */
static PromWire__Timestamp *timestamp_of(uint64_t wall, PromWire__Timestamp *room)
{
	prom_wire__timestamp__init(room);
	room->seconds = (int64_t)(wall / NS_PER_SECOND);
	room->nanos = (int32_t)(wall % NS_PER_SECOND);
	return wall ? room : NULL;
}

/* An exemplar's message, with all that it points to. */
struct exemplar_room {
	PromWire__Exemplar message;
	PromWire__Timestamp time;
	PromWire__Label labels[3], *list[3];
	char values[3][DIGITS_MAX + 1];
};

static void add_exemplar_label(struct exemplar_room *room, const char *name, uint64_t value)
{
	size_t i = room->message.n_label++;

	room->list[i] = &room->labels[i];
	prom_wire__label__init(room->list[i]);
	*digits_uint(room->values[i], value) = '\0';
	room->labels[i].name = (char *)name;
	room->labels[i].value = room->values[i];
}

static PromWire__Exemplar *exemplar_of(const struct prom_item *item, struct exemplar_room *room)
{
	const struct worst_exemplar *exemplar = item->exemplar;

	prom_wire__exemplar__init(&room->message);
	room->message.value = item->exemplar_value;
	room->message.time = timestamp_of(exemplar->wall, &room->time);
	room->message.label = room->list;
	add_exemplar_label(room, "pid", (uint32_t)exemplar->pid);
	if (exemplar->has_tag)
		add_exemplar_label(room, "tag", exemplar->tag);
	if (exemplar->tid)
		add_exemplar_label(room, "tid", (uint32_t)exemplar->tid);
	return &room->message;
}

/* The classic part, and then the native one as it was packed. The bucket +Inf is implied, unless
 * the exemplar is in it. */
static ProtobufCBinaryData pack_histogram(struct buffer *out, const struct prom_item *item)
{
	PromWire__Bucket buckets[PROM_BOUNDS_MAX + 1], *list[PROM_BOUNDS_MAX + 1];
	PromWire__Histogram message = PROM_WIRE__HISTOGRAM__INIT;
	size_t n_bounds = item->n_samples - 3;
	struct exemplar_room exemplar;
	PromWire__Timestamp created;

	message.has_count = message.has_sum = true;
	message.count = (uint64_t)item->samples[item->n_samples - 1].value.integer;
	message.sum = number_to_double(item->samples[item->n_samples - 2].value);
	message.created = timestamp_of(item->start, &created);
	message.bucket = list;
	message.n_bucket = n_bounds + (item->exemplar && item->exemplar_bucket == n_bounds);
	for (size_t i = 0; i < message.n_bucket; i++) {
		list[i] = &buckets[i];
		prom_wire__bucket__init(list[i]);
		buckets[i].cumulative_count = (uint64_t)item->samples[i].value.integer;
		buckets[i].upper_bound = i < n_bounds ? item->bounds[i] : INFINITY;
		if (item->exemplar && i == item->exemplar_bucket)
			buckets[i].exemplar = exemplar_of(item, &exemplar);
	}
	out->size = 0;
	pack(&message.base, out);
	buffer_add(out, item->extra, item->extra_size);
	return (ProtobufCBinaryData){ out->size, (uint8_t *)out->data };
}

/* Adds one Metric to the family: a whole histogram if `sample` is NULL. */
static void pack_metric(struct protobuf_writer *writer, const struct prom_item *item,
			const struct prom_sample *sample)
{
	PromWire__Label labels[PROM_LABELS_MAX + 1], *list[PROM_LABELS_MAX + 1];
	PromWire__Metric metric = PROM_WIRE__METRIC__INIT, *only = &metric;
	PromWire__Family family = PROM_WIRE__FAMILY__INIT;
	PromWire__Value value = PROM_WIRE__VALUE__INIT;
	PromWire__Timestamp created;

	metric.label = list;
	metric.n_label = item->n_labels + (sample && sample->le);
	for (size_t i = 0; i < metric.n_label; i++) {
		list[i] = &labels[i];
		prom_wire__label__init(list[i]);
		labels[i].name = (char *)(i < item->n_labels ? item->labels[i].key : "le");
		labels[i].value = (char *)(i < item->n_labels ? item->labels[i].value : sample->le);
	}
	value.value = sample ? number_to_double(sample->value) : 0;
	if (!sample) {
		metric.has_histogram = true;
		metric.histogram = pack_histogram(&writer->histogram, item);
	} else if (item->is_untyped) {
		metric.untyped = &value;
	} else if (item->type == METRIC_COUNTER) {
		value.created = timestamp_of(item->start, &created);
		metric.counter = &value;
	} else {
		metric.gauge = &value;
	}
	family.metric = &only;
	family.n_metric = 1;
	pack(&family.base, &writer->family);
}

static void pack_item(struct protobuf_writer *writer, const struct prom_item *item)
{
	static const PromWire__Family__Type types[] = {
		[METRIC_COUNTER] = PROM_WIRE__FAMILY__TYPE__COUNTER,
		[METRIC_GAUGE] = PROM_WIRE__FAMILY__TYPE__GAUGE,
		[METRIC_HISTOGRAM] = PROM_WIRE__FAMILY__TYPE__HISTOGRAM,
	};

	if (item->starts_family) {
		PromWire__Family family = PROM_WIRE__FAMILY__INIT;

		family.name = (char *)item->family;
		family.help = (char *)item->help;
		family.has_type = true;
		family.type =
			item->is_untyped ? PROM_WIRE__FAMILY__TYPE__UNTYPED : types[item->type];
		pack(&family.base, &writer->family);
	}
	if (item->type == METRIC_HISTOGRAM && !item->is_untyped)
		pack_metric(writer, item, NULL);
	else
		for (size_t i = 0; i < item->n_samples; i++)
			pack_metric(writer, item, &item->samples[i]);
}

static void put_length(struct buffer *out, size_t length)
{
	for (; length >= 0x80; length >>= 7)
		buffer_add_byte(out, (char)(length | 0x80));
	buffer_add_byte(out, (char)length);
}

/* Packs one more item, or finds that the family is whole. Returns how many bytes that made. */
static size_t pack_next(struct protobuf_writer *writer, struct buffer *out)
{
	const struct prom_item *item =
		writer->next ? writer->next : prom_families_next(writer->families);
	size_t before = writer->family.size;

	writer->is_whole = !item || (item->starts_family && before > 0);
	writer->next = writer->is_whole ? item : NULL;
	if (!writer->is_whole)
		pack_item(writer, item);
	else if (before > 0)
		put_length(out, before);
	return writer->family.size - before;
}

static int protobuf_write(void *self, struct buffer *out, size_t size)
{
	struct protobuf_writer *writer = self;
	struct buffer *family = &writer->family;

	for (size_t work = 0; work < size;) {
		size_t piece = family->size - writer->sent;

		if (family->failed || writer->histogram.failed)
			return -ENOMEM;
		if (!writer->is_whole) {
			work += pack_next(writer, out);
		} else if (piece > 0) {
			piece = piece < size ? piece : size;
			buffer_add(out, family->data + writer->sent, piece);
			writer->sent += piece;
			work += piece;
		} else if (writer->next) {
			writer->is_whole = false;
			family->size = writer->sent = 0;
		} else {
			return 0;
		}
	}
	return 1;
}

static void *protobuf_open(const struct config *config)
{
	struct protobuf_writer *writer = calloc(1, sizeof(*writer));

	if (writer)
		writer->families = prom_families_new(&config->http.buckets, true);
	if (writer && writer->families)
		return writer;
	free(writer);
	return NULL;
}

static void protobuf_close(void *self)
{
	struct protobuf_writer *writer = self;

	prom_families_free(writer->families);
	buffer_done(&writer->histogram);
	buffer_done(&writer->family);
	free(writer);
}

const struct metric_format prometheus_protobuf = {
	.content_type = "application/vnd.google.protobuf; proto=io.prometheus.client.MetricFamily; "
			"encoding=delimited",
	.accepted_as = (const char *const[]){ "application/vnd.google.protobuf",
					      "proto=io.prometheus.client.MetricFamily",
					      "encoding=delimited", NULL },
	.has_exemplars = true,
	.open = protobuf_open,
	.add = protobuf_add,
	.write = protobuf_write,
	.close = protobuf_close,
};
