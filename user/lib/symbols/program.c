// SPDX-License-Identifier: GPL-2.0
/* The functions of a program or library. Its path is only a hint: its build id says which it is. */
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "symtab.h"

struct tsync_program {
	TSYNC_VEC(GElf_Phdr) segments;
	Elf *binary, *debug; /* the names point into them */
	struct tsync_symtab symtab;
};

struct search {
	const struct tsync_roots *roots;
	const u8 *build_id;
	size_t build_id_size;
	int fd; /* of the file that was found */
};

/* The kernel's own files pass for regular ones, and reading some of them has effects. */
static bool is_plain_file(int handle)
{
	struct statfs system;
	struct stat status;

	return !fstat(handle, &status) && S_ISREG(status.st_mode) && status.st_size &&
	       !fstatfs(handle, &system) && system.f_type != PROC_SUPER_MAGIC &&
	       system.f_type != SYSFS_MAGIC;
}

/* A recording chose the path. O_PATH runs no driver's code, and pins the file while it is checked. */
static int open_plain_file(const char *root, const char *path)
{
	char name[2 * PATH_MAX];
	int handle, fd = -1;

	snprintf(name, sizeof(name), "%s/%s", root, path);
	handle = open(name, O_PATH | O_CLOEXEC);
	if (handle < 0)
		return -1;
	snprintf(name, sizeof(name), "/proc/self/fd/%d", handle);
	if (is_plain_file(handle))
		fd = open(name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	close(handle);
	return fd;
}

static Elf *try_file(struct search *search, const char *root, const char *path)
{
	const void *build_id;
	Elf *elf;

	search->fd = open_plain_file(root, path);
	if (search->fd < 0)
		return NULL;
	elf = elf_begin(search->fd, ELF_C_READ, NULL);
	if (elf && elf_kind(elf) == ELF_K_ELF &&
	    dwelf_elf_gnu_build_id(elf, &build_id) == (ssize_t)search->build_id_size &&
	    !memcmp(build_id, search->build_id, search->build_id_size))
		return elf;
	elf_end(elf);
	close(search->fd);
	return NULL;
}

/* A root may also be just a directory with the files in it. */
static Elf *find_file(struct search *search, const char *path)
{
	Elf *elf;

	tsync_for_each_ptr(root, search->roots) {
		elf = try_file(search, root, path) ?: try_file(search, root, basename(path));
		if (elf)
			return elf;
	}
	return try_file(search, "", path);
}

static Elf *find_debug_file(struct search *search)
{
	char path[128], *to = stpcpy(path, "/usr/lib/debug/.build-id/");

	for (size_t i = 0; i < search->build_id_size; i++)
		to += sprintf(to, i ? "%02x" : "%02x/", search->build_id[i]);
	memcpy(to, ".debug", sizeof(".debug"));
	return find_file(search, path);
}

/* Of aliases, prefer the one that a programmer would have written. */
static u32 rank_of(const GElf_Sym *symbol, const char *name)
{
	return (GELF_ST_BIND(symbol->st_info) == STB_LOCAL) << 24 |
	       MIN(strspn(name, "_"), 255) << 16 | MIN(strlen(name), 65535);
}

static int add_table(struct tsync_symtab *symtab, Elf *elf, Elf_Data *data, size_t strings,
		     u64 mask)
{
	GElf_Sym symbol;

	for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(elf, strings, symbol.st_name);
		int type = GELF_ST_TYPE(symbol.st_info);
		struct tsync_extent extent = { .start = symbol.st_value & mask,
					       .size = symbol.st_size };

		if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol.st_shndx == SHN_UNDEF ||
		    !symbol.st_size || !name || !*name)
			continue;
		extent.name = (struct tsync_word){ name, strlen(name) };
		extent.rank = rank_of(&symbol, name);
		if (tsync_push(symtab, extent))
			return -1;
	}
	return 0;
}

static int add_functions(struct tsync_symtab *symtab, Elf *elf)
{
	Elf_Scn *section = NULL;
	unsigned int seen = 0;
	GElf_Shdr header;
	GElf_Ehdr file;

	while (gelf_getehdr(elf, &file) && (section = elf_nextscn(elf, section))) {
		/* The low bit of a Thumb function's address is set. */
		u64 mask = file.e_machine == EM_ARM ? ~1ULL : ~0ULL;

		if (!gelf_getshdr(section, &header) ||
		    (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM) ||
		    seen >> header.sh_type & 1)
			continue;
		seen |= 1U << header.sh_type;
		if (add_table(symtab, elf, elf_getdata(section, NULL), header.sh_link, mask))
			return -1;
	}
	return 0;
}

static int add_segments(struct tsync_program *program)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(program->binary, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && tsync_push(&program->segments, segment))
			return -1;
	}
	return 0;
}

/* A recording can name more files than a process can keep open. */
static int take_functions(struct tsync_program *program, Elf *elf, int fd)
{
	int err = add_functions(&program->symtab, elf);

	elf_cntl(elf, ELF_C_FDDONE);
	close(fd);
	return err;
}

int tsync_program_open(const struct tsync_roots *roots, const char *path, const u8 *build_id,
		       size_t build_id_size, struct tsync_program **result)
{
	struct search search = { roots, build_id, build_id_size, -1 };
	struct tsync_program *program = tsync_alloc(1, sizeof(*program));
	int err = 0;

	*result = NULL;
	if (!program)
		return -1;
	elf_version(EV_CURRENT);
	/* A debug file has the names, but only the binary says where its code is in the file. */
	program->binary = find_file(&search, path);
	if (program->binary) {
		err = add_segments(program);
		err |= take_functions(program, program->binary, search.fd);
		program->debug = find_debug_file(&search);
	}
	if (program->debug)
		err |= take_functions(program, program->debug, search.fd);
	if (err || !program->binary) {
		tsync_program_close(program);
		return err;
	}
	tsync_symtab_sort(&program->symtab);
	*result = program;
	return 0;
}

void tsync_program_close(void *opened)
{
	struct tsync_program *program = opened;

	elf_end(program->binary);
	elf_end(program->debug);
	free(program->segments.at);
	free(program->symtab.at);
	free(program);
}

const struct tsync_extent *tsync_program_find(const struct tsync_program *program, u64 offset)
{
	tsync_for_each(segment, &program->segments) {
		if (offset - segment->p_offset < segment->p_filesz)
			return tsync_symtab_find(&program->symtab,
						 offset - segment->p_offset + segment->p_vaddr);
	}
	return NULL;
}
