/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An output file that appears whole or not at all: it is staged beside its path and
 * renamed by tsync_sink_commit(), which also reports the first failed write.
 */
#ifndef TSYNC_SINK_H
#define TSYNC_SINK_H

#include <sys/types.h>

#include "../lib/base.h"

#define TSYNC_SINK_ROOM (128 * 1024)

struct tsync_sink {
	u8 *p; /* in @buffer, with at least TSYNC_SINK_ROOM bytes after it */
	u64 flushed;
	int fd, error;
	bool durable; /* it replaces something that a crash must not lose */
	char *path, *staged;
	struct tsync_sink *next;
	u8 buffer[2 * TSYNC_SINK_ROOM];
};

/* "-", a pipe or a device is written directly. With no @path, the sink only counts. */
struct tsync_sink *tsync_sink_open(const char *path);
int tsync_sink_commit(struct tsync_sink *sink);
void tsync_sink_close(struct tsync_sink *sink);

/* An option whose path was forgotten takes the first recording for it. */
bool tsync_is_recording(const char *path);

/* For a signal handler: removes what the open sinks have staged. */
void tsync_sinks_abandon(void);

void tsync_sink_flush(struct tsync_sink *sink);
void tsync_sink_write(struct tsync_sink *sink, const void *data, size_t size);
/* Past the buffer: flush first to overwrite what went through it. */
void tsync_sink_write_at(struct tsync_sink *sink, u64 offset, const void *data, size_t size);

/* Takes what the caller has put from @sink->p up to @end. */
static inline void tsync_sink_advance(struct tsync_sink *sink, u8 *end)
{
	sink->p = end;
	if (unlikely(end > sink->buffer + TSYNC_SINK_ROOM))
		tsync_sink_flush(sink);
}

static inline u64 tsync_sink_size(const struct tsync_sink *sink)
{
	return sink->flushed + (sink->p - sink->buffer);
}

#endif
