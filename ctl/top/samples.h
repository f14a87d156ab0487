/* ctl/top/samples.h: the screens with a metric's worst samples, and with the parts of one. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* All zero is closed. It is asked for once, so that nothing moves while it is read. */
struct top_samples {
	bool is_open, in_one;
	json_t *request; /* That awaits its reply, or NULL. */
	json_t *reply, *medians;
	size_t cursor; /* The chosen sample. */
	size_t first;  /* The first line of its parts that is on the screen. */
};

/* Takes over a request of `worst`. */
void samples_open(struct top_samples *samples, json_t *request);
void samples_close(struct top_samples *samples);
/* The reply to samples->request. There may then be another. */
void samples_take(struct top_samples *samples, json_t *reply);
/* `step` is 1 or -1: down and up, or in and out. */
void samples_move(struct top_samples *samples, int step);
void samples_enter(struct top_samples *samples, int step);
/* Uses `height` lines of the screen from `top`. */
void samples_draw(struct top_samples *samples, int top, int height);
