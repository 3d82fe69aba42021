/* SPDX-License-Identifier: GPL-2.0 */
/* Where the functions of a kernel or of a program lie. For symbols.c. */
#ifndef TSYNC_SYMTAB_H
#define TSYNC_SYMTAB_H

#include "../../../uapi/kallsyms.h"
#include "../recording/trace.h"

struct tsync_extent {
	u64 start, size;
	struct tsync_word name, module;
	u32 rank; /* the lowest wins, among names for one address */
};

/* Both are a TSYNC_VEC. */
struct tsync_symtab {
	struct tsync_extent *at;
	size_t n, room;
};

struct tsync_roots {
	const char **at;
	size_t n, room;
};

/* Sorts it, and keeps one name for each address. */
void tsync_symtab_sort(struct tsync_symtab *symtab);
const struct tsync_extent *tsync_symtab_find(const struct tsync_symtab *symtab, u64 address);

/* kallsyms.c. All zeros is empty. */
struct tsync_kernel {
	struct tsync_symtab symtab;
	char *text; /* of a file that was given */
	u64 anchor;
	struct tsync_map modules; /* atoms, each with the time when it was last loaded */
};

int tsync_kernel_open(struct tsync_kernel *kernel, const struct tsync_machine *machine);
int tsync_kernel_read(struct tsync_kernel *kernel, const char *path);
void tsync_kernel_close(struct tsync_kernel *kernel);
/* The function at @address, or NULL; and from when on it was there. */
int tsync_kernel_find(struct tsync_kernel *kernel, u64 address, const struct tsync_extent **extent,
		      s64 *since_ns);

/* program.c */
struct tsync_program;

/* Sets @program to NULL if no file has that build id. Fails only when out of memory. */
int tsync_program_open(const struct tsync_roots *roots, const char *path, const u8 *build_id,
		       size_t build_id_size, struct tsync_program **program);
void tsync_program_close(void *program);
const struct tsync_extent *tsync_program_find(const struct tsync_program *program, u64 offset);

#endif
