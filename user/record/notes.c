// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "notes.h"

int tsync_notes_flush(struct tsync_notes *notes, struct tsync_output *output)
{
	char piece[TSYNC_PIECE_MAX];

	if (!notes->size)
		return 0;
	tsync_piece_make((struct tsync_piece *)piece, notes->kind, notes->payload, notes->size);
	notes->size = 0;
	return tsync_output_write(output, (struct tsync_piece *)piece);
}

int tsync_notes_add(struct tsync_notes *notes, struct tsync_output *output, const void *note,
		    size_t size)
{
	if (notes->size + size > sizeof(notes->payload) && tsync_notes_flush(notes, output))
		return -1;
	memcpy(notes->payload + notes->size, note, size);
	notes->size += size;
	return 0;
}
