/* tests/model/expect.h: assertions on replies. */
#pragma once

#include "tests/model/rig.h"
#include "tests/unit.h"

/* The test's own, made and freed by expect_add_rig()'s fixture. */
extern struct rig *rig;
void expect_add_rig(TCase *tests);
void expect_add_rig_with_history(TCase *tests);

/* What is at `path` has all that `wanted` (JSON with ' for ") has: an object may have more members,
 * a list must be as long. Reals may differ in their tenth digit; an integer must be one. */
#define EXPECT(value, path, wanted) expect_at(value, path, wanted, __FILE__, __LINE__)
void expect_at(const json_t *value, const char *path, const char *wanted, const char *file,
	       int line);

#define GET(keys) rig_ask(rig, "{'op':'get'," keys "}")
#define CLIENT(...) rig_client(rig, (struct model_client){ __VA_ARGS__ })
#define THREAD(...) rig_thread(rig, (struct batch_thread){ __VA_ARGS__ })
#define ANNOUNCE(labels, ...) rig_announce(rig, (struct shm_series){ __VA_ARGS__ }, labels)
#define SET(handle, ...) rig_set(rig, handle, (struct batch_number){ __VA_ARGS__ })

bool is_near(double a, double b);
