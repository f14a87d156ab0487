/* ctl/client/saved.h: a file that `statctl run --json`, or get, states or mmu with --json, wrote.
 */
#pragma once

#include "base/buffer.h"
#include "ctl/client/saved_scanner.h"

struct saved {
	const char *path;
	struct buffer text;
	/* One object or more, each with replies under "get", "states" or "mmu", and with whatever
	 * else `run` notes. The replies' rows are read with saved_next_row(). */
	json_t *runs;
};

/*
 * "-" is standard input. The file may be indented, be UTF-16 with a byte-order mark, and have other
 * lines around the JSON, as a program's own stderr leaves them. Returns 0, or explains and returns
 * the exit status. Either way saved_close() must follow.
 */
int saved_open(const char *path, struct saved *ret);
/* The same for a text at hand, which it takes over. */
int saved_open_text(const char *name, struct buffer text, struct saved *ret);
void saved_close(struct saved *saved);

struct saved_rows {
	const struct saved *saved;
	struct scanner scanner;
	bool are_samples; /* For the caller to set: those of "worst" have no horizons. */
	json_t *row;	  /* The present one, or NULL. */
	size_t n;	  /* So far. */
	int status;	  /* The exit status, once a bad row has been explained. */
};

/* `reply` is one of a run's, or NULL for no rows. Unless `horizon` is NULL, rows have no other. */
struct saved_rows saved_rows(const struct saved *saved, const json_t *reply, const char *horizon);
/* The next row, borrowed until the next call; or NULL after the last, and on failure. */
json_t *saved_next_row(struct saved_rows *rows);
/* A new reference to a reply's first row, or NULL. */
json_t *saved_first_row(const struct saved *saved, const json_t *reply);

/* Adds a field to a row's horizons if it is a percentile that they lack. It is null in those that
 * were saved without their buckets. */
struct field;
void saved_add_percentile(json_t *row, const struct field *field);
