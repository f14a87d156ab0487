/* runtimes/pausefile.h: reads the pauses in a CSV file or in a HotSpot log. */
#pragma once

#include "runtimes/lines.h"
#include "stats/mmu_log.h"
#include "stats/mmu_phases.h"

#include <jansson.h>

#define PAUSEFILE_WHY_SIZE 512

/* One life of the program. Its times mean nothing beside those of another. */
struct pause_run {
	struct mmu_log log;
	int64_t from, to; /* What the file covers. */
};

struct pausefile {
	const char *format;
	struct pause_run *runs; /* At least one, each with a pause, and settled. */
	size_t n_runs;
	struct mmu_phases phases;
	bool exact;
	json_t *warnings; /* A list of text. */
	char why[PAUSEFILE_WHY_SIZE];
};

/* Returns 0, or a negative errno with the cause in file->why: -EINVAL if the text is at fault.
 * Either way the file needs pausefile_done(). A read that fails with EINTR ends the file early. */
int pausefile_read(struct pausefile *file, FILE *in);
void pausefile_done(struct pausefile *file);

/* The rest is for the readers of the formats. */

void pausefile_init(struct pausefile *file);
/* Returns -EINVAL. */
int pausefile_fail(struct pausefile *file, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
void pausefile_warn(struct pausefile *file, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* The number of the phase with this name, which may be any bytes. */
uint32_t pausefile_phase(struct pausefile *file, const char *name, size_t length);
/* A new run, which lasts until the next call. */
struct pause_run *pausefile_run(struct pausefile *file);
void pause_run_add(struct pause_run *run, struct mmu_pause pause);
void pause_run_cover(struct pause_run *run, int64_t from, int64_t to);

/* Lines that were passed over, to be reported together. */
struct skipped {
	uint64_t n;
	uint64_t first;
};

static inline void skipped_add(struct skipped *skipped, uint64_t line)
{
	if (!skipped->n++)
		skipped->first = line;
}

/* `why` goes on from "skipped 3 lines". */
void skipped_report(struct pausefile *file, struct skipped skipped, const char *why);

struct pause_format {
	/* `head` has the file's first lines. Returns the reader's state, and in *ret_votes how many
	 * of those lines are in this format. */
	void *(*open)(struct pausefile *file, const struct lines *head, uint64_t *ret_votes);
	int (*read)(void *state, struct line *line); /* Returns 0 or as pausefile_fail(). */
	int (*finish)(void *state);		     /* The same. Leaves the runs in the file. */
	void (*close)(void *state);
};

extern const struct pause_format pause_format_csv;
extern const struct pause_format pause_format_jvm;
