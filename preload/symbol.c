/*
 * preload/symbol.c: names an address of this process, with no lock and no malloc().
 *
 * The caller holds one of the program's locks, so dladdr() could deadlock on the loader's. And that
 * knows only exported symbols.
 */
#include "preload/symbol.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

/* A larger table would keep the program's lock held for too long. */
#define TABLE_BYTES_MAX (2 * 1024 * 1024)
#define SYMBOLS_PER_READ 64

/* The start of glibc's struct dl_find_object, which older headers lack, and room for the rest. */
struct found_object {
	unsigned long long flags;
	void *start, *end;
	struct link_map *map;
	unsigned long long rest[12];
};

static int (*find_object)(void *address, struct found_object *ret); /* NULL before glibc 2.35. */

void symbol_prepare(void)
{
	*(void **)&find_object = dlsym(RTLD_DEFAULT, "_dl_find_object");
	(void)dlerror();
}

static bool is_in_program(uintptr_t address)
{
	const ElfW(Phdr) *headers =
		(const void *)getauxval(AT_PHDR); /* NOLINT(performance-no-int-to-ptr) */

	for (size_t i = 0; i < getauxval(AT_PHNUM); i++)
		if (headers[i].p_type == PT_LOAD &&
		    address - _r_debug.r_map->l_addr - headers[i].p_vaddr < headers[i].p_memsz)
			return true;
	return false;
}

static const struct link_map *file_of(uintptr_t address)
{
	struct found_object found;

	if (is_in_program(address))
		return _r_debug.r_map;
	return find_object && find_object((void *)address, &found) == 0
		       ? found.map
		       : NULL; /* NOLINT(performance-no-int-to-ptr) */
}

bool symbol_is_in_file(uintptr_t address)
{
	return file_of(address);
}

static bool read_at(int fd, void *out, size_t size, uint64_t offset)
{
	return pread(fd, out, size, (off_t)offset) == (ssize_t)size;
}

/* The full table of symbols if there is one, else that of the exported ones; and their names. */
static bool find_tables(int fd, ElfW(Shdr) * ret_symbols, ElfW(Shdr) * ret_names)
{
	ElfW(Shdr) section;
	ElfW(Ehdr) file;

	*ret_symbols = (ElfW(Shdr)){ 0 };
	if (!read_at(fd, &file, sizeof(file), 0))
		return false;
	for (size_t i = 0; i < file.e_shnum && ret_symbols->sh_type != SHT_SYMTAB; i++)
		if (read_at(fd, &section, sizeof(section), file.e_shoff + i * sizeof(section)) &&
		    (section.sh_type == SHT_SYMTAB || section.sh_type == SHT_DYNSYM) &&
		    section.sh_size <= TABLE_BYTES_MAX)
			*ret_symbols = section;
	return ret_symbols->sh_size &&
	       read_at(fd, ret_names, sizeof(section),
		       file.e_shoff + ret_symbols->sh_link * sizeof(section));
}

static bool find_symbol(int fd, const ElfW(Shdr) * table, uintptr_t address, ElfW(Sym) * ret)
{
	ElfW(Sym) symbols[SYMBOLS_PER_READ];

	for (size_t at = 0; at < table->sh_size; at += sizeof(symbols)) {
		size_t size = table->sh_size - at < sizeof(symbols) ? table->sh_size - at
								    : sizeof(symbols);

		if (!read_at(fd, symbols, size, table->sh_offset + at))
			return false;
		for (size_t i = 0; i < size / sizeof(*symbols); i++) {
			*ret = symbols[i];
			if (address - ret->st_value < ret->st_size && ret->st_shndx != SHN_UNDEF &&
			    ELF64_ST_TYPE(ret->st_info) != STT_TLS)
				return true;
		}
	}
	return false;
}

static bool read_name(int fd, uintptr_t address, char out[SYMBOL_SIZE])
{
	ElfW(Shdr) symbols, names;
	ElfW(Sym) symbol;
	size_t length;

	memset(out, 0, SYMBOL_SIZE);
	if (!find_tables(fd, &symbols, &names) || !find_symbol(fd, &symbols, address, &symbol) ||
	    pread(fd, out, SYMBOL_SIZE - 1, (off_t)(names.sh_offset + symbol.st_name)) <= 0)
		return false;
	length = strlen(out);
	if (ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT && address > symbol.st_value)
		(void)snprintf(out + length, SYMBOL_SIZE - length, "+%#zx",
			       (size_t)(address - symbol.st_value));
	return length;
}

bool symbol_name(uintptr_t address, char out[SYMBOL_SIZE])
{
	const struct link_map *file = file_of(address);
	int fd = file ? open(*file->l_name ? file->l_name : "/proc/self/exe", O_RDONLY | O_CLOEXEC)
		      : -1;

	if (file && (fd < 0 || !read_name(fd, address - file->l_addr, out)))
		(void)snprintf(out, SYMBOL_SIZE, "%.100s+%#zx",
			       *file->l_name ? basename(file->l_name)
					     : program_invocation_short_name,
			       (size_t)(address - file->l_addr));
	if (fd >= 0)
		(void)close(fd);
	return file;
}
