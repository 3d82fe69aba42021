// SPDX-License-Identifier: GPL-2.0
/* A machine's kernel symbols: from its recording, or from a copy of its /proc/kallsyms. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../atom.h"
#include "../recording/cursor.h"
#include "symtab.h"

#define MAX_FILE_MB 256
#define CODE_PAGE_SIZE 4096

static bool is_same(struct tsync_word a, struct tsync_word b)
{
	return a.size == b.size && !memcmp(a.text, b.text, a.size);
}

static bool starts_with(struct tsync_word word, const char *start)
{
	return word.size >= strlen(start) && !memcmp(word.text, start, strlen(start));
}

/* Generated code comes and goes unannounced, so a name there may be a later tenant's. */
static bool is_lasting_code(const struct tsync_kallsym *symbol)
{
	return symbol->is_code && !starts_with(symbol->module, "[bpf]") &&
	       !starts_with(symbol->module, "[__builtin");
}

/* Until it is measured, a size says only whether the symbol is a function. */
static bool take_line(const char **text, const char *end, struct tsync_extent *extent)
{
	const char *line = *text, *stop = memchr(line, '\n', end - line) ?: end;
	struct tsync_kallsym symbol;

	*text = stop + (stop < end);
	if (!tsync_parse_kallsym(line, stop, &symbol))
		return false;
	*extent = (struct tsync_extent){ symbol.address, is_lasting_code(&symbol), symbol.name,
					 symbol.module, 0 };
	return true;
}

/* A function ends where the next begins. The last of a module can be trusted only for its page. */
static void measure(struct tsync_extent *extent, const struct tsync_extent *next)
{
	if (!extent->size)
		return;
	extent->size = next ? next->start - extent->start : CODE_PAGE_SIZE;
	if (!next || !next->size || !is_same(next->module, extent->module))
		extent->size = MIN(extent->size, CODE_PAGE_SIZE - extent->start % CODE_PAGE_SIZE);
}

static int add_pairs(struct tsync_symtab *symtab, const char *text, const char *end)
{
	struct tsync_extent extent, next;

	while (text < end && take_line(&text, end, &extent)) {
		measure(&extent, take_line(&text, end, &next) ? &next : NULL);
		if (tsync_push(symtab, extent))
			return -1;
	}
	return 0;
}

static int add_list(struct tsync_symtab *symtab, const char *text, const char *end)
{
	struct tsync_extent line;

	while (text < end) {
		if (!take_line(&text, end, &line))
			continue;
		line.rank = symtab->n;
		if (tsync_push(symtab, line))
			return -1;
	}
	tsync_symtab_sort(symtab);
	tsync_for_each(extent, symtab)
		measure(extent, extent == tsync_last(symtab) ? NULL : extent + 1);
	return 0;
}

static int note_load(struct tsync_kernel *kernel, const struct tsync_cpu *cpu,
		     const struct tsync_event *event, u16 epoch)
{
	struct tsync_sync_record at = { event->field[TSYNC_SYNC_INDEX], event->counter, epoch };
	struct tsync_atom *module = tsync_atom_get(&kernel->modules, event->text, event->text_size);
	s64 ns, *since_ns;

	if (!module)
		return -1;
	if (!tsync_sync_time(cpu, &at, at.counter, &ns))
		return 0;
	since_ns = module->user ?: tsync_alloc(1, sizeof(*since_ns));
	if (!since_ns)
		return -1;
	*since_ns = module->user ? MAX(*since_ns, ns) : ns;
	module->user = since_ns;
	return 0;
}

static int read_sync_ring(struct tsync_kernel *kernel, const struct tsync_cpu *cpu)
{
	struct tsync_cursor cursor;
	struct tsync_event event;

	tsync_cursor_init(&cursor, &cpu->rings[TSYNC_RING_SYNC]);
	while (tsync_cursor_next(&cursor, &event)) {
		if (event.type == TSYNC_EV_MACHINE)
			kernel->anchor = event.field[TSYNC_MACHINE_ANCHOR];
		if (event.type == TSYNC_EV_MODULE &&
		    note_load(kernel, cpu, &event, __le16_to_cpu(cursor.header.epoch)))
			return -1;
	}
	return 0;
}

int tsync_kernel_open(struct tsync_kernel *kernel, const struct tsync_machine *machine)
{
	tsync_for_each_ptr(cpu, &machine->cpus) {
		if (read_sync_ring(kernel, cpu))
			return -1;
	}
	tsync_for_each_ptr(piece, &machine->file->notes) {
		const char *text = (const char *)piece->payload;

		if (piece->kind == TSYNC_PIECE_SYMBOLS &&
		    add_pairs(&kernel->symtab, text, text + __le32_to_cpu(piece->length)))
			return -1;
	}
	tsync_symtab_sort(&kernel->symtab);
	return 0;
}

/* The size of /proc/kallsyms, or of a pipe, is known only once it is read. */
static int read_all(FILE *file, const char *path, char **text, size_t *size)
{
	size_t room = 0;

	for (*size = 0; *size == room; *size += fread(*text + *size, 1, room - *size, file)) {
		if (*size >> 20 >= MAX_FILE_MB)
			return tsync_fail("%s: over the limit of %d MiB", path, MAX_FILE_MB);
		if (tsync_grow(text, &room, 1))
			return -1;
		if (memchr(*text, '\0', MIN(*size, 4096)))
			return tsync_fail("%s: not a copy of /proc/kallsyms", path);
	}
	for (char *end = *text + *size, *p = *text; (p = memchr(p, '\r', end - p));)
		*p = '\n';
	return ferror(file) ? tsync_fail("%s: %m", path) : 0;
}

static bool has_anchor(const struct tsync_kernel *kernel)
{
	const struct tsync_word name = { "schedule", strlen("schedule") };
	const struct tsync_extent *extent = tsync_symtab_find(&kernel->symtab, kernel->anchor);

	/* The low bit of a Thumb function's address is set. */
	return extent && kernel->anchor - extent->start <= 1 && is_same(extent->name, name);
}

int tsync_kernel_read(struct tsync_kernel *kernel, const char *path)
{
	FILE *file = fopen(path, "re");
	size_t size;
	int err;

	if (!file)
		return tsync_fail("%s: %m", path);
	kernel->symtab.n = 0;
	err = read_all(file, path, &kernel->text, &size) ?:
		      add_list(&kernel->symtab, kernel->text, kernel->text + size);
	fclose(file);
	if (err)
		return -1;
	if (!kernel->symtab.n)
		return tsync_fail("%s: has no symbol with an address: copy /proc/kallsyms as root",
				  path);
	if (kernel->anchor && !has_anchor(kernel))
		return tsync_fail("%s: is of another kernel or boot than the recording", path);
	return 0;
}

int tsync_kernel_find(struct tsync_kernel *kernel, u64 address, const struct tsync_extent **extent,
		      s64 *since_ns)
{
	const struct tsync_atom *module;

	*extent = tsync_symtab_find(&kernel->symtab, address);
	*since_ns = INT64_MIN;
	if (!*extent || (*extent)->module.size < 2)
		return 0;
	module = tsync_atom_get(&kernel->modules, (*extent)->module.text + 1,
				(*extent)->module.size - 2);
	if (module && module->user)
		*since_ns = *(const s64 *)module->user;
	return module ? 0 : -1;
}

void tsync_kernel_close(struct tsync_kernel *kernel)
{
	free(kernel->symtab.at);
	free(kernel->text);
	tsync_atoms_free(&kernel->modules, free);
}
