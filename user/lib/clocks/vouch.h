/* SPDX-License-Identifier: GPL-2.0 */
#ifndef TSYNC_VOUCH_H
#define TSYNC_VOUCH_H

#include "../recording/trace.h"

#define NO_SEGMENT (-1L)

/* How far @ns lies outside @segment, beyond its error. */
static inline s64 tsync_distance_ns(const struct tsync_segment *segment, s64 ns)
{
	return MAX(segment->start_ns - ns, ns - segment->end_ns) - segment->error_ns;
}

/*
 * Checks a beacon against the mapping: the host's exit and next entry must lie between
 * the guest's two readings. Returns its segment among its vCPU's, if it vouches for one.
 */
long tsync_check_beacon(const struct tsync_beacon *beacon, bool *wrong);

#endif
