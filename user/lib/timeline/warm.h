/* SPDX-License-Identifier: GPL-2.0 */
#ifndef TSYNC_WARM_H
#define TSYNC_WARM_H

#include "../recording/merge.h"

/* Each prefetches the state that the next few events need, and returns the end of those. */
const u64 *tsync_warm_sorted(const struct tsync_merge *merge);
const struct tsync_run *tsync_warm_runs(const struct tsync_merge *merge,
					const struct tsync_run *run);

#endif
