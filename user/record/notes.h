/* SPDX-License-Identifier: GPL-2.0 */
/* Packing the recorder's own notes into pieces. Functions that fail have complained. */
#ifndef TSYNC_NOTES_H
#define TSYNC_NOTES_H

#include "output.h"

struct tsync_notes {
	enum tsync_piece_kind kind;
	size_t size;
	char payload[TSYNC_BLOCK_SIZE];
};

/* A note is at most TSYNC_BLOCK_SIZE bytes, and is never split between pieces. */
int tsync_notes_add(struct tsync_notes *notes, struct tsync_output *output, const void *note,
		    size_t size);
int tsync_notes_flush(struct tsync_notes *notes, struct tsync_output *output);

#endif
