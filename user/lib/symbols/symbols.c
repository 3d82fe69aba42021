// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "../atom.h"
#include "spaces.h"
#include "symbols.h"
#include "symtab.h"

#define MAX_NAME_SIZE 2048

static const struct tsync_word unknown = { "[unknown]", sizeof("[unknown]") - 1 };
static const struct tsync_word core = { "[kernel]", sizeof("[kernel]") - 1 };

/* Each machine's addresses are looked up in that machine's tables only. */
struct machine_symbols {
	struct tsync_kernel kernel;
	struct tsync_spaces spaces;
	struct tsync_map found; /* kernel symbols, by address */
};

struct tsync_symbols {
	struct tsync_roots roots;
	struct tsync_map names; /* atoms of file and name, each with its symbol */
	struct tsync_map programs; /* atoms of a build id, each with its program once it is found */
	struct tsync_map searched; /* atoms of build id and path */
	size_t nr_machines;
	struct machine_symbols machines[];
};

static struct tsync_symbol *intern(struct tsync_symbols *symbols, struct tsync_word file,
				   struct tsync_word name, bool resolved, bool kernel)
{
	char key[TSYNC_BLOCK_SIZE + MAX_NAME_SIZE + 2] = { resolved | kernel << 1 };
	char *to = mempcpy(key + 1, file.text, MIN(file.size, TSYNC_BLOCK_SIZE));
	size_t name_at = to + 1 - key;
	struct tsync_symbol *symbol;
	struct tsync_atom *atom;

	to = mempcpy(key + name_at, name.text, MIN(name.size, MAX_NAME_SIZE));
	atom = tsync_atom_get(&symbols->names, key, to - key);
	if (!atom || atom->user)
		return atom ? atom->user : NULL;
	symbol = tsync_alloc(1, sizeof(*symbol));
	if (symbol)
		*symbol = (struct tsync_symbol){ atom->id, resolved, kernel, atom->text + name_at,
						 atom->text + 1 };
	atom->user = symbol;
	return symbol;
}

static struct tsync_symbol *bare_address(struct tsync_symbols *symbols,
					 const struct tsync_frame *frame)
{
	char text[24];
	struct tsync_word name = { text, sprintf(text, "0x%llx", frame->address) };

	return intern(symbols, frame->kernel ? core : unknown, name, false, frame->kernel);
}

static struct tsync_symbol *file_offset(struct tsync_symbols *symbols, struct tsync_word file,
					u64 offset)
{
	const char *slash = memrchr(file.text, '/', file.size);
	const char *base = slash ? slash + 1 : file.text;
	int size = MIN(file.text + file.size - base, NAME_MAX);
	char text[NAME_MAX + 24];
	struct tsync_word name = { text, sprintf(text, "%.*s+0x%llx", size, base, offset) };

	return intern(symbols, file, name, false, false);
}

static struct tsync_symbol *remember(struct tsync_map *found, u64 address,
				     struct tsync_symbol *symbol)
{
	return !symbol || tsync_map_set(found, address, symbol) ? NULL : symbol;
}

static struct tsync_symbol *find_kernel(struct tsync_symbols *symbols,
					struct machine_symbols *machine,
					const struct tsync_frame *frame, s64 ns)
{
	const struct tsync_extent *extent;
	s64 since_ns;

	if (tsync_kernel_find(&machine->kernel, frame->address, &extent, &since_ns))
		return NULL;
	if (ns < since_ns)
		return bare_address(symbols, frame);
	return remember(&machine->found, frame->address,
			extent ? intern(symbols, extent->module.size ? extent->module : core,
					extent->name, true, true) :
				 bare_address(symbols, frame));
}

/* Each path is tried once, and each build id is loaded once, whatever leads to it. */
static int find_program(struct tsync_symbols *symbols, const struct tsync_map_note *note,
			struct tsync_program **program)
{
	struct tsync_atom *known = tsync_atom_get(&symbols->programs, note->build_id,
						  note->build_id_size);
	struct tsync_atom *place =
		tsync_atom_get(&symbols->searched, note->build_id,
			       sizeof(note->build_id) + __le16_to_cpu(note->path_size));

	if (!known || !place)
		return -1;
	*program = known->user;
	if (*program || place->user || !note->build_id_size)
		return 0;
	place->user = known;
	if (tsync_program_open(&symbols->roots, place->text + sizeof(note->build_id),
			       note->build_id, note->build_id_size, program))
		return -1;
	known->user = *program;
	return 0;
}

static struct tsync_symbol *find_user(struct tsync_symbols *symbols, struct tsync_space *space,
				      const struct tsync_frame *frame)
{
	const struct tsync_map_note *note = tsync_space_find(space, frame->address);
	const struct tsync_extent *extent;
	struct tsync_program *program;
	struct tsync_word file;
	u64 offset;

	if (!note)
		return bare_address(symbols, frame);
	file = (struct tsync_word){ note->path, __le16_to_cpu(note->path_size) };
	offset = frame->address - __le64_to_cpu(note->start);
	/* perf and /proc have different words for memory that is no file. */
	if (!file.size ||
	    (file.size == strlen("//anon") && !memcmp(file.text, "//anon", file.size)))
		return file_offset(symbols, (struct tsync_word){ "[anon]", strlen("[anon]") },
				   offset);
	offset += __le64_to_cpu(note->offset);
	if (find_program(symbols, note, &program))
		return NULL;
	extent = program ? tsync_program_find(program, offset) : NULL;
	return extent ? intern(symbols, file, extent->name, true, false) :
			file_offset(symbols, file, offset);
}

int tsync_symbols_stack(struct tsync_symbols *symbols, const struct tsync_event *event,
			const struct tsync_symbol **stack)
{
	struct machine_symbols *machine = &symbols->machines[event->cpu->machine->index];
	struct tsync_frame frames[TSYNC_MAX_FRAMES];
	int n = tsync_sample_frames(event, frames);
	struct tsync_space *space;

	if (tsync_spaces_get(&machine->spaces, tsync_sample_tgid(event), event->ns, &space))
		return -1;
	for (int i = 0; i < n; i++) {
		const struct tsync_frame *frame = &frames[i];

		if (frame->kernel)
			stack[i] = tsync_map_get(&machine->found, frame->address) ?:
					   find_kernel(symbols, machine, frame, event->ns);
		else if (space)
			stack[i] = tsync_map_get(&space->found, frame->address) ?:
					   remember(&space->found, frame->address,
						    find_user(symbols, space, frame));
		else
			stack[i] = bare_address(symbols, frame);
		if (!stack[i])
			return -1;
		/* A caller outside all code is no caller: the chain has run into other data. */
		if (i && space && !frames[i - 1].kernel && !stack[i]->resolved &&
		    !strcmp(stack[i]->file, unknown.text))
			return i;
	}
	return n;
}

int tsync_symbols_add_root(struct tsync_symbols *symbols, const char *directory)
{
	struct stat status;

	if (stat(directory, &status))
		return tsync_fail("%s: %m", directory);
	if (!S_ISDIR(status.st_mode))
		return tsync_fail("%s: not a directory", directory);
	return tsync_push(&symbols->roots, directory);
}

int tsync_symbols_add_kallsyms(struct tsync_symbols *symbols, const struct tsync_machine *machine,
			       const char *path)
{
	return tsync_kernel_read(&symbols->machines[machine->index].kernel, path);
}

struct tsync_symbols *tsync_symbols_open(const struct tsync_trace *trace)
{
	struct tsync_symbols *symbols =
		tsync_alloc(1, sizeof(*symbols) + trace->machines.n * sizeof(symbols->machines[0]));

	if (!symbols)
		return NULL;
	symbols->nr_machines = trace->machines.n;
	tsync_for_each_ptr(machine, &trace->machines) {
		struct machine_symbols *own = &symbols->machines[machine->index];

		if (tsync_kernel_open(&own->kernel, machine) ||
		    tsync_spaces_open(&own->spaces, machine)) {
			tsync_symbols_close(symbols);
			return NULL;
		}
	}
	return symbols;
}

void tsync_symbols_close(struct tsync_symbols *symbols)
{
	if (!symbols)
		return;
	for (size_t i = 0; i < symbols->nr_machines; i++) {
		tsync_kernel_close(&symbols->machines[i].kernel);
		tsync_spaces_close(&symbols->machines[i].spaces);
		free(symbols->machines[i].found.slots);
	}
	tsync_atoms_free(&symbols->names, free);
	tsync_atoms_free(&symbols->programs, tsync_program_close);
	tsync_atoms_free(&symbols->searched, NULL);
	free(symbols->roots.at);
	free(symbols);
}
