/* daemon/serve/http/site.h: one listening socket and its connections, bounded in number and in
 * time. */
#pragma once

#include "daemon/query/op.h"

struct site;

/* Takes over a listening socket, even if it fails. *audience must outlive the site, and may be
 * replaced. Returns 0 or -ENOMEM. */
int site_new(const struct backend *backend, int fd, json_t *const *audience, struct site **ret);
void site_free(struct site *site); /* Accepts NULL. */
/* Accepts connections again, if that had failed for want of descriptors. */
void site_resume(struct site *site);
