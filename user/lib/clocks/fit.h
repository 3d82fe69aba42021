/* SPDX-License-Identifier: GPL-2.0 */
/* Fitting spans to readings of a counter against the timeline. */
#ifndef TSYNC_FIT_H
#define TSYNC_FIT_H

#include "../recording/trace.h"

/* At @at.counter the time was within @slack_ns of @ns. */
struct tsync_point {
	struct tsync_sync_record at;
	s64 ns;
	double slack_ns;
	struct tsync_vcpu *vcpu;
};

/* A line, and two counter values at which its error is bounded. */
struct tsync_fitted {
	struct tsync_line line;
	u64 counter[2];
	double error_ns[2];
};

#define TSYNC_SHARED_LINES 32

struct tsync_fit {
	TSYNC_VEC(struct tsync_point) points; /* of one CPU, in order */
	bool reach_back; /* also place the records before the first point */
	bool share; /* let CPUs whose points agree use the very same line */
	struct tsync_fitted shared[TSYNC_SHARED_LINES];
	unsigned int nr_shared;
	unsigned int nr_fitted; /* lines made so far, rather than shared */
};

/* Replaces the CPU's spans and steps, and empties @fit's points. */
int tsync_fit(struct tsync_fit *fit, struct tsync_cpu *cpu);

static inline double tsync_cycle_ns(const struct tsync_cpu *cpu)
{
	return (double)NSEC_PER_SEC / (double)cpu->machine->counter_hz;
}

#endif
