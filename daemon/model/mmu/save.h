/*
 * daemon/model/mmu/save.h: saves and loads the pauses, each with its owner: see ../saved.h.
 * Intervals are left out, since their requests end with the daemon.
 */
#pragma once

#include "daemon/model/mmu/records.h"

void mmu_save_clock(const struct mmu *mmu, struct buffer *out);
void mmu_save_app(const struct app *app, struct buffer *out);
void mmu_save_group(const struct owner *group, struct buffer *out);
/* After the process's groups and threads. */
void mmu_save_process(const struct process *process, struct buffer *out);
/* After the app's groups. */
void mmu_save_expired(const struct app *app, struct buffer *out);

/* A failure is left in the decoder. */
void mmu_load_clock(struct mmu *mmu, struct decoder *in);
void mmu_load_app(struct model *model, struct app *app, struct decoder *in);
void mmu_load_group(struct model *model, struct owner *group, struct decoder *in);
void mmu_load_process(struct model *model, struct process *process, struct decoder *in);
void mmu_load_expired(struct model *model, struct app *app, struct decoder *in);
/* In version 1, all pauses follow the owners, and name them by id. */
void mmu_load_version_1(struct model *model, struct decoder *in);

/* What both versions are made of. The app has its pauses. */
int64_t mmu_load_time(struct decoder *in);
void mmu_load_record(const struct mmu *mmu, const struct app *app, struct pause_record *record,
		     struct decoder *in);
void mmu_load_app_fields(const struct mmu *mmu, struct app *app, struct decoder *in);
void mmu_process_loaded(struct process_pauses *process);
