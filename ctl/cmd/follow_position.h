/* ctl/cmd/follow_position.h: keeps how far a log has been followed, for the next follower. */
#pragma once

#include "runtimes/log_tail.h"

/* Opens and locks the file for this log, daemon and app. Returns its descriptor; -EWOULDBLOCK if
 * another follower has it; or another negative errno, with the folder that failed in *ret_folder.
 * That is to be freed in any case. */
int position_open(const char *log, const char *daemon_dir, const char *app, char **ret_folder);
bool position_load(int fd, struct log_position *ret);
/* Returns whether it was written. */
bool position_save(int fd, const struct log_position *position);
