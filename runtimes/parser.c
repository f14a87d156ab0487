/* runtimes/parser.c: makes the parsers' events, and gives them to whoever reads. */
#include "runtimes/parser.h"

#include "base/utf8.h"
#include "runtimes/scan.h"

#include <xxhash.h>

void log_label(char out[LOG_LABEL_SIZE], const char *text, const char *end)
{
	size_t n = 0;

	while (text < end) {
		size_t length = 0;

		while (text + length < end && !strchr(" \t:", text[length]))
			length++;
		if (length && !scan_is_digit(text[*text == '[' || *text == '"']) &&
		    n + length + 1 < LOG_LABEL_SIZE) {
			memcpy(out + n, text, length);
			n += length;
			out[n++] = ' ';
		}
		text += length + 1;
	}
	out[n] = '\0';
}

struct log_event log_event_new(struct log_reader *reader, enum log_format format, const char *line,
			       const char *own, struct log_stamp stamp)
{
	uint64_t prefix = reader->file.sender + reader->place.file;
	char label[LOG_LABEL_SIZE];

	log_label(label, line, own);
	stamp.prefix = *label ? XXH3_64bits_withSeed(label, strlen(label), prefix) : prefix;
	log_note_stamp(reader, &stamp);
	return (struct log_event){
		.format = format,
		.place = reader->place,
		.stamp = stamp,
		.collection.id = LOG_NO_ID,
	};
}

void log_event_name(struct log_event *event, const char *name, size_t length)
{
	utf8_escape(event->name, sizeof(event->name), name, length);
}

void log_stamp_offer(struct log_stamp *stamp, enum log_clock clock, int64_t time)
{
	if (clock <= stamp->clock)
		return;
	stamp->clock = clock;
	stamp->time = time;
}

void log_note_stamp(struct log_reader *reader, const struct log_stamp *stamp)
{
	typeof(reader->covered[0]) *covered = &reader->covered[stamp->clock];

	if (!covered->is_set || stamp->time < covered->from)
		covered->from = stamp->time;
	if (!covered->is_set || stamp->time > covered->to)
		covered->to = stamp->time;
	covered->is_set = true;
}

void log_reader_cover(const struct log_reader *reader, enum log_clock clock, int64_t *from,
		      int64_t *to)
{
	if (reader->covered[clock].is_set && reader->covered[clock].from < *from)
		*from = reader->covered[clock].from;
	if (reader->covered[clock].is_set && reader->covered[clock].to > *to)
		*to = reader->covered[clock].to;
}

void line_count_add(struct line_count *count, struct log_place place)
{
	if (!count->n++)
		count->first = place;
}

void log_give_hole(struct log_reader *reader, struct line_count *count, struct log_place place)
{
	line_count_add(count, place);
	reader->options.take(reader->options.context,
			     &(struct log_event){ .type = LOG_HOLE, .place = place });
}

void log_give_damaged(struct log_reader *reader)
{
	if (reader->file.is_cut)
		line_count_add(&reader->foreign, reader->place);
	else
		log_give_hole(reader, &reader->broken, reader->place);
}

void log_give(struct log_reader *reader, enum log_event_type type, struct log_event *event)
{
	bool is_pause = type == LOG_PAUSE || type == LOG_SAFEPOINT;
	bool is_in_range = event->start >= -SCAN_MAX && event->end <= SCAN_MAX;

	if (is_pause && !event->stamp.clock) {
		log_give_hole(reader, &reader->unstamped, event->place);
	} else if (is_pause && !is_in_range) {
		log_give_hole(reader, &reader->broken, event->place);
	} else if (type == LOG_START || (event->stamp.clock && is_in_range)) {
		reader->file.is_log |= event->format != LOG_CSV && type != LOG_START;
		reader->n_pauses += type == LOG_PAUSE;
		reader->n_safepoints += type == LOG_SAFEPOINT;
		event->type = type;
		reader->options.take(reader->options.context, event);
	}
}
