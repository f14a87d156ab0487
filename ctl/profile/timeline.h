/* ctl/profile/timeline.h: what each thread did lately, by the kernel's account. Times are
 * CLOCK_MONOTONIC. */
#pragma once

#include "base/buffer.h"
#include "base/table.h"

#include <sys/types.h>

#define SAMPLE_REGISTERS_MAX 33

/* A thread's user mode at one instant, to be unwound if it turns out to matter. */
struct stack_sample {
	pid_t pid;
	size_t n_registers; /* By their DWARF numbers; 0 if only `ip` is known. */
	uint64_t registers[SAMPLE_REGISTERS_MAX];
	uint64_t ip, sp;
	size_t size;
	uint8_t stack[]; /* From `sp` up. */
};

enum moment_kind {
	MOMENT_RUNS,
	MOMENT_PREEMPTED,
	MOMENT_BLOCKED,
	MOMENT_SAMPLE,
};

struct moment {
	int64_t time;
	enum moment_kind kind;
	struct stack_sample *sample;
};

struct timeline {
	struct table threads;
	size_t size;
	int64_t since; /* Nothing earlier is known. */
	struct buffer losses;
};

void timeline_init(struct timeline *timeline, int64_t now);
void timeline_done(struct timeline *timeline);
/* In any order. Takes over the sample. */
void timeline_add(struct timeline *timeline, pid_t tid, struct moment moment);
/* Records of any thread are missing in this time. */
void timeline_lose(struct timeline *timeline, int64_t from, int64_t to);
/* Forgets the oldest, to keep within its limits of age and size. */
void timeline_trim(struct timeline *timeline, int64_t now);

bool timeline_is_whole(const struct timeline *timeline, int64_t from, int64_t to);

struct timeline_visitor {
	/* A time off the CPU, clipped to the range. */
	void (*wait)(void *context, pid_t tid, enum moment_kind kind, int64_t from, int64_t to);
	void (*sample)(void *context, const struct stack_sample *sample);
	void *context;
};

void timeline_visit(struct timeline *timeline, pid_t tid, int64_t from, int64_t to,
		    struct timeline_visitor visitor);
