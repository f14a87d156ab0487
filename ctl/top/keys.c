/* ctl/top/keys.c: the table of keys. */
#include "ctl/top/keys.h"

#include <stdlib.h>
#include <string.h>

#define KEY_ESCAPE 27
#define KEY_DELETE 127
#define CONTROL(letter) ((letter) - 'A' + 1)

/* Each gets 1, or -1 for one of the keys that go the other way. */
typedef void action(struct top_view *view, int step);

static struct pane *focused(struct top_view *view)
{
	return &view->panes[view->focus];
}

static void move_line(struct top_view *view, int step)
{
	if (view->samples.is_open)
		samples_move(&view->samples, step);
	else
		pane_move(focused(view), step);
}

static void move_page(struct top_view *view, int step)
{
	pane_move(focused(view), step * (long)focused(view)->page);
}

static void move_to_end(struct top_view *view, int step)
{
	pane_move(focused(view), step * (long)focused(view)->n_lines);
}

static void move_focus(struct top_view *view, int step)
{
	view->focus = (size_t)((int)view->focus + step + VIEW_PANES) % VIEW_PANES;
}

static void go_down_or_back(struct top_view *view, int step)
{
	if (view->samples.is_open) {
		samples_enter(&view->samples, step);
	} else if (step > 0) {
		view_descend(view);
	} else if (*view->filter) {
		*view->filter = '\0';
		view_arrange(view);
	} else {
		view_ascend(view);
	}
}

/* A new order is for seeing what comes first in it. */
static void reorder(struct top_view *view)
{
	struct pane *pane = focused(view);

	free(pane->chosen);
	pane->chosen = NULL;
	pane->cursor = 0;
	view_arrange(view);
}

static void step_sort(struct top_view *view, int step)
{
	struct pane *pane = focused(view);
	int orders = 1;

	while (pane->columns[orders - 1].fill)
		orders++;
	pane->sort = (size_t)(((int)pane->sort + step + orders) % orders);
	pane->reversed = false;
	reorder(view);
}

static void reverse(struct top_view *view, int step)
{
	(void)step;
	focused(view)->reversed = !focused(view)->reversed;
	reorder(view);
}

#define TOGGLE(flag) .toggles = offsetof(struct top_view, flag)

static const struct key_binding {
	const char *name;
	const char *help;
	int keys[4];
	int opposite_keys[5];
	action *act;
	size_t toggles; /* Without an action: where its flag is in the view. */
} bindings[] = {
	{ "Tab", "next pane", { '\t' }, { KEY_BTAB }, .act = move_focus },
	{ "z", "give this pane the whole screen", { 'z' }, TOGGLE(zoomed) },
	{ "Down Up j k", "choose a row", { KEY_DOWN, 'j' }, { KEY_UP, 'k' }, .act = move_line },
	{ "PgDn PgUp", "next and previous page", { KEY_NPAGE }, { KEY_PPAGE }, .act = move_page },
	{ "End Home",
	  "last and first row",
	  { KEY_END, 'G' },
	  { KEY_HOME, 'g' },
	  .act = move_to_end },
	{ "Enter Esc",
	  "go down from app to process to thread, and back",
	  { '\n', KEY_ENTER, KEY_RIGHT },
	  { KEY_ESCAPE, KEY_LEFT, KEY_BACKSPACE, KEY_DELETE },
	  .act = go_down_or_back },
	{ "w",
	  "the worst samples of the chosen metric; Enter takes one apart",
	  { 'w' },
	  .act = view_open_samples },
	{ "o O",
	  "longer and shorter horizon; 1m to 10h are kept only by app",
	  { 'o' },
	  { 'O' },
	  .act = view_step_horizon },
	{ "b B",
	  "a row for each app, process, group, type or thread",
	  { 'b' },
	  { 'B' },
	  .act = view_step_level },
	{ "s S",
	  "sort by the next or the previous column",
	  { 's', '>' },
	  { 'S', '<' },
	  .act = step_sort },
	{ "r", "reverse the order", { 'r' }, .act = reverse },
	{ "/", "show only the rows that contain a text; Esc ends that", { '/' }, TOGGLE(typing) },
	{ "Space p", "pause and resume", { ' ', 'p' }, TOGGLE(paused) },
	{ "? h F1", "this help", { '?', 'h', KEY_F(1) }, TOGGLE(helping) },
	{ "q", "quit", { 'q', 'Q', KEY_F(10) }, TOGGLE(finished) },
};

#define N_BINDINGS (sizeof(bindings) / sizeof(bindings[0]))

static const char *const explanations[] = {
	"",
	"VALUE is a counter's sum, a count of samples, or a gauge's value.",
	"HISTORY is the rate, or a gauge's mean, in the last steps of the horizon.",
	"OF PARENT is a phase's share of its parent's time, or of all its parents' together.",
	"OPEN is how many of a phase have begun and not ended, and OLDEST the longest so far.",
	"CPU WAIT is time ready to run, but without a CPU.",
	"MMU is the least share of running time in any window of that length.",
	"~ marks a figure that is not exact, and - one that is not known.",
};

static bool is_among(const int *keys, int key)
{
	while (*keys && *keys != key)
		keys++;
	return *keys != 0;
}

static bool works_on_samples(const struct key_binding *binding)
{
	return binding->act == move_line || binding->act == go_down_or_back ||
	       is_among(binding->keys, 'q') || is_among(binding->keys, '?');
}

static void type(struct top_view *view, int key)
{
	size_t length = strlen(view->filter);

	if (key == KEY_BACKSPACE || key == KEY_DELETE || key == '\b') {
		while (length > 0 && (view->filter[--length] & 0xc0) == 0x80)
			continue; /* Back to the first byte of the character. */
	} else if (key == KEY_ESCAPE || key == CONTROL('U')) {
		length = 0;
	} else if (key >= ' ' && key < KEY_MIN && length + 1 < sizeof(view->filter)) {
		view->filter[length++] = (char)key;
	}
	view->filter[length] = '\0';
	view->typing = key != KEY_ESCAPE && key != '\n' && key != KEY_ENTER;
	view_arrange(view);
}

void keys_press(struct top_view *view, int key)
{
	if (key == KEY_RESIZE || key == CONTROL('L')) {
		clearok(curscr, TRUE);
	} else if (view->helping) {
		view->helping = false;
	} else if (view->typing) {
		type(view, key);
	} else {
		for (const struct key_binding *b = bindings; b < bindings + N_BINDINGS; b++) {
			int step = is_among(b->keys, key) - is_among(b->opposite_keys, key);

			if (view->samples.is_open && !works_on_samples(b))
				continue;
			if (step && b->act)
				b->act(view, step);
			else if (step)
				*(bool *)((char *)view + b->toggles) ^= true;
		}
	}
}

void keys_draw_help(int top)
{
	for (size_t i = 0; i < N_BINDINGS && move(top++, 0) == OK; i++) {
		draw_text(A_BOLD, " %-13s", bindings[i].name);
		draw_text(A_NORMAL, "%s", bindings[i].help);
	}
	for (size_t i = 0; i < sizeof(explanations) / sizeof(explanations[0]); i++)
		if (move(top++, 0) == OK)
			draw_text(A_NORMAL, " %s", explanations[i]);
}
