/* runtimes/lines.h: the lines of a text file, however it was saved. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* A longer line is given in pieces. */
#define LINES_BUFFER ((size_t)256 * 1024)

struct line {
	char *text; /* NUL-terminated, without its line end. The reader may change it. */
	size_t length;
	uint64_t number;
	bool is_cut; /* The file ends in it, with no line end. */
};

struct lines;

/* Borrows `in`. Takes UTF-8 or UTF-16, and LF, CRLF or CR. NUL bytes become blanks. */
struct lines *lines_new(FILE *in);
void lines_free(struct lines *lines);
/* The same lines, as far as the first buffer goes, to find out what kind of file it is. Only before
 * lines_next(). To be freed. */
struct lines *lines_head(const struct lines *lines);
/* The name of the tool that undoes the file's compression, or NULL if it shows none. */
const char *lines_compression(const struct lines *lines);

/* Returns 1 with a line, which lasts until the next call; 0 at the end; or a negative errno. */
int lines_next(struct lines *lines, struct line *ret);
