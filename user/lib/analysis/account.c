// SPDX-License-Identifier: GPL-2.0
/* The walk of an account. A CPU's stretch is charged when it ends. */
#include <stdlib.h>

#include "../timeline/walk.h"
#include "settle.h"

/* With 256 CPUs and as many vCPUs, each lane then has room for a usual calm slice. */
#define LANE_MEMORY (10 << 20)

static inline bool ends_interrupt(const struct tsync_event *event)
{
	return event->type == TSYNC_EV_IRQ_EXIT || event->type == TSYNC_EV_SOFTIRQ_EXIT ||
	       event->type == TSYNC_EV_VECTOR_EXIT;
}

/* @is_interrupt: the stretch is known to be one, which saves looking. */
static inline void charge(struct tsync_account *account, struct tsync_cpu_activity *cpu,
			  const struct tsync_stretch *stretch, s64 to_ns, bool is_interrupt)
{
	struct tsync_cpu_usage *usage = cpu->user;
	s64 ns = to_ns - stretch->ns;

	if (unlikely(stretch->ns < account->from_ns || to_ns > account->to_ns))
		ns = tsync_in_window(account, to_ns) - tsync_in_window(account, stretch->ns);
	usage->ns[is_interrupt ? TSYNC_CPU_INTERRUPTS : tsync_share_of(stretch->doing)] += ns;
	/* A product, since a branch on what the stretch is would be mispredicted. */
	if (!is_interrupt && likely(stretch->task))
		stretch->task->cpu_ns += ns * (stretch->doing == TSYNC_DO_TASK);
}

static inline struct tsync_power *power_of(const struct tsync_cpu *cpu)
{
	return &((struct tsync_cpu_usage *)tsync_cpu_activity(cpu)->user)->power;
}

static inline void take_frequency(struct tsync_account *account, const struct tsync_event *event)
{
	const struct tsync_cpu *target = tsync_map_get(&event->cpu->machine->cpu_map,
						       event->field[TSYNC_FREQUENCY_CPU]);

	if (!target)
		return;
	if (!power_of(target)->khz_listed)
		account->activity.failed |=
			tsync_push(&account->machines.at[target->machine->index].clocked,
				   power_of(target));
	power_of(target)->khz_listed = true;
	tsync_power_set_khz(power_of(target), event->field[TSYNC_FREQUENCY_KHZ],
			    tsync_in_window(account, event->ns));
}

static noinline void change_coverage(struct tsync_account *account, const struct tsync_cpu *cpu)
{
	struct tsync_machine_usage *machine = &account->machines.at[cpu->machine->index];
	s64 ns = tsync_in_window(account, account->activity.ns);

	if (cpu->coverage == TSYNC_KNOWN) {
		machine->lacks_sched |= cpu->groups & TSYNC_GROUP_KVM && !cpu->current;
		if (cpu->groups & TSYNC_GROUP_POWER)
			return;
	}
	tsync_power_leave_idle(power_of(cpu), ns);
	tsync_power_set_khz(power_of(cpu), 0, ns);
	if (cpu->coverage == TSYNC_OFFLINE)
		return;
	/* Any CPU can set another's frequency. */
	tsync_for_each_ptr(power, &machine->clocked) {
		tsync_power_set_khz(power, 0, ns);
		power->khz_listed = false;
	}
	machine->clocked.n = 0;
}

static inline void take(void *data, const struct tsync_event *event)
{
	struct tsync_account *account = data;
	struct tsync_cpu_activity *cpu = tsync_cpu_activity(event->cpu);
	u64 head = cpu->lane.head;

	if (!event->ahead && unlikely(!account->started)) {
		account->started = true;
		account->from_ns = tsync_in_window(account, event->ns);
		account->joined_ns = account->from_ns;
	}
	tsync_activity_take(&account->activity, event);
	/* Of the stretches that one event adds, all but the last are empty. */
	if (cpu->lane.head != head)
		charge(account, cpu, tsync_lane_at(&cpu->lane, head - 1), event->ns,
		       ends_interrupt(event));
	switch (event->type) {
	case TSYNC_EV_SWITCH:
		if (unlikely(tsync_state_is_dead(event->field[TSYNC_SWITCH_STATE])) && event->task)
			event->task->dead = true;
		break;
	case TSYNC_EV_IDLE_ENTRY:
		tsync_power_enter_idle(power_of(event->cpu), event->field[0],
				       tsync_in_window(account, event->ns),
				       tsync_in_window(account, event->ns) == event->ns);
		break;
	case TSYNC_EV_IDLE_EXIT:
		tsync_power_leave_idle(power_of(event->cpu), tsync_in_window(account, event->ns));
		break;
	case TSYNC_EV_FREQUENCY:
		if (!event->ahead)
			take_frequency(account, event);
		break;
	case TSYNC_EV_STATE:
	case TSYNC_EV_COVER:
	case TSYNC_EV_GAP:
		change_coverage(account, event->cpu);
		break;
	default:
		break;
	}
}

static void finish(void *account, struct tsync_slice *slice)
{
	const struct tsync_event *event;

	while ((event = tsync_slice_late(slice, TSYNC_MAX_NS))) {
		if (event->type == TSYNC_EV_FREQUENCY)
			take_frequency(account, event);
	}
}

__attribute__((flatten)) int tsync_account_walk(struct tsync_account *account,
						struct tsync_timeline *timeline)
{
	const struct tsync_reader reader = { tsync_activity_prepare, take, tsync_account_take_note,
					     finish };

	tsync_walk(timeline, reader, account, &account->activity.failed);
	return account->activity.failed ? -1 : 0;
}

int tsync_account_begin(struct tsync_account *account, struct tsync_trace *trace, s64 from_ns,
			s64 to_ns)
{
	*account =
		(struct tsync_account){ .from_ns = from_ns, .to_ns = to_ns, .joined_ns = from_ns };
	if (tsync_activity_init(&account->activity, trace, LANE_MEMORY, tsync_account_catch_up))
		return -1;
	tsync_for_each_ptr(machine, &trace->machines) {
		struct tsync_cpu_usage *cpus = tsync_alloc(machine->cpus.n, sizeof(*cpus));
		struct tsync_machine_usage usage = { machine, .cpus = cpus };

		if (!cpus || tsync_push(&account->machines, usage)) {
			free(cpus);
			return -1;
		}
		tsync_for_each_ptr(cpu, &machine->cpus) {
			cpus->cpu = cpu;
			tsync_cpu_activity(cpu)->user = cpus++;
		}
	}
	return 0;
}

int tsync_account_end(struct tsync_account *account)
{
	account->to_ns = tsync_in_window(account, account->activity.ns);
	tsync_for_each(cpu, &account->activity.cpus)
		charge(account, cpu, tsync_lane_last(&cpu->lane), account->to_ns, false);
	tsync_account_settle(account);
	return account->activity.failed ? -1 : tsync_account_total(account);
}
