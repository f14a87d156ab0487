#include "libclient/publish.h"

#include "base/sys.h"
#include "libclient/error.h"
#include "proto/rules.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define GATE_PAGE 4096u

/* What the segment has for an index. It stays with the index, whatever series has that. */
struct published {
	struct shm_descriptor *descriptor;
	char *text;
	uint32_t text_offset;
	uint32_t text_room;
	uint32_t handle;
};

struct rules {
	char *bytes; /* NULL if there are none. */
	size_t size;
};

static const struct {
	uint8_t kind, phase_kind;
} shm_kinds[] = {
	[KIND_COUNTER] = { SHM_COUNTER },
	[KIND_LEVEL] = { SHM_LEVEL },
	[KIND_GAUGE] = { SHM_GAUGE },
	[KIND_SAMPLER] = { SHM_SAMPLER },
	[KIND_CONCURRENT] = { SHM_PHASE, SHM_CONCURRENT },
	[KIND_PAUSE] = { SHM_PHASE, SHM_PAUSE },
	[KIND_STALL] = { SHM_PHASE, SHM_STALL },
	[KIND_RATIO] = { SHM_RATIO },
	[KIND_STATE] = { SHM_STATE },
	[KIND_EVENT] = { SHM_EVENT },
	[KIND_TAG] = { SHM_TAG },
};

static int open_rules(const struct shm_dir *dir)
{
	int top = sys_open(AT_FDCWD, dir->path, O_PATH | O_DIRECTORY, 0), fd;

	if (top < 0)
		return top;
	fd = sys_open(top, SHM_RULES, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
	sys_close(top);
	return fd;
}

/* They give a series its first gate. If they are out of reach, the daemon sets it a tick later. */
static struct rules rules_read(struct process *process)
{
	uint64_t serial = shm_acquire(&process->header->rules_serial) + 1;
	struct rules rules = { 0 };
	ssize_t size = 0;
	int fd;

	if (shm_load(&process->no_rules_at) == serial)
		return rules;
	fd = open_rules(&process->settings.dir);
	if (fd >= 0) {
		rules.bytes = memory_map(SHM_RULES_MAX, MEMORY_INHERITED);
		size = rules.bytes ? sys_read(fd, rules.bytes, SHM_RULES_MAX) : 0;
		sys_close(fd);
	}
	if (size > (ssize_t)strlen(SHM_RULES_HEAD))
		rules.size = (size_t)size;
	else
		shm_store(&process->no_rules_at, serial);
	return rules;
}

static void rules_free(struct rules *rules)
{
	if (rules->bytes)
		sys_unmap(rules->bytes, SHM_RULES_MAX);
}

static uint8_t first_gate(const struct process *process, const struct rules *rules,
			  const struct entry *entry)
{
	struct shm_switches switches = { .enabled = true };

	if (rules->size && entry->kind != KIND_TAG) {
		struct text text;

		text_unpack(entry->text, entry->n_labels, &text);
		for (size_t i = 0; i < process->settings.n_labels; i++)
			(void)shm_labels_insert(text.labels, &text.n_labels,
						process->settings.labels[i]);
		switches =
			shm_rules_apply(rules->bytes, rules->size,
					&(struct shm_subject){ .uid = geteuid(),
							       .pid = process->header->pid,
							       .app = process_app(process),
							       .kind = shm_kinds[entry->kind].kind,
							       .name = entry->text,
							       .labels = text.labels,
							       .n_labels = text.n_labels });
	}
	return shm_gate(shm_kinds[entry->kind].kind, switches.enabled, switches.traced,
			process->settings.probes);
}

static int back_gate(struct process *process, uint32_t index)
{
	uint32_t pages = index / GATE_PAGE + 1;
	int r;

	if (pages <= shm_acquire(&process->backed_gates) || pages == 1)
		return 0;
	r = heap_back(process->gates, pages * GATE_PAGE);
	if (r < 0)
		shm_store(&process->heap.error, -r);
	else
		shm_release(&process->backed_gates, pages);
	return r;
}

static int make_room(struct process *process, struct published *place, uint32_t index,
		     uint32_t size)
{
	struct heap_piece piece;

	if (size > place->text_room) {
		uint32_t room = size > 2 * place->text_room ? size : 2 * place->text_room;

		piece = heap_take(&process->heap, room, 8);
		if (!piece.memory)
			return -ENOSPC;
		place->text = piece.memory;
		place->text_offset = piece.offset;
		place->text_room = room;
	}
	if (!place->descriptor) {
		uint32_t next = shm_load(&process->header->descriptors);

		piece = heap_take(&process->heap, sizeof(*place->descriptor), SHM_LINE / 2);
		if (!piece.memory || back_gate(process, index) < 0)
			return -ENOSPC;
		place->descriptor = piece.memory;
		place->descriptor->index = index;
		do
			place->descriptor->next = next;
		while (!shm_swap_if(&process->header->descriptors, &next, piece.offset));
	}
	return 0;
}

static int describe(struct process *process, const struct rules *rules, const struct entry *entry,
		    uint32_t handle, bool held)
{
	uint32_t index = shm_index(handle);
	struct published *place =
		paged_make(&process->published, &process->arena, index, sizeof(*place));
	struct shm_descriptor *descriptor;
	int r = place ? make_room(process, place, index, entry->text_size) : -ENOMEM;

	if (r < 0)
		return r;
	descriptor = place->descriptor;
	/* The reader takes the handle before and after the rest, and compares. */
	shm_store(&descriptor->handle, 0);
	__atomic_thread_fence(__ATOMIC_RELEASE);
	memory_copy(place->text, entry->text, entry->text_size);
	memory_zero(descriptor->body, sizeof(descriptor->body));
	descriptor->kind = shm_kinds[entry->kind].kind;
	descriptor->phase_kind = shm_kinds[entry->kind].phase_kind;
	descriptor->merge = shm_load(&entry->merge);
	descriptor->wants_reading = false;
	descriptor->text = place->text_offset;
	descriptor->text_size = entry->text_size;
	descriptor->n_labels = entry->n_labels;
	descriptor->mismatches = 0;
	descriptor->life = SHM_LIFE_STEP + held;
	descriptor->acknowledged = SHM_LIFE_STEP;
	shm_store(&process->gates[index],
		  first_gate(process, rules, entry) | (held ? 0 : SHM_GATE_RELEASED));
	shm_release(&descriptor->handle, handle);
	shm_release(&place->handle, handle);
	publish_changed(process, handle);
	return 0;
}

int publish_one(struct process *process, const struct entry *entry, uint32_t handle)
{
	struct rules rules = rules_read(process);
	int r = describe(process, &rules, entry, handle, true);

	rules_free(&rules);
	return r;
}

/* The entry at an index, if it is in use. */
static const struct entry *series_at(uint32_t index, uint64_t *state)
{
	const struct entry *entry = registry_at(index);

	*state = shm_acquire(&entry->state);
	return *state & ENTRY_USED ? entry : NULL;
}

int publish_all(struct process *process)
{
	struct rules rules = rules_read(process);
	uint64_t state;
	int r = 0;

	for (uint32_t index = 1; r == 0 && index < registry_end(); index++) {
		const struct entry *entry = series_at(index, &state);

		if (entry)
			r = describe(process, &rules, entry, entry_handle(state, index),
				     (uint32_t)state != 0);
	}
	rules_free(&rules);
	if (r == -ENOMEM)
		return error_set(ENOMEM, "cannot map memory");
	return r < 0 ? process_heap_error(process) : 0;
}

void publish_gates_again(struct process *process)
{
	struct rules rules = rules_read(process);
	uint64_t state;

	for (uint32_t index = 1; rules.size && index < registry_end(); index++) {
		const struct entry *entry = series_at(index, &state);

		if (entry && (uint32_t)state)
			shm_gate_switch(&process->gates[index], first_gate(process, &rules, entry));
	}
	rules_free(&rules);
}

struct shm_descriptor *publish_descriptor(const struct process *process, uint32_t handle)
{
	const struct published *place =
		paged_find(&process->published, shm_index(handle), sizeof(*place));

	return place && shm_acquire(&place->handle) == handle ? place->descriptor : NULL;
}

void publish_changed(struct process *process, uint32_t handle)
{
	shm_release(&process->header->changed[shm_index(handle) >> SHM_CHANGED_BITS], 1);
	shm_release(&process->header->any_changed, 1);
	process_news(process);
}

void publish_life(uint32_t handle, bool held)
{
	struct process *process = process_current();
	struct shm_descriptor *descriptor = process ? publish_descriptor(process, handle) : NULL;

	if (!descriptor)
		return;
	/* Both changes commute, so threads that release and hold at once may come in any order. */
	(void)__atomic_xor_fetch(&process->gates[shm_index(handle)], SHM_GATE_RELEASED,
				 __ATOMIC_ACQ_REL);
	(void)shm_add(&descriptor->life, held ? SHM_LIFE_STEP + 1 : SHM_LIFE_STEP - 1);
	publish_changed(process, handle);
}

void publish_withdraw(uint32_t handle)
{
	struct shm_descriptor *descriptor = publish_descriptor(process_current(), handle);

	if (descriptor)
		shm_release(&descriptor->acknowledged, 2 * SHM_LIFE_STEP);
}

bool publish_is_finished(struct process *process, uint32_t handle)
{
	const struct shm_descriptor *descriptor = publish_descriptor(process, handle);
	uint64_t life = descriptor ? shm_acquire(&descriptor->life) : 0;

	return !descriptor ||
	       (shm_life_is_over(life) && shm_acquire(&descriptor->acknowledged) == life);
}
