/* SPDX-License-Identifier: GPL-2.0 */
/* The lanes of vCPUs: filling them, and carrying states from one trace to the next. */
#ifndef TSYNC_VCPUS_H
#define TSYNC_VCPUS_H

#include "activity.h"

void tsync_vcpu_take(struct tsync_activity *activity, struct tsync_vcpu_activity *vcpu,
		     const struct tsync_note *note);
/* @begins: the event is a TSYNC_EV_COVER. */
void tsync_vcpus_change_coverage(struct tsync_activity *activity, struct tsync_cpu *cpu,
				 bool begins, struct tsync_vcpu *ended_run);

/*
 * For a trace of one machine that starts where that of @past ended: a vCPU that stays halted
 * or starved throughout has no record to say so. Call it before the first event.
 */
int tsync_vcpus_resume(struct tsync_activity *activity, const struct tsync_activity *past);

#endif
