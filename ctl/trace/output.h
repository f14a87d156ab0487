/* ctl/trace/output.h: where a trace is written, in one of its formats. Nothing here prints. */
#pragma once

#include "proto/trace/print.h"

/* Added to a tid for its track of states. No real one is as large. */
#define PERFETTO_STATES_TID 100000000

struct trace_output;

/* Those that return int give 0 or a negative errno. Only `add` is required. */
struct trace_format {
	const char *name;
	const char *endings; /* Of a path that is taken to ask for it; each followed by a space. */
	/* Opens output->path in a way of its own, and returns the descriptor for output->text. */
	int (*open)(struct trace_output *output);
	void (*begin)(struct trace_output *output);
	void (*add)(struct trace_output *output, struct chunk_view *view,
		    const struct shm_trace *record);
	void (*seal)(struct trace_output *output); /* output->text is about to be written. */
	/* Adds what ends the output, and frees output->state. */
	void (*end)(struct trace_output *output, uint64_t time);
};

extern const struct trace_format format_json, format_perfetto, format_ctf;

struct trace_output {
	const struct trace_format *format;
	const char *path; /* NULL: `fd` is open already, and stays so. */
	int fd;
	uint64_t from_ns; /* When the trace begins. */
	struct trace_origin origin;
	struct buffer text;
	int error; /* 0, or the first negative errno. Nothing is written after it. */
	void *state;
};

/* Set the first four members. Returns 0 or a negative errno. */
int output_open(struct trace_output *output);
void output_add(struct trace_output *output, struct chunk_view *view,
		const struct shm_trace *record);
void output_flush(struct trace_output *output);
/* `time` is when the trace ended. Returns output->error. */
int output_close(struct trace_output *output, uint64_t time);

/* This machine, as its clocks stand now. */
struct trace_origin output_origin(void);
/* For formats: writes all of `text` to fd and empties it, or sets output->error. */
void output_write(struct trace_output *output, int fd, struct buffer *text);
