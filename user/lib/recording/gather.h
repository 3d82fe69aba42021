/* SPDX-License-Identifier: GPL-2.0 */
/* Filling a merge's batch with one slice of time, two rings at a time. */
#ifndef TSYNC_GATHER_H
#define TSYNC_GATHER_H

#include "merge.h"

/* A slice that holds too much is put back and tried narrower. Most sources only moved a little. */
struct tsync_place_undo {
	u32 source;
	const u8 *p;
	u64 counter, index;
	s64 ns, next_ns;
};

struct tsync_source_undo {
	struct tsync_source *source, copy;
	struct tsync_tally tally;
};

/* False if the slice does not fit. The batch then has what did, unless that is put back. */
bool tsync_gather(struct tsync_merge *merge);
void tsync_put_back(struct tsync_merge *merge);

#endif
