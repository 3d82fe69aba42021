/* SPDX-License-Identifier: GPL-2.0 */
/* Writing a recording. Functions that fail have complained, and return -1. */
#ifndef TSYNC_OUTPUT_H
#define TSYNC_OUTPUT_H

#include <stdio.h>

#include "../../uapi/format.h"

#define TSYNC_DEFAULT_OUTPUT "trace.tsync"

struct tsync_output {
	FILE *file;
	const char *path;
	unsigned long long size;
	char buffer[64 * 1024];
};

/* "-" is standard output. A file that is there already is kept, as PATH.old. */
int tsync_output_open(struct tsync_output *output, const char *path);
int tsync_output_write(struct tsync_output *output, const struct tsync_piece *piece);
int tsync_output_close(struct tsync_output *output);

#endif
