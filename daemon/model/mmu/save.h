/* daemon/model/mmu/save.h: what the saved pauses of both versions are made of. */
#pragma once

#include "daemon/model/mmu/records.h"

/* Each leaves a failure in the decoder. The app has its pauses. */
int64_t mmu_load_time(struct decoder *in);
void mmu_load_record(const struct mmu *mmu, const struct app *app, struct pause_record *record,
		     struct decoder *in);
void mmu_load_app_fields(const struct mmu *mmu, struct app *app, struct decoder *in);
void mmu_process_loaded(struct process_pauses *process);
