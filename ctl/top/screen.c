/* ctl/top/screen.c: draws the whole screen. */
#include "ctl/top/screen.h"

#include "ctl/cli/interrupt.h"
#include "ctl/cli/text.h"
#include "ctl/client/row.h"
#include "ctl/top/keys.h"

#include <stdlib.h>
#include <string.h>

/* A daemon that has been silent for this long is said to be. */
#define PATIENCE_NS (2 * NS_PER_SECOND)

static void draw_count(attr_t attributes, const char *prefix, double count, const char *noun)
{
	char number[UNITS_SIZE];

	draw_text(attributes, "%s%s %s", prefix, units_number(number, count), noun);
}

static void draw_health(const json_t *status)
{
	size_t troubles = json_array_size(json_object_get(status, "problems")) +
			  json_array_size(json_object_get(status, "warnings"));
	double clients = row_number(status, "clients"), dropped = 0;
	const char *cause;
	json_t *count;

	json_object_foreach(json_object_get(status, "dropped"), cause, count)
		dropped += json_number_value(count);
	draw_count(A_NORMAL, "  ", clients, clients == 1 ? "client" : "clients");
	draw_count(A_NORMAL, ", ", row_number(status, "series"), "series");
	if (dropped > 0)
		draw_count(draw_style(DRAW_DOUBTFUL), ", ", dropped, "dropped");
	if (dropped > 0 || troubles > 0)
		draw_text(draw_style(DRAW_DOUBTFUL), ": see statctl status");
}

static void draw_scope(const struct top_view *view)
{
	static const char *const keys[] = { "app", "pid", "group", "type", "tid" };
	const json_t *selection = view->scopes[view->depth].selection;

	for (size_t i = 0; i < sizeof(keys) / sizeof(keys[0]); i++) {
		const json_t *value = json_object_get(selection, keys[i]);

		if (json_is_string(value))
			draw_text(A_BOLD, " > %s %s", keys[i], json_string_value(value));
		else if (value)
			draw_text(A_BOLD, " > %s %.0f", keys[i], json_number_value(value));
	}
	if (*view->filter)
		draw_text(A_BOLD, "  /%s", view->filter);
}

static void draw_heading(const struct top_view *view, const struct feed *feed)
{
	int64_t waited_ns = feed->replies ? monotonic_ns() - feed->asked_ns : 0;
	char clock[TEXT_CLOCK_SIZE];
	struct tm parts;

	move(0, 0);
	draw_text(A_BOLD, "statd");
	if (view->status && localtime_r(&view->taken, &parts) &&
	    strftime(clock, sizeof(clock), "%T %Z", &parts))
		draw_text(A_NORMAL, " %s", clock);
	if (view->paused || waited_ns > PATIENCE_NS)
		draw_text(A_NORMAL, " ");
	if (view->paused)
		draw_text(A_REVERSE | draw_style(DRAW_DOUBTFUL), " PAUSED ");
	else if (waited_ns > PATIENCE_NS)
		draw_text(A_REVERSE | draw_style(DRAW_BAD), " NO ANSWER for %d s ",
			  (int)(waited_ns / NS_PER_SECOND));
	draw_scope(view);
	if (view->status)
		draw_health(view->status);
}

static void draw_keys(const struct top_view *view)
{
	static const char *const hints[][2] = {
		{ "?", "help" },   { "q", "quit" },	 { "Tab", "pane" }, { "Enter", "in" },
		{ "Esc", "out" },  { "o", "over" },	 { "b", "by" },	    { "s", "sort" },
		{ "/", "filter" }, { "Space", "pause" }, { "z", "zoom" },   { "w", "worst" },
	};

	move(LINES - 1, 0);
	clrtoeol();
	if (view->helping) {
		draw_text(A_BOLD, " Press any key.");
	} else if (view->typing) {
		draw_text(A_BOLD, "Filter: %s", view->filter);
		draw_text(A_REVERSE, " ");
		draw_text(A_DIM, "  Enter keeps it, Esc ends it");
	} else {
		for (size_t i = 0; i < sizeof(hints) / sizeof(hints[0]); i++) {
			if (getcurx(stdscr) + (int)(strlen(hints[i][0]) + strlen(hints[i][1])) + 2 >
			    COLS)
				break;
			draw_text(A_BOLD | draw_style(DRAW_ACCENT), "%s", hints[i][0]);
			draw_text(A_NORMAL, " %s  ", hints[i][1]);
		}
	}
}

static void draw_absence(const char *why)
{
	char *copy = text_format("Waiting for the daemon.\n\n%s", why), *rest = copy, *line;
	int y = 2;

	while ((line = strsep(&rest, "\n"))) {
		char *safe = text_safe(line);
		size_t done = 0, size;

		do {
			size = text_fit(safe + done, COLS > 4 ? (size_t)COLS - 2 : 2);
			if (move(y, 1) == OK)
				draw_text(y == 2 ? A_BOLD : A_NORMAL, "%.*s", (int)size,
					  safe + done);
			done += size;
			y++;
		} while (size > 0 && safe[done]);
		free(safe);
	}
	free(copy);
}

/* Deals the lines out one at a time, to each pane that can use another. */
static void share_lines(const struct top_view *view, int lines, int heights[VIEW_PANES])
{
	bool dealt = true;

	if (view->zoomed || lines < VIEW_PANES * (PANE_HEADING_LINES + 1)) {
		heights[view->focus] = lines;
		return;
	}
	while (dealt) {
		dealt = false;
		for (size_t i = 0; i < VIEW_PANES && lines > 0; i++) {
			if ((size_t)heights[i] < PANE_HEADING_LINES + view->panes[i].n_lines) {
				heights[i]++;
				lines--;
				dealt = true;
			}
		}
	}
}

static void draw_panes(struct top_view *view)
{
	int gap = LINES >= 24 && !view->zoomed, heights[VIEW_PANES] = { 0 }, top = 1;

	share_lines(view, LINES - 2 - (VIEW_PANES - 1) * gap, heights);
	for (size_t i = 0; i < VIEW_PANES; i++) {
		pane_draw(&view->panes[i], top, heights[i], i == view->focus);
		top += heights[i] + gap;
	}
}

void screen_draw(struct top_view *view, const struct feed *feed)
{
	attrset(A_NORMAL);
	erase();
	draw_heading(view, feed);
	if (view->helping)
		keys_draw_help(2);
	else if (!feed->connection && !view->status)
		draw_absence(feed->why);
	else if (view->samples.is_open)
		samples_draw(&view->samples, 1, LINES - 2);
	else
		draw_panes(view);
	if (LINES > 1)
		draw_keys(view);
	refresh();
}
