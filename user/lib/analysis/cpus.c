// SPDX-License-Identifier: GPL-2.0
/* A CPU's state from its events, the notes that those make, and which machines are whole. */
#include "../../../uapi/varint.h"
#include "../recording/reasons.h"
#include "../timeline/walk.h"
#include "vcpus.h"

#define LINUX_EINTR 4

static noinline __attribute__((flatten)) void take_note(void *activity,
							const struct tsync_note *note)
{
	tsync_activity_take_note(activity, note);
}

static inline void tell(struct tsync_activity *activity, const struct tsync_event *event,
			struct tsync_vcpu *vcpu, enum tsync_news news, u64 value)
{
	if (vcpu)
		tsync_tell(take_note, activity, event, vcpu, news, value);
}

static inline void push(struct tsync_activity *activity, struct tsync_cpu_activity *cpu,
			struct tsync_task *task)
{
	struct tsync_stretch *stretch = tsync_activity_push(activity, &cpu->lane);

	stretch->task = task;
	stretch->doing = cpu->stack[cpu->depth].doing;
	stretch->number = cpu->stack[cpu->depth].number;
}

/* Where softirqs can be preempted, the rest of one counts as its task's. */
static inline void begin_task(struct tsync_activity *activity, struct tsync_cpu_activity *cpu,
			      struct tsync_task *task, enum tsync_doing doing)
{
	cpu->depth = 0;
	cpu->timer_depth = 0;
	cpu->stack[0].doing = doing;
	push(activity, cpu, task);
}

static inline enum tsync_doing doing_of(const struct tsync_cpu *cpu)
{
	return cpu->current->pid ? TSYNC_DO_TASK : TSYNC_DO_IDLE;
}

static void follow_hotplug(const struct tsync_cpu *cpu, s64 ns)
{
	struct tsync_machine_activity *machine = tsync_machine_activity(cpu->machine);
	struct tsync_cpu_activity *state = tsync_cpu_activity(cpu);
	bool offline = cpu->coverage == TSYNC_OFFLINE;

	if (offline == (state->online_ns == INT64_MAX))
		return;
	state->online_ns = offline ? INT64_MAX : ns;
	machine->offline_cpus += offline ? 1 : -1;
	machine->online_ns = machine->offline_cpus ? INT64_MAX : ns;
}

static noinline void change_coverage(struct tsync_activity *activity, struct tsync_cpu *cpu,
				     bool begins, struct tsync_vcpu *ended_run)
{
	struct tsync_machine_activity *machine = tsync_machine_activity(cpu->machine);
	struct tsync_cpu_activity *state = tsync_cpu_activity(cpu);
	bool unknown = tsync_cpu_is_unknown(cpu);

	if (unknown || cpu->coverage == TSYNC_OFFLINE)
		begin_task(activity, state, NULL, unknown ? TSYNC_DO_UNKNOWN : TSYNC_DO_NOTHING);
	else
		begin_task(activity, state, cpu->current, doing_of(cpu));
	follow_hotplug(cpu, activity->ns);
	machine->unknown_cpus += unknown - state->unknown;
	state->unknown = unknown;
	machine->whole_since_ns = machine->unknown_cpus ?
					  INT64_MAX :
					  MIN(machine->whole_since_ns, activity->ns);
	tsync_vcpus_change_coverage(activity, cpu, begins, ended_run);
}

static inline enum tsync_doing interrupt_of(const struct tsync_event *event)
{
	return TSYNC_DO_IRQ + (event->type - TSYNC_EV_IRQ_ENTRY) / 2;
}

static inline void enter_interrupt(struct tsync_activity *activity, struct tsync_cpu_activity *cpu,
				   const struct tsync_event *event)
{
	cpu->interrupted_ns = cpu->depth ? cpu->interrupted_ns : event->ns;
	cpu->depth += cpu->depth < TSYNC_MAX_INTERRUPTS;
	cpu->stack[cpu->depth].doing = interrupt_of(event);
	cpu->stack[cpu->depth].number = event->field[0];
	push(activity, cpu, event->task);
}

static inline void leave_interrupt(struct tsync_activity *activity, struct tsync_cpu_activity *cpu,
				   const struct tsync_event *event)
{
	/* Its entry may have come before the CPU was known. */
	if (unlikely(cpu->stack[cpu->depth].doing != interrupt_of(event)))
		return;
	cpu->depth--;
	push(activity, cpu, event->task);
}

/* When told to return at once, KVM leaves the previous reason in place. */
static inline u64 user_reason_of(const struct tsync_event *event)
{
	return event->field[TSYNC_KVM_USER_ERRNO] == LINUX_EINTR ?
		       TSYNC_KVM_EXIT_INTR :
		       event->field[TSYNC_KVM_USER_REASON];
}

void tsync_activity_take(void *data, const struct tsync_event *event)
{
	struct tsync_cpu_activity *cpu = tsync_cpu_activity(event->cpu);
	struct tsync_activity *activity = data;

	activity->ns = event->ns;
	activity->events += !event->ahead;
	if (!event->ahead)
		tsync_activity_tend(activity, event->cpu);

	switch (event->type) {
	case TSYNC_EV_IRQ_ENTRY:
	case TSYNC_EV_SOFTIRQ_ENTRY:
	case TSYNC_EV_VECTOR_ENTRY:
		enter_interrupt(activity, cpu, event);
		break;
	case TSYNC_EV_IRQ_EXIT:
	case TSYNC_EV_SOFTIRQ_EXIT:
	case TSYNC_EV_VECTOR_EXIT:
		leave_interrupt(activity, cpu, event);
		break;
	case TSYNC_EV_TIMER_ENTRY:
		cpu->timer_depth = cpu->depth + 1;
		cpu->timer_due_ns = event->ns -
				    MIN(MAX(tsync_unzigzag(event->field[0]), 0), TSYNC_MAX_NS);
		break;
	case TSYNC_EV_TIMER_EXIT:
		cpu->timer_depth = 0;
		break;
	case TSYNC_EV_SWITCH:
		if (!event->ahead && unlikely(cpu->unknown))
			change_coverage(activity, event->cpu, false, event->ended_run);
		begin_task(activity, cpu, event->target, doing_of(event->cpu));
		tell(activity, event, tsync_vcpu_of(event->task), TSYNC_NEWS_SWITCH_OUT,
		     event->field[TSYNC_SWITCH_STATE]);
		tell(activity, event, tsync_vcpu_of(event->target), TSYNC_NEWS_SWITCH_IN, 0);
		break;
	case TSYNC_EV_WAKING:
		tell(activity, event, tsync_vcpu_of(event->target), TSYNC_NEWS_WAKING,
		     tsync_in_timer(cpu));
		break;
	case TSYNC_EV_MIGRATE:
		tell(activity, event, tsync_vcpu_of(event->target), TSYNC_NEWS_MIGRATE,
		     tsync_move_of(event));
		break;
	case TSYNC_EV_KVM_WAKEUP:
		tell(activity, event, event->vcpu, TSYNC_NEWS_HALTED,
		     event->field[TSYNC_KVM_WAKEUP_NS] & TSYNC_MAX_NS);
		break;
	case TSYNC_EV_KVM_USER:
		tell(activity, event, event->vcpu, TSYNC_NEWS_TO_VMM, user_reason_of(event));
		break;
	case TSYNC_EV_STATE:
	case TSYNC_EV_COVER:
	case TSYNC_EV_GAP:
		change_coverage(activity, event->cpu, event->type == TSYNC_EV_COVER,
				event->ended_run);
		break;
	default:
		break;
	}
}

__attribute__((flatten)) int tsync_activity_walk(struct tsync_activity *activity,
						 struct tsync_timeline *timeline)
{
	const struct tsync_reader reader = { tsync_activity_prepare, tsync_activity_take,
					     take_note };

	tsync_walk(timeline, reader, activity, &activity->failed);
	return activity->failed || tsync_timeline_failed(timeline) ? -1 : 0;
}
