/* SPDX-License-Identifier: GPL-2.0 */
/* Copying another tool's file with its timestamps converted. Any field may hold any value. */
#ifndef TSYNC_CORRELATE_H
#define TSYNC_CORRELATE_H

#include "../export/sink.h"
#include "retime.h"

/* Not an error: perf must convert these itself. */
#define TSYNC_IS_INTEL_PT 1

struct tsync_foreign {
	int fd;
	u64 size;
	struct tsync_retimer *retimer;
	struct tsync_sink *sink;
};

/* Tells the format by its content. Errors read well after the file's name. */
int tsync_correlate(struct tsync_foreign *foreign);
int tsync_correlate_perf(struct tsync_foreign *foreign);
int tsync_correlate_dat(struct tsync_foreign *foreign);

/* Exactly @size bytes. Reading, unlike mapping, keeps memory small and survives truncation. */
int tsync_foreign_read(const struct tsync_foreign *foreign, u64 offset, void *to, size_t size);

static inline int tsync_foreign_damaged(const char *part)
{
	return tsync_fail("is damaged: bad %s", part);
}

#endif
