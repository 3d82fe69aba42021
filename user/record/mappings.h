/* SPDX-License-Identifier: GPL-2.0 */
/* Putting executable mappings into a recording, so that user frames can be named. */
#ifndef TSYNC_MAPPINGS_H
#define TSYNC_MAPPINGS_H

#include "output.h"

/* Before the recording begins. If it cannot, it says so, and the recording goes without. */
void tsync_mappings_watch(void);
/* Takes each piece of this machine, and NULL at the end. Returns 0, or complains and returns -1. */
int tsync_mappings_add(struct tsync_output *output, const struct tsync_piece *piece);

#endif
