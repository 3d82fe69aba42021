/* SPDX-License-Identifier: GPL-2.0 */
#ifndef TSYNC_WARM_H
#define TSYNC_WARM_H

#include "../recording/merge.h"

/*
 * Fetches into the cache what the next few events of the batch will touch, down to the `user`
 * data of their CPUs and tasks. Changes nothing. Returns the key at which to call it again.
 */
const u64 *tsync_warm(const struct tsync_merge *merge);

#endif
