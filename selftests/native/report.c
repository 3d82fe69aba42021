// SPDX-License-Identifier: GPL-2.0
/* tsync report and tsync top, on scripted recordings. */
#include "support/script.h"

#include "kselftest_harness.h"

#define HOLDS(arguments, filter) EXPECT_TRUE(script_holds(arguments, filter))

enum {
	WORKER = 10,
	HOG,
	THREAD = 50
};

static struct synth_vcpu vcpu = { THREAD, THREAD, 0, TSYNC_ISA_SVM, { 0, 1ULL << 32, 32 } };

TEST(exits_have_the_names_of_their_architecture)
{
	static const struct {
		enum tsync_isa isa;
		u32 code;
		const char *name;
	} cases[] = {
		{ TSYNC_ISA_SVM, 0x400, "npf" },
		{ TSYNC_ISA_SVM, 0x4e, "PF_excp" },
		{ TSYNC_ISA_VMX, 49, "EPT_MISCONFIG" },
		{ TSYNC_ISA_VMX, 0x400, "0x400" },
		{ TSYNC_ISA_ARM64, 0x24, "DABT_LOW" },
		{ TSYNC_ISA_ARM64, TSYNC_ARM64_NOT_TRAP, "IRQ" },
		{ TSYNC_ISA_UNREADABLE, -1, "unknown" },
		{ 77, 1, "unknown" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct synth *host = script_machine("host", 1);

		vcpu.isa = cases[i].isa;
		synth_entry(host, 0, script_ns++, &vcpu);
		synth_exit(host, 0, script_ns++, &vcpu, cases[i].code);
		script_end(host);
		EXPECT_TRUE(script_run("tsync dump host.tsync | grep -qw 'kvm_exit.* reason=%s' && "
				       "tsync report host.tsync | grep -q 's  %s$'",
				       cases[i].name, cases[i].name));
	}
}

TEST(exits_are_timed_and_charged_to_the_guest_task)
{
	struct synth *host = script_machine("host", 1), *guest = script_guest("guest", host, &vcpu);

	script_name(guest, WORKER, "worker");
	script_switch(guest, 0, TSYNC_TASK_RUNNING, WORKER);
	for (s64 us = 1; us <= 1000; us++) {
		synth_exit(host, 0, script_ns += 1000, &vcpu, 0x7c);
		synth_entry(host, 0, script_ns += us * 1000, &vcpu);
	}
	script_ns += 1000;
	script_switch(guest, 0, TSYNC_TASK_SLEEPING, 0);
	script_end(guest);
	script_end(host);
	HOLDS("report host.tsync guest.tsync",
	      ".vms[0] | [.exits_by_reason[0].reason, .exits_by_task[0].task] == [\"msr\", \"worker\"] "
	      "and all(.exits_by_reason[0], .exits_by_task[0]; .count == 1000 and "
	      ".total_ns == 500500000 and .max_ns == 1e6 and (.median_ns / 5e5 - 1 | fabs) < 0.032 and "
	      "(.p99_ns / 99e4 - 1 | fabs) < 0.032)");
	HOLDS("report host.tsync guest.tsync",
	      ".machines[1].tasks[0] | .stolen_ns == 500500000 and (.cpu_ns | ms) == 1");
}

TEST(quantiles_hold_when_a_bucket_has_more_exits_than_16_bits_count)
{
	struct synth *host = script_machine("host", 1);

	script_switch(host, 0, TSYNC_TASK_RUNNING, THREAD);
	synth_entry(host, 0, script_ns, &vcpu);
	for (int i = 0; i < 140000; i++) {
		synth_exit(host, 0, script_ns += 100, &vcpu, 0x7c);
		synth_entry(host, 0, script_ns += i < 135000 ? 1000 : 50, &vcpu);
	}
	synth_exit(host, 0, script_ns += 100, &vcpu, 0x7c);
	synth_entry(host, 0, script_ns += 90000, &vcpu);
	script_end(host);
	HOLDS("report host.tsync", ".vms[0].exits_by_reason[0] | .max_ns == 90000 and "
				   "all(.median_ns, .p99_ns; (. / 1000 - 1 | fabs) < 0.032)");
}

/* Only its return shows that the sleep was none, long after the lanes were read. */
TEST(a_vcpu_woken_just_before_it_sleeps_has_all_its_wait_explained)
{
	struct synth *host = script_machine("host", 2);

	script_switch(host, 0, TSYNC_TASK_RUNNING, THREAD);
	synth_entry(host, 0, script_ns++, &vcpu);
	synth_exit(host, 0, script_ns++, &vcpu, 0x78);
	script_emit(host, 1, TSYNC_EV_WAKING, THREAD);
	script_switch(host, 0, TSYNC_TASK_SLEEPING, HOG);
	for (int i = 0; i < 20000; i++, script_ns += 999)
		script_switch(host, 1, TSYNC_TASK_PREEMPTED, 100 + i % 2);
	script_switch(host, 0, TSYNC_TASK_SLEEPING, THREAD);
	synth_entry(host, 0, script_ns++, &vcpu);
	script_end(host);
	HOLDS("report host.tsync", ".vms[0].vcpus[0] | (.preempted_ns | ms) == 20 and "
				   "(.preempted_by | map([.pid, .ns])) == [[11, .preempted_ns]]");
}

TEST(idle_states_and_frequency_are_timed_within_the_window)
{
	struct synth *board = script_machine("board", 2);

	script_emit(board, 0, TSYNC_EV_FREQUENCY, 600000, 1);
	script_emit(board, 1, TSYNC_EV_IDLE_ENTRY, 2);
	script_at(30);
	script_emit(board, 1, TSYNC_EV_IDLE_EXIT);
	script_at(75);
	script_emit(board, 0, TSYNC_EV_FREQUENCY, 1800000, 1);
	script_emit(board, 1, TSYNC_EV_IDLE_ENTRY, 2);
	script_at(100);
	script_end(board);
	HOLDS("report board.tsync",
	      ".machines[0].cpus[1] | [.idle_states[] | .state, .count, (.ns | ms)] == [2, 2, 55] and "
	      "[.frequency | .min_khz, .mean_khz, .max_khz | . / 1e3 | round] == [600, 900, 1800]");
	HOLDS("report --from +20ms --to +50ms board.tsync",
	      ".machines[0].cpus[1] | (.idle_states[0].ns | ms) == 10 and .frequency.max_khz == 6e5 "
	      "and (.idle_ns | ms) == 30");
	EXPECT_FALSE(script_run("tsync report --from +1 board.tsync 2>/dev/null"));
}

TEST(lost_time_is_unknown)
{
	struct synth *board = script_machine("board", 1);

	script_switch(board, 0, TSYNC_TASK_RUNNING, WORKER);
	script_at(10);
	script_timer(board, 0, 0, 0);
	script_lose(board, 0, 70);
	script_at(100);
	script_end(board);
	HOLDS("report board.tsync",
	      "[.machines[0] | .tasks[0].cpu_ns, .unknown_ns | ms] == [30, 70]");
}

/* The hog takes the CPU in the first second, and the vCPU has no record in the next three. */
static void starve_vcpu(void)
{
	struct synth *host = script_machine("host", 1);

	script_name(host, HOG, "hog");
	script_name(host, THREAD, "vcpu");
	synth_sweep(host, script_ns);
	script_switch(host, 0, TSYNC_TASK_RUNNING, THREAD);
	synth_entry(host, 0, script_ns, &vcpu);
	script_at(400);
	synth_exit(host, 0, script_ns, &vcpu, 0x60);
	script_switch(host, 0, TSYNC_TASK_PREEMPTED, HOG);
	for (int ms = 401; ms <= 4000; ms++) {
		script_at(ms);
		if (ms % 100 == 0)
			synth_sweep(host, script_ns);
		script_timer(host, 0, 0, 0);
	}
	script_end(host);
}

TEST(top_keeps_names_and_states_from_one_interval_to_the_next)
{
	starve_vcpu();
	EXPECT_TRUE(script_run(
		"test \"$(tsync top --json host.tsync | jq -r '.vms[0].vcpus[0] | .preempted_by[0].task, "
		"(.guest_ns, .preempted_ns | . / 1e6 | round)' | xargs)\" = "
		"'hog 400 600 hog 0 1000 hog 0 1000 hog 0 1000'"));
	EXPECT_TRUE(script_run(
		"test $(tsync top -d 0.5 --updates 3 host.tsync | grep -c ^Machine) = 3"));
	EXPECT_TRUE(
		script_run("tsync top -d 9 host.tsync 2>&1 | grep -q 'before a whole interval'"));
	EXPECT_TRUE(script_run("tsync top -d 0 2>/dev/null; test $? = 2"));
}

#define TMUX "tmux -S socket -f /dev/null "
#define ON_SCREEN(text)                                                     \
	"timeout 20 sh -c 'until " TMUX "capture-pane -p | grep -q \"" text \
	"\"; do sleep 0.05; done'"

TEST(top_draws_scrolls_and_quits_in_a_terminal)
{
	starve_vcpu();
	ASSERT_TRUE(script_run(
		TMUX "new -d -x 80 -y 8 'tsync top host.tsync; echo status $?; sleep 60'"));
	EXPECT_TRUE(script_run(ON_SCREEN("100.0 .* hog")));
	EXPECT_TRUE(script_run(TMUX "send NPage NPage && " ON_SCREEN("host task hog")));
	EXPECT_TRUE(script_run(TMUX "send q && " ON_SCREEN("status 0")));
	script_run(TMUX "kill-server");
}

TEST_HARNESS_MAIN
