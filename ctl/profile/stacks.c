/*
 * ctl/profile/stacks.c: unwinds stack samples and names their frames, with libdw.
 *
 * It goes by the files' unwind tables, so code needs no frame pointers.
 */
#include "ctl/profile/stacks.h"

#include "base/memory.h"
#include "ctl/cli/text.h"
#include "ctl/client/row.h"

#include <config.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>
#if HAVE_DW
#include <elfutils/libdwfl.h>
#endif

#define FRAMES_MAX 48
#define NAME_SIZE 200

struct code_space {
	struct table_link link; /* Its hash is the pid. */
	pid_t pid;
	int64_t ended_ns; /* Or 0. */
	struct buffer mappings;
	struct Dwfl *dwfl; /* Made when it is first needed, and again after a new mapping. */
	json_t *names;	   /* Of addresses so far: libdw goes through all symbols for each. */
	bool can_unwind;
	const struct stack_sample *sample; /* That is being unwound. */
};

struct stacks {
	struct table spaces;
	char *(*demangle)(const char *name, char *out, size_t *size, int *status); /* Or NULL. */
	bool has_tried_demangler;
};

struct unwinding {
	struct stacks *stacks;
	struct code_space *space;
	json_t *frames;
};

static const struct code_mapping *mappings_of(const struct code_space *space, size_t *ret_n)
{
	*ret_n = BUFFER_COUNT(&space->mappings, struct code_mapping);
	return BUFFER_ITEMS(&space->mappings, struct code_mapping);
}

static void add_frame(const struct unwinding *unwinding, uint64_t address, const char *symbol)
{
	char name[NAME_SIZE] = "[unknown]";
	size_t n;
	const struct code_mapping *mappings = mappings_of(unwinding->space, &n);

	while (n && address - mappings[n - 1].start >= mappings[n - 1].size)
		n--;
	if (symbol)
		(void)snprintf(name, sizeof(name), "%.*s", (int)strcspn(symbol, "@"), symbol);
	else if (n && mappings[n - 1].path[0] == '/')
		(void)snprintf(name, sizeof(name), "%s+0x%" PRIx64, basename(mappings[n - 1].path),
			       address - mappings[n - 1].start + mappings[n - 1].offset);
	else if (n)
		(void)snprintf(name, sizeof(name), "%s", mappings[n - 1].path);
	(void)json_array_append_new(unwinding->frames, row_json_text(name));
}

#if HAVE_DW

static void forget_symbols(struct code_space *space)
{
	dwfl_end(space->dwfl);
	space->dwfl = NULL;
	json_decref(space->names);
	space->names = NULL;
}

static pid_t next_thread(Dwfl *dwfl, void *space, void **thread)
{
	(void)dwfl;
	if (*thread)
		return 0;
	*thread = space;
	return ((struct code_space *)space)->pid;
}

static bool read_stack(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *ret, void *space)
{
	const struct stack_sample *sample = ((struct code_space *)space)->sample;

	(void)dwfl;
	if (sample->size < sizeof(*ret) || address - sample->sp > sample->size - sizeof(*ret))
		return false;
	memcpy(ret, sample->stack + (address - sample->sp), sizeof(*ret));
	return true;
}

static bool set_registers(Dwfl_Thread *thread, void *space)
{
	const struct stack_sample *sample = ((struct code_space *)space)->sample;

	dwfl_thread_state_register_pc(thread, sample->ip);
	return dwfl_thread_state_registers(thread, 0, (unsigned)sample->n_registers,
					   sample->registers);
}

/* The kernel gives every process the same one, so ours serves. */
static int open_vdso(size_t size)
{
	const void *vdso =
		(const void *)getauxval(AT_SYSINFO_EHDR); /* NOLINT(performance-no-int-to-ptr) */
	int fd = memfd_create("vdso", MFD_CLOEXEC);

	if (fd >= 0 && write(fd, vdso, size) <= 0) {
		(void)close(fd);
		return -1;
	}
	return fd;
}

/* In a container, the path is the process's own. */
static int open_file(const struct code_space *space, const struct code_mapping *mapping)
{
	char *path = text_format("/proc/%d/root%s", space->pid, mapping->path);
	int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK,
	    fd = space->ended_ns ? -1 : open(path, flags);

	free(path);
	return fd >= 0 ? fd : open(mapping->path, flags);
}

/* By how much the file's addresses were moved. Returns false if it has no such code. */
static bool find_bias(int fd, const struct code_mapping *mapping, uint64_t *ret)
{
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	bool is_found = false;
	GElf_Phdr header;

	for (int i = 0; elf && !is_found && gelf_getphdr(elf, i, &header); i++) {
		is_found = header.p_type == PT_LOAD && header.p_flags & PF_X &&
			   mapping->offset < header.p_offset + header.p_filesz &&
			   header.p_offset < mapping->offset + mapping->size;
		*ret = mapping->start - mapping->offset + header.p_offset - header.p_vaddr;
	}
	(void)elf_end(elf);
	return is_found;
}

static void load_symbols(struct code_space *space)
{
	/* Separate debug files are looked for on this machine only. */
	static const Dwfl_Callbacks files = { .find_debuginfo = dwfl_build_id_find_debuginfo,
					      .find_elf = dwfl_build_id_find_elf };
	static const Dwfl_Thread_Callbacks threads = { .next_thread = next_thread,
						       .memory_read = read_stack,
						       .set_initial_registers = set_registers };
	size_t n;
	const struct code_mapping *mappings = mappings_of(space, &n);

	space->dwfl = must(dwfl_begin(&files));
	space->names = must(json_object());
	/* The newest first: it may have taken the place of another. */
	while (n--) {
		const struct code_mapping *mapping = &mappings[n];
		int fd = strcmp(mapping->path, "[vdso]") == 0 ? open_vdso((size_t)mapping->size)
			 : mapping->path[0] == '/'	      ? open_file(space, mapping)
							      : -1;
		uint64_t bias = 0;

		if (fd >= 0 &&
		    (dwfl_addrmodule(space->dwfl, mapping->start) ||
		     !find_bias(fd, mapping, &bias) ||
		     !dwfl_report_elf(space->dwfl, mapping->path, mapping->path, fd, bias, true)))
			(void)close(fd);
	}
	(void)dwfl_report_end(space->dwfl, NULL, NULL);
	space->can_unwind = dwfl_attach_state(space->dwfl, NULL, space->pid, &threads, space);
}

/* To be freed, or NULL. A machine that runs C++ has its library. */
static char *demangle(struct stacks *stacks, const char *symbol)
{
	if (!symbol || strncmp(symbol, "_Z", 2) != 0)
		return NULL;
	if (!stacks->has_tried_demangler) {
		void *library = dlopen("libstdc++.so.6", RTLD_LAZY);

		*(void **)&stacks->demangle = library ? dlsym(library, "__cxa_demangle") : NULL;
		stacks->has_tried_demangler = true;
	}
	return stacks->demangle ? stacks->demangle(symbol, NULL, NULL, &(int){ 0 }) : NULL;
}

static void look_up_frame(const struct unwinding *unwinding, uint64_t address)
{
	Dwfl_Module *module = dwfl_addrmodule(unwinding->space->dwfl, address);
	GElf_Off offset = 0;
	GElf_Sym info;
	const char *symbol =
		module ? dwfl_module_addrinfo(module, address, &offset, &info, NULL, NULL, NULL)
		       : NULL;
	char *plain = demangle(unwinding->stacks, symbol);

	/* In a stripped file, the nearest symbol may be that of another function. */
	add_frame(unwinding, address, symbol && offset < info.st_size ? plain ?: symbol : NULL);
	free(plain);
}

static void name_frame(const struct unwinding *unwinding, uint64_t address)
{
	json_t *names = unwinding->space->names, *frames = unwinding->frames;
	char key[24];

	(void)snprintf(key, sizeof(key), "%" PRIx64, address);
	if (json_array_append(frames, json_object_get(names, key)) == 0)
		return;
	look_up_frame(unwinding, address);
	(void)json_object_set(names, key, json_array_get(frames, json_array_size(frames) - 1));
}

static int take_frame(Dwfl_Frame *frame, void *context)
{
	const struct unwinding *unwinding = context;
	bool is_innermost;
	Dwarf_Addr address;

	if (!dwfl_frame_pc(frame, &address, &is_innermost))
		return DWARF_CB_ABORT;
	/* A return address may be the first of the next function. */
	name_frame(unwinding, address - !is_innermost);
	return json_array_size(unwinding->frames) < FRAMES_MAX ? DWARF_CB_OK : DWARF_CB_ABORT;
}

static void unwind(struct unwinding *unwinding, const struct stack_sample *sample)
{
	struct code_space *space = unwinding->space;

	if (!space->dwfl)
		load_symbols(space);
	space->sample = sample;
	if (space->can_unwind && sample->n_registers)
		(void)dwfl_getthread_frames(space->dwfl, space->pid, take_frame, unwinding);
	if (!json_array_size(unwinding->frames))
		name_frame(unwinding, sample->ip);
}

#else

static void forget_symbols(struct code_space *space)
{
	(void)space;
}

static void unwind(struct unwinding *unwinding, const struct stack_sample *sample)
{
	add_frame(unwinding, sample->ip, NULL);
}

#endif

static struct code_space *find_space(const struct stacks *stacks, pid_t pid)
{
	struct table_link *link = table_first(&stacks->spaces, (uint64_t)pid);

	return link ? CONTAINER_OF(link, struct code_space, link) : NULL;
}

static struct code_space *get_space(struct stacks *stacks, pid_t pid)
{
	struct code_space *space = find_space(stacks, pid);

	if (!space) {
		space = must(calloc(1, sizeof(*space)));
		space->pid = pid;
		table_insert(&stacks->spaces, &space->link, (uint64_t)pid);
	}
	return space;
}

static void clear_space(struct code_space *space)
{
	size_t n;
	const struct code_mapping *mappings = mappings_of(space, &n);

	while (n--)
		free((char *)mappings[n].path);
	buffer_done(&space->mappings);
	forget_symbols(space);
	space->ended_ns = 0;
}

struct stacks *stacks_new(void)
{
	struct stacks *stacks = must(calloc(1, sizeof(*stacks)));

	table_init(&stacks->spaces);
	return stacks;
}

static void forget_spaces(struct stacks *stacks, int64_t ended_before, bool all)
{
	for (struct table_link *link = table_walk(&stacks->spaces, NULL), *next; link;
	     link = next) {
		struct code_space *space = CONTAINER_OF(link, struct code_space, link);

		next = table_walk(&stacks->spaces, link);
		if (all || (space->ended_ns && space->ended_ns < ended_before)) {
			clear_space(space);
			table_remove(&stacks->spaces, link);
			free(space);
		}
	}
}

void stacks_trim(struct stacks *stacks, int64_t time)
{
	forget_spaces(stacks, time, false);
}

void stacks_free(struct stacks *stacks)
{
	forget_spaces(stacks, 0, true);
	table_done(&stacks->spaces);
	free(stacks);
}

bool stacks_know(const struct stacks *stacks, pid_t pid)
{
	return find_space(stacks, pid);
}

void stacks_note_mapping(struct stacks *stacks, pid_t pid, struct code_mapping mapping)
{
	struct code_space *space = get_space(stacks, pid);

	/* A compiler at run time maps a lot, and none of it has symbols. */
	if (strcmp(mapping.path, "//anon") == 0 || !*mapping.path)
		return;
	mapping.path = must(strdup(mapping.path));
	buffer_add(&space->mappings, &mapping, sizeof(mapping));
	forget_symbols(space);
}

void stacks_read_maps(struct stacks *stacks, pid_t pid)
{
	char *path = text_format("/proc/%d/maps", pid), *line = NULL;
	FILE *maps = fopen(path, "re");

	(void)get_space(stacks, pid);
	/* START-END PERMISSIONS OFFSET DEVICE INODE PATH */
	for (size_t size = 0; maps && getline(&line, &size, maps) > 0;) {
		struct code_mapping mapping = { 0 };
		char *at;

		line[strcspn(line, "\n")] = '\0';
		mapping.start = strtoull(line, &at, 16);
		mapping.size = strtoull(at + 1, &at, 16) - mapping.start;
		mapping.offset = strtoull(at + strlen(" rwxp"), NULL, 16);
		mapping.path = strpbrk(at, "/[");
		if (at[3] == 'x' && mapping.path)
			stacks_note_mapping(stacks, pid, mapping);
	}
	if (maps)
		(void)fclose(maps);
	free(line);
	free(path);
}

void stacks_note_fork(struct stacks *stacks, pid_t pid, pid_t parent)
{
	size_t n;
	const struct code_mapping *mappings = mappings_of(get_space(stacks, parent), &n);

	clear_space(get_space(stacks, pid));
	for (size_t i = 0; i < n; i++)
		stacks_note_mapping(stacks, pid, mappings[i]);
}

void stacks_note_exec(struct stacks *stacks, pid_t pid)
{
	clear_space(get_space(stacks, pid));
}

void stacks_note_exit(struct stacks *stacks, pid_t pid, int64_t time)
{
	get_space(stacks, pid)->ended_ns = time;
}

json_t *stacks_unwind(struct stacks *stacks, const struct stack_sample *sample)
{
	struct unwinding unwinding = { stacks, get_space(stacks, sample->pid), must(json_array()) };

	unwind(&unwinding, sample);
	return unwinding.frames;
}
