/* ctl/render/plot.h: a plot with two axes, in Braille and shades, or else in ASCII. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#define PLOT_LINES 17 /* So that each fourth is a quarter. */
#define PLOT_LABELS 5
#define PLOT_LABEL_SIZE 24
#define PLOT_WIDTH_MAX 200
#define PLOT_SHADES 4

/* From 0 to 1, rightwards and upwards. */
struct plot_point {
	double x, y;
};

/* Set the labels and the rest to zero, then call plot_fit(). */
struct plot {
	char labels[PLOT_LABELS][PLOT_LABEL_SIZE]; /* Of the upright axis, from the bottom. Safe. */
	int margin, width;			   /* In cells. */
	bool shaded; /* Its cells are shades from 0 to PLOT_SHADES, and not dots. */
	unsigned char cells[PLOT_LINES][PLOT_WIDTH_MAX]; /* From the top. */
	bool marks[PLOT_WIDTH_MAX];
	char captions[PLOT_LABEL_SIZE + 2 + PLOT_WIDTH_MAX + 1];
};

/* Makes it fill `columns`, with at most `widest` cells. */
void plot_fit(struct plot *plot, size_t columns, int widest);
void plot_line(struct plot *plot, struct plot_point from, struct plot_point to);
/* Marks the level axis, from left to right. A caption that would crowd the last is left out. */
void plot_mark(struct plot *plot, double x, const char *caption);
void plot_print(const struct plot *plot, FILE *out);
const char *plot_shade(int shade);

/* A character for each value, from zero up to the greatest; NaN is blank. To be freed. */
char *plot_sparkline(const double *values, size_t n);
