/* SPDX-License-Identifier: GPL-2.0 */
/* Stepping through a piece's samples, other than those of guests and of idle CPUs. */
#ifndef TSYNC_SAMPLES_H
#define TSYNC_SAMPLES_H

#include "../../uapi/frames.h"
#include "records.h"

struct tsync_samples {
	struct tsync_records records;
	__u32 tgid;
	unsigned int nr_frames;
	struct tsync_frame frames[TSYNC_MAX_FRAMES];
};

void tsync_samples_start(struct tsync_samples *samples, const struct tsync_piece *piece);
bool tsync_samples_next(struct tsync_samples *samples);

#endif
