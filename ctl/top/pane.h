/* ctl/top/pane.h: a list of rows that is filtered, sorted and scrolled, and its three kinds. */
#pragma once

#include "base/units.h"
#include "ctl/client/row.h"
#include "ctl/top/draw.h"
#include "proto/horizon.h"
#include "proto/request.h"

#define PANE_COLUMNS_MAX 36
#define PANE_ROWS_MAX 10000
#define PANE_HEADING_LINES 2

struct pane;

/* A row, and what goes with it. All but the strings is borrowed from the replies. */
struct pane_line {
	const json_t *row;
	const json_t *over; /* Its figures over the pane's horizon. */
	char *key;	    /* The same in the next reply. */
	char *name;
	double rank;	      /* Its value in the column sorted by. */
	size_t index;	      /* Its place if none is. */
	char *branch;	      /* Of a phase's tree, or NULL. */
	double share;	      /* Of its parents' time. */
	bool of_worst_thread; /* A second line for the row. */
};

struct pane_cell {
	double value; /* NaN if it has none. */
	char text[UNITS_SIZE];
	enum draw_style style;
};

struct pane_column {
	char title[FIELD_NAME_SIZE];
	int width;
	int priority; /* On a narrow screen, the lowest goes first. */
	/* Gets a cell that is blank and plain. NULL ends the list. */
	void (*fill)(const struct pane_column *column, const struct pane_line *line,
		     struct pane_cell *cell);
	union { /* For `fill`. */
		const struct field *field;
		const char *key;
		double window_ns;
	};
	bool optional; /* Left out while it is blank. */
};

struct pane_kind {
	const char *title;
	const char *op;
	const char *keys;  /* Those of the selection that the op takes, between spaces. */
	const char *empty; /* What to say if there are no rows. */
	void (*add_columns)(struct pane_column *columns);
	/* Optional: it gets a line for each row, with no name yet, and may add as many again. */
	void (*arrange)(struct pane *pane);

	/* The picture after the columns, if there is one. It takes any width in this range. */
	const char *picture_title;
	int picture_min, picture_max;
	void (*picture)(struct pane *pane, const struct pane_line *line, int width);
	void (*legend)(struct pane *pane); /* Optional: it ends the title's line. */
};

extern const struct pane_kind pane_threads, pane_pauses, pane_metrics;

struct pane {
	const struct pane_kind *kind;
	struct pane_column columns[PANE_COLUMNS_MAX];
	enum request_by by;
	enum horizon horizon;
	bool names_apps;      /* Even if all its rows are one app's. */
	const json_t *status; /* The daemon's, borrowed; or NULL. */
	json_t *reply;	      /* NULL until one has come. */
	json_t *notes;	      /* An object, for the kind's own use. */

	struct pane_line *lines;
	size_t n_lines;
	size_t cursor, first; /* The chosen line, and the first on the screen. */
	size_t page;	      /* How many lines were last drawn. */
	char *chosen;	      /* The key of the line that the cursor follows, once moved. */
	size_t sort;	      /* 0 for the daemon's order, else a column's number from 1. */
	bool reversed;
};

/* Makes the lines from the reply: those of thread `tid`, unless it is 0, that contain `filter`. */
void pane_arrange(struct pane *pane, const char *filter, json_int_t tid);
void pane_move(struct pane *pane, long lines);
/* Drops the reply and the lines. */
void pane_clear(struct pane *pane);
/* Uses `height` lines of the screen from `top`. */
void pane_draw(struct pane *pane, int top, int height, bool focused);

/* For pane_metrics: keeps a reply of the op "history" for the sparklines. */
void metrics_take_history(struct pane *pane, const json_t *reply);
