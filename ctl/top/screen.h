/* ctl/top/screen.h: puts the heading, the panes and the line of keys on the screen. */
#pragma once

#include "ctl/top/feed.h"
#include "ctl/top/view.h"

void screen_draw(struct top_view *view, const struct feed *feed);
