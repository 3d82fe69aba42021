/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Accounts of a live stream, one interval at a time. Each interval is a small recording in
 * memory, which starts with the block that each ring was in, and inherits names and vCPU states.
 */
#ifndef TSYNC_LIVE_H
#define TSYNC_LIVE_H

#include <stdio.h>

#include "account.h"

struct tsync_interval {
	struct tsync_trace *trace;
	struct tsync_account account;
};

/* All zeros is the start of a stream. */
struct tsync_live {
	FILE *file; /* of the interval under way */
	size_t size;
	char path[32];
	struct tsync_interval intervals[2], *latest;
};

int tsync_live_add(struct tsync_live *live, const struct tsync_piece *piece);
/* Ends the interval with this watermark. The account lasts until the next call; NULL on failure. */
const struct tsync_account *tsync_live_turn(struct tsync_live *live,
					    const struct tsync_piece *watermark);
void tsync_live_free(struct tsync_live *live);

#endif
