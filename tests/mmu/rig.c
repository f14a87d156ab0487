/* Feeds a model with processes, threads and pauses, and asks for their MMU. */
#include "tests/mmu/rig.h"

#include "daemon/core/drops.h"
#include "daemon/model/app.h"
#include "daemon/model/client.h"
#include "daemon/model/process.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define PAUSE_HANDLE 1

struct number_name {
	char text[24];
};

static struct number_name name_of(uint64_t number)
{
	struct number_name name;

	(void)snprintf(name.text, sizeof(name.text), "%" PRIu64, number);
	return name;
}

static void need(bool condition, const char *what)
{
	if (condition)
		return;
	(void)fprintf(stderr, "rig: %s\n", what);
	abort();
}

void rig_init(struct mmu_rig *rig)
{
	*rig = (struct mmu_rig){ 0 };
	need(config_init(&rig->config) == 0 && drops_new(&rig->drops) == 0 &&
		     model_new(&rig->config, rig->drops, &rig->model) == 0,
	     "out of memory");
	rig->config.retention.ended = rig->config.retention.series = UINT64_MAX;
	rig_advance(rig, RIG_START);
}

void rig_done(struct mmu_rig *rig)
{
	model_free(rig->model);
	drops_free(rig->drops);
	config_done(&rig->config);
}

void rig_set(struct mmu_rig *rig, const char *section, const char *key, const char *value)
{
	char why[CONFIG_WHY_SIZE];

	need(config_set(&rig->config, section, key, value, why) == 0, why);
	model_configure(rig->model);
}

void rig_advance(struct mmu_rig *rig, int64_t ns)
{
	rig->now += ns;
	model_tick(rig->model, (uint64_t)rig->now, (uint64_t)rig->now);
}

void rig_run(struct mmu_rig *rig, int64_t ns)
{
	for (; ns > 0; ns -= 100 * MS)
		rig_advance(rig, mmu_min(ns, 100 * MS));
}

void rig_restart(struct mmu_rig *rig)
{
	struct buffer out = { 0 };
	struct decoder in;

	model_save(rig->model, &out);
	in = decoder_of(out.data, out.size);
	need(model_load(rig->model, &in) == 0 && decoder_left(&in) == 0, "cannot load");
	buffer_done(&out);
}

void rig_client(struct mmu_rig *rig, struct model_client client)
{
	client.pid = (pid_t)client.id;
	client.start = client.start ? client.start : (uint64_t)rig->now;
	model_client(rig->model, &client);
	model_settle(rig->model);
}

static void announce(struct mmu_rig *rig, uint64_t process, struct shm_series series)
{
	series.unit = series.help = series.numerator = series.denominator = series.fields = "";
	model_series(rig->model, process, &series);
}

void rig_declare(struct mmu_rig *rig, uint64_t process)
{
	announce(rig, process,
		 (struct shm_series){ .handle = PAUSE_HANDLE,
				      .kind = SHM_PHASE,
				      .phase_kind = SHM_PAUSE,
				      .name = "pause" });
}

void rig_process(struct mmu_rig *rig, uint64_t process)
{
	rig_client(rig, (struct model_client){ .id = process, .app = name_of(RIG_APP).text });
	rig_declare(rig, process);
}

struct process *rig_find_process(const struct mmu_rig *rig, uint64_t process)
{
	const struct client *client = client_find(rig->model, process);
	struct owner *child;

	if (client)
		return client->process;
	for (const struct app *app = app_seek(rig->model, ""); app; app = app_next(app))
		LIST_FOREACH(child, &app->owner.children, sibling)
			if (child->tier == TIER_PROCESS && process_of(child)->pid == (pid_t)process)
				return process_of(child);
	return NULL;
}

void rig_expire_process(struct mmu_rig *rig, uint64_t process)
{
	model_client_end(rig->model, process, (uint64_t)rig->now);
	if (rig_find_process(rig, process))
		process_free(rig->model, rig_find_process(rig, process));
}

void rig_thread(struct mmu_rig *rig, uint64_t process, uint64_t thread, uint32_t type, int64_t end)
{
	struct {
		struct batch head;
		struct batch_thread thread;
	} batch = { .head.size = sizeof(batch) };

	batch.thread = (struct batch_thread){
		.item = { .type = BATCH_THREAD, .words = sizeof(batch.thread) / 8 },
		.serial = thread,
		.start = (uint64_t)rig->now,
		.end = (uint64_t)end,
		.type = type,
	};
	announce(
		rig, process,
		(struct shm_series){ .handle = type, .kind = SHM_TAG, .name = name_of(type).text });
	model_batch(rig->model, process, &batch.head);
}

void rig_expire_thread(struct mmu_rig *rig, uint64_t process, uint64_t thread)
{
	struct thread *found =
		thread_find(rig->model, rig_find_process(rig, process)->owner.id, thread);

	thread_end_with_process(rig->model, found, (uint64_t)rig->now);
	thread_free(rig->model, found);
}

int rig_step(struct mmu_rig *rig, uint64_t process, uint64_t thread, const char *phase,
	     enum batch_pause_step step, int64_t start, int64_t end)
{
	struct series series = { .key.name = phase,
				 .key.phase_kind = *phase == 's' ? SHM_STALL : SHM_PAUSE };
	struct batch_pause item = { .item.series = (uint32_t)*phase,
				    .step = step,
				    .start = (uint64_t)start,
				    .end = (uint64_t)end };
	struct process *found = rig_find_process(rig, process);

	return found ? mmu_pause(rig->model, found, thread, &item, &series) : 0;
}

const struct owner *rig_find(const struct mmu_rig *rig, struct mmu_subject subject)
{
	struct number_name name = name_of(subject.tier == TIER_APP ? subject.id : RIG_APP);
	const struct owner *parent =
		subject.process ? (struct owner *)rig_find_process(rig, subject.process)
				: (struct owner *)app_seek(rig->model, name.text);

	if (!parent || subject.tier >= TIER_PROCESS)
		return parent;
	if (subject.tier == TIER_THREAD)
		return (struct owner *)thread_find(rig->model, parent->id, subject.id);
	return thread_group_find(rig->model, parent, subject.tier, name_of(subject.id).text);
}

/* For the first of the question's ranges. */
static struct mmu_answer ask(struct mmu_rig *rig, struct mmu_subject subject,
			     const struct mmu_question *question)
{
	struct mmu_figures *figures = mmu_figures_new(rig->model, question);
	const struct owner *owner = rig_find(rig, subject);
	const struct mmu_result *row = NULL;
	struct mmu_answer answer = { 0 };

	if (owner && mmu_figures_begin(figures, owner)) {
		while (!row)
			need(mmu_figures_step(figures, &row) >= 0, "out of memory");
		answer = (struct mmu_answer){
			.has_row = true,
			.pauses = row->ranges[0].pauses,
			.paused = (int64_t)row->ranges[0].paused,
			.lived = mmu_result_lived(row, 0),
			.worst = row->ranges[0].windows[0].worst,
			.phase = row->ranges[0].windows[0].phase,
			.exact = row->ranges[0].windows[0].exact,
			.any_thread = row->any_thread[0].windows[0],
			.worst_thread = row->worst_thread.process ? row->worst_thread.thread : 0,
		};
	}
	mmu_figures_free(figures);
	return answer;
}

struct mmu_answer rig_ask_range(struct mmu_rig *rig, struct mmu_subject subject,
				struct mmu_range range, int64_t window)
{
	return ask(rig, subject, &(struct mmu_question){ { window }, 1, { range }, 1 });
}

struct mmu_answer rig_ask(struct mmu_rig *rig, struct mmu_subject subject, enum horizon horizon,
			  int64_t window)
{
	struct mmu_question question = { .windows = { window }, .n_windows = 1 };

	for (; horizon < HORIZONS; horizon++)
		if (subject.tier >= TIER_PROCESS || (HORIZONS_BELOW_APP & 1u << horizon))
			question.ranges[question.n_ranges++] =
				mmu_history_range(horizon, rig->model->mmu.clock.now);
	return ask(rig, subject, &question);
}
