/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Numbered snapshots: spike.tsync stands for spike.1.tsync, spike.2.tsync and so on. The
 * caps count the files that are there, so they hold across restarts, and deleting makes room.
 */
#ifndef TSYNC_SERIES_H
#define TSYNC_SERIES_H

#include <limits.h>

struct tsync_series {
	const char *path;
	unsigned long long max_count, max_size;

	/* As of the last survey. */
	unsigned long long count, size;
	char next[PATH_MAX];
};

/* Returns 0, or -1 after complaining. */
int tsync_series_survey(struct tsync_series *series);

#endif
