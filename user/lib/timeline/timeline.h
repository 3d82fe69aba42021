/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Every event of a trace, in time order, with the state of each machine kept up
 * to date in trace.h's structures. A trace has one timeline at a time; opening
 * another resets that state, frees the tasks and clears every `user` pointer.
 *
 * A CPU's events, but for its sync ring, come between a TSYNC_EV_COVER and a
 * TSYNC_EV_GAP. Every guest event is checked against the runs of its vCPU, so a
 * result is worth showing only once tsync_timeline_verdict() has passed.
 */
#ifndef TSYNC_TIMELINE_H
#define TSYNC_TIMELINE_H

#include "../recording/event.h"

struct tsync_timeline;

enum tsync_walk {
	TSYNC_WALK_ALL,
	TSYNC_WALK_MAIN, /* not the sync rings, whose facts are in the trace already */
	TSYNC_WALK_LOOSE, /* the same, and not for tsync_timeline_next(): see walk.h */
};

struct tsync_timeline *tsync_timeline_open(struct tsync_trace *trace, enum tsync_walk walk);
void tsync_timeline_close(struct tsync_timeline *timeline);

/* The event stays valid until the next call. NULL at the end, or on failure. */
const struct tsync_event *tsync_timeline_next(struct tsync_timeline *timeline);

/* Goes to the end, for the verdict. */
void tsync_timeline_skip(struct tsync_timeline *timeline);

/* Could the error of the latest event put it on the other side of another CPU's event? */
bool tsync_timeline_order_is_uncertain(struct tsync_timeline *timeline,
				       const struct tsync_event *event);

/* After the last event: 0, or -1 if the walk failed or the timeline cannot be trusted. */
int tsync_timeline_verdict(struct tsync_timeline *timeline);

/* Did the walk stop short of the end? If so, tsync_error() says why. */
bool tsync_timeline_failed(const struct tsync_timeline *timeline);

#endif
