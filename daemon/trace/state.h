/* daemon/trace/state.h: what the files of this module share. */
#pragma once

#include "daemon/trace/client.h"
#include "daemon/trace/recorder.h"
#include "daemon/trace/trace.h"

/* These numbers are stored. */
enum book {
	BOOK_ENABLED,
	BOOK_RECORDED,
	BOOKS
};

/* The causes in status.dropped. */
#define DROP_TRACE_WRITER "trace_writer"
#define DROP_TRACE_READER "trace_reader"
#define DROP_PAUSE_LOG "pause_log"

struct pause_log {
	uint64_t second; /* Of the monotonic clock. */
	unsigned lines;	 /* Logged in it. */
};

struct trace {
	struct core *core;
	struct harvest *harvest;
	struct rulebook books[BOOKS];
	TAILQ_HEAD(, trace_client) clients; /* The stale ones come first. */
	LIST_HEAD(, reader) readers;
	struct event *sweeper;
	struct chunk_packer *packer;
	struct recorder recorder;
	struct pause_log pause_log;
	uint64_t began;	 /* When this daemon did. */
	uint64_t mark;	 /* No record before this time is still to come. */
	bool started;	 /* The directory is ours. */
	bool stopping;	 /* Nothing is to be traced any more. */
	bool pruned;	 /* Saved rules for processes that have ended are gone. */
	bool wants_file; /* There are rules, so there should be a rules file. */
};

/* Sets a rule, journals it and starts to apply it. Returns as rulebook_add(). */
int trace_rule(struct trace *trace, enum book book, const struct rule_change *change);

/* A live client with this pid that the scope holds, or NULL. */
const struct trace_client *trace_find_process(const struct trace *trace, const struct scope *scope);
