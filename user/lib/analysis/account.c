// SPDX-License-Identifier: GPL-2.0
/*
 * CPUs' lanes are read in batches, whenever one is due, and joined with those of their vCPUs.
 * A vCPU's own shares are settled at each entry, since a halt amends its exit until then.
 */
#include <stdlib.h>

#include "account.h"

/* Small lanes stay in the cache. */
#define LANE_MEMORY (6 << 20)
#define REASON_BITS 11 /* enough for every architecture's */
#define BRIEF_NS NSEC_PER_MSEC

static inline s64 in_window(const struct tsync_account *account, s64 ns)
{
	return MIN(MAX(ns, account->from_ns), account->to_ns);
}

static noinline void *allocate(struct tsync_account *account, size_t size)
{
	void *memory = tsync_alloc(1, size);

	account->activity.failed |= !memory;
	return memory;
}

/* A new item, zeroed, in an array of pointers that owns it; or NULL. */
#define add_owned(account, vec)                                        \
	({                                                             \
		__auto_type owner_ = (vec);                            \
		void *item_ = allocate(account, sizeof(**owner_->at)); \
		if (item_ && tsync_push(owner_, item_)) {              \
			(account)->activity.failed = true;             \
			free(item_);                                   \
			item_ = NULL;                                  \
		}                                                      \
		item_;                                                 \
	})

static noinline struct tsync_task_usage *add_task(struct tsync_account *account,
						  struct tsync_task *task)
{
	struct tsync_task_usage *usage =
		add_owned(account, &account->machines.at[task->machine->index].tasks);

	if (usage)
		*usage = (struct tsync_task_usage){ .serial = ++account->nr_tasks, .task = task };
	task->user = usage;
	return usage;
}

static inline struct tsync_task_usage *task_usage(struct tsync_account *account,
						  struct tsync_task *task)
{
	return likely(task->user) ? task->user : add_task(account, task);
}

static noinline struct tsync_vcpu_usage *add_vcpu(struct tsync_account *account,
						  struct tsync_vcpu_activity *state)
{
	const struct tsync_vcpu *vcpu = state->vcpu;
	u64 key = (u64)vcpu->host->index << 54 ^ (u64)vcpu->tgid << 32 ^ vcpu->vm;
	struct tsync_vm_usage *vm = tsync_map_get(&account->vm_map, key);
	struct tsync_vcpu_usage *usage;

	if (!vm) {
		vm = add_owned(account, &account->vms);
		if (!vm)
			return NULL;
		vm->serial = account->vms.n;
		account->activity.failed |= tsync_map_set(&account->vm_map, key, vm);
	}
	usage = add_owned(account, &vm->vcpus);
	if (usage)
		*usage = (struct tsync_vcpu_usage){ .settled_ns = account->from_ns,
						    .exit.vm = vm,
						    .vm_serial = vm->serial,
						    .preempted_by = { vcpu->host, BRIEF_NS },
						    .vcpu = state->vcpu };
	state->user = usage;
	return usage;
}

static inline struct tsync_vcpu_usage *vcpu_usage(struct tsync_account *account,
						  struct tsync_vcpu_activity *state)
{
	return likely(state->user) ? state->user : add_vcpu(account, state);
}

static void settle(struct tsync_account *account, struct tsync_vcpu_activity *state,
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
	tsync_for_each_part(part, &state->lane, usage->settled_ns, end_ns)
		ns[shares[part.stretch->doing]] += part.to_ns - part.from_ns;
	usage->exit.ns += ns[TSYNC_VCPU_EXITS] + ns[TSYNC_VCPU_VMM];
	usage->settled_ns = end_ns;
	usage->settled_head = state->lane.head;
}

static struct tsync_exits *add_exits(struct tsync_account *account, const struct tsync_exit *exit,
				     u64 key)
{
	struct tsync_exits *exits = add_owned(account, &account->exits);

	if (!exits || tsync_map_set(&account->exits_map, key, exits))
		return NULL;
	*exits = (struct tsync_exits){ .vm = exit->vm, .reason = exit->reason };
	if (exit->owner) {
		exits->task = exit->owner->task;
		exits->next = exit->owner->exits;
		exit->owner->exits = exits;
	}
	return exits;
}

/* Each exit's histogram is several cache misses away, so many are fetched together. */
static noinline void file_exits(struct tsync_account *account)
{
	struct tsync_exits *found[TSYNC_EXIT_BATCH];

	for (size_t i = 0; i < account->nr_ended; i++) {
		const struct tsync_exit *exit = &account->ended[i];

		found[i] = tsync_map_get(&account->exits_map, exit->key) ?:
				   add_exits(account, exit, exit->key);
		__builtin_prefetch(found[i]);
	}
	for (size_t i = 0; i < account->nr_ended; i++)
		account->activity.failed |= !found[i] || tsync_histogram_add(&found[i]->times,
									     account->ended[i].ns);
	account->nr_ended = 0;
}

static inline void end_exit(struct tsync_account *account, struct tsync_vcpu_activity *state,
			    struct tsync_vcpu_usage *usage)
{
	settle(account, state, usage);
	account->ended[account->nr_ended] = usage->exit;
	account->nr_ended += !!usage->exit.key;
	usage->exit.key = 0;
	usage->exit.ns = 0;
	if (unlikely(account->nr_ended == TSYNC_EXIT_BATCH))
		file_exits(account);
}

static inline void begin_exit(struct tsync_account *account, struct tsync_vcpu_activity *state,
			      struct tsync_vcpu_usage *usage, const struct tsync_event *event)
{
	const struct tsync_cpu *inside = state->guest_cpu;
	struct tsync_task *task = inside && inside->coverage == TSYNC_KNOWN ? inside->current :
									      NULL;
	struct tsync_exit *exit = &usage->exit;

	/* The entry between the two was lost. */
	if (unlikely(exit->key))
		end_exit(account, state, usage);
	if (event->ns < account->from_ns || event->ns > account->to_ns)
		return;
	exit->owner = task ? task_usage(account, task) : NULL;
	exit->reason = event->field[0] < 1 << REASON_BITS ? event->field[0] : 0;
	exit->key = (u64)(exit->owner ? exit->owner->serial : 0) << 32 |
		    (u64)usage->vm_serial << REASON_BITS | exit->reason;
	usage->exits++;
}

static const u8 cpu_shares[TSYNC_NR_DOINGS] = {
	[TSYNC_DO_UNKNOWN] = TSYNC_CPU_UNKNOWN,	   [TSYNC_DO_FORGOTTEN] = TSYNC_CPU_UNKNOWN,
	[TSYNC_DO_NOTHING] = TSYNC_CPU_IDLE,	   [TSYNC_DO_IDLE] = TSYNC_CPU_IDLE,
	[TSYNC_DO_TASK] = TSYNC_CPU_TASKS,	   [TSYNC_DO_IRQ] = TSYNC_CPU_INTERRUPTS,
	[TSYNC_DO_SOFTIRQ] = TSYNC_CPU_INTERRUPTS, [TSYNC_DO_VECTOR] = TSYNC_CPU_INTERRUPTS,
};

static void charge(struct tsync_account *account, struct tsync_cpu_activity *cpu, s64 from_ns,
		   s64 to_ns)
{
	struct tsync_cpu_usage *usage = cpu->user;

	tsync_for_each_part(part, &cpu->lane, from_ns, to_ns) {
		s64 ns = part.to_ns - part.from_ns;
		struct tsync_task_usage *task;

		usage->ns[cpu_shares[part.stretch->doing]] += ns;
		/* A product, since a branch on what the stretch is would be mispredicted. */
		task = part.stretch->task ? task_usage(account, part.stretch->task) : NULL;
		if (task)
			task->cpu_ns += ns * (part.stretch->doing == TSYNC_DO_TASK);
	}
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
		struct tsync_task_usage *task;

		if (stretch->doing < TSYNC_DO_TASK)
			continue;
		usage->ns[cpu_shares[stretch->doing]] -= ns;
		usage->ns[share] += ns;
		task = stretch->doing == TSYNC_DO_TASK ? task_usage(account, stretch->task) : NULL;
		if (!task)
			continue;
		task->cpu_ns -= ns;
		task->stolen_ns += share == TSYNC_CPU_STOLEN ? ns : 0;
		if (unlikely(tsync_vcpu_of(stretch->task)) && stretch->task->vcpu->user)
			take_back_nested(account, cpu, stretch->task->vcpu->user, share, &part);
	}
}

static void join(struct tsync_account *account, struct tsync_vcpu_activity *vcpu,
		 struct tsync_vcpu_usage *usage, s64 from_ns, s64 to_ns)
{
	tsync_for_each_part(part, &vcpu->lane, from_ns, to_ns) {
		const struct tsync_stretch *stretch = part.stretch;

		if (stretch->doing == TSYNC_DO_GUEST) {
			struct tsync_cpu_usage *host = tsync_cpu_activity(stretch->cpu)->user;

			if (unlikely(account->machines.at[vcpu->vcpu->host->index].lacks_sched))
				continue;
			host->ns[TSYNC_CPU_GUESTS] += part.to_ns - part.from_ns;
			host->ns[TSYNC_CPU_TASKS] -= part.to_ns - part.from_ns;
			continue;
		}
		if (stretch->doing == TSYNC_DO_WAITING)
			tsync_blame_cpu(&usage->preempted_by, stretch->cpu, vcpu->vcpu->tgid,
					part.from_ns, part.to_ns);
		if (vcpu->guest_cpu)
			take_back(account, vcpu->guest_cpu,
				  stretch->doing == TSYNC_DO_UNKNOWN ? TSYNC_CPU_UNKNOWN :
								       TSYNC_CPU_STOLEN,
				  part.from_ns, part.to_ns);
	}
}

static void catch_up(struct tsync_activity *activity)
{
	struct tsync_account *account = (struct tsync_account *)activity;
	s64 from_ns = account->joined_ns, to_ns = in_window(account, activity->ns);

	tsync_for_each(cpu, &activity->cpus)
		charge(account, cpu, from_ns, to_ns);
	tsync_for_each_ptr(vcpu, &activity->vcpus) {
		struct tsync_vcpu_usage *usage = vcpu_usage(account, vcpu);

		if (!usage)
			return;
		join(account, vcpu, usage, from_ns, to_ns);
		if (vcpu->lane.head - usage->settled_head > vcpu->lane.mask / 4)
			settle(account, vcpu, usage);
	}
	account->joined_ns = to_ns;
}

static inline struct tsync_power *power_of(const struct tsync_cpu *cpu)
{
	return &((struct tsync_cpu_usage *)tsync_cpu_activity(cpu)->user)->power;
}

static noinline void take_rare(struct tsync_account *account, const struct tsync_event *event)
{
	struct tsync_machine *machine = event->cpu->machine;
	s64 ns = in_window(account, event->ns);
	struct tsync_cpu *target;

	if (event->type == TSYNC_EV_FREQUENCY) {
		target = tsync_map_get(&machine->cpu_map, event->field[TSYNC_FREQUENCY_CPU]);
		if (target)
			tsync_power_set_khz(power_of(target), event->field[TSYNC_FREQUENCY_KHZ],
					    ns);
		account->has_frequency = true;
		return;
	}
	if (event->cpu->coverage == TSYNC_KNOWN) {
		account->machines.at[machine->index].lacks_sched |=
			event->cpu->groups & TSYNC_GROUP_KVM && !event->cpu->current;
		if (event->cpu->groups & TSYNC_GROUP_POWER)
			return;
	}
	tsync_power_leave_idle(power_of(event->cpu), ns);
	/* Any CPU can set another's frequency. */
	for (size_t i = 0; account->has_frequency && i < machine->cpus.n; i++) {
		if (event->cpu->coverage != TSYNC_OFFLINE || machine->cpus.at[i] == event->cpu)
			tsync_power_set_khz(power_of(machine->cpus.at[i]), 0, ns);
	}
}

static inline void take_kvm(struct tsync_account *account, const struct tsync_event *event)
{
	struct tsync_vcpu_activity *state = event->vcpu ? event->vcpu->user : NULL;
	struct tsync_vcpu_usage *usage = state ? vcpu_usage(account, state) : NULL;

	if (unlikely(!usage))
		return;
	if (event->type == TSYNC_EV_KVM_ENTRY)
		end_exit(account, state, usage);
	else
		begin_exit(account, state, usage, event);
}

void tsync_account_take(struct tsync_account *account, const struct tsync_event *event)
{
	if (unlikely(!account->started)) {
		account->started = true;
		account->from_ns = in_window(account, event->ns);
		account->joined_ns = account->from_ns;
	}
	tsync_activity_take(&account->activity, event);
	switch (event->type) {
	case TSYNC_EV_KVM_ENTRY:
	case TSYNC_EV_KVM_EXIT:
		take_kvm(account, event);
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
	case TSYNC_EV_STATE:
	case TSYNC_EV_COVER:
	case TSYNC_EV_GAP:
		take_rare(account, event);
		break;
	default:
		break;
	}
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
	catch_up(&account->activity);
	tsync_for_each_ptr(vcpu, &account->activity.vcpus) {
		if (vcpu->user)
			end_exit(account, vcpu, vcpu->user);
	}
	file_exits(account);
	return account->activity.failed ? -1 : tsync_account_total(account);
}
