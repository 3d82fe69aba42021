/* SPDX-License-Identifier: GPL-2.0 */
/* Splitting a span of time into causes, by following lanes from a guest down to the hardware. */
#ifndef TSYNC_BLAME_H
#define TSYNC_BLAME_H

#include "activity.h"

#define TSYNC_CAUSE_NAME_SIZE 48
#define TSYNC_MAX_SCENES 24

/* On a machine that runs no guests and is none, the causes are a host's. */
enum tsync_cause_kind {
	TSYNC_CAUSE_UNKNOWN,
	TSYNC_CAUSE_GUEST_TASK,
	TSYNC_CAUSE_GUEST_IRQ,
	TSYNC_CAUSE_GUEST_IDLE,
	TSYNC_CAUSE_HOST_TASK,
	TSYNC_CAUSE_HOST_IRQ,
	TSYNC_CAUSE_HOST_IDLE,
	TSYNC_CAUSE_OTHER_GUEST,
	TSYNC_CAUSE_STOPPED,
	TSYNC_CAUSE_EXIT,
	TSYNC_CAUSE_VMM,
	TSYNC_CAUSE_HALT,
	TSYNC_NR_CAUSE_KINDS,
};

/* Once named, it outlives its timeline. */
struct tsync_cause {
	s64 ns;
	enum tsync_cause_kind kind;
	enum tsync_doing doing; /* of the stretch that decided it */
	const struct tsync_machine *machine; /* that the stretch is of */
	u32 id; /* a pid, or the number of an interrupt, a reason or an idle CPU */
	u32 culprit; /* the same for all that one process, or one VM's limit, holds up */
	s64 overhead_ns; /* of @ns, for a task: its brief interrupts and exits */
	const struct tsync_task *task; /* only for naming it; or NULL */
	char name[TSYNC_CAUSE_NAME_SIZE]; /* untrusted */
};

/* A lane that had a part in it: a CPU's or a vCPU's. */
struct tsync_scene {
	struct tsync_cpu *cpu;
	struct tsync_vcpu *vcpu;
	s64 ns;
};

/* Set the first two, leave the rest zero, and add spans of time. */
struct tsync_blame {
	const struct tsync_machine *victim; /* where whoever waits lives */
	s64 brief_ns; /* an interrupt or exit that takes longer is a cause in its own right */
	TSYNC_VEC(struct tsync_share) shares; /* not yet in @causes */
	TSYNC_VEC(struct tsync_cause) causes;
	struct tsync_map places; /* 1 + the index of each cause */
	struct tsync_map overheads; /* until sorted: time, by the indexes of a task and a cause */
	struct tsync_scene *scenes; /* NULL, or TSYNC_MAX_SCENES to be filled in */
	s64 forgotten_ns; /* too long ago for the lanes, and in no cause */
	u64 steps; /* of work */
	bool failed;
};

/* What kept @cpu from a thread of the process @tgid. */
void tsync_blame_cpu(struct tsync_blame *blame, struct tsync_cpu *cpu, u32 tgid, s64 from_ns,
		     s64 to_ns);
/* What kept @vcpu out of its guest. */
void tsync_blame_vcpu(struct tsync_blame *blame, struct tsync_vcpu *vcpu, s64 from_ns, s64 to_ns);

/* Describes the causes so far by what their tasks are now. */
void tsync_blame_name(struct tsync_blame *blame);
/* Once they are named: largest first. Nothing can be added after it. */
void tsync_blame_sort(struct tsync_blame *blame);
/* Forgets the causes. */
void tsync_blame_clear(struct tsync_blame *blame);

#endif
