/* runtimes/messages.c: tells the user what the reader skipped, and why it found no pauses. */
#include "base/utf8.h"
#include "runtimes/parser.h"
#include "runtimes/scan.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

static void format_message(char out[LOG_MESSAGE_SIZE], const char *format, va_list arguments)
{
	char text[LOG_MESSAGE_SIZE];

	(void)vsnprintf(text, sizeof(text), format, arguments);
	utf8_escape(out, LOG_MESSAGE_SIZE, text, strlen(text));
}

int log_fail(struct log_reader *reader, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	format_message(reader->error, format, arguments);
	va_end(arguments);
	return -EINVAL;
}

void log_warn(struct log_reader *reader, const char *format, ...)
{
	char text[LOG_MESSAGE_SIZE];
	va_list arguments;

	va_start(arguments, format);
	format_message(text, format, arguments);
	va_end(arguments);
	buffer_add(&reader->warnings, text, strlen(text) + 1);
}

const char *log_reader_error(const struct log_reader *reader)
{
	return reader->error;
}

const char *log_reader_next_warning(struct log_reader *reader)
{
	const char *text;

	if (reader->warnings_taken == reader->warnings.size) {
		reader->warnings_taken = reader->warnings.size = 0;
		return NULL;
	}
	text = reader->warnings.data + reader->warnings_taken;
	reader->warnings_taken += strlen(text) + 1;
	return text;
}

const char *log_where(struct log_reader *reader, struct log_place place)
{
	bool is_named = BUFFER_COUNT(&reader->names, char *) > 1;

	(void)snprintf(reader->where, sizeof(reader->where), "line %" PRIu64 "%s%s", place.line,
		       is_named ? " of " : "",
		       is_named ? BUFFER_ITEMS(&reader->names, char *)[place.file] : "");
	return reader->where;
}

void log_warn_skipped(struct log_reader *reader, struct line_count count, const char *why)
{
	if (count.n == 1)
		log_warn(reader, "skipped %s: %s", log_where(reader, count.first), why);
	else if (count.n)
		log_warn(reader, "skipped %" PRIu64 " lines, from %s on: %s", count.n,
			 log_where(reader, count.first), why);
}

static enum log_format main_format(const struct log_reader *reader)
{
	enum log_format most = LOG_CSV;

	for (enum log_format format = 0; format < LOG_FORMATS; format++)
		if (reader->n_lines[format] > reader->n_lines[most])
			most = format;
	return most;
}

const char *log_reader_format(const struct log_reader *reader)
{
	static const char *const names[] = { "csv", "java", "java8", "go", "node" };

	return names[main_format(reader)];
}

static int explain_no_pauses(struct log_reader *reader)
{
	enum log_format format = main_format(reader);

	if (reader->unstamped.n)
		return log_fail(reader, "its pauses have no time stamps (%s); run java with %s",
				log_where(reader, reader->unstamped.first),
				format == LOG_JAVA8 ? "-XX:+PrintGCTimeStamps"
						    : "-Xlog:gc*:file=gc.log:uptimenanos,tags");
	if (reader->broken.n)
		return log_fail(reader, "has no pause that can be read; %s is damaged",
				log_where(reader, reader->broken.first));
	if (reader->n_collection_lines)
		return log_fail(reader,
				"shows collections, but no line that gives the length of a pause; "
				"run java with -Xlog:gc* (or -Xlog:gc,gc+phases)");
	if (format == LOG_JAVA || format == LOG_JAVA8)
		return log_fail(reader,
				"has no pauses, so there is no MMU to give: the program never "
				"collected, or java lacked %s",
				format == LOG_JAVA8 ? "-Xloggc:gc.log" : "-Xlog:gc*");
	if (reader->n_lines[LOG_CSV])
		return log_fail(reader, "has a header but no pauses, so there is no MMU to give");
	if (!reader->foreign.n)
		return log_fail(reader, "is empty: it has no pauses");
	return log_fail(reader, "has no pauses: expected CSV with the columns start,end or "
				"start,duration, or the log of java -Xlog:gc*, of Go with "
				"GODEBUG=gctrace=1 or of node --trace-gc");
}

int log_reader_finish(struct log_reader *reader)
{
	char marking[UNITS_SIZE];

	if (!reader->n_pauses && (!reader->n_safepoints || reader->unstamped.n))
		return explain_no_pauses(reader);
	if (!reader->n_pauses)
		log_warn(reader,
			 "there are only safepoints; -Xlog:gc* adds the collector's pauses");
	log_warn_skipped(reader, reader->foreign, "cut short, or not from the runtime's log");
	log_warn_skipped(reader, reader->unstamped, "a pause with no time stamp");
	log_warn_skipped(reader, reader->broken, "damaged, so a pause may be missing");
	if (reader->dropped.n)
		log_warn(reader, "%s says that lines were dropped, so pauses may be missing",
			 log_where(reader, reader->dropped.first));
	if (reader->n_stalls && !reader->options.is_live)
		log_warn(reader,
			 "the log has %" PRIu64 " allocation or relocation stall%s; a stall stops "
			 "one thread, so it is no pause here",
			 reader->n_stalls, reader->n_stalls == 1 ? "" : "s");
	if (reader->marking_ns)
		log_warn(reader,
			 "steps of incremental marking took %s more; the log does not say when, "
			 "so they are not counted as pauses",
			 units_duration(marking, (double)reader->marking_ns));
	return 0;
}
