// SPDX-License-Identifier: GPL-2.0
/*
 * Turns the rings into a stream of pieces. Between sweeps it follows the commit
 * queue and takes sealed blocks. A sweep takes all that any ring has committed,
 * and ends with a watermark.
 */
#include <linux/ktime.h>

#include "queue.h"
#include "stream.h"
#include "writer.h"

static unsigned int nr_ring_ids(void)
{
	return nr_cpu_ids * TSYNC_NR_RINGS;
}

size_t tsync_stream_alloc_size(void)
{
	return sizeof(struct tsync_stream) + nr_ring_ids() * sizeof(struct tsync_place);
}

static const struct tsync_ring *ring_by_id(unsigned int id)
{
	return &per_cpu_ptr(tsync_cpus, id / TSYNC_NR_RINGS)->rings[id % TSYNC_NR_RINGS];
}

/* The end is fixed on arrival, so that a busy ring cannot hold the reader for ever. */
static void start_ring(struct tsync_stream *stream, unsigned int id)
{
	u32 head;

	stream->ring_id = id;
	stream->draining = cpu_possible(id / TSYNC_NR_RINGS) &&
			   tsync_ring_head(ring_by_id(id), &head);
	if (stream->draining)
		stream->end = head + stream->sweeping;
}

/* A recording that starts now needs the main ring's latest generation, for its names. */
static bool is_history(const struct tsync_stream *stream, const struct tsync_piece *piece)
{
	u32 needed = round_down(stream->end - 1, ring_by_id(stream->ring_id)->generation_blocks);

	return !stream->swept && piece->ring != TSYNC_RING_SYNC &&
	       (s32)(le32_to_cpu(piece->seq) - needed) < 0;
}

static void drain_one(struct tsync_stream *stream, struct tsync_piece *piece)
{
	struct tsync_place *at = &stream->places[stream->ring_id];

	if (!tsync_ring_read(ring_by_id(stream->ring_id), at, stream->end, piece)) {
		stream->draining = false;
		return;
	}
	piece->cpu = cpu_to_le16(stream->ring_id / TSYNC_NR_RINGS);
	piece->ring = stream->ring_id % TSYNC_NR_RINGS;
	piece->flags = is_history(stream, piece) ? TSYNC_PIECE_HISTORY : 0;
	stream->size += tsync_piece_seal(piece);
	stream->draining = !at->offset; /* or else that was the open block */
}

void tsync_stream_start_sweep(struct tsync_stream *stream)
{
	stream->sweeping = true;
	stream->watermark_ns = ktime_get_raw_ns();
	stream->queue_position = tsync_queue_tail();
	start_ring(stream, 0);
}

static void end_sweep(struct tsync_stream *stream, struct tsync_piece *piece)
{
	stream->size += tsync_watermark_make(piece, stream->watermark_ns);
	stream->sweeping = false;
	stream->swept = true;
}

/* Refills the stage, up to the end of a sweep or of the queue. It may stay empty. */
void tsync_stream_fill(struct tsync_stream *stream)
{
	stream->size = 0;
	while (stream->size + TSYNC_PIECE_MAX <= TSYNC_STAGE_SIZE) {
		struct tsync_piece *piece = (void *)&stream->stage[stream->size];

		if (stream->draining) {
			drain_one(stream, piece);
		} else if (!stream->sweeping) {
			int id = tsync_queue_pop(&stream->queue_position);

			if (id == -ENODATA)
				return;
			if (id == -EOVERFLOW)
				tsync_stream_start_sweep(stream);
			else
				start_ring(stream, id);
		} else if (stream->ring_id + 1 < nr_ring_ids()) {
			start_ring(stream, stream->ring_id + 1);
		} else {
			end_sweep(stream, piece);
			return;
		}
	}
}
