/* ctl/top/keys.h: what each key does, and the help that says so. */
#pragma once

#include "ctl/top/view.h"

/* `key` is from getch(). */
void keys_press(struct top_view *view, int key);
/* Fills the screen from line `top`. */
void keys_draw_help(int top);
