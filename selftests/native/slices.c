// SPDX-License-Identifier: GPL-2.0
/* Walking calm slices a CPU at a time must give the figures of a walk in strict order of time. */
#include "user/lib/analysis/account.h"
#include "user/lib/analysis/why.h"
#include "user/lib/clocks/open.h"
#include "user/lib/timeline/walk.h"
#include "support/fleet.h"
#include "support/random.h"
#include "support/script.h"

#include "kselftest_harness.h"

#define VCPUS 3 /* the first two are the guest's; the last is of a guest that is not recorded */
#define THREAD 50
#define PIDS 40

static const char *const paths[] = { "host.tsync", "guest0.tsync", "guest1.tsync" };

static void tell_causes(FILE *text, const struct tsync_blame *blame)
{
	tsync_for_each(cause, &blame->causes)
		fprintf(text, " %d/%u/%s:%lld", cause->kind, cause->id, cause->name, cause->ns);
	fputc('\n', text);
}

static void tell_exits(FILE *text, const struct tsync_exits_table *table)
{
	tsync_for_each_ptr(row, table)
		fprintf(text, "exits %u %u: %llu %lld\n", row->task ? row->task->pid : 0,
			row->reason, row->times.count, row->times.total_ns);
}

static void tell_machine(FILE *text, const struct tsync_machine_usage *machine)
{
	for (size_t i = 0; i < machine->machine->cpus.n; i++) {
		const struct tsync_cpu_usage *usage = &machine->cpus[i];
		const struct tsync_tally *tally = &usage->cpu->tally;

		for (size_t share = 0; share < TSYNC_NR_CPU_SHARES; share++)
			fprintf(text, "%lld ", usage->ns[share]);
		fprintf(text, "tally %llu %llu %llu power %lld %u\n", tally->shown, tally->outside,
			tally->left_out, usage->power.states[1].ns,
			tsync_power_mean_khz(&usage->power));
	}
	tsync_for_each_ptr(task, &machine->tasks)
		fprintf(text, "%u %s: %lld %lld\n", task->pid, task->comm, task->cpu_ns,
			task->stolen_ns);
}

static void tell_account(FILE *text, struct tsync_trace *trace, enum tsync_walk kind)
{
	struct tsync_timeline *timeline = tsync_timeline_open(trace, kind);
	struct tsync_account account;

	if (tsync_account_begin(&account, trace, TSYNC_MIN_NS, TSYNC_MAX_NS) ||
	    tsync_account_walk(&account, timeline) || tsync_account_end(&account))
		abort();
	fprintf(text, "verdict %d\n", tsync_timeline_verdict(timeline));
	tsync_for_each(machine, &account.machines)
		tell_machine(text, machine);
	tsync_for_each_ptr(vm, &account.vms) {
		tell_exits(text, &vm->exits.by_reason);
		tell_exits(text, &vm->exits.by_task);
		tsync_for_each_ptr(vcpu, &vm->vcpus) {
			for (size_t share = 0; share < TSYNC_NR_VCPU_SHARES; share++)
				fprintf(text, "%lld ", vcpu->ns[share]);
			tell_causes(text, &vcpu->preempted_by);
		}
	}
	tsync_account_free(&account);
	tsync_timeline_close(timeline);
}

/* Of a guest that runs outside its vCPU's runs, later events may amend the causes. */
static void tell_why(FILE *text, const struct tsync_machine *machine, enum tsync_walk kind,
		     const char *task, bool contained)
{
	const struct tsync_why_options options = { { task },	 machine, TSYNC_MIN_NS,
						   TSYNC_MAX_NS, 30,	  TSYNC_WHY_MEMORY };
	struct tsync_trace *trace = machine->trace;
	struct tsync_timeline *timeline = tsync_timeline_open(trace, kind);
	struct tsync_why why;

	if (tsync_why_begin(&why, trace, &options) || tsync_why_walk(&why, timeline) ||
	    tsync_why_end(&why) < 0)
		abort();
	for (size_t i = 0; i < TSYNC_DECADES; i++)
		fprintf(text, "%llu ", why.decades[i]);
	fprintf(text, "unpaired %llu\n", why.unpaired);
	tsync_for_each(stall, &why.ranking.stalls) {
		const struct tsync_victim *victim = &stall->delay->victim;

		if (machine->host && !contained)
			break;
		fprintf(text, "%u %s %d %lld %lld, %zu victims:", victim->pid, victim->comm,
			victim->kind, victim->start_ns, victim->total_ns, stall->victims.n);
		tell_causes(text, &stall->delay->blame);
	}
	tsync_why_free(&why);
	tsync_timeline_close(timeline);
}

static bool order_does_not_matter(struct tsync_trace *trace, bool contained)
{
	for (int loose = 0; loose < 2; loose++) {
		enum tsync_walk kind = loose ? TSYNC_WALK_LOOSE : TSYNC_WALK_MAIN;
		FILE *text = fopen(loose ? "loose" : "strict", "w");

		tell_account(text, trace, kind);
		tsync_for_each_ptr(machine, &trace->machines) {
			tell_why(text, machine, kind, NULL, contained);
			tell_why(text, machine, kind, "name1", contained);
		}
		fclose(text);
	}
	return script_run(
		"cmp -s strict loose || { diff strict loose | head | cut -c-400; false; }");
}

static bool agree(void *counts, struct tsync_cpu *cpu, size_t nr_events, s64 from_ns)
{
	return true;
}

static void count(void *counts, const struct tsync_event *event)
{
	((u64 *)counts)[event->ahead]++;
}

static void ignore(void *counts, const struct tsync_note *note)
{
}

static u64 percent_calm(struct tsync_trace *trace)
{
	struct tsync_timeline *timeline = tsync_timeline_open(trace, TSYNC_WALK_LOOSE);
	u64 counts[2] = { 0 };

	tsync_walk(timeline, (struct tsync_reader){ agree, count, ignore }, counts, &(bool){ 0 });
	tsync_timeline_close(timeline);
	return 100 * counts[1] / (counts[0] + counts[1]);
}

TEST(a_fleet_gives_the_same_figures_in_either_order)
{
	for (unsigned int seed = 1; seed <= 3; seed++) {
		struct fleet fleet = { 4 * seed * seed + 1, 2, 4 * seed, 200000, seed };
		struct tsync_trace *trace;

		fleet_generate(&fleet);
		trace = tsync_trace_open(paths, 3, TSYNC_DEFAULT_METHODS);
		EXPECT_GT(percent_calm(trace), 80);
		EXPECT_TRUE(order_does_not_matter(trace, true));
		tsync_trace_close(trace);
		free(fleet.truths);
	}
}

static struct synth_vcpu vcpu_of(u32 id)
{
	return (struct synth_vcpu){ THREAD + id,
				    id < 2 ? THREAD : THREAD + id,
				    id,
				    TSYNC_ISA_SVM,
				    { 0, 1ULL << 32, 32 } };
}

static void emit_name(struct synth *machine, unsigned int cpu, u64 *seed)
{
	u8 type = random_between(seed, TSYNC_EV_TASK, TSYNC_EV_RENAME);
	char name[] = { 'n', 'a', 'm', 'e', (char)random_between(seed, '1', '3'), 0 };

	synth_emit_text(machine, cpu, script_ns, type, name, random_between(seed, 1, PIDS), 1, 240);
}

static void emit_kvm(struct synth *host, unsigned int cpu, u64 *seed)
{
	const struct synth_vcpu vcpu = vcpu_of(random_between(seed, 0, VCPUS - 1));
	u64 choice = random_between(seed, 0, 9);

	if (choice < 5)
		synth_entry(host, cpu, script_ns, &vcpu);
	else if (choice < 8)
		synth_exit(host, cpu, script_ns, &vcpu, random_between(seed, 0x77, 0x79));
	else
		synth_emit(host, cpu, script_ns,
			   choice < 9 ? TSYNC_EV_KVM_WAKEUP : TSYNC_EV_KVM_USER, vcpu.pid,
			   random_between(seed, 0, 3000), 0);
}

/* Any task or vCPU turns up on any CPU, in whatever state. */
static void emit_anything(struct synth *machine, u64 *seed)
{
	unsigned int cpu = random_between(seed, 0, machine->nr_cpus - 1);
	u64 choice = random_between(seed, 0, 29999), pid = random_between(seed, 0, PIDS + 10);

	pid = pid > PIDS ? THREAD + pid % VCPUS : pid;
	script_ns += (s64)random_between(seed, 1, 400);
	if (choice < 1 && machine->nr_cpus < 10)
		script_lose(machine, cpu, 0.1);
	else if (choice < 100)
		emit_name(machine, cpu, seed);
	else if (choice < 300)
		synth_emit(machine, cpu, script_ns, TSYNC_EV_FREQUENCY, 1 + pid, pid % 2);
	else if (choice < 1500)
		synth_emit(machine, cpu, script_ns, TSYNC_EV_MIGRATE, pid, choice % 2, choice % 3);
	else if (choice < 8000)
		synth_emit(machine, cpu, script_ns, TSYNC_EV_SWITCH + choice % 3, pid);
	else if (choice < 13000)
		synth_emit(machine, cpu, script_ns, TSYNC_EV_WAKING, pid);
	else if (choice < 21000)
		synth_emit(machine, cpu, script_ns, TSYNC_EV_IRQ_ENTRY + choice % 7, pid % 2);
	else if (choice < 22000)
		synth_emit(machine, cpu, script_ns, TSYNC_EV_TIMER_EXIT);
	else if (choice < 23000)
		synth_emit(machine, cpu, script_ns, TSYNC_EV_IDLE_ENTRY, pid % 2);
	else if (!machine->is_guest)
		emit_kvm(machine, cpu, seed);
}

static void send_beacons(struct synth *host, struct synth *guest)
{
	for (u32 id = 0; id < 2; id++) {
		const struct synth_vcpu vcpu = vcpu_of(id);

		synth_entry(host, 0, ++script_ns, &vcpu);
		for (int i = 0; i < 4; i++, script_ns += 10000)
			synth_beacon(host, 0, guest, id, &vcpu, script_ns, 1000,
				     script_ns * 7919 >> 3);
	}
}

TEST(so_do_tasks_and_vcpus_that_roam_and_pids_that_are_used_again)
{
	for (u64 round = 1; round <= 8; round++) {
		struct synth *host = script_machine("host", round % 2 ? 5 : 300), *guest;
		struct tsync_trace *trace;
		u64 seed = round;

		guest = synth_open(paths[1], "guest", 2, NSEC_PER_SEC, true, 1000 + round);
		synth_start(guest, 0, script_ns, script_ns);
		synth_start(guest, 1, script_ns, script_ns);
		send_beacons(host, guest);
		for (int i = 0; i < 150000; i++) {
			/* A burst after a quiet time overflows a slice, which is put back. */
			script_ns += i / 10000 % 8 == 1 ? 20000 : 0;
			/* For a while the host is blind, and hides the guest between runs. */
			if (i == 30000 || i == 60000)
				script_emit(host, 1, TSYNC_EV_STATE, TSYNC_CPU_SETTINGS, 0,
					    i == 30000 ? TSYNC_GROUP_SCHED : 15, 0);
			emit_anything(random_next(&seed) % 3 ? host : guest, &seed);
		}
		send_beacons(host, guest);
		script_end(guest);
		script_end(host);
		trace = tsync_trace_open(paths, 2, TSYNC_DEFAULT_METHODS);
		ASSERT_NE(NULL, trace);
		EXPECT_GT(percent_calm(trace), 20);
		EXPECT_TRUE(order_does_not_matter(trace, false));
		tsync_trace_close(trace);
	}
}

/* No CPU has many events in a slice, so only the vCPU's lane is too short for it. */
TEST(a_vcpu_that_exits_on_every_cpu_in_turn_loses_no_time)
{
	const struct synth_vcpu vcpu = vcpu_of(0);
	struct synth *host = script_machine("host", 1000);

	for (unsigned int i = 0; i < 200000; i++) {
		unsigned int cpu = i / 4 % host->nr_cpus;

		script_switch(host, cpu, TSYNC_TASK_SLEEPING, vcpu.pid);
		synth_entry(host, cpu, script_ns += 100, &vcpu);
		synth_exit(host, cpu, script_ns += 100, &vcpu, 0x7c);
		script_switch(host, cpu, TSYNC_TASK_PREEMPTED, 0);
		script_ns += 99;
	}
	script_end(host);
	EXPECT_TRUE(script_holds("report host.tsync",
				 ".vms[0].vcpus[0] | [.guest_ns, .preempted_ns, "
				 "([.preempted_by[].ns] | add) | ms] == [20, 20, 20]"));
}

TEST_HARNESS_MAIN
