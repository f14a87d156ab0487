/* ctl/top/draw.c: puts text, fills and sparklines on the screen with curses. */
#include "ctl/top/draw.h"

#include "ctl/cli/text.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <term.h>
#include <unistd.h>

#define ESCAPE_DELAY_MS 50

/* Pair n + 1 has colours[n]. The first four are those of enum draw_style. */
static const short colours[] = { COLOR_GREEN, COLOR_YELLOW,  COLOR_RED,
				 COLOR_CYAN,  COLOR_MAGENTA, COLOR_BLUE };
/* The pairs of the fills, in an order that leaves red, which reads as a fault, to the last. */
static const short fill_pairs[] = { 1, 6, 2, 5, 4, 3 };
#define N_COLOURS (sizeof(colours) / sizeof(colours[0]))

static bool is_coloured(void)
{
	return COLOR_PAIRS > (int)N_COLOURS; /* 0 until start_color(). */
}

static bool can_place_cursor(void)
{
	bool can;
	int error;

	if (setupterm(NULL, STDOUT_FILENO, &error) != OK)
		return false;
	can = cursor_address != NULL;
	del_curterm(cur_term);
	return can;
}

bool draw_begin(void)
{
	if (!can_place_cursor() || !newterm(NULL, stdout, stdin))
		return false;
	cbreak();
	noecho();
	nodelay(stdscr, TRUE);
	keypad(stdscr, TRUE);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	if (text_wants_color(stdout) && has_colors() && start_color() == OK) {
		short background = use_default_colors() == OK ? -1 : COLOR_BLACK;

		for (size_t i = 0; i < N_COLOURS; i++)
			init_pair((short)(i + 1), colours[i], background);
	}
	return true;
}

void draw_end(void)
{
	endwin();
	delscreen(set_term(NULL));
}

attr_t draw_style(enum draw_style style)
{
	return is_coloured() ? COLOR_PAIR(style) : A_NORMAL;
}

/* The last column stays empty, so that the cursor never wraps. */
static size_t room(void)
{
	int left = COLS - 1 - getcurx(stdscr);

	return left > 0 ? (size_t)left : 0;
}

static void put(attr_t attributes, const char *safe, size_t cells)
{
	size_t size = text_fit(safe, cells < room() ? cells : room());

	attrset((int)attributes);
	if (size > 0)
		addnstr(safe, (int)size);
}

static void repeat(attr_t attributes, const char *glyph, int count)
{
	for (int i = 0; i < count; i++)
		put(attributes, glyph, 1);
}

void draw_text(attr_t attributes, const char *format, ...)
{
	char *text, *safe;
	va_list args;

	va_start(args, format);
	text = text_vformat(format, args);
	va_end(args);
	safe = text_safe(text);
	put(attributes, safe, room());
	free(safe);
	free(text);
}

int draw_width(const char *text)
{
	char *safe = text_safe(text);
	int width = (int)text_width(safe);

	free(safe);
	return width;
}

/* Names differ most at their ends: in the last word, or in a label. */
void draw_left(attr_t attributes, int width, const char *text)
{
	char *safe = text_safe(text);
	size_t needed = text_width(safe), cells = width > 0 ? (size_t)width : 0;
	int end = getcurx(stdscr) + width;

	if (needed <= cells || cells < 4) {
		put(attributes, safe, cells);
	} else {
		size_t last = (cells - 1) / 2, first = cells - 1 - last;

		put(attributes, safe, first);
		put(attributes, text_is_utf8() ? "\u2026" : "~", 1);
		put(attributes, safe + text_fit(safe, needed - last), last);
	}
	repeat(attributes, " ", end - getcurx(stdscr));
	free(safe);
}

void draw_right(attr_t attributes, int width, const char *text)
{
	int padding = width - draw_width(text);

	repeat(attributes, " ", padding);
	draw_left(attributes, padding > 0 ? width - padding : width, text);
}

void draw_fill(int index, int width)
{
	static const char *const blocks[] = { "\u2588", "\u2591", "\u2593", "\u2592" };
	static const char marks[] = "#=+o*x%@:~&";
	size_t number = (size_t)index;
	size_t shape = is_coloured() && text_is_utf8() ? number / N_COLOURS : number;
	char mark[2] = { marks[shape % strlen(marks)], '\0' };
	bool is_block = text_is_utf8() && shape < sizeof(blocks) / sizeof(blocks[0]);

	if (index == DRAW_FILL_REST)
		repeat(A_NORMAL, text_is_utf8() ? "\u00b7" : ".", width);
	else
		repeat(is_coloured() ? COLOR_PAIR(fill_pairs[number % N_COLOURS]) : A_NORMAL,
		       is_block ? blocks[shape] : mark, width);
}
