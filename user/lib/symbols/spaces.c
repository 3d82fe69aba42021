// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "spaces.h"

/* A mapping under more later ones than this is given up, to bound the search. */
#define MAX_DEPTH 16384

static int add_notes(struct tsync_spaces *spaces, const struct tsync_piece *piece)
{
	const u8 *p = piece->payload, *end = p + __le32_to_cpu(piece->length);

	while ((size_t)(end - p) >= sizeof(struct tsync_map_note)) {
		const struct tsync_map_note *note = (const void *)p;
		struct tsync_space change = { .note = note, .order = spaces->changes.n };
		size_t size = sizeof(*note) + __le16_to_cpu(note->path_size);

		if (size > (size_t)(end - p) || note->build_id_size > TSYNC_BUILD_ID_MAX)
			break;
		if (tsync_push(&spaces->changes, change))
			return -1;
		p += size;
	}
	return 0;
}

static int compare(const void *left, const void *right)
{
	const struct tsync_space *a = left, *b = right;

	return tsync_compare(__le64_to_cpu(a->note->raw_ns), __le64_to_cpu(b->note->raw_ns)) ?:
		       tsync_compare(a->order, b->order);
}

static void find_next_time(struct tsync_spaces *spaces)
{
	const struct tsync_map_note *note;

	spaces->next_ns = INT64_MAX;
	if (spaces->applied == spaces->changes.n)
		return;
	note = spaces->changes.at[spaces->applied].note;
	tsync_raw_time(spaces->machine, tsync_clamp_ns(__le64_to_cpu(note->raw_ns)),
		       &spaces->next_ns);
}

int tsync_spaces_open(struct tsync_spaces *spaces, const struct tsync_machine *machine)
{
	spaces->machine = machine;
	tsync_for_each_ptr(piece, &machine->file->notes) {
		if (piece->kind == TSYNC_PIECE_MAPPINGS && add_notes(spaces, piece))
			return -1;
	}
	if (spaces->changes.n)
		qsort(spaces->changes.at, spaces->changes.n, sizeof(struct tsync_space), compare);
	find_next_time(spaces);
	return 0;
}

void tsync_spaces_close(struct tsync_spaces *spaces)
{
	tsync_for_each(space, &spaces->changes)
		free(space->found.slots);
	free(spaces->changes.at);
	free(spaces->processes.slots);
}

/* Any change but a mapping stands for an empty space. */
static struct tsync_space *space_of(const struct tsync_spaces *spaces, u32 tgid)
{
	struct tsync_space *space = tsync_map_get(&spaces->processes, tgid);

	return space && space->note->change == TSYNC_MAP_ADD ? space : NULL;
}

static int apply(struct tsync_spaces *spaces, struct tsync_space *change)
{
	u32 tgid = __le32_to_cpu(change->note->tgid);
	const struct tsync_space *latest = tsync_map_get(&spaces->processes, tgid);

	/* What was heard meanwhile may be of the program before. */
	if (latest && latest->note->change == TSYNC_MAP_UNSEEN &&
	    change->note->change <= TSYNC_MAP_FORK &&
	    __le64_to_cpu(change->note->raw_ns) < __le64_to_cpu(latest->note->start))
		return 0;
	if (change->note->change == TSYNC_MAP_LOST) {
		free(spaces->processes.slots);
		spaces->processes = (struct tsync_map){ 0 };
		return 0;
	}
	if (change->note->change == TSYNC_MAP_ADD)
		change->below = space_of(spaces, tgid);
	else if (change->note->change == TSYNC_MAP_FORK)
		change = space_of(spaces, __le32_to_cpu(change->note->parent)) ?: change;
	return tsync_map_set(&spaces->processes, tgid, change);
}

int tsync_spaces_get(struct tsync_spaces *spaces, u32 tgid, s64 ns, struct tsync_space **space)
{
	while (spaces->next_ns <= ns) {
		if (apply(spaces, &spaces->changes.at[spaces->applied++]))
			return -1;
		find_next_time(spaces);
	}
	*space = space_of(spaces, tgid);
	return 0;
}

const struct tsync_map_note *tsync_space_find(const struct tsync_space *space, u64 address)
{
	for (unsigned int depth = 0; space && depth < MAX_DEPTH; space = space->below, depth++) {
		if (address - __le64_to_cpu(space->note->start) < __le64_to_cpu(space->note->size))
			return space->note;
	}
	return NULL;
}
