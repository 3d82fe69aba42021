/* SPDX-License-Identifier: GPL-2.0 */
/* The loop that nearly every record passes through: small ones, whose time needs only a line. */
#ifndef TSYNC_STRIDE_H
#define TSYNC_STRIDE_H

#include "merge.h"

#define TSYNC_READ_AHEAD (6 * TSYNC_LINE)

/* Its times count from @base_ns. */
struct tsync_stride {
	struct tsync_stride_place {
		const u8 *p;
		u64 cycles; /* from the line's own counter */
		struct tsync_item *item;
	} at;
	const u8 *end;
	struct tsync_line line;
	s64 latest;
	s64 too_late; /* the time of the record that stopped it, or -1 */
	struct tsync_item *first;
	s64 base_ns;
};

/* For up to @room items from @first, until @end_ns. False if the next record cannot be one. */
bool tsync_stride_begin(struct tsync_stride *stride, const struct tsync_source *source,
			struct tsync_item *first, size_t room, s64 base_ns, s64 end_ns);
/* @counters, unless it is NULL, gets that of each item from the first. */
void tsync_stride(struct tsync_stride *stride, u64 *counters);
/* Each record waits for the last, so two rings are faster than one. Returns which has stopped. */
unsigned int tsync_stride_both(struct tsync_stride strides[2]);
/* Moves the source on. Returns the time of its next record, or INT64_MIN if that is not known. */
s64 tsync_stride_end(const struct tsync_stride *stride, struct tsync_source *source);

#endif
