/* ctl/render/outline.h: arranges series by their dotted names. */
#pragma once

#include "ctl/render/entry.h"

/* `parent` may be NULL. `branch` is the drawing that goes before the name. */
typedef void outline_visit(const void *context, const struct entry *entry,
			   const struct entry *parent, const char *branch);

/*
 * Visits each entry, parents before their children and otherwise in the order given. An entry's
 * parent has the same owner, the longest name that its own continues after a dot, and the same
 * labels or none.
 */
void outline_walk(struct entries entries, outline_visit *visit, const void *context);
