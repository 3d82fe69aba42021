/* SPDX-License-Identifier: GPL-2.0 */
/* Writing a recording. Functions that fail have complained, and return -1. */
#ifndef TSYNC_OUTPUT_H
#define TSYNC_OUTPUT_H

#include <stdbool.h>
#include <stdio.h>

#include "../../uapi/format.h"

#define TSYNC_DEFAULT_OUTPUT "trace.tsync"

struct tsync_output {
	FILE *file;
	const char *path;
	unsigned long long size;
	unsigned long long max_size; /* may be set once it is open; 0 for none */
	bool full; /* a write failed because of that */
	bool swept; /* a watermark has been written */
	char buffer[64 * 1024];
};

/* "-" is standard output. A file that is there already is kept, as PATH.old. */
int tsync_output_open(struct tsync_output *output, const char *path);
int tsync_output_write(struct tsync_output *output, const struct tsync_piece *piece);
/* For a recording that starts now: of the first sweep, keeps only what later records need. */
int tsync_output_from_now(struct tsync_output *output, struct tsync_piece *piece);
int tsync_output_close(struct tsync_output *output);

#endif
