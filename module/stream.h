/* SPDX-License-Identifier: GPL-2.0 */
#ifndef TSYNC_STREAM_H
#define TSYNC_STREAM_H

#include "ring.h"

#define TSYNC_STAGE_SIZE (8 * TSYNC_BLOCK_SIZE)

/* One reader's way through all the rings. All zeros, with @places, is a new reader. */
struct tsync_stream {
	bool sweeping;
	bool swept; /* at least once */
	u64 watermark_ns; /* when the latest sweep began */
	u32 queue_position;

	unsigned int ring_id; /* being drained: in a sweep, the next after the last */
	bool draining;
	u32 end;

	size_t size; /* of @stage */
	u8 stage[TSYNC_STAGE_SIZE];
	struct tsync_place places[]; /* by ring id */
};

size_t tsync_stream_alloc_size(void);
void tsync_stream_start_sweep(struct tsync_stream *stream);
void tsync_stream_fill(struct tsync_stream *stream);

#endif
