/* SPDX-License-Identifier: GPL-2.0 */
/* One copy of each string of bytes, so that equal ones have one address and one number. */
#ifndef TSYNC_ATOM_H
#define TSYNC_ATOM_H

#include "base.h"

struct tsync_atom {
	void *user; /* NULL at first */
	u32 id; /* counts from 1 */
	u32 size;
	char text[]; /* with a terminator after @size bytes */
};

/* An empty map is an empty set. NULL only when out of memory. */
struct tsync_atom *tsync_atom_get(struct tsync_map *atoms, const void *bytes, size_t size);
/* Calls @release, which may be NULL, with each @user that is set. */
void tsync_atoms_free(struct tsync_map *atoms, void (*release)(void *user));

#endif
