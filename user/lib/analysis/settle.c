// SPDX-License-Identifier: GPL-2.0
/*
 * A vCPU's stretches are settled at each entry, since a halt amends its exit until then, and joined
 * with the lanes of CPUs: then, or before those forget. Its waits are blamed only before those
 * forget, since that needs the lanes of other guests.
 */
#include "settle.h"

#define BRIEF_NS NSEC_PER_MSEC
#define FREE_STEPS (1 << 24)
#define STEPS_PER_EVENT 64
#define MAX_CAUSES (1 << 22)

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
		usage->ns[tsync_share_of(stretch->doing)] -= ns;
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
	s64 *ns = usage->ns, end_ns = tsync_in_window(account, account->activity.ns);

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

void tsync_account_catch_up(struct tsync_activity *activity)
{
	struct tsync_account *account = (struct tsync_account *)activity;
	s64 to_ns = tsync_in_window(account, activity->ns);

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

noinline __attribute__((flatten)) void tsync_account_take_note(void *data,
							       const struct tsync_note *note)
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

void tsync_account_settle(struct tsync_account *account)
{
	tsync_account_catch_up(&account->activity);
	tsync_for_each_ptr(vcpu, &account->activity.vcpus) {
		if (vcpu->user)
			end_exit(account, vcpu, vcpu->user);
	}
}
