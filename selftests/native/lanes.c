// SPDX-License-Identifier: GPL-2.0
/* Properties of the merge, why and report on seeded recordings: true ones, and nonsense. */
#include "user/lib/analysis/account.h"
#include "user/lib/analysis/picture.h"
#include "user/lib/clocks/open.h"
#include "user/lib/timeline/timeline.h"
#include "support/fleet.h"
#include "support/random.h"
#include "support/script.h"

#include "kselftest_harness.h"

static const char *const paths[] = { "host.tsync", "guest0.tsync", "guest1.tsync" };

/* @walk uses "timeline". */
#define WALK(trace, kind, walk)                                                     \
	({                                                                          \
		struct tsync_timeline *timeline = tsync_timeline_open(trace, kind); \
		int verdict;                                                        \
		if (!timeline || (walk))                                            \
			abort();                                                    \
		verdict = tsync_timeline_verdict(timeline);                         \
		tsync_timeline_close(timeline);                                     \
		verdict;                                                            \
	})

static struct tsync_trace *open_fleet(struct fleet *fleet, u64 seed, unsigned int vcpus)
{
	*fleet = (struct fleet){ vcpus + 1, 2, vcpus, 60000, seed };
	fleet_generate(fleet);
	return tsync_trace_open(paths, ARRAY_SIZE(paths), TSYNC_DEFAULT_METHODS);
}

/* Returns whether it took a second walk. */
static bool explain(struct tsync_why *why, struct tsync_trace *trace, size_t memory)
{
	struct tsync_why_options options = { .from_ns = TSYNC_MIN_NS,
					     .to_ns = TSYNC_MAX_NS,
					     .count = 10,
					     .memory = memory };
	int again;

	WALK(trace, TSYNC_WALK_LOOSE,
	     tsync_why_begin(why, trace, &options) || tsync_why_walk(why, timeline));
	again = tsync_why_end(why);
	if (again > 0)
		WALK(trace, TSYNC_WALK_LOOSE,
		     tsync_why_begin_again(why, trace) ||
			     tsync_activity_walk(&why->activity, timeline));
	if (again < 0 || (again && tsync_why_end_again(why)))
		abort();
	return again;
}

static bool causes_add_up(const struct tsync_why *why)
{
	tsync_for_each(stall, &why->ranking.stalls) {
		s64 ns = 0;

		tsync_for_each(cause, &stall->delay->blame.causes)
			ns += cause->ns;
		if (!ns || ns != stall->delay->victim.total_ns)
			return false;
	}
	return true;
}

static int count_up(struct tsync_account *account, struct tsync_trace *trace)
{
	int verdict = WALK(trace, TSYNC_WALK_LOOSE,
			   tsync_account_begin(account, trace, TSYNC_MIN_NS, TSYNC_MAX_NS) ||
				   tsync_account_walk(account, timeline));

	return verdict | tsync_account_end(account);
}

static s64 sum(const s64 *ns, size_t n)
{
	return n ? ns[0] + sum(ns + 1, n - 1) : 0;
}

static bool shares_add_up(const struct tsync_account *account)
{
	s64 window_ns = account->to_ns - account->from_ns;
	bool right = true;

	tsync_for_each(machine, &account->machines) {
		for (size_t i = 0; i < machine->machine->cpus.n; i++)
			right &= sum(machine->cpus[i].ns, TSYNC_NR_CPU_SHARES) == window_ns;
	}
	tsync_for_each_ptr(vm, &account->vms) {
		tsync_for_each_ptr(vcpu, &vm->vcpus) {
			s64 blamed_ns = 0;

			tsync_for_each(cause, &vcpu->preempted_by.causes)
				blamed_ns += cause->ns;
			right &= sum(vcpu->ns, TSYNC_NR_VCPU_SHARES) == window_ns &&
				 blamed_ns == vcpu->ns[TSYNC_VCPU_PREEMPTED];
		}
	}
	return right;
}

TEST(report_gives_the_generators_own_figures_to_the_nanosecond)
{
	static const unsigned int sizes[] = { 1, 2, 12 };

	for (size_t seed = 0; seed < ARRAY_SIZE(sizes); seed++) {
		struct fleet fleet;
		struct tsync_trace *trace = open_fleet(&fleet, seed, sizes[seed]);
		const struct fleet_truth *truth = fleet.truths;
		struct tsync_account account;

		ASSERT_EQ(0, count_up(&account, trace));
		EXPECT_TRUE(shares_add_up(&account));
		ASSERT_EQ(2, account.vms.n);
		tsync_for_each_ptr(vm, &account.vms) {
			tsync_for_each_ptr(vcpu, &vm->vcpus) {
				EXPECT_EQ(truth->guest_ns, vcpu->ns[TSYNC_VCPU_GUEST]);
				EXPECT_EQ(truth->exit_ns, vcpu->ns[TSYNC_VCPU_EXITS]);
				EXPECT_EQ(truth->vmm_ns, vcpu->ns[TSYNC_VCPU_VMM]);
				EXPECT_EQ(truth->halted_ns, vcpu->ns[TSYNC_VCPU_HALTED]);
				EXPECT_EQ(truth->preempted_ns, vcpu->ns[TSYNC_VCPU_PREEMPTED]);
				EXPECT_EQ(truth->exits, vcpu->exits);
				truth++;
			}
		}
		for (size_t guest = 0; guest < 2; guest++) {
			tsync_for_each_ptr(task, &account.machines.at[1 + guest].tasks) {
				u32 place = task->pid - (fleet_pid(0, 1) - 1);

				truth = &fleet.truths[guest * sizes[seed] + place / FLEET_TASKS];
				if (task->pid)
					EXPECT_EQ(truth->tasks_ns[place % FLEET_TASKS],
						  task->cpu_ns);
			}
		}
		tsync_account_free(&account);
		tsync_trace_close(trace);
		free(fleet.truths);
	}
}

/* One slice of CPU 0's records would overrun the smallest lane. */
TEST(a_storm_of_interrupts_is_explained_whole_from_the_smallest_lanes)
{
	struct synth *host = script_machine("host", 1);
	const struct tsync_cause *cause;
	struct tsync_trace *trace;
	struct tsync_why why;

	script_emit(host, 0, TSYNC_EV_WAKING, 7);
	for (int i = 0; i < 5000; i++) {
		synth_emit(host, 0, script_ns += 10, TSYNC_EV_IRQ_ENTRY, 3);
		synth_emit(host, 0, script_ns += 90, TSYNC_EV_IRQ_EXIT, 3);
	}
	script_switch(host, 0, TSYNC_TASK_RUNNING, 7);
	script_end(host);
	trace = tsync_trace_open(paths, 1, 0);
	EXPECT_TRUE(explain(&why, trace, 0));
	cause = why.ranking.stalls.at->delay->blame.causes.at;
	EXPECT_EQ(TSYNC_CAUSE_HOST_IRQ, cause->kind);
	EXPECT_EQ(5000 * 90, cause->ns);
	tsync_why_free(&why);
	tsync_trace_close(trace);
}

TEST(why_says_the_same_when_its_lanes_are_too_short)
{
	for (u64 seed = 1; seed <= 3; seed++) {
		struct fleet fleet;
		struct tsync_trace *trace = open_fleet(&fleet, seed, 2);
		const struct tsync_blame *a, *b;
		struct tsync_why once, twice;

		EXPECT_FALSE(explain(&once, trace, TSYNC_WHY_MEMORY));
		EXPECT_TRUE(explain(&twice, trace, 0));
		EXPECT_TRUE(causes_add_up(&once) && causes_add_up(&twice));
		a = &once.ranking.stalls.at->delay->blame;
		b = &twice.ranking.stalls.at->delay->blame;
		EXPECT_STREQ("hog", a->causes.at->name);
		EXPECT_GE(a->causes.at->ns, FLEET_STALL_NS);
		ASSERT_EQ(a->causes.n, b->causes.n);
		for (size_t i = 0; i < a->causes.n; i++)
			EXPECT_EQ(a->causes.at[i].ns, b->causes.at[i].ns);
		tsync_why_free(&once);
		tsync_why_free(&twice);
		tsync_trace_close(trace);
		free(fleet.truths);
	}
}

TEST(a_long_queue_is_not_explained_once_for_each_task_in_it)
{
	struct synth *host = script_machine("host", 1);
	const u32 tasks = 20000;
	struct tsync_trace *trace;
	struct tsync_why why;

	for (u32 pid = 1; pid <= tasks; pid++)
		script_emit(host, 0, TSYNC_EV_WAKING, pid);
	for (u32 pid = 1; pid <= tasks; pid++) {
		script_switch(host, 0, TSYNC_TASK_SLEEPING, pid);
		script_ns += pid == 2000 ? NSEC_PER_SEC / 10 : 10000;
	}
	script_end(host);
	trace = tsync_trace_open(paths, 1, 0);
	explain(&why, trace, TSYNC_WHY_MEMORY);
	EXPECT_LT(why.steps, 100 * tasks);
	EXPECT_TRUE(causes_add_up(&why));
	EXPECT_EQ(tasks, why.ranking.stalls.at->delay->victim.pid);
	EXPECT_EQ(2000, why.ranking.stalls.at->delay->blame.causes.at->id);
	tsync_why_free(&why);
	tsync_trace_close(trace);
}

TEST(a_busy_lane_grows_among_many_quiet_ones_up_to_the_limit_of_vcpus)
{
	for (u32 vcpus = 5000; vcpus <= TSYNC_MAX_VCPUS + 1; vcpus += TSYNC_MAX_VCPUS + 1 - 5000) {
		struct synth *host = script_machine("host", 1);
		struct tsync_account account;
		struct tsync_trace *trace;

		for (u32 id = 1; id <= vcpus; id++)
			synth_entry(host, 0, script_ns++, &(struct synth_vcpu){ id, 1, id });
		for (u32 i = 0; i < 100000; i++)
			script_switch(host, 0, TSYNC_TASK_SLEEPING, 100000 + i % 2);
		script_end(host);
		if (vcpus > TSYNC_MAX_VCPUS) {
			EXPECT_TRUE(script_run(
				"tsync report host.tsync 2>&1 | grep -q 'limit of.*vCPUs'"));
			break;
		}
		trace = tsync_trace_open(paths, 1, 0);
		ASSERT_EQ(0, count_up(&account, trace));
		EXPECT_GT(account.activity.cpus.at->lane.mask, 8 * vcpus);
		EXPECT_EQ(50000, account.machines.at->tasks.at[0]->cpu_ns);
		EXPECT_EQ(50000, account.machines.at->tasks.at[1]->cpu_ns);
		tsync_account_free(&account);
		tsync_trace_close(trace);
	}
}

/* Silences and bursts overflow the merge's batches, which it must put back and cut smaller. */
TEST(the_merge_keeps_every_record_in_order_through_bursts)
{
	struct synth *host = script_machine("host", 3);
	u64 seed = 1, written[3] = { 0 }, seen[3] = { 0 }, wrong = 0;
	struct tsync_timeline *timeline;
	const struct tsync_event *event;
	struct tsync_trace *trace;
	s64 last_ns = 0;

	for (int burst = 0; burst < 40; burst++) {
		u64 step_ns = random_any_size(&seed) % (burst % 2 ? 3 : 1ULL << 29);

		for (u64 n = random_between(&seed, 1, burst % 2 ? 20000 : 50); n; n--) {
			unsigned int cpu = random_between(&seed, 0, 2);

			script_ns += (s64)step_ns;
			synth_emit(host, cpu, script_ns,
				   n % 50 ? TSYNC_EV_IDLE_ENTRY : TSYNC_EV_FREQUENCY,
				   written[cpu]++ << (cpu ? 0 : 20));
		}
	}
	script_end(host);
	trace = tsync_trace_open(paths, 1, 0);
	timeline = tsync_timeline_open(trace, TSYNC_WALK_MAIN);
	while ((event = tsync_timeline_next(timeline))) {
		unsigned int cpu = event->cpu->id;

		wrong += event->ns < last_ns;
		last_ns = event->ns;
		if (event->type == TSYNC_EV_IDLE_ENTRY || event->type == TSYNC_EV_FREQUENCY)
			wrong += event->field[0] != seen[cpu]++ << (cpu ? 0 : 20) ||
				 event->ns != (s64)event->counter;
	}
	tsync_timeline_close(timeline);
	EXPECT_EQ(0, wrong);
	tsync_for_each_ptr(cpu, &trace->machines.at[0]->cpus) {
		EXPECT_EQ(written[cpu->id], seen[cpu->id]);
		EXPECT_EQ(written[cpu->id] + 1, cpu->tally.decoded);
	}
	tsync_trace_close(trace);
}

static void emit_nonsense(struct synth *machine, u64 *seed)
{
	static const u8 sized[] = { TSYNC_EV_STATE,	 TSYNC_EV_NEW_TASK, TSYNC_EV_VCPU,
				    TSYNC_EV_KVM_WAKEUP, TSYNC_EV_KVM_USER, TSYNC_EV_FREQUENCY };
	u8 type = random_between(seed, 1, TSYNC_FIRST_SIZED + ARRAY_SIZE(sized) - 1);
	u64 fields[TSYNC_MAX_FIELDS];
	unsigned int n = 1;

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		fields[i] = random_next(seed) % 16 ? random_next(seed) % 4 : random_any_size(seed);
	if (type >= TSYNC_FIRST_SIZED) {
		type = sized[type - TSYNC_FIRST_SIZED];
		/* Mostly with every group, or little would be known for long. */
		fields[TSYNC_STATE_GROUPS] |= type == TSYNC_EV_STATE && random_next(seed) % 8 ? 31 :
												0;
		n = type == TSYNC_EV_VCPU ? TSYNC_VCPU_OFFSET : 4;
	} else if (type == TSYNC_EV_MIGRATE) {
		n = 3;
	} else if (type == TSYNC_EV_TIMER_EXIT || type == TSYNC_EV_KVM_ENTRY ||
		   type == TSYNC_EV_IDLE_EXIT) {
		n = 0;
	}
	script_ns += (s64)random_between(seed, 0, 2) * (s64)random_between(seed, 0, 100000);
	synth_write(machine, random_next(seed) % machine->nr_cpus, script_ns, type, fields, n, NULL,
		    0);
}

TEST(any_records_at_all_give_figures_that_add_up)
{
	static const struct synth_vcpu vcpu = { 1, 1, 0, TSYNC_ISA_SVM, { 0, 1ULL << 32, 32 } };

	for (u64 round = 0; round < 60; round++) {
		struct synth *host = script_machine("host", 2);
		struct synth *guest = script_guest("guest0", host, &vcpu);
		struct tsync_picture picture;
		struct tsync_account account;
		struct tsync_trace *trace;
		struct tsync_why why;
		u64 seed = round;

		for (int i = 0; i < 3000; i++) {
			if (i % 20 == 0)
				synth_entry(host, 0, script_ns, &vcpu);
			emit_nonsense(random_next(&seed) % 2 ? host : guest, &seed);
		}
		script_end(guest);
		script_end(host);
		trace = tsync_trace_open(paths, 2, TSYNC_DEFAULT_METHODS);
		ASSERT_NE(NULL, trace);
		count_up(&account, trace);
		EXPECT_TRUE(shares_add_up(&account));
		tsync_account_free(&account);
		explain(&why, trace, round % 2 ? TSYNC_WHY_MEMORY / 32 : 0);
		ASSERT_TRUE(why.ranking.stalls.n && causes_add_up(&why));
		WALK(trace, TSYNC_WALK_LOOSE,
		     tsync_picture_begin(&picture, trace, why.ranking.stalls.at->delay) ||
			     tsync_activity_walk(&picture.activity, timeline));
		EXPECT_EQ(0, tsync_picture_end(&picture));
		tsync_picture_free(&picture);
		tsync_why_free(&why);
		tsync_trace_close(trace);
	}
}

TEST_HARNESS_MAIN
