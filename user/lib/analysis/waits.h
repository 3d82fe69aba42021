/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Finding delays: steps.c makes a step of each event that bears on a task, waits.c takes those in
 * order of time, and why.c explains and ranks the delays that they end.
 */
#ifndef TSYNC_WAITS_H
#define TSYNC_WAITS_H

#include "why.h"

struct tsync_wait;

enum tsync_wait_step_kind {
	STEP_SWITCH,
	STEP_WAKING,
	STEP_TIMER_WAKING,
	STEP_MIGRATION,
	STEP_INTERRUPTION,
	STEP_THEFT,
	STEP_THREAD_THEFT, /* from a vCPU whose guest was not recorded */
	STEP_COVERAGE, /* never in a calm slice */
};

struct tsync_wait_step {
	s64 ns;
	struct tsync_cpu *cpu;
	s64 error_ns;
	union {
		struct tsync_wait *wait; /* NULL in a switch to an idle task */
		struct tsync_task *task; /* of an interruption or a theft */
		struct tsync_vcpu *vcpu;
	};
	union {
		struct tsync_wait *previous; /* of a switch, or NULL */
		s64 start_ns;
		u64 move;
	};
	enum tsync_wait_step_kind kind;
	bool runnable; /* @previous is */
};

struct tsync_waits {
	/* By machine: the waits begun since it was last broken. */
	TSYNC_VEC(struct tsync_wait *) * stirred;
	TSYNC_VEC(struct tsync_legs *) moves;
	struct tsync_pool pool;
	struct tsync_wait_step *steps; /* at most one for each event of a slice */
	u64 *keys;
	size_t nr_steps;
	s64 base_ns; /* of the slice */
};

/* Free them even if this fails. */
int tsync_waits_init(struct tsync_why *why, const struct tsync_trace *trace);
void tsync_waits_free(struct tsync_why *why);

/* NULL for an idle or unknown task. */
struct tsync_wait *tsync_wait_of(struct tsync_why *why, struct tsync_task *task);
void tsync_waits_take(struct tsync_why *why, const struct tsync_wait_step *step);
/* Where a machine stops being whole, whoever waits has waited at least until then. */
void tsync_waits_change_coverage(struct tsync_why *why, const struct tsync_wait_step *step);

/* A delay of @task that ends now. @victim gives its CPU, kind, start and error. NULL on failure. */
struct tsync_delay *tsync_why_new_delay(struct tsync_why *why, const struct tsync_task *task,
					struct tsync_victim victim);
/* Takes over @delay, and adds its last leg. */
void tsync_why_rank(struct tsync_why *why, struct tsync_delay *delay);

#endif
