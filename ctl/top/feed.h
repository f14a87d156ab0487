/* ctl/top/feed.h: asks the daemon without waiting for it, so that keys always work. */
#pragma once

#include "ctl/client/connection.h"

/* Set dir, and the rest to zero. */
struct feed {
	const char *dir;
	struct connection *connection; /* NULL while there is no daemon; then see why. */
	char why[CONNECTION_WHY_SIZE];
	json_t *replies; /* Those that have come. NULL unless some are awaited. */
	size_t n_asked;
	int64_t asked_ns;
};

/* Sends a list of requests, after connecting if need be. Not while replies are awaited. */
void feed_ask(struct feed *feed, const json_t *requests);
/* Reads what has come. Returns the list of replies, to be released, once all have; else NULL. */
json_t *feed_read(struct feed *feed);
void feed_close(struct feed *feed);
