/* SPDX-License-Identifier: GPL-2.0 */
/* A live stream, cut into pieces. Functions that fail have complained. */
#ifndef TSYNC_INPUT_H
#define TSYNC_INPUT_H

#include <stdbool.h>
#include <stddef.h>

#include "../../uapi/format.h"

struct tsync_input {
	int fd;
	const char *name;
	size_t taken, filled;
	unsigned char bytes[4 * TSYNC_PIECE_MAX];
	unsigned char slack[64]; /* a decoder may read a few varints past a piece */
};

enum tsync_input_status {
	TSYNC_INPUT_PIECE,
	TSYNC_INPUT_AGAIN, /* caught up, or interrupted by a signal */
	TSYNC_INPUT_END,
	TSYNC_INPUT_ERROR,
};

int tsync_input_open_buffer(struct tsync_input *input);
/* The piece may be changed, and stays valid until the next call. */
enum tsync_input_status tsync_input_next(struct tsync_input *input, struct tsync_piece **piece);

#endif
