// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "atom.h"

/* Seeded with an address, so that a recording cannot hold strings known to collide. */
static u64 hash(const void *seed, const u8 *bytes, size_t size)
{
	u64 sum = (uintptr_t)seed + size, word;

	for (size_t at = 0; at < size; at += sizeof(word)) {
		word = 0;
		memcpy(&word, bytes + at, MIN(size - at, sizeof(word)));
		sum = (sum ^ word) * 0x9e3779b97f4a7c15ULL;
		sum = (sum ^ sum >> 29) * 0xbf58476d1ce4e5b9ULL;
	}
	return sum;
}

struct tsync_atom *tsync_atom_get(struct tsync_map *atoms, const void *bytes, size_t size)
{
	u64 key = hash(atoms, bytes, size);
	struct tsync_atom *atom;

	for (; (atom = tsync_map_get(atoms, key)); key++) {
		if (atom->size == size && !memcmp(atom->text, bytes, size))
			return atom;
	}
	atom = tsync_alloc(1, sizeof(*atom) + size + 1);
	if (!atom || tsync_map_set(atoms, key, atom)) {
		free(atom);
		return NULL;
	}
	atom->id = atoms->n;
	atom->size = size;
	memcpy(atom->text, bytes, size);
	return atom;
}

void tsync_atoms_free(struct tsync_map *atoms, void (*release)(void *user))
{
	for (size_t i = 0; atoms->slots && i <= atoms->mask; i++) {
		struct tsync_atom *atom = atoms->slots[i].value;

		if (atom && atom->user && release)
			release(atom->user);
		free(atom);
	}
	free(atoms->slots);
}
