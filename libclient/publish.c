/* libclient/publish.c: writes descriptors, and gives each its first gate from the daemon's rules.
 */
#include "libclient/publish.h"

#include "base/sys.h"
#include "proto/rules.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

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
static struct rules rules_read(struct client_process *process)
{
	uint64_t serial = shm_acquire(&process->header->rules_serial) + 1;
	struct rules rules = { 0 };
	ssize_t size = 0;
	int fd;

	if (shm_load(&process->no_rules_at) == serial || shm_load(&is_confined))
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

static uint8_t first_gate(const struct client_process *process, const struct rules *rules,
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

/* The word of the directory that leads to an index's descriptor. NULL if there is none. */
HOT_INLINE uint32_t *find_place(const struct client_process *process, uint32_t index)
{
	uint32_t *leaf =
		heap_at(&process->heap,
			shm_acquire(&process->header->directory[index % SHM_SERIES / SHM_LEAF]),
			SHM_LEAF * sizeof(*leaf));

	return leaf ? &leaf[index % SHM_LEAF] : NULL;
}

static uint32_t *make_place(struct client_process *process, uint32_t index)
{
	uint32_t *leaf = &process->header->directory[index / SHM_LEAF], none = 0;

	if (!shm_load(leaf))
		(void)shm_swap_if(leaf, &none, heap_take(&process->heap, SHM_LEAF * sizeof(*leaf)));
	return find_place(process, index);
}

struct shm_descriptor *publish_find(struct client_process *process, uint32_t handle)
{
	const uint32_t *place = find_place(process, shm_index(handle));
	struct shm_descriptor *descriptor =
		place ? heap_at(&process->heap, shm_acquire(place), sizeof(*descriptor)) : NULL;

	if (!descriptor || shm_acquire(&descriptor->handle) != handle)
		return NULL;
	/* Whoever made it may be stopped, and the daemon must hear of it before of a write. */
	if (unlikely(!shm_acquire(&descriptor->is_flagged))) {
		publish_changed(process, handle);
		shm_release(&descriptor->is_flagged, true);
	}
	return descriptor;
}

static void describe(struct client_process *process, struct shm_descriptor *descriptor,
		     const struct entry *entry, uint16_t room)
{
	struct rules rules = rules_read(process);

	/* The reader takes the handle before and after the rest, and compares. */
	shm_store(&descriptor->handle, 0);
	__atomic_thread_fence(__ATOMIC_RELEASE);
	memory_fill(descriptor, sizeof(*descriptor), 0);
	memory_copy(descriptor + 1, entry->text, entry->text_size);
	descriptor->text_size = (uint16_t)entry->text_size;
	descriptor->text_room = room;
	descriptor->n_labels = entry->n_labels;
	descriptor->kind = shm_kinds[entry->kind].kind;
	descriptor->phase_kind = shm_kinds[entry->kind].phase_kind;
	descriptor->merge = shm_load(&entry->merge);
	descriptor->options = shm_load(&entry->options);
	descriptor->gate = first_gate(process, &rules, entry);
	descriptor->life = SHM_LIFE_STEP + 1;
	descriptor->acknowledged = SHM_LIFE_STEP;
	shm_release(&descriptor->handle, id_handle(entry->id));
	rules_free(&rules);
}

/* A descriptor is written while it is out of the directory, so no two threads write one. */
static void make_descriptor(struct client_process *process, uint32_t *place,
			    const struct entry *entry)
{
	uint32_t offset = shm_acquire(place), none = 0, room = 0;
	struct shm_descriptor *descriptor = heap_at(&process->heap, offset, sizeof(*descriptor));

	if (descriptor && shm_acquire(&descriptor->handle) == id_handle(entry->id))
		return;
	if (offset && !shm_swap_if(place, &offset, 0))
		return;
	if (descriptor)
		room = shm_load(&descriptor->text_room);
	if (room < entry->text_size) {
		room = 2 * room > entry->text_size ? 2 * room : entry->text_size;
		offset = heap_take(&process->heap, (uint32_t)sizeof(*descriptor) + room);
	}
	descriptor = heap_at(&process->heap, offset, (uint32_t)sizeof(*descriptor) + room);
	if (!descriptor)
		return;
	if (shm_load(&descriptor->handle) != id_handle(entry->id))
		describe(process, descriptor, entry, (uint16_t)room);
	(void)shm_swap_if(place, &none, offset);
}

struct shm_descriptor *publish(struct client_process *process, uint64_t id)
{
	struct shm_descriptor *descriptor = publish_find(process, id_handle(id));

	/* A second try is for a thread that has met another at the same work. */
	for (int i = 0; !descriptor && i < 2; i++) {
		const struct entry *entry = registry_find(id);
		uint32_t *place = entry ? make_place(process, id_index(id)) : NULL;
		int saved = errno;

		if (place)
			make_descriptor(process, place, entry);
		errno = saved;
		descriptor = publish_find(process, id_handle(id));
	}
	return descriptor;
}

void publish_ratios(struct client_process *process)
{
	for (uint32_t index = registry_ratios(); index; index = registry_at(index)->next)
		(void)publish(process, registry_at(index)->id);
}

void publish_gates_again(struct client_process *process)
{
	struct rules rules = rules_read(process);

	for (uint32_t index = 1; rules.size && index < registry_end(); index++) {
		const struct entry *entry = registry_find(shm_load(&registry_at(index)->id));
		struct shm_descriptor *descriptor =
			entry ? publish_find(process, id_handle(entry->id)) : NULL;

		if (descriptor)
			shm_store(&descriptor->gate, first_gate(process, &rules, entry));
	}
	rules_free(&rules);
}

void publish_changed(struct client_process *process, uint32_t handle)
{
	shm_release(&process->header->changed[handle % SHM_SERIES / SHM_LEAF], 1);
	shm_release(&process->header->any_changed, 1);
	shm_release(&process->header->news, 1);
}

void publish_options(const struct entry *entry)
{
	struct client_process *process = process_current();
	struct shm_descriptor *descriptor =
		process ? publish_find(process, id_handle(entry->id)) : NULL;

	if (!descriptor)
		return;
	shm_store(&descriptor->merge, shm_load(&entry->merge));
	(void)__atomic_or_fetch(&descriptor->options, shm_load(&entry->options), __ATOMIC_RELAXED);
	publish_changed(process, id_handle(entry->id));
}

void publish_life(uint32_t handle, bool held)
{
	struct client_process *process = process_current();
	struct shm_descriptor *descriptor = process ? publish_find(process, handle) : NULL;

	if (!descriptor)
		return;
	/* The changes commute, so threads that release and hold at once may come in any order. */
	(void)shm_add(&descriptor->life, held ? SHM_LIFE_STEP + 1 : SHM_LIFE_STEP - 1);
	publish_changed(process, handle);
}

bool publish_is_finished(struct client_process *process, uint32_t handle)
{
	const struct shm_descriptor *descriptor = publish_find(process, handle);
	uint64_t life = descriptor ? shm_acquire(&descriptor->life) : 0;

	return !descriptor ||
	       (shm_life_is_over(life) && shm_acquire(&descriptor->acknowledged) == life);
}
