// SPDX-License-Identifier: GPL-2.0
/*
 * A CPU's stretch is charged when it ends. A vCPU's are settled at each entry, since a halt amends
 * its exit until then, and joined with the lanes of CPUs: then, or before those forget. Its waits
 * are blamed only before those forget, since that needs the lanes of other guests.
 */
#include <stdlib.h>

#include "../timeline/walk.h"
#include "account.h"

/* Small lanes stay in the cache. */
#define LANE_MEMORY (10 << 20)
#define BRIEF_NS NSEC_PER_MSEC
#define FREE_STEPS (1 << 24)
#define STEPS_PER_EVENT 64
#define MAX_CAUSES (1 << 22)

static inline s64 in_window(const struct tsync_account *account, s64 ns)
{
	return MIN(MAX(ns, account->from_ns), account->to_ns);
}

static struct tsync_vm_usage *vm_usage(struct tsync_account *account, const struct tsync_vcpu *vcpu)
{
	u64 key = (u64)vcpu->host->index << 54 ^ (u64)vcpu->tgid << 32 ^ vcpu->vm;
	struct tsync_vm_usage *vm = tsync_map_get(&account->vm_map, key);

	if (vm)
		return vm;
	vm = tsync_push_new(&account->vms, &account->pool);
	if (!vm || tsync_map_set(&account->vm_map, key, vm))
		return NULL;
	vm->exits.serial = account->vms.n;
	return vm;
}

static noinline struct tsync_vcpu_usage *add_vcpu(struct tsync_account *account,
						  struct tsync_vcpu_activity *state)
{
	struct tsync_vm_usage *vm = vm_usage(account, state->vcpu);
	struct tsync_vcpu_usage *usage = vm ? tsync_push_new(&vm->vcpus, &account->pool) : NULL;

	account->activity.failed |= !usage;
	if (usage)
		*usage = (struct tsync_vcpu_usage){ .settled_ns = account->from_ns,
						    .joined_ns = account->joined_ns,
						    .blamed_ns = account->from_ns,
						    .exit.vm = &vm->exits,
						    .preempted_by = { state->vcpu->host, BRIEF_NS },
						    .vcpu = state->vcpu };
	state->user = usage;
	return usage;
}

static inline struct tsync_vcpu_usage *vcpu_usage(struct tsync_account *account,
						  struct tsync_vcpu_activity *state)
{
	return likely(state->user) ? state->user : add_vcpu(account, state);
}

static const u8 cpu_shares[TSYNC_NR_DOINGS] = {
	[TSYNC_DO_UNKNOWN] = TSYNC_CPU_UNKNOWN,	   [TSYNC_DO_FORGOTTEN] = TSYNC_CPU_UNKNOWN,
	[TSYNC_DO_NOTHING] = TSYNC_CPU_IDLE,	   [TSYNC_DO_IDLE] = TSYNC_CPU_IDLE,
	[TSYNC_DO_TASK] = TSYNC_CPU_TASKS,	   [TSYNC_DO_IRQ] = TSYNC_CPU_INTERRUPTS,
	[TSYNC_DO_SOFTIRQ] = TSYNC_CPU_INTERRUPTS, [TSYNC_DO_VECTOR] = TSYNC_CPU_INTERRUPTS,
};

static inline void charge(struct tsync_account *account, struct tsync_cpu_activity *cpu,
			  const struct tsync_stretch *stretch, s64 to_ns)
{
	struct tsync_cpu_usage *usage = cpu->user;
	s64 ns = to_ns - stretch->ns;

	if (unlikely(stretch->ns < account->from_ns || to_ns > account->to_ns))
		ns = in_window(account, to_ns) - in_window(account, stretch->ns);
	usage->ns[cpu_shares[stretch->doing]] += ns;
	/* A product, since a branch on what the stretch is would be mispredicted. */
	if (likely(stretch->task))
		stretch->task->cpu_ns += ns * (stretch->doing == TSYNC_DO_TASK);
}

static void take_back(struct tsync_account *account, struct tsync_cpu *cpu,
		      enum tsync_cpu_share share, s64 from_ns, s64 to_ns);

/* What a guest loses while it runs a guest in turn, that one loses too. */
static void take_back_nested(struct tsync_account *account, struct tsync_cpu *cpu,
			     struct tsync_vcpu_activity *vcpu, enum tsync_cpu_share share,
			     const struct tsync_part *lost)
{
	struct tsync_cpu_usage *usage = tsync_cpu_activity(cpu)->user;

	tsync_for_each_part(part, &vcpu->lane, lost->from_ns, lost->to_ns) {
		if (part.stretch->doing != TSYNC_DO_GUEST)
			continue;
		usage->ns[TSYNC_CPU_GUESTS] -= part.to_ns - part.from_ns;
		usage->ns[TSYNC_CPU_TASKS] += part.to_ns - part.from_ns;
		if (vcpu->guest_cpu && vcpu->guest_cpu->machine->depth > cpu->machine->depth)
			take_back(account, vcpu->guest_cpu, share, part.from_ns, part.to_ns);
	}
}

/* A guest's CPU did not have this time after all: moves its work to @share. */
static void take_back(struct tsync_account *account, struct tsync_cpu *cpu,
		      enum tsync_cpu_share share, s64 from_ns, s64 to_ns)
{
	struct tsync_cpu_activity *state = tsync_cpu_activity(cpu);
	struct tsync_cpu_usage *usage = state->user;

	tsync_for_each_part(part, &state->lane, from_ns, to_ns) {
		const struct tsync_stretch *stretch = part.stretch;
		s64 ns = part.to_ns - part.from_ns;

		if (stretch->doing < TSYNC_DO_TASK)
			continue;
		usage->ns[cpu_shares[stretch->doing]] -= ns;
		usage->ns[share] += ns;
		if (stretch->doing != TSYNC_DO_TASK)
			continue;
		stretch->task->cpu_ns -= ns;
		stretch->task->stolen_ns += share == TSYNC_CPU_STOLEN ? ns : 0;
		if (unlikely(tsync_vcpu_of(stretch->task)) && stretch->task->vcpu->user)
			take_back_nested(account, cpu, stretch->task->vcpu->user, share, &part);
	}
}

/* Each vCPU in a queue waits for all the others, so a long one costs the square of its length. */
static bool may_blame(const struct tsync_account *account)
{
	return account->blame_steps < FREE_STEPS + STEPS_PER_EVENT * account->activity.events &&
	       account->nr_causes < MAX_CAUSES;
}

static void blame_wait(struct tsync_account *account, struct tsync_vcpu_usage *usage,
		       const struct tsync_part *part)
{
	struct tsync_blame *blame = &usage->preempted_by;
	size_t held = blame->causes.n + blame->overheads.n;

	blame->steps = 0;
	blame->forgotten_ns = 0;
	tsync_blame_cpu(blame, may_blame(account) ? part->stretch->cpu : NULL, usage->vcpu->tgid,
			part->from_ns, part->to_ns);
	tsync_blame_cpu(blame, NULL, 0, 0, blame->forgotten_ns); /* as unknown */
	account->blame_steps += blame->steps;
	account->nr_causes += blame->causes.n + blame->overheads.n - held;
}

static void blame_waits(struct tsync_account *account, struct tsync_lane *lane,
			struct tsync_vcpu_usage *usage, s64 to_ns)
{
	const struct tsync_stretch *last = tsync_lane_last(lane);

	tsync_for_each_part(part, lane, usage->blamed_ns, to_ns) {
		if (part.stretch->doing == TSYNC_DO_WAITING)
			blame_wait(account, usage, &part);
	}
	/* What is not settled of a sleep can yet turn out to have been a wait. */
	if (last->doing != TSYNC_DO_WAITING)
		to_ns = MIN(MAX(last->ns, usage->settled_ns), to_ns);
	usage->blamed_ns = MAX(usage->blamed_ns, to_ns);
}

/* Gives a vCPU's time to the CPUs on either side of it. */
static inline void join(struct tsync_account *account, struct tsync_vcpu_activity *vcpu,
			const struct tsync_stretch *stretch, s64 from_ns, s64 to_ns)
{
	if (stretch->doing == TSYNC_DO_GUEST) {
		struct tsync_cpu_usage *host = tsync_cpu_activity(stretch->cpu)->user;

		if (unlikely(account->machines.at[vcpu->vcpu->host->index].lacks_sched))
			return;
		host->ns[TSYNC_CPU_GUESTS] += to_ns - from_ns;
		host->ns[TSYNC_CPU_TASKS] -= to_ns - from_ns;
		return;
	}
	if (vcpu->guest_cpu)
		take_back(account, vcpu->guest_cpu,
			  stretch->doing == TSYNC_DO_UNKNOWN ? TSYNC_CPU_UNKNOWN : TSYNC_CPU_STOLEN,
			  from_ns, to_ns);
}

static noinline void settle(struct tsync_account *account, struct tsync_vcpu_activity *state,
			    struct tsync_vcpu_usage *usage)
{
	static const u8 shares[TSYNC_NR_DOINGS] = {
		[TSYNC_DO_UNKNOWN] = TSYNC_VCPU_UNKNOWN,
		[TSYNC_DO_FORGOTTEN] = TSYNC_VCPU_UNKNOWN,
		[TSYNC_DO_NOTHING] = TSYNC_VCPU_STOPPED,
		[TSYNC_DO_GUEST] = TSYNC_VCPU_GUEST,
		[TSYNC_DO_EXIT] = TSYNC_VCPU_EXITS,
		[TSYNC_DO_VMM] = TSYNC_VCPU_VMM,
		[TSYNC_DO_WAITING] = TSYNC_VCPU_PREEMPTED,
		[TSYNC_DO_HALTED] = TSYNC_VCPU_HALTED,
		[TSYNC_DO_STOPPED] = TSYNC_VCPU_STOPPED,
		[TSYNC_DO_PAUSED] = TSYNC_VCPU_STOPPED,
	};
	s64 *ns = usage->ns, end_ns = in_window(account, account->activity.ns);

	usage->exit.ns -= ns[TSYNC_VCPU_EXITS] + ns[TSYNC_VCPU_VMM];
	tsync_for_each_part(part, &state->lane, usage->settled_ns, end_ns) {
		ns[shares[part.stretch->doing]] += part.to_ns - part.from_ns;
		if (part.to_ns >= usage->joined_ns)
			join(account, state, part.stretch, MAX(part.from_ns, usage->joined_ns),
			     part.to_ns);
	}
	usage->exit.ns += ns[TSYNC_VCPU_EXITS] + ns[TSYNC_VCPU_VMM];
	usage->settled_ns = usage->joined_ns = end_ns;
	usage->settled_head = state->lane.head;
}

static inline void end_exit(struct tsync_account *account, struct tsync_vcpu_activity *state,
			    struct tsync_vcpu_usage *usage)
{
	settle(account, state, usage);
	account->activity.failed |= tsync_exits_add(&account->exits, &usage->exit);
	usage->exit.counts = false;
	usage->exit.ns = 0;
}

static inline void begin_exit(struct tsync_account *account, struct tsync_vcpu_activity *state,
			      struct tsync_vcpu_usage *usage, const struct tsync_note *note)
{
	const struct tsync_cpu *inside = state->guest_cpu;
	struct tsync_task *task = inside && inside->coverage == TSYNC_KNOWN ? inside->current :
									      NULL;
	struct tsync_exit *exit = &usage->exit;

	/* The entry between the two was lost. */
	if (unlikely(exit->counts))
		end_exit(account, state, usage);
	if (note->ns < account->from_ns || note->ns > account->to_ns)
		return;
	exit->counts = true;
	exit->task = task;
	exit->reason = note->value;
	usage->exits++;
}

static void catch_up(struct tsync_activity *activity)
{
	struct tsync_account *account = (struct tsync_account *)activity;
	s64 to_ns = in_window(account, activity->ns);

	tsync_for_each_ptr(vcpu, &activity->vcpus) {
		struct tsync_vcpu_usage *usage = vcpu_usage(account, vcpu);

		if (!usage)
			return;
		if (vcpu->lane.head - usage->settled_head > vcpu->lane.mask / 4)
			settle(account, vcpu, usage);
		tsync_for_each_part(part, &vcpu->lane, usage->joined_ns, to_ns)
			join(account, vcpu, part.stretch, part.from_ns, part.to_ns);
		usage->joined_ns = to_ns;
		blame_waits(account, &vcpu->lane, usage, to_ns);
	}
	account->joined_ns = to_ns;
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
			    in_window(account, event->ns));
}

static noinline void change_coverage(struct tsync_account *account, const struct tsync_cpu *cpu)
{
	struct tsync_machine_usage *machine = &account->machines.at[cpu->machine->index];
	s64 ns = in_window(account, account->activity.ns);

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

static noinline __attribute__((flatten)) void take_note(void *data, const struct tsync_note *note)
{
	struct tsync_account *account = data;
	struct tsync_vcpu_activity *state;
	struct tsync_vcpu_usage *usage;

	tsync_activity_take_note(&account->activity, note);
	if (note->news != TSYNC_NEWS_ENTRY && note->news != TSYNC_NEWS_EXIT &&
	    note->news != TSYNC_NEWS_LATE_EXIT)
		return;
	state = note->vcpu->user;
	usage = likely(state) ? vcpu_usage(account, state) : NULL;
	if (unlikely(!usage))
		return;
	if (note->news == TSYNC_NEWS_ENTRY)
		end_exit(account, state, usage);
	else
		begin_exit(account, state, usage, note);
}

static inline void take(void *data, const struct tsync_event *event)
{
	struct tsync_account *account = data;
	struct tsync_cpu_activity *cpu = tsync_cpu_activity(event->cpu);
	u64 head = cpu->lane.head;

	if (!event->ahead && unlikely(!account->started)) {
		account->started = true;
		account->from_ns = in_window(account, event->ns);
		account->joined_ns = account->from_ns;
	}
	tsync_activity_take(&account->activity, event);
	/* Of the stretches that one event adds, all but the last are empty. */
	if (cpu->lane.head != head)
		charge(account, cpu, tsync_lane_at(&cpu->lane, head - 1), event->ns);
	switch (event->type) {
	case TSYNC_EV_SWITCH:
		if (unlikely(tsync_state_is_dead(event->field[TSYNC_SWITCH_STATE])) && event->task)
			event->task->dead = true;
		break;
	case TSYNC_EV_IDLE_ENTRY:
		tsync_power_enter_idle(power_of(event->cpu), event->field[0],
				       in_window(account, event->ns),
				       in_window(account, event->ns) == event->ns);
		break;
	case TSYNC_EV_IDLE_EXIT:
		tsync_power_leave_idle(power_of(event->cpu), in_window(account, event->ns));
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
	const struct tsync_reader reader = { tsync_activity_prepare, take, take_note, finish };

	tsync_walk(timeline, reader, account, &account->activity.failed);
	return account->activity.failed ? -1 : 0;
}

int tsync_account_begin(struct tsync_account *account, struct tsync_trace *trace, s64 from_ns,
			s64 to_ns)
{
	*account =
		(struct tsync_account){ .from_ns = from_ns, .to_ns = to_ns, .joined_ns = from_ns };
	if (tsync_activity_init(&account->activity, trace, LANE_MEMORY, catch_up))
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
	account->to_ns = in_window(account, account->activity.ns);
	tsync_for_each(cpu, &account->activity.cpus)
		charge(account, cpu, tsync_lane_last(&cpu->lane), account->to_ns);
	catch_up(&account->activity);
	tsync_for_each_ptr(vcpu, &account->activity.vcpus) {
		if (vcpu->user)
			end_exit(account, vcpu, vcpu->user);
	}
	return account->activity.failed ? -1 : tsync_account_total(account);
}
