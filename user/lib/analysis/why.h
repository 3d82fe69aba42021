/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The worst delays of a trace, each split into causes.
 *
 * One walk finds the delays, and explains those that rank from the lanes as each ends. If
 * one began longer ago than the lanes remember, or too many do rank, a second walk explains it as it goes.
 */
#ifndef TSYNC_WHY_H
#define TSYNC_WHY_H

#include "../recording/tasks.h"
#include "blame.h"

#define TSYNC_WHY_MEMORY (32 << 20)
#define TSYNC_DECADES 8 /* below 1 us, below 10 us, and so on; the last is 1 s or more */

enum tsync_delay_kind {
	TSYNC_DELAY_TIMER, /* from a timer's deadline until the task that it wakes runs */
	TSYNC_DELAY_WAKEUP,
	TSYNC_DELAY_PREEMPTED,
	TSYNC_DELAY_STOLEN, /* its guest thinks that it runs */
	TSYNC_DELAY_INTERRUPTED,
	TSYNC_NR_DELAY_KINDS,
};

/* One delay of one task. */
struct tsync_victim {
	const struct tsync_machine *machine;
	struct tsync_cpu *cpu; /* where it ended; NULL if unknown */
	u32 pid, tgid;
	int prio;
	char comm[TSYNC_COMM_SIZE]; /* untrusted */
	enum tsync_delay_kind kind;
	bool unfinished; /* the records end first */
	s64 start_ns, total_ns;
	s64 error_ns; /* of its machine's place on the timeline */
};

/* Until @to_ns, it was up to this CPU. */
struct tsync_leg {
	struct tsync_cpu *cpu;
	s64 to_ns;
};

struct tsync_legs {
	struct tsync_leg *at;
	size_t n, room;
};

struct tsync_delay {
	struct tsync_victim victim;
	struct tsync_legs legs;
	struct tsync_vcpu *vcpu; /* instead of legs, for a vCPU whose guest was not recorded */
	struct tsync_blame blame;
	struct tsync_scene scenes[TSYNC_MAX_SCENES];
};

/* Delays that overlap and have one main cause. */
struct tsync_stall {
	struct tsync_delay *delay; /* of the victim that matters most */
	struct tsync_victim longest;
	TSYNC_VEC(struct tsync_victim) victims; /* each task's longest; in the end, worst first */
	struct tsync_map places; /* 1 + the index of each victim */
};

struct tsync_ranking {
	TSYNC_VEC(struct tsync_stall) stalls; /* worst first */
	size_t room;
	s64 floor_ns; /* no delay as short as this can rank */
};

struct tsync_why_options {
	struct tsync_task_choice task;
	const struct tsync_machine *machine; /* or NULL; its other lives count too */
	s64 from_ns, to_ns; /* a delay counts, whole, if it overlaps these */
	size_t count; /* of stalls */
	size_t memory; /* for lanes */
};

struct tsync_why {
	struct tsync_activity activity;
	struct tsync_why_options options;
	struct tsync_ranking ranking;
	u64 decades[TSYNC_DECADES]; /* of the delays from a timer or a waking */
	u64 unpaired; /* waits left out, because records are missing */
	u64 steps; /* spent on explaining, in the first walk */
	struct tsync_waits *waits; /* likewise */
	s64 explained_ns; /* in the second walk */
};

/* Each walk opens a timeline, calls its begin function, walks, and ends. */
int tsync_why_begin(struct tsync_why *why, struct tsync_trace *trace,
		    const struct tsync_why_options *options);
int tsync_why_walk(struct tsync_why *why, struct tsync_timeline *timeline);
/* Returns 0, -1, or 1 if it needs a second walk, which is a tsync_activity_walk(). */
int tsync_why_end(struct tsync_why *why);
int tsync_why_begin_again(struct tsync_why *why, struct tsync_trace *trace);
int tsync_why_end_again(struct tsync_why *why);
void tsync_why_free(struct tsync_why *why);

bool tsync_why_selects(const struct tsync_why_options *options, const struct tsync_task *task);

/* Could the error of the guest's clock account for all of this cause? */
static inline bool tsync_cause_is_uncertain(const struct tsync_delay *delay,
					    const struct tsync_cause *cause)
{
	return cause->kind != TSYNC_CAUSE_UNKNOWN && cause->ns / 2 < delay->victim.error_ns;
}

#endif
