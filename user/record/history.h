/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The recent past of a stream, in bounded memory. It is kept and dropped in whole
 * generations, so that what is left of each ring still names its tasks.
 */
#ifndef TSYNC_HISTORY_H
#define TSYNC_HISTORY_H

#include "../../uapi/format.h"

/* Times are watermarks. All zeros but the first two is empty. */
struct tsync_history {
	unsigned long long limit; /* on @size; each ring keeps two generations regardless */
	unsigned int generation_blocks; /* of a main ring */

	unsigned long long size;
	unsigned long long lost; /* records overwritten before we read them */
	long long now_ns; /* 0 during the first sweep */
	long long kept_since_ns; /* nothing has been dropped after the sweep that follows it */
	unsigned int nr_cpus;
	struct tsync_generation *rings[TSYNC_MAX_CPUS][TSYNC_NR_RINGS]; /* the oldest of each */
};

/* What a recording from some moment until now would be. */
struct tsync_window {
	long long start_ns; /* 0 if it is all that is held */
	unsigned long long size, lost;
};

/*
 * Returns a copy that tsync_records_start() can take, valid until the next call; or
 * NULL, after complaining. @piece is of a block; a watermark only sets @now_ns.
 */
const struct tsync_piece *tsync_history_add(struct tsync_history *history,
					    const struct tsync_piece *piece);
/* The shortest that includes @from_ns. A ring that no longer reaches it gives all that it has. */
struct tsync_window tsync_history_window(const struct tsync_history *history, long long from_ns);
int tsync_history_write(const struct tsync_history *history, const struct tsync_window *window,
			int (*write)(void *to, const struct tsync_piece *piece), void *to);
void tsync_history_free(struct tsync_history *history);

#endif
