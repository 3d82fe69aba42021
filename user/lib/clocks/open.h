/* SPDX-License-Identifier: GPL-2.0 */
/* Opening recordings, and putting them on one clock. */
#ifndef TSYNC_OPEN_H
#define TSYNC_OPEN_H

#include "../recording/trace.h"

/* @methods has a bit for each enum tsync_method that may be used. The paths are not copied. */
struct tsync_trace *tsync_trace_open(const char *const *paths, size_t nr_paths,
				     unsigned int methods);
void tsync_trace_close(struct tsync_trace *trace);

#endif
