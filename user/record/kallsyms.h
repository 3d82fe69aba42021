/* SPDX-License-Identifier: GPL-2.0 */
#ifndef TSYNC_KALLSYMS_H
#define TSYNC_KALLSYMS_H

#include "output.h"

/*
 * Puts the kernel's names for the sampled addresses into a recording. Give it each piece
 * of this machine that goes to @output, and NULL before closing: only then does it write,
 * and start afresh. Returns 0, or complains and returns -1.
 */
int tsync_kallsyms_add(struct tsync_output *output, const struct tsync_piece *piece);

/* How much of a file's largest size to keep for that: a sixteenth, up to 1 MiB. */
static inline unsigned long long tsync_kallsyms_room(unsigned long long max_size)
{
	return max_size >> 24 ? 1 << 20 : max_size / 16;
}

#endif
