/* runtimes/jvm.h: what the readers of HotSpot's two styles of log share. */
#pragma once

#include "runtimes/pausefile.h"

#define JVM_NO_ID (-1)

/* From the least to the most to be trusted: a wall clock can be stepped. */
enum jvm_clock {
	JVM_CLOCK_NONE,
	JVM_CLOCK_WALL,
	JVM_CLOCK_UPTIME,
	JVM_CLOCK_NANOS,
};

/* What a line says of when, and by whom, it was written. */
struct jvm_stamp {
	enum jvm_clock clock;
	int64_t time;
	int64_t epoch; /* The wall clock at time 0, if the line has both; else 0. */
	int64_t pid;   /* Or 0. */
};

struct jvm_pause {
	struct mmu_pause pause;
	int64_t id; /* Of its collection. */
	size_t piece;
};

/* Pauses that follow each other in the file and in time. A rotated file, or a restart, begins a
 * new piece; which of the two it was is decided at the end. */
struct jvm_piece {
	size_t first;
	uint64_t line;
	bool after_banner;
	bool is_other_process; /* Than that of the piece before, as the stamps show. */
};

struct jvm_pauses {
	struct jvm_pause *items;
	size_t n, capacity;
	struct jvm_piece *pieces;
	size_t n_pieces, pieces_capacity;
	struct jvm_stamp last;
	bool after_banner;
	/* For each phase, where its last pause is in `items`, plus 1. */
	size_t last_of_phase[MMU_PHASES_MAX + 1];
};

void jvm_pauses_add(struct jvm_pauses *pauses, const struct jvm_stamp *stamp,
		    struct mmu_pause pause, int64_t id, uint64_t line);
void jvm_pauses_clear(struct jvm_pauses *pauses);
/* Sorts them into the file's runs. Returns 0 or as pausefile_fail(). */
int jvm_pauses_to_runs(struct jvm_pauses *pauses, struct pausefile *file);

/* A Java 8 event whose brackets have yet to close. */
struct jvm_event {
	int depth; /* 0 if there is none. */
	struct jvm_stamp stamp;
	uint32_t phase;
	uint64_t line;
	bool is_remark; /* Of CMS, which may have a young collection inside it. */
};

struct jvm {
	struct pausefile *file;
	struct jvm_pauses pauses;
	struct jvm_pauses safepoints; /* They stand in if there are no pauses. */
	struct jvm_event event;
	uint64_t n_unified, n_legacy; /* Lines. */
	uint64_t n_cycles, n_stalls;
	enum jvm_clock clock; /* Of the last line that had one. */
	int64_t from, to;     /* Of all lines. */
	struct skipped foreign, broken, unstamped;
};

/* Each returns whether the line is in its style. */
bool jvm_read_unified(struct jvm *jvm, const struct line *line);
bool jvm_read_legacy(struct jvm *jvm, const struct line *line);

/* Keeps the better of the stamp's clock and this one. */
void jvm_stamp_offer(struct jvm_stamp *stamp, enum jvm_clock clock, int64_t time);
void jvm_note_stamp(struct jvm *jvm, const struct jvm_stamp *stamp);
/* `list` is jvm->pauses or jvm->safepoints. */
void jvm_note_pause(struct jvm *jvm, struct jvm_pauses *list, const struct jvm_stamp *stamp,
		    struct mmu_pause pause, int64_t id, uint64_t line);
/* Takes the message if it is that of a safepoint, which is stamped at its end. */
bool jvm_read_safepoint(struct jvm *jvm, const struct jvm_stamp *stamp, const char *message,
			uint64_t line);
