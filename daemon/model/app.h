/* daemon/model/app.h: users, with their share of the daemon, and apps. */
#pragma once

#include "daemon/model/room.h"

/* What was turned away, as `status` names it. */
enum model_drop {
	DROP_SERIES_OVERFLOWED, /* A series was put into {overflow="true"}. */
	DROP_SERIES_REFUSED,
	DROP_SERIES_EVICTED, /* One that nobody held went early, to make room. */
	DROP_THREAD_ROWS,    /* Writes went into the row of merged threads, or a row went early. */
	DROP_WRITES,	     /* What one thread wrote to one series in one harvest. */
	DROP_HISTOGRAMS,
	DROP_PAUSE_LATE,
	DROP_PAUSE_ROOM,
	MODEL_DROPS
};

const char *model_drop_name(enum model_drop drop);
void app_drop(struct model *model, struct app *app, enum model_drop drop, uint64_t count);
/* Notes, for missing.h, that writes were lost in this tick. */
void app_lose(const struct model *model, struct app *app, const char *cause);

void user_name_of(uid_t uid, char ret[USER_NAME_SIZE]); /* Its number, if it has no name. */

#define APPS_OF_A_NAME_MAX 256

/* No string is NULL. Apps are in this order. */
struct app_key {
	const char *name;
	uid_t uid;
	const char *systemd_unit; /* It counts only under a dynamic UID. */
	const char *service;
	const char *labels;
};

/* The unit if it is a service, else "". */
const char *service_of(const char *systemd_unit);
/* The key of a client's app. Past APPS_OF_A_NAME_MAX for one name and user, services and labels are
 * no longer kept apart. It borrows the client's strings. */
struct app_key app_key_of(const struct model *model, const struct model_client *client);

/* Finds or makes it. NULL if there is no memory, or unless `regardless`, its user is full. */
struct app *app_get(struct model *model, const struct app_key *key, bool regardless);
bool app_is(const struct app *app, const struct app_key *key);
/* Frees it, and maybe its user, if nothing is left of it. */
void app_tidy(struct model *model, struct app *app);

/* Siblings differ only in their service or labels, and are neighbours. */
bool apps_are_siblings(const struct app *a, const struct app *b);
struct app *app_first_sibling(const struct model *model, const struct app *app);

/* Apps in the order of rows; NULL at the end. */
struct app *app_seek(const struct model *model, const char *name);
struct app *app_next(const struct app *app);

/* Replaces *place with a copy of text, which may be NULL. With no memory it stays as it is. */
void app_set_text(struct app *app, char **place, const char *text);
