/* ctl/profile/stacks.h: unwinds stack samples and names their frames, even after the process has
 * ended. */
#pragma once

#include "ctl/profile/timeline.h"

#include <jansson.h>

struct stacks;

/* Code that a process has mapped. */
struct code_mapping {
	uint64_t start, size, offset;
	const char *path;
};

struct stacks *stacks_new(void);
void stacks_free(struct stacks *stacks);

/* What the kernel tells of each process. The first reads what it has mapped already. */
void stacks_read_maps(struct stacks *stacks, pid_t pid);
void stacks_note_mapping(struct stacks *stacks, pid_t pid, struct code_mapping mapping);
void stacks_note_fork(struct stacks *stacks, pid_t pid, pid_t parent);
void stacks_note_exec(struct stacks *stacks, pid_t pid);
void stacks_note_exit(struct stacks *stacks, pid_t pid, int64_t time);
/* Forgets the processes that ended before `time`. */
void stacks_trim(struct stacks *stacks, int64_t time);
bool stacks_know(const struct stacks *stacks, pid_t pid);

/* A new list of names, innermost first. With no symbol, a frame is FILE+0xOFFSET. */
json_t *stacks_unwind(struct stacks *stacks, const struct stack_sample *sample);
