/*
 * libclient/window.h: the fixed address at which inline code finds the salt and the gates.
 *
 * Until the segment's start is mapped over it, every series' gate is open, so a write reaches the
 * function. A child that ran no atfork handler still sees its parent's segment there, until its
 * first write.
 */
#pragma once

#include "shm/layout.h"

/* Returns the header's new address, or NULL. */
struct shm_header *window_open(int fd);
void window_close(void);
