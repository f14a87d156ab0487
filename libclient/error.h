/* libclient/error.h: what statd_error() returns. Async-signal-safe. */
#pragma once

/* Sets errno to `error`, and this thread's message to the strings joined. Returns -1. */
#define error_set(error, ...) error_set_list(error, (const char *const[]){ __VA_ARGS__, NULL })
int error_set_list(int error, const char *const *parts);

/* In English, with no allocation. */
const char *error_text(int error);
/* The same for a mapping that failed. */
const char *error_of_mapping(int error);
