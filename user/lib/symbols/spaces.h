/* SPDX-License-Identifier: GPL-2.0 */
/* The executable mappings of a machine's processes, as time goes on. For symbols.c. */
#ifndef TSYNC_SPACES_H
#define TSYNC_SPACES_H

#include "../recording/trace.h"

/* An address space is its latest mapping, on top of an earlier space. So a fork copies nothing. */
struct tsync_space {
	const struct tsync_map_note *note;
	size_t order;
	struct tsync_space *below;
	struct tsync_map found; /* for the user: what it found at each address */
};

struct tsync_spaces {
	TSYNC_VEC(struct tsync_space) changes; /* in time order */
	const struct tsync_machine *machine;
	size_t applied;
	s64 next_ns; /* when the next change is due */
	struct tsync_map processes; /* by tgid */
};

int tsync_spaces_open(struct tsync_spaces *spaces, const struct tsync_machine *machine);
void tsync_spaces_close(struct tsync_spaces *spaces);
/* Time only goes forward. @space is NULL if nothing is known of the process. */
int tsync_spaces_get(struct tsync_spaces *spaces, u32 tgid, s64 ns, struct tsync_space **space);
const struct tsync_map_note *tsync_space_find(const struct tsync_space *space, u64 address);

#endif
