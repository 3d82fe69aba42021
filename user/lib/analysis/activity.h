/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What each CPU and vCPU is doing, kept in lanes as a timeline is walked. why, report and
 * top all read these. An activity takes the `user` pointers of the trace's machines, CPUs
 * and vCPUs, and leaves those of tasks to its reader.
 *
 * A thread that is off its CPU can run on any other, so its state is known only while its
 * machine is whole: no CPU's records are missing.
 */
#ifndef TSYNC_ACTIVITY_H
#define TSYNC_ACTIVITY_H

#include "../timeline/slice.h"
#include "../timeline/timeline.h"
#include "lane.h"

#define TSYNC_MAX_INTERRUPTS 3 /* nested in each other */

struct tsync_machine_activity {
	s64 whole_since_ns; /* INT64_MAX while it is not */
	s64 online_ns; /* since when all its recorded CPUs are online; likewise */
	unsigned int unknown_cpus, offline_cpus;
	bool sees_vcpus; /* whole, as far as the kvm group goes */
	bool resumed;
	/* Those that a change of that can affect. Visiting all would make many changes slow. */
	TSYNC_VEC(struct tsync_vcpu_activity *) stirred;
};

struct tsync_cpu_activity {
	struct tsync_lane lane;
	struct tsync_vcpu *vcpu; /* that runs it, as of the lanes' latest stretches */
	u16 depth; /* of interrupts */
	u16 timer_depth; /* 1 + @depth while a timer's handler runs, or 0 */
	bool unknown;
	s64 timer_due_ns;
	s64 interrupted_ns; /* when @depth left 0 */
	struct {
		enum tsync_doing doing;
		u32 number;
	} stack[1 + TSYNC_MAX_INTERRUPTS];
	void *user;
	struct tsync_cpu *cpu;
	s64 online_ns; /* since when; INT64_MAX while it is not */
};

/* What a vCPU's own records say, whether or not others may be missing. */
struct tsync_vcpu_belief {
	enum tsync_doing doing;
	enum tsync_doing place; /* GUEST, EXIT or VMM: where its thread is in its loop */
	u32 reason, user_reason;
	bool on_cpu;
	bool woken; /* while on its CPU, so its next sleep may end with no other waking */
};

struct tsync_vcpu_activity {
	struct tsync_lane lane;
	struct tsync_vcpu_belief is;
	bool stirred; /* it is among its machine's */
	struct tsync_cpu *cpu; /* that its thread is on, is queued on, or last ran on */
	struct tsync_cpu *guest_cpu; /* that it runs, as of the lanes' latest stretches */
	u64 exit_index; /* the first stretch since its latest run */
	s64 left_ns; /* when that run ended; INT64_MAX if it has halted since, or is unknown */
	struct tsync_vcpu *vcpu;
	void *user;
};

struct tsync_activity {
	struct tsync_trace *trace;
	TSYNC_VEC(struct tsync_machine_activity) machines;
	TSYNC_VEC(struct tsync_cpu_activity) cpus;
	TSYNC_VEC(struct tsync_vcpu_activity *) vcpus;
	struct tsync_pool pool; /* holds the states of both */
	struct tsync_pool rings;
	u32 lane_size;
	size_t spare; /* bytes, for more lanes of that size */
	size_t growth; /* bytes that busy lanes have taken since */
	s64 ns; /* of the latest event */
	u64 events, caught_up_at;
	struct tsync_lane *due;
	bool failed;

	/*
	 * If set, it is called before any lane forgets what it took since the last call, and
	 * before a guest CPU changes vCPUs. Lanes are then good up to @ns.
	 */
	void (*catch_up)(struct tsync_activity *activity);
};

/* After tsync_timeline_open(). Lanes take about @memory bytes. Free it even if this fails. */
int tsync_activity_init(struct tsync_activity *activity, struct tsync_trace *trace, size_t memory,
			void (*catch_up)(struct tsync_activity *activity));
void tsync_activity_free(struct tsync_activity *activity);
/* The parts of a struct tsync_reader. Each takes an activity, or what starts with one. */
bool tsync_activity_prepare(void *activity, struct tsync_cpu *cpu, size_t nr_events, s64 from_ns);
void tsync_activity_take(void *activity, const struct tsync_event *event);
void tsync_activity_take_note(void *activity, const struct tsync_note *note);
/* Takes all events, if nothing else wants them. */
int tsync_activity_walk(struct tsync_activity *activity, struct tsync_timeline *timeline);

static inline struct tsync_cpu_activity *tsync_cpu_activity(const struct tsync_cpu *cpu)
{
	return cpu->user;
}

static inline struct tsync_machine_activity *tsync_machine_activity(
	const struct tsync_machine *machine)
{
	return machine->user;
}

/* Before an event of @cpu: makes room in a lane that is due, and follows @cpu to another vCPU. */
void tsync_activity_tend(struct tsync_activity *activity, struct tsync_cpu *cpu);

struct tsync_vcpu_activity *tsync_activity_stir(struct tsync_activity *activity,
						struct tsync_vcpu *vcpu);

/* For a vCPU that is about to change. NULL only when out of memory. */
static inline struct tsync_vcpu_activity *tsync_vcpu_activity(struct tsync_activity *activity,
							      struct tsync_vcpu *vcpu)
{
	struct tsync_vcpu_activity *state = vcpu->user;

	return likely(state && state->stirred) ? state : tsync_activity_stir(activity, vcpu);
}

/* The vCPU that @task is the thread of, or NULL. */
static inline struct tsync_vcpu *tsync_vcpu_of(const struct tsync_task *task)
{
	return task && task->vcpu && task->vcpu->thread == task ? task->vcpu : NULL;
}

/* Is a waking on this CPU now the doing of a timer, and not of an interrupt nested in it? */
static inline bool tsync_in_timer(const struct tsync_cpu_activity *cpu)
{
	return cpu->timer_depth == cpu->depth + 1;
}

/* Must @cpu's records be taken to be missing? */
static inline bool tsync_cpu_is_unknown(const struct tsync_cpu *cpu)
{
	return cpu->coverage == TSYNC_UNKNOWN || (cpu->coverage == TSYNC_KNOWN && !cpu->current);
}

static inline bool tsync_state_is_runnable(u64 state)
{
	return state == TSYNC_TASK_RUNNING || state == TSYNC_TASK_PREEMPTED;
}

static inline bool tsync_state_is_dead(u64 state)
{
	return state == TSYNC_TASK_DEAD || state == TSYNC_TASK_ZOMBIE;
}

static inline struct tsync_stretch *tsync_activity_push(struct tsync_activity *activity,
							struct tsync_lane *lane)
{
	struct tsync_stretch *stretch = tsync_lane_at(lane, lane->head++);

	if (unlikely(lane->head >= lane->due))
		activity->due = lane;
	__builtin_prefetch(stretch + 4, 1);
	stretch->ns = activity->ns;
	return stretch;
}

#endif
