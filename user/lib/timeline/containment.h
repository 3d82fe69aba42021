/* SPDX-License-Identifier: GPL-2.0 */
/* The timeline's check of itself: each guest event must lie within a run of its own vCPU. */
#ifndef TSYNC_CONTAINMENT_H
#define TSYNC_CONTAINMENT_H

#include "../recording/event.h"

/* Checks an event of the guest that @vcpu runs. False if the host's recording does not cover it. */
bool tsync_contain(struct tsync_vcpu *vcpu, s64 ns, s64 error_ns);
/* At @vcpu's next entry: events that came early are outside its run, unless within their error. */
void tsync_settle_early(struct tsync_vcpu *vcpu, s64 ns);
/* After the last event: 0, or -1 if the timeline cannot be trusted. */
int tsync_judge(const struct tsync_trace *trace);

#endif
