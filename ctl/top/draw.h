/* ctl/top/draw.h: text, bars and sparklines, in whatever the terminal and the locale can show. */
#pragma once

#include <curses.h>
#include <stddef.h>

enum draw_style {
	DRAW_PLAIN,
	DRAW_GOOD,
	DRAW_DOUBTFUL,
	DRAW_BAD,
	DRAW_ACCENT
};

/* Takes the terminal. False if it cannot place the cursor. */
bool draw_begin(void);
void draw_end(void);

/* A style's colour, or nothing if there are no colours. */
attr_t draw_style(enum draw_style style);

/* Any text, made safe, at the cursor. It is cut at the right edge. */
void draw_text(attr_t attributes, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* The same in exactly `width` columns; text that is too long loses its middle. */
void draw_left(attr_t attributes, int width, const char *text);
void draw_right(attr_t attributes, int width, const char *text);
/* The columns that it would take. */
int draw_width(const char *text);

/* A fill with no colour, for what is not accounted for. */
#define DRAW_FILL_REST (-1)

/* `width` cells of the fill numbered `index`. Fills differ by colour, or else by character. */
void draw_fill(int index, int width);
