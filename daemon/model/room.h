/*
 * daemon/model/room.h: how the apps of one user share its memory.
 *
 * As memory fills, detail goes before series, and series before totals; and the user's largest app
 * meets each limit before the others do.
 */
#pragma once

#include "daemon/model/structures.h"

enum room_use {
	ROOM_DETAIL, /* Rows by thread, histograms by type, and new types and groups. */
	ROOM_SERIES,
	ROOM_TOTALS, /* Processes, overflow series, merged threads and histograms. */
	ROOM_USES
};

/* `change` wraps, to give memory back. Whoever has changed app->bytes itself calls it with 0. */
void room_charge(struct app *app, size_t change);
bool room_is_left(const struct model *model, struct app *app, enum room_use use);
/* Whether ended rows should go early. */
bool room_is_tight(const struct model *model, const struct user *user);

/* Each tick. Where memory is tight, frees a bounded part of the largest app's rows by thread. */
void room_reclaim(struct model *model);
/* Hands memory back to the system if much has been freed. It may take some ten milliseconds. */
void room_trim(struct model *model);
