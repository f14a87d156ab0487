/* daemon/serve/listener.h: the socket's file. Use it only while the directory's lock is held. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct listener {
	int fd;	      /* Listening and non-blocking, or -1. */
	bool is_ours; /* We made the file, and so remove it. */
	dev_t device;
	ino_t inode;
};

/* Makes the socket, in place of any other. It appears ready for use, and open to every user who can
 * reach the directory. Returns 0 or a negative errno. */
int listener_bind(const char *dir, struct listener *ret);
/* Takes over a socket that systemd made. Returns 0, or closes fd and returns a negative errno if
 * the file no longer leads to a socket that listens. */
int listener_adopt(const char *dir, int fd, struct listener *ret);

bool listener_is_in_place(const struct listener *listener, const char *dir);
void listener_close(struct listener *listener, const char *dir);
