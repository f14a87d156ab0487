/* daemon/serve/otlp/encode.c: nests points in metrics, those in resources, and those in requests.
 */
#include <config.h>

#include "daemon/serve/otlp/encode.h"

#include "daemon/query/exponential.h"
#include "daemon/serve/otlp/wire.pb-c.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define CUMULATIVE 2
#define ATTRIBUTES_MAX (SHM_LABELS_MAX + 8)
#define SPAN_MAX (64 << EXPONENTIAL_SCHEMA) /* The buckets from 1 to 2^64. */

struct attributes {
	size_t n;
	OtlpWire__Attribute *list[ATTRIBUTES_MAX];
	OtlpWire__Attribute items[ATTRIBUTES_MAX];
	OtlpWire__Text texts[ATTRIBUTES_MAX];
};

/* Each part is packed. What is open at a level goes into the one above as that ends. */
struct otlp_encoder {
	size_t request_size;
	char host[HOST_NAME_MAX + 1];
	struct buffer requests;
	struct otlp_request request;
	struct buffer resource,
		metrics;	    /* The open resource, and the metrics that it has so far. */
	struct buffer head, points; /* The open metric's name, help and unit; and its points. */
	enum metric_type type;
	struct buffer next, point, text; /* Scratch. */
	bool failed;
	struct attributes attributes;
	struct exponential exponential;
	uint64_t counts[SPAN_MAX];
};

static void append(struct buffer *out, const void *message)
{
	char *room = buffer_reserve(out, protobuf_c_message_get_packed_size(message));

	if (room)
		buffer_commit(out, room + protobuf_c_message_pack(message, (uint8_t *)room));
}

static ProtobufCBinaryData bytes_of(const struct buffer *buffer)
{
	return (ProtobufCBinaryData){ buffer->size, (uint8_t *)buffer->data };
}

static bool are_equal(const struct buffer *a, const struct buffer *b)
{
	return a->size == b->size && (a->size == 0 || memcmp(a->data, b->data, a->size) == 0);
}

static void add_attribute(struct attributes *attributes, const char *key, const char *value)
{
	size_t i = attributes->n;

	if (!value || i == ATTRIBUTES_MAX)
		return;
	otlp_wire__text__init(&attributes->texts[i]);
	otlp_wire__attribute__init(&attributes->items[i]);
	attributes->texts[i].text = (char *)value;
	attributes->items[i].key = (char *)key;
	attributes->items[i].value = &attributes->texts[i];
	attributes->list[attributes->n++] = &attributes->items[i];
}

/* The instance tells apart all that shares a service's name: hosts, users and systemd units. */
static void pack_resource(struct otlp_encoder *encoder, const struct row_owner *owner)
{
	OtlpWire__Resource resource = OTLP_WIRE__RESOURCE__INIT;
	struct attributes *attributes = &encoder->attributes;
	struct buffer *instance = &encoder->text;

	instance->size = attributes->n = encoder->next.size = 0;
	buffer_add_text(instance, encoder->host);
	if (owner)
		buffer_add_format(instance, "/%s%s%s", owner->user, owner->service ? "/" : "",
				  owner->service ? owner->service : "");
	add_attribute(attributes, "service.name", owner ? owner->app : "statd");
	add_attribute(attributes, "service.instance.id", instance->data);
	add_attribute(attributes, "host.name", encoder->host);
	add_attribute(attributes, "os.type", "linux");
	add_attribute(attributes, "process.owner", owner ? owner->user : NULL);
	add_attribute(attributes, "systemd_unit", owner ? owner->service : NULL);
	add_attribute(attributes, "telemetry.sdk.name", "statd");
	add_attribute(attributes, "telemetry.sdk.version", PACKAGE_VERSION);
	resource.attribute = attributes->list;
	resource.n_attribute = attributes->n;
	append(&encoder->next, &resource);
}

/* As UCUM spells it. What it does not know goes in braces, as a remark. */
static char *spell_unit(const char *unit, struct buffer *out)
{
	static const char *const known[][2] = {
		{ "ns", "ns" },	    { "us", "us" },	{ "ms", "ms" },	   { "s", "s" },
		{ "seconds", "s" }, { "B", "By" },	{ "bytes", "By" }, { "ratio", "1" },
		{ "%", "%" },	    { "percent", "%" },
	};

	if (!unit || !*unit)
		return NULL;
	for (size_t i = 0; i < sizeof(known) / sizeof(known[0]); i++)
		if (strcmp(unit, known[i][0]) == 0)
			return (char *)known[i][1];
	out->size = 0;
	buffer_add_format(out, "{%s}", unit);
	return out->data;
}

static void pack_head(struct otlp_encoder *encoder, const struct metric *metric)
{
	OtlpWire__Metric head = OTLP_WIRE__METRIC__INIT;

	head.name = (char *)metric->name;
	head.description = (char *)metric->help;
	head.unit = spell_unit(metric->unit, &encoder->text);
	encoder->next.size = 0;
	append(&encoder->next, &head);
}

static void end_metric(struct otlp_encoder *encoder)
{
	OtlpWire__ScopeMetrics member = OTLP_WIRE__SCOPE_METRICS__INIT;
	OtlpWire__Points rules = OTLP_WIRE__POINTS__INIT;
	OtlpWire__Metric data = OTLP_WIRE__METRIC__INIT;

	if (encoder->points.size == 0)
		return;
	rules.has_temporality = encoder->type != METRIC_GAUGE;
	rules.temporality = CUMULATIVE;
	rules.has_is_monotonic = rules.is_monotonic = encoder->type == METRIC_COUNTER;
	append(&encoder->points, &rules);
	data.has_gauge = encoder->type == METRIC_GAUGE;
	data.has_sum = encoder->type == METRIC_COUNTER;
	data.has_histogram = encoder->type == METRIC_HISTOGRAM;
	data.gauge = data.sum = data.histogram = bytes_of(&encoder->points);
	append(&encoder->head, &data);
	member.has_metric = true;
	member.metric = bytes_of(&encoder->head);
	append(&encoder->metrics, &member);
	encoder->points.size = encoder->head.size = 0;
}

static void end_resource(struct otlp_encoder *encoder)
{
	OtlpWire__ResourceMetrics resource = OTLP_WIRE__RESOURCE_METRICS__INIT;
	OtlpWire__ScopeMetrics metrics = OTLP_WIRE__SCOPE_METRICS__INIT;
	OtlpWire__Request request = OTLP_WIRE__REQUEST__INIT;
	OtlpWire__Scope scope = OTLP_WIRE__SCOPE__INIT;

	end_metric(encoder);
	if (encoder->metrics.size == 0)
		return;
	scope.name = (char *)"statd";
	scope.version = (char *)PACKAGE_VERSION;
	metrics.scope = &scope;
	append(&encoder->metrics, &metrics);
	resource.resource = bytes_of(&encoder->resource);
	resource.scope_metrics = bytes_of(&encoder->metrics);
	request.resource_metrics = &resource;
	append(&encoder->request.body, &request);
	encoder->metrics.size = 0;
}

static void end_request(struct otlp_encoder *encoder)
{
	end_resource(encoder);
	encoder->failed |= encoder->request.body.failed;
	if (encoder->request.n_points > 0 && !encoder->requests.failed)
		buffer_add(&encoder->requests, &encoder->request, sizeof(encoder->request));
	if (encoder->requests.failed)
		buffer_done(&encoder->request.body);
	encoder->request = (struct otlp_request){ 0 };
}

static void pack_number(struct otlp_encoder *encoder, const struct metric *metric, uint64_t now)
{
	OtlpWire__NumberPoint point = OTLP_WIRE__NUMBER_POINT__INIT;

	point.attribute = encoder->attributes.list;
	point.n_attribute = encoder->attributes.n;
	point.has_start = metric->start > 0;
	point.start = metric->start;
	point.time = now;
	point.has_integer = metric->value.type == NUMBER_INT;
	point.has_real = !point.has_integer;
	point.integer = metric->value.integer;
	point.real = number_to_double(metric->value);
	append(&encoder->point, &point);
}

static void pack_histogram(struct otlp_encoder *encoder, const struct metric *metric, uint64_t now)
{
	OtlpWire__HistogramPoint point = OTLP_WIRE__HISTOGRAM_POINT__INIT;
	OtlpWire__Buckets buckets = OTLP_WIRE__BUCKETS__INIT;
	const struct exponential *sparse = &encoder->exponential;

	exponential_of(metric->histogram, 1, &encoder->exponential);
	point.attribute = encoder->attributes.list;
	point.n_attribute = encoder->attributes.n;
	point.has_start = metric->start > 0;
	point.start = metric->start;
	point.time = now;
	point.count = metric->histogram->total;
	point.sum = number_to_double(metric->value);
	point.scale = EXPONENTIAL_SCHEMA;
	point.zero_count = sparse->zeros;
	if (sparse->n > 0) {
		/* Here a bucket is named by its lower bound, and so by one less. */
		buckets.offset = sparse->indexes[0] - 1;
		buckets.count = encoder->counts;
		buckets.n_count = (size_t)(sparse->indexes[sparse->n - 1] - buckets.offset);
		memset(encoder->counts, 0, buckets.n_count * sizeof(uint64_t));
		for (size_t i = 0; i < sparse->n; i++)
			encoder->counts[sparse->indexes[i] - sparse->indexes[0]] =
				sparse->counts[i];
		point.positive = &buckets;
	}
	append(&encoder->point, &point);
}

static void add_point(struct otlp_encoder *encoder, const struct metric *metric)
{
	OtlpWire__Points member = OTLP_WIRE__POINTS__INIT;
	struct timespec now;

	(void)clock_gettime(CLOCK_REALTIME, &now);
	encoder->point.size = encoder->attributes.n = 0;
	for (size_t i = 0; i < metric->n_labels; i++)
		add_attribute(&encoder->attributes, metric->labels[i].key, metric->labels[i].value);
	(metric->type == METRIC_HISTOGRAM ? pack_histogram : pack_number)(
		encoder, metric, (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec);
	member.has_point = true;
	member.point = bytes_of(&encoder->point);
	append(&encoder->points, &member);
	encoder->request.n_points++;
}

static void swap(struct buffer *a, struct buffer *b)
{
	struct buffer was = *a;

	*a = *b;
	*b = was;
}

#define BUFFERS(e)                                                                                \
	{                                                                                         \
		&(e)->resource, &(e)->metrics, &(e)->head, &(e)->points, &(e)->next, &(e)->point, \
			&(e)->text                                                                \
	}

static int outcome(struct otlp_encoder *encoder)
{
	const struct buffer *all[] = BUFFERS(encoder);

	for (size_t i = 0; i < sizeof(all) / sizeof(all[0]); i++)
		encoder->failed |= all[i]->failed;
	return encoder->failed || encoder->requests.failed ? -ENOMEM : 0;
}

int otlp_encoder_add(struct otlp_encoder *encoder, const struct metric *metric)
{
	pack_resource(encoder, metric->owner);
	if (!are_equal(&encoder->next, &encoder->resource)) {
		end_resource(encoder);
		swap(&encoder->next, &encoder->resource);
	}
	pack_head(encoder, metric);
	if (!are_equal(&encoder->next, &encoder->head) || encoder->type != metric->type) {
		end_metric(encoder);
		swap(&encoder->next, &encoder->head);
		encoder->type = metric->type;
	}
	add_point(encoder, metric);
	if (encoder->request.body.size + encoder->metrics.size + encoder->points.size >
	    encoder->request_size)
		end_request(encoder);
	return outcome(encoder);
}

int otlp_encoder_finish(struct otlp_encoder *encoder, struct buffer *requests)
{
	end_request(encoder);
	if (outcome(encoder) < 0)
		return -ENOMEM;
	swap(requests, &encoder->requests);
	return 0;
}

struct otlp_encoder *otlp_encoder_new(size_t request_size)
{
	struct otlp_encoder *encoder = calloc(1, sizeof(*encoder));

	if (encoder) {
		encoder->request_size = request_size;
		(void)gethostname(encoder->host, sizeof(encoder->host) - 1);
	}
	return encoder;
}

void otlp_requests_done(struct buffer *requests)
{
	for (size_t i = 0; i < BUFFER_COUNT(requests, struct otlp_request); i++)
		buffer_done(&BUFFER_ITEMS(requests, struct otlp_request)[i].body);
	buffer_done(requests);
}

void otlp_encoder_free(struct otlp_encoder *encoder)
{
	if (encoder) {
		struct buffer *all[] = BUFFERS(encoder);

		for (size_t i = 0; i < sizeof(all) / sizeof(all[0]); i++)
			buffer_done(all[i]);
		buffer_done(&encoder->request.body);
		otlp_requests_done(&encoder->requests);
	}
	free(encoder);
}
