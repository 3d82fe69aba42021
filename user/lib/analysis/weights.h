/* SPDX-License-Identifier: GPL-2.0 */
/* How much CPU time a timer sample stands for. This uses the `user` pointers of CPUs and vCPUs. */
#ifndef TSYNC_WEIGHTS_H
#define TSYNC_WEIGHTS_H

#include "../recording/event.h"

/* All zeros is ready for a new timeline. */
struct tsync_weights {
	TSYNC_VEC(void *) states;
};

/*
 * Takes every event of the timeline. For a TSYNC_EV_SAMPLE it sets @ns: in a guest, without the
 * time that was stolen. An idle vCPU's sample gets the time that it spent running nonetheless.
 */
int tsync_weigh(struct tsync_weights *weights, const struct tsync_event *event, u64 *ns);
void tsync_weights_free(struct tsync_weights *weights);

/* The time from the sample before this one, by the machine's own clock. */
u64 tsync_sample_period_ns(const struct tsync_event *event);

#endif
