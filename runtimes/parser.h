/* runtimes/parser.h: what the reader shares with the parser of each format. */
#pragma once

#include "base/buffer.h"
#include "base/text.h"
#include "runtimes/reader.h"

#define LOG_MESSAGE_SIZE 512
#define LOG_LABEL_SIZE 128
#define JAVA8_OPEN_MAX 64

struct log_line {
	char *text; /* NUL-terminated, with no line end or blanks at its end. */
	size_t length;
};

/* Lines that are reported together. */
struct line_count {
	uint64_t n;
	struct log_place first;
};

/* A Java 8 event whose brackets have yet to close. */
struct java8_event {
	struct log_event pause;
	char label[LOG_LABEL_SIZE]; /* Of its lines; see log_label(). */
	uint64_t sender;
	uint64_t n_before; /* Pauses and safepoints, when it started. */
	int depth;
	bool is_pause;
	bool is_remark; /* Of CMS, which may have a young collection inside it. */
};

struct log_reader {
	struct log_reader_options options;
	struct buffer names; /* Of the files, each a char *. */
	struct log_place place;
	char error[LOG_MESSAGE_SIZE], where[LOG_MESSAGE_SIZE];
	struct buffer warnings; /* Each ends with a NUL. */
	size_t warnings_taken;

	/* Of the file that is being read. */
	struct {
		struct buffer bytes, text;
		struct text_stream stream;
		bool is_cut; /* It ends in this line, with no line end. */
		bool after_cr;
		unsigned nuls; /* In a row. */
		bool is_log;   /* It has had a runtime's event, so it is no table. */
		struct csv *csv;
		struct buffer unwrapped; /* The pieces so far of a line that its carrier split. */
		uint64_t sender;	 /* A hash of what the line's wrapper says of its origin. */
	} file;

	struct {
		char operation[LOG_NAME_SIZE]; /* Of the safepoint that Java 11 is in. */
		struct log_event collection;   /* The last that was given. */
		int64_t heap_id;
		int64_t zgc_used;	     /* From its table of the heap; negative outside one. */
		int64_t cms_used, cms_swept; /* Bytes of its old generation. */
	} java;
	struct {
		struct java8_event open[JAVA8_OPEN_MAX];
		size_t n_open;
		int64_t file_number;
		bool is_rotated; /* The next banner is that of a new file, not of a new JVM. */
	} java8;

	uint64_t n_lines[LOG_FORMATS];
	uint64_t n_pauses, n_safepoints, n_collection_lines, n_stalls;
	int64_t marking_ns; /* Node's. */
	struct line_count foreign, broken, unstamped, dropped;
	struct {
		bool is_set;
		int64_t from, to;
	} covered[LOG_CLOCKS];
};

/* Each returns whether the line is in its format. */
bool java_read(struct log_reader *reader, const struct log_line *line);
bool java8_read(struct log_reader *reader, const struct log_line *line);
bool go_read(struct log_reader *reader, const struct log_line *line);
bool node_read(struct log_reader *reader, const struct log_line *line);
void java8_end(struct log_reader *reader); /* The file ends. */
/* A stamped line of which nothing else is used. Tried last, as the stamp may be a carrier's. */
bool java_read_other(struct log_reader *reader, const struct log_line *line);
/* Takes the message if it is that of a safepoint. `event` has the line's stamp. */
bool java_read_safepoint(struct log_reader *reader, struct log_event *event, const char *message);
/* The same for the heap, and for a part of a pause. The message is what follows "GC(n) ". */
void java_read_details(struct log_reader *reader, struct log_event *event, const char *message);

/* A table. These return 0 or as log_fail(), and csv_read() 1 if the file is surely a table. */
int csv_read(struct log_reader *reader, const struct log_line *line);
void csv_flush(struct log_reader *reader);
int csv_end(struct log_reader *reader);
void csv_forget(struct log_reader *reader);

/* Takes off what a terminal, a web page or a container's logger did to the line. Returns false if
 * the rest of it is still to come. The result may hold several lines. */
bool log_unwrap(struct log_reader *reader, struct log_line *line);

/* The words of text up to `end`, without those that are numbers or times. Of what a carrier puts
 * before a line, they are the part that tells one writer from another. */
void log_label(char out[LOG_LABEL_SIZE], const char *text, const char *end);
/* An event of the line being read, in which the runtime's own text starts at `own`. */
struct log_event log_event_new(struct log_reader *reader, enum log_format format, const char *line,
			       const char *own, struct log_stamp stamp);
void log_event_name(struct log_event *event, const char *name, size_t length);
/* Keeps the better of the stamp's clock and this one. */
void log_stamp_offer(struct log_stamp *stamp, enum log_clock clock, int64_t time);
/* Notes that the log covers this time, as log_event_new() does. */
void log_note_stamp(struct log_reader *reader, const struct log_stamp *stamp);
void log_give(struct log_reader *reader, enum log_event_type type, struct log_event *event);

void line_count_add(struct line_count *count, struct log_place place);
/* Counts a line at which pauses may be missing, and gives a LOG_HOLE. */
void log_give_hole(struct log_reader *reader, struct line_count *count, struct log_place place);
/* The same for the line being read. If the file ends in it, it is only skipped. */
void log_give_damaged(struct log_reader *reader);
/* `why` goes on from "skipped 3 lines". */
void log_warn_skipped(struct log_reader *reader, struct line_count count, const char *why);
