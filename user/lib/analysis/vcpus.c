// SPDX-License-Identifier: GPL-2.0
/* A vCPU's state, from KVM's events and the scheduling of its thread. */
#include <string.h>

#include "../recording/reasons.h"
#include "../recording/tasks.h"
#include "vcpus.h"

/* Amending the past stops here, so that no recording can make it slow. */
#define MAX_AMENDED 1024

static inline void set(struct tsync_activity *activity, struct tsync_vcpu_activity *vcpu,
		       enum tsync_doing doing)
{
	struct tsync_stretch *stretch = tsync_activity_push(activity, &vcpu->lane);
	bool sure = vcpu->is.on_cpu ? !!vcpu->cpu : !vcpu->vcpu->host->blind_cpus;

	vcpu->is.doing = doing;
	stretch->doing = sure ? doing : TSYNC_DO_UNKNOWN;
	stretch->cpu = vcpu->is.on_cpu || doing == TSYNC_DO_WAITING ? vcpu->cpu : NULL;
	stretch->number = doing == TSYNC_DO_VMM ? vcpu->is.user_reason : vcpu->is.reason;
	if (!sure || doing == TSYNC_DO_HALTED)
		vcpu->left_ns = INT64_MAX;
}

static inline void run_on(struct tsync_activity *activity, struct tsync_vcpu_activity *vcpu,
			  struct tsync_cpu *cpu, enum tsync_doing place)
{
	vcpu->cpu = cpu;
	vcpu->is.on_cpu = true;
	vcpu->is.place = place;
	set(activity, vcpu, place);
}

static inline void begin_exit(struct tsync_activity *activity, struct tsync_vcpu_activity *vcpu,
			      const struct tsync_note *note)
{
	vcpu->exit_index = vcpu->lane.head;
	vcpu->left_ns = note->ns;
	vcpu->is.reason = note->value;
	run_on(activity, vcpu, note->cpu, TSYNC_DO_EXIT);
}

static u64 first_amendable(const struct tsync_vcpu_activity *vcpu)
{
	u64 held = vcpu->lane.head - tsync_lane_oldest(&vcpu->lane);

	/* Not the oldest, which an insertion may overwrite. */
	return MAX(vcpu->exit_index, vcpu->lane.head - MIN(held - 1, MAX_AMENDED));
}

/* Some kernels say why the guest left only after interrupts, or even other tasks, have run. */
static void name_exit(struct tsync_vcpu_activity *vcpu, u32 reason)
{
	vcpu->is.reason = reason;
	for (u64 i = first_amendable(vcpu); i < vcpu->lane.head; i++)
		tsync_lane_at(&vcpu->lane, i)->number = reason;
}

static bool may_hide_halt(const struct tsync_stretch *stretch)
{
	return stretch->doing == TSYNC_DO_EXIT || stretch->doing == TSYNC_DO_VMM ||
	       stretch->doing == TSYNC_DO_PAUSED;
}

/* No event marks the start of polling, or a return from the VMM, until the halt is over. */
static void mark_halt(struct tsync_activity *activity, struct tsync_vcpu_activity *vcpu,
		      s64 since_ns)
{
	struct tsync_lane *lane = &vcpu->lane;
	u64 first = first_amendable(vcpu), i = lane->head;
	struct tsync_stretch *stretch;

	for (; i > first && tsync_lane_at(lane, i - 1)->ns >= since_ns; i--) {
		stretch = tsync_lane_at(lane, i - 1);
		stretch->doing = may_hide_halt(stretch) ? TSYNC_DO_HALTED : stretch->doing;
	}
	if (i == first || !may_hide_halt(tsync_lane_at(lane, i - 1)))
		return;
	tsync_activity_push(activity, lane);
	for (u64 to = lane->head - 1; to >= i; to--)
		*tsync_lane_at(lane, to) = *tsync_lane_at(lane, to - 1);
	stretch = tsync_lane_at(lane, i);
	stretch->ns = since_ns;
	stretch->doing = TSYNC_DO_HALTED;
}

static enum tsync_doing off_cpu(const struct tsync_vcpu_activity *vcpu, u64 state)
{
	if (tsync_state_is_runnable(state))
		return TSYNC_DO_WAITING;
	if (state == TSYNC_TASK_STOPPED || state == TSYNC_TASK_TRACED)
		return TSYNC_DO_STOPPED;
	if (tsync_state_is_dead(state))
		return TSYNC_DO_NOTHING;
	if (state != TSYNC_TASK_SLEEPING)
		return vcpu->is.place;
	if (vcpu->is.place == TSYNC_DO_VMM && vcpu->is.user_reason == TSYNC_KVM_EXIT_INTR)
		return TSYNC_DO_PAUSED;
	if (vcpu->is.place == TSYNC_DO_EXIT && tsync_exit_is_halt(vcpu->vcpu->isa, vcpu->is.reason))
		return TSYNC_DO_HALTED;
	return vcpu->is.place;
}

static void switch_out(struct tsync_activity *activity, struct tsync_vcpu_activity *vcpu,
		       const struct tsync_note *note)
{
	vcpu->cpu = note->cpu;
	vcpu->is.on_cpu = false;
	/* Its exit was lost. */
	if (unlikely(vcpu->is.place == TSYNC_DO_GUEST))
		vcpu->is.place = TSYNC_DO_UNKNOWN;
	set(activity, vcpu, off_cpu(vcpu, note->value));
}

/* The thread turns out to have been in the queue of @cpu. */
static void end_wait(struct tsync_vcpu_activity *vcpu, struct tsync_cpu *cpu)
{
	struct tsync_stretch *last = tsync_lane_last(&vcpu->lane);

	if (last->doing == TSYNC_DO_WAITING && !last->cpu)
		last->cpu = cpu;
}

static void switch_in(struct tsync_activity *activity, struct tsync_vcpu_activity *vcpu,
		      struct tsync_cpu *cpu)
{
	struct tsync_stretch *last = tsync_lane_last(&vcpu->lane);

	if (unlikely(last->doing == TSYNC_DO_UNKNOWN || vcpu->is.place == TSYNC_DO_GUEST))
		vcpu->is.place = TSYNC_DO_UNKNOWN;
	else if (unlikely(vcpu->is.woken) && !vcpu->is.on_cpu)
		last->doing = TSYNC_DO_WAITING;
	end_wait(vcpu, cpu);
	vcpu->is.woken = false;
	run_on(activity, vcpu, cpu, vcpu->is.place);
}

static void migrate(struct tsync_activity *activity, struct tsync_vcpu_activity *vcpu, u64 move)
{
	end_wait(vcpu, tsync_moved_from(vcpu->vcpu->host, move));
	vcpu->cpu = tsync_moved_to(vcpu->vcpu->host, move);
	if (vcpu->is.doing == TSYNC_DO_WAITING)
		set(activity, vcpu, TSYNC_DO_WAITING);
}

static void wake(struct tsync_activity *activity, struct tsync_vcpu_activity *vcpu,
		 const struct tsync_note *note)
{
	struct tsync_stretch *last = tsync_lane_last(&vcpu->lane);

	if (vcpu->is.on_cpu) {
		vcpu->is.woken = true;
	} else if (vcpu->is.doing != TSYNC_DO_WAITING) {
		if (last->doing == TSYNC_DO_HALTED && note->value)
			last->cpu = note->cpu;
		set(activity, vcpu, TSYNC_DO_WAITING);
	}
}

void tsync_vcpu_take(struct tsync_activity *activity, struct tsync_vcpu_activity *vcpu,
		     const struct tsync_note *note)
{
	switch (note->news) {
	case TSYNC_NEWS_ENTRY:
		vcpu->left_ns = INT64_MAX;
		vcpu->is.woken = false;
		run_on(activity, vcpu, note->cpu, TSYNC_DO_GUEST);
		break;
	case TSYNC_NEWS_EXIT:
	case TSYNC_NEWS_LEFT:
		begin_exit(activity, vcpu, note);
		break;
	case TSYNC_NEWS_LATE_EXIT:
		if (unlikely(vcpu->is.place != TSYNC_DO_EXIT || !vcpu->is.on_cpu))
			begin_exit(activity, vcpu, note);
		else if (vcpu->is.reason != note->value)
			name_exit(vcpu, note->value);
		break;
	case TSYNC_NEWS_HALTED:
		mark_halt(activity, vcpu, note->ns - (s64)note->value);
		vcpu->left_ns = INT64_MAX;
		run_on(activity, vcpu, note->cpu, TSYNC_DO_EXIT);
		break;
	case TSYNC_NEWS_TO_VMM:
		vcpu->is.user_reason = note->value;
		run_on(activity, vcpu, note->cpu, TSYNC_DO_VMM);
		break;
	case TSYNC_NEWS_SWITCH_OUT:
		switch_out(activity, vcpu, note);
		break;
	case TSYNC_NEWS_SWITCH_IN:
		switch_in(activity, vcpu, note->cpu);
		break;
	case TSYNC_NEWS_WAKING:
		wake(activity, vcpu, note);
		break;
	case TSYNC_NEWS_MIGRATE:
		migrate(activity, vcpu, note->value);
		break;
	}
}

/* Records have gone missing, or are back. Either way, the lane's past says nothing of now. */
static void doubt(struct tsync_activity *activity, struct tsync_vcpu_activity *vcpu)
{
	if (tsync_lane_last(&vcpu->lane)->doing == TSYNC_DO_NOTHING)
		return;
	vcpu->left_ns = INT64_MAX;
	vcpu->exit_index = vcpu->lane.head;
	tsync_activity_push(activity, &vcpu->lane)->doing = TSYNC_DO_UNKNOWN;
}

/* Returns whether another review could change it, with no event of its own between. */
static bool review(struct tsync_activity *activity, struct tsync_vcpu_activity *vcpu)
{
	const struct tsync_machine *host = vcpu->vcpu->host;
	bool lost = tsync_lane_last(&vcpu->lane)->doing == TSYNC_DO_UNKNOWN;

	if (host->blind_cpus) {
		if (!vcpu->is.on_cpu)
			doubt(activity, vcpu);
		return true;
	}
	if (lost && tsync_machine_activity(host)->resumed) {
		set(activity, vcpu, vcpu->is.doing);
	} else if (lost) {
		vcpu->is = (struct tsync_vcpu_belief){
			.on_cpu = vcpu->cpu && tsync_vcpu_of(vcpu->cpu->current) == vcpu->vcpu
		};
		vcpu->cpu = vcpu->is.on_cpu ? vcpu->cpu : NULL;
		return vcpu->is.on_cpu;
	}
	return lost ||
	       (!vcpu->is.on_cpu && tsync_lane_last(&vcpu->lane)->doing != TSYNC_DO_NOTHING);
}

void tsync_vcpus_change_coverage(struct tsync_activity *activity, struct tsync_cpu *cpu,
				 bool begins, struct tsync_vcpu *ended_run)
{
	struct tsync_machine_activity *machine = tsync_machine_activity(cpu->machine);
	struct tsync_vcpu *own = ended_run ?: cpu->running ?: tsync_vcpu_of(cpu->current);
	struct tsync_vcpu_activity *vcpu = own ? tsync_vcpu_activity(activity, own) : NULL;

	if (vcpu && (cpu->coverage != TSYNC_KNOWN || !(cpu->groups & TSYNC_GROUP_KVM)))
		doubt(activity, vcpu);
	else if (vcpu && begins)
		run_on(activity, vcpu, cpu,
		       cpu->running	? TSYNC_DO_GUEST :
		       machine->resumed ? vcpu->is.place :
					  TSYNC_DO_UNKNOWN);

	if (machine->sees_vcpus == !cpu->machine->blind_cpus)
		return;
	machine->sees_vcpus = !machine->sees_vcpus;
	tsync_keep_ptr(&machine->stirred, each, (each->stirred = review(activity, each)));
	machine->resumed = false;
}

static int resume(struct tsync_activity *activity, const struct tsync_vcpu_activity *past)
{
	struct tsync_machine *host = activity->trace->machines.at[0];
	const struct tsync_vcpu *old = past->vcpu;
	struct tsync_vcpu *vcpu =
		tsync_vcpu_get(host, (const u64[]){ old->pid, old->tgid, old->vm, old->id });
	struct tsync_vcpu_activity *state = vcpu ? tsync_vcpu_activity(activity, vcpu) : NULL;
	struct tsync_task *thread = tsync_task_get(host->cpus.at[0], old->pid);

	if (!state || !thread)
		return -1;
	vcpu->isa = old->isa;
	vcpu->thread = thread;
	thread->vcpu = vcpu;
	thread->tgid = old->tgid;
	memcpy(thread->comm, old->thread->comm, sizeof(thread->comm));
	state->is = past->is;
	state->cpu = past->cpu ? tsync_map_get(&host->cpu_map, past->cpu->id) : NULL;
	return 0;
}

int tsync_vcpus_resume(struct tsync_activity *activity, const struct tsync_activity *past)
{
	tsync_for_each(cpu, &past->cpus) {
		if (cpu->cpu->tally.lost || !(cpu->cpu->groups & TSYNC_GROUP_KVM))
			return 0;
	}
	activity->machines.at->resumed = true;
	tsync_for_each_ptr(vcpu, &past->vcpus) {
		if (vcpu->vcpu->thread && vcpu->is.doing != TSYNC_DO_NOTHING &&
		    resume(activity, vcpu))
			return -1;
	}
	return 0;
}
