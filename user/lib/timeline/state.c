// SPDX-License-Identifier: GPL-2.0
#include "../../../uapi/varint.h"
#include "../recording/tasks.h"
#include "containment.h"
#include "state.h"

static bool is_blind(const struct tsync_cpu *cpu)
{
	return cpu->coverage == TSYNC_UNKNOWN ||
	       (cpu->coverage == TSYNC_KNOWN && !(cpu->groups & TSYNC_GROUP_KVM));
}

static void set_state(struct tsync_cpu *cpu, enum tsync_coverage coverage, unsigned int groups)
{
	cpu->machine->blind_cpus -= is_blind(cpu);
	cpu->coverage = coverage;
	cpu->groups = groups;
	cpu->machine->blind_cpus += is_blind(cpu);
}

void tsync_state_cover(struct tsync_cpu *cpu, enum tsync_coverage coverage)
{
	set_state(cpu, coverage, cpu->groups);
}

int tsync_state_restate(const struct tsync_event *event)
{
	struct tsync_cpu *cpu = event->cpu;

	set_state(cpu, cpu->coverage, event->field[TSYNC_STATE_GROUPS]);
	cpu->sample_hz = event->field[TSYNC_STATE_SAMPLE_HZ];
	cpu->current = NULL;
	if (!(cpu->groups & TSYNC_GROUP_SCHED))
		return 0;
	cpu->current = tsync_task_get(cpu, event->field[TSYNC_STATE_PID]);
	return cpu->current ? 0 : -1;
}

static int change_state(struct tsync_event *event)
{
	int err = tsync_state_restate(event);

	event->task = event->cpu->current;
	event->cpu->recording = event->field[TSYNC_STATE_CAUSE] < TSYNC_CPU_STOP;
	return err;
}

static int describe_task(struct tsync_event *event)
{
	u32 pid = event->field[TSYNC_TASK_PID];
	struct tsync_task *task = event->type == TSYNC_EV_NEW_TASK && pid ?
					  tsync_task_create(event->cpu, pid, event->target) :
					  tsync_task_get(event->cpu, pid);

	event->target = task;
	if (!task)
		return -1;
	tsync_task_rename(task, event);
	if (event->type == TSYNC_EV_RENAME)
		return 0;
	task->named = true;
	task->tgid = event->field[TSYNC_TASK_TGID];
	task->prio = (short)tsync_unzigzag(event->field[TSYNC_TASK_PRIO]);
	return 0;
}

static int state_vcpu(struct tsync_event *event)
{
	struct tsync_vcpu *vcpu = tsync_vcpu_get(event->cpu->machine, event->field);

	event->task = tsync_task_get(event->cpu, event->field[TSYNC_VCPU_PID]);
	if (!vcpu || !event->task)
		return -1;
	vcpu->isa = event->field[TSYNC_VCPU_ISA];
	vcpu->thread = event->task;
	event->task->vcpu = vcpu;
	event->cpu->stated = vcpu;
	event->vcpu = vcpu;
	return 0;
}

int tsync_state_apply_late(struct tsync_event *event)
{
	switch (event->type) {
	case TSYNC_EV_TASK:
	case TSYNC_EV_NEW_TASK:
	case TSYNC_EV_RENAME:
		return describe_task(event);
	case TSYNC_EV_IRQ_NAME:
		return tsync_irq_rename(event->cpu->machine, event);
	default:
		return 0;
	}
}

static int apply_sized(struct tsync_event *event)
{
	switch (event->type) {
	case TSYNC_EV_STATE:
		return change_state(event);
	case TSYNC_EV_TASK_EXIT:
		event->target = tsync_task_at(event, event->field[0]);
		return event->target ? 0 : -1;
	case TSYNC_EV_VCPU:
		return state_vcpu(event);
	case TSYNC_EV_KVM_WAKEUP:
	case TSYNC_EV_KVM_USER:
	case TSYNC_EV_SAMPLE:
	case TSYNC_EV_MARK:
		/* These name their task, so that they need no sched group. */
		event->task = tsync_task_at(event, event->field[0]);
		event->vcpu = event->task ? event->task->vcpu : NULL;
		return event->task ? 0 : -1;
	default:
		return tsync_state_apply_late(event);
	}
}

static inline void carry(struct tsync_vcpu *vcpu)
{
	if (vcpu->guest_cpu && vcpu->guest_cpu->vcpu == vcpu)
		vcpu->guest_cpu->carrier =
			vcpu->running_on && vcpu->running_on->coverage == TSYNC_KNOWN ? vcpu : NULL;
}

void tsync_state_link(struct tsync_cpu *cpu, struct tsync_vcpu *vcpu)
{
	if (vcpu->guest_cpu)
		vcpu->guest_cpu->carrier = NULL;
	cpu->vcpu = vcpu;
	vcpu->guest_cpu = cpu;
	carry(vcpu);
}

static void begin_run(struct tsync_vcpu *vcpu, struct tsync_cpu *cpu, s64 ns)
{
	vcpu->running_on = cpu;
	carry(vcpu);
	if (unlikely(vcpu->early))
		tsync_settle_early(vcpu, ns);
}

static void end_run(struct tsync_vcpu *vcpu, const struct tsync_cpu *cpu, s64 ns)
{
	if (unlikely(vcpu->running_on != cpu))
		return;
	vcpu->running_on = NULL;
	vcpu->left_ns = ns;
	carry(vcpu);
}

void tsync_state_take_note(const struct tsync_note *note)
{
	if (note->news == TSYNC_NEWS_ENTRY)
		begin_run(note->vcpu, note->cpu, note->ns);
	else if (note->news == TSYNC_NEWS_EXIT || note->news == TSYNC_NEWS_LEFT)
		end_run(note->vcpu, note->cpu, note->ns);
}

int tsync_state_apply_short(struct tsync_event *event)
{
	const u32 with_target = 1U << TSYNC_EV_SWITCH | 1U << TSYNC_EV_WAKING |
				1U << TSYNC_EV_WAKEUP_NEW | 1U << TSYNC_EV_MIGRATE;
	struct tsync_cpu *cpu = event->cpu;

	event->task = cpu->current;
	event->vcpu = NULL;
	if (with_target >> event->type & 1) {
		event->target = tsync_task_at(event, event->field[0]);
		if (unlikely(!event->target))
			return -1;
		cpu->current = event->type == TSYNC_EV_SWITCH ? event->target : cpu->current;
		return 0;
	}
	event->target = NULL;
	if ((event->type == TSYNC_EV_KVM_ENTRY || event->type == TSYNC_EV_KVM_EXIT) &&
	    cpu->stated) {
		event->vcpu = cpu->stated;
		event->task = cpu->stated->thread;
		if (event->type == TSYNC_EV_KVM_ENTRY)
			cpu->running = cpu->stated;
		if (event->type == TSYNC_EV_KVM_ENTRY && !event->ahead)
			begin_run(cpu->stated, cpu, event->ns);
	}
	return 0;
}

int tsync_state_apply(struct tsync_event *event)
{
	if (event->type < TSYNC_FIRST_SIZED)
		return tsync_state_apply_short(event);
	event->target = NULL;
	event->task = event->cpu->current;
	event->vcpu = NULL;
	return apply_sized(event);
}

/* kvm_exit can fire late or not at all, so any record on the host's CPU ends a run. */
void tsync_state_end_run(struct tsync_event *event)
{
	struct tsync_vcpu *vcpu = event->cpu->running;

	event->ended_run = vcpu;
	if (!vcpu)
		return;
	event->cpu->running = NULL;
	if (!event->ahead)
		end_run(vcpu, event->cpu, event->ns);
}

void tsync_state_reset(struct tsync_machine *machine)
{
	tsync_tasks_clear(machine);
	machine->user = NULL;
	/* A file that was cut in its first sweep lacks whole CPUs. */
	machine->blind_cpus = machine->online_cpus > machine->cpus.n;
	tsync_for_each_ptr(vcpu, &machine->vcpus) {
		vcpu->guest_cpu = vcpu->running_on = NULL;
		vcpu->thread = vcpu->user = NULL;
		vcpu->left_ns = TSYNC_MIN_NS;
		vcpu->notes = NULL;
		vcpu->early = 0;
	}
	tsync_for_each_ptr(cpu, &machine->cpus) {
		cpu->coverage = cpu->starts_offline ? TSYNC_OFFLINE : TSYNC_UNKNOWN;
		machine->blind_cpus += is_blind(cpu);
		cpu->current = cpu->idle = cpu->user = NULL;
		cpu->vcpu = cpu->carrier = cpu->stated = cpu->running = NULL;
		cpu->tally.first_ns = TSYNC_MAX_NS;
		cpu->tally.last_ns = TSYNC_MIN_NS;
		/* A vCPU starts with the first guest that it ran. */
		tsync_for_each(span, &cpu->spans) {
			cpu->vcpu = cpu->vcpu ?: span->vcpu;
			if (span->vcpu && !span->vcpu->guest_cpu)
				span->vcpu->guest_cpu = cpu;
		}
	}
}
