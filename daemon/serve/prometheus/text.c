/* The Prometheus text format, version 0.0.4. */
#include "daemon/serve/prometheus/families.h"
#include "daemon/serve/prometheus/formats.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

struct text_writer {
	struct prom_families *families;
	struct buffer labels; /* Of the series at hand, as text. */
};

/* With a backslash before each character of `special`, and a newline as \n. */
static void put_escaped(struct buffer *out, const char *text, const char *special)
{
	for (;;) {
		size_t plain = strcspn(text, special);

		buffer_add(out, text, plain);
		if (text[plain] == '\0')
			return;
		buffer_add_byte(out, '\\');
		buffer_add(out, text[plain] == '\n' ? "n" : &text[plain], 1);
		text += plain + 1;
	}
}

static void put_heading(struct buffer *out, const struct prom_item *item)
{
	static const char *const types[] = {
		[METRIC_COUNTER] = " counter\n",
		[METRIC_GAUGE] = " gauge\n",
		[METRIC_HISTOGRAM] = " histogram\n",
	};

	buffer_add_text(out, "# HELP ");
	buffer_add_text(out, item->family);
	buffer_add_byte(out, ' ');
	put_escaped(out, item->help, "\\\n");
	buffer_add_text(out, "\n# TYPE ");
	buffer_add_text(out, item->family);
	buffer_add_text(out, item->is_untyped ? " untyped\n" : types[item->type]);
}

/* Each is followed by a comma. */
static void put_labels(struct buffer *out, const struct prom_item *item)
{
	for (size_t i = 0; i < item->n_labels; i++) {
		buffer_add_text(out, item->labels[i].key);
		buffer_add_text(out, "=\"");
		put_escaped(out, item->labels[i].value, "\\\n\"");
		buffer_add_text(out, "\",");
	}
}

static char *put_number(char *at, struct number number)
{
	if (number.type == NUMBER_INT)
		return digits_int(at, number.integer);
	if (isinf(number.real))
		return stpcpy(at, number.real < 0 ? "-Inf" : "+Inf");
	at = digits_real(at, number.real);
	return at[-2] == '.' && at[-1] == '0' ? at - 2 : at;
}

static void put_sample(struct buffer *out, const char *family, const struct buffer *labels,
		       const struct prom_sample *sample)
{
	char *at = buffer_reserve(out, strlen(family) + labels->size + 4 * DIGITS_MAX);

	if (!at)
		return;
	at = stpcpy(stpcpy(at, family), sample->suffix);
	if (labels->size > 0 || sample->le) {
		*at++ = '{';
		if (labels->size > 0)
			at = mempcpy(at, labels->data, labels->size);
		if (sample->le)
			at = stpcpy(stpcpy(stpcpy(at, "le=\""), sample->le), "\",");
		at[-1] = '}';
	}
	*at++ = ' ';
	at = put_number(at, sample->value);
	*at++ = '\n';
	buffer_commit(out, at);
}

static int text_write(void *self, struct buffer *out, size_t size)
{
	struct text_writer *writer = self;
	const struct prom_item *item;

	while (out->size < size && !out->failed) {
		item = prom_families_next(writer->families);
		if (!item)
			return 0;
		if (item->starts_family)
			put_heading(out, item);
		writer->labels.size = 0;
		put_labels(&writer->labels, item);
		if (writer->labels.failed)
			return -ENOMEM;
		for (size_t i = 0; i < item->n_samples; i++)
			put_sample(out, item->family, &writer->labels, &item->samples[i]);
	}
	return 1;
}

static int text_add(void *self, const struct metric *metric)
{
	return prom_families_add(((struct text_writer *)self)->families, metric, NULL);
}

static void *text_open(const struct config *config)
{
	struct text_writer *writer = calloc(1, sizeof(*writer));

	if (writer)
		writer->families = prom_families_new(&config->http.buckets, true);
	if (writer && writer->families)
		return writer;
	free(writer);
	return NULL;
}

static void text_close(void *self)
{
	struct text_writer *writer = self;

	prom_families_free(writer->families);
	buffer_done(&writer->labels);
	free(writer);
}

const struct metric_format prometheus_text = {
	.content_type = "text/plain; version=0.0.4; charset=utf-8",
	.accepted_as = (const char *const[]){ "text/plain", NULL },
	.open = text_open,
	.add = text_add,
	.write = text_write,
	.close = text_close,
};
