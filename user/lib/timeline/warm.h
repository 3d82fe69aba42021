/* SPDX-License-Identifier: GPL-2.0 */
#ifndef TSYNC_WARM_H
#define TSYNC_WARM_H

#include "../recording/merge.h"

#define TSYNC_AHEAD 128

/*
 * Prefetches the state that the next few events need, and returns the end of those. Also finds
 * the @targets of the switches and wakings among them, or NULL. Those hold until a new task.
 */
const u64 *tsync_warm(const struct tsync_merge *merge, struct tsync_task *targets[TSYNC_AHEAD]);

#endif
