// SPDX-License-Identifier: GPL-2.0
/* Delays whose every millisecond is scripted, and what tsync why makes of them. */
#include "support/script.h"

#include "kselftest_harness.h"

#define HOLDS(arguments, filter) EXPECT_TRUE(script_holds("why " arguments, filter))
#define WORST(arguments, parts) HOLDS(arguments, ".delays[0] | parts == " parts)
#define BOTH "host.tsync guest.tsync"

enum {
	LOOP = 10,
	HOG,
	OTHER,
	THREAD = 50
};

enum {
	VMX_INTERRUPT = 1,
	VMX_HLT = 12,
	VMX_IO = 30,
	VMX_EPT_VIOLATION = 48
};

static const struct synth_vcpu vcpu = { THREAD, THREAD, 0, TSYNC_ISA_VMX, { 0, 1ULL << 48, 48 } };
static struct synth *board, *host, *guest;

/* "loop" has run, and sleeps from 1 ms. */
static void add_tasks(struct synth *machine)
{
	script_name(machine, LOOP, "loop");
	script_name(machine, HOG, "hog");
	script_name(machine, OTHER, "other");
	script_switch(machine, 0, TSYNC_TASK_RUNNING, LOOP);
	script_at(1);
	script_switch(machine, 0, TSYNC_TASK_SLEEPING, 0);
}

static void start_board(void)
{
	board = script_machine("board", 2);
	add_tasks(board);
}

static void start_guest(void)
{
	host = script_machine("host", 1);
	script_name(host, HOG, "hosthog");
	guest = script_guest("guest", host, &vcpu);
	add_tasks(guest);
}

static void end_guest(void)
{
	script_ns += 10000;
	script_beacons(guest, host, &vcpu);
	script_end(guest);
	script_end(host);
}

static void leave(double ms, u32 reason)
{
	script_at(ms);
	synth_exit(host, 0, script_ns++, &vcpu, reason);
}

static void enter(double ms)
{
	script_at(ms);
	synth_entry(host, 0, script_ns, &vcpu);
	script_ns += 10000;
}

static void run_loop(struct synth *machine, double late_ms)
{
	script_timer(machine, 0, late_ms, LOOP);
	script_switch(machine, 0, TSYNC_TASK_RUNNING, LOOP);
}

static void interrupt(struct synth *machine, double until_ms)
{
	synth_emit_text(machine, 0, script_ns++, TSYNC_EV_IRQ_NAME, "eth0", 9);
	script_emit(machine, 0, TSYNC_EV_IRQ_ENTRY, 9);
	script_at(until_ms);
	script_emit(machine, 0, TSYNC_EV_IRQ_EXIT, 9);
}

TEST(a_delay_starts_at_the_deadline)
{
	start_board();
	script_at(5);
	interrupt(board, 40);
	run_loop(board, 30);
	script_end(board);
	WORST("board.tsync", "[\"host_irq eth0 (irq 9) 30\"]");
	HOLDS("board.tsync", ".delays[0] | .task == \"loop\" and .kind == \"timer\" and "
			     "(.start | ms) == 1010");
}

TEST(slack_a_past_deadline_and_a_timer_that_wakes_nobody_are_not_lateness)
{
	start_board();
	script_at(100);
	run_loop(board, -50);
	script_at(200);
	script_switch(board, 0, TSYNC_TASK_SLEEPING, 0);
	script_at(202);
	run_loop(board, 150);
	script_at(400);
	script_timer(board, 1, 300, 0);
	script_end(board);
	HOLDS("board.tsync", "[.delays[].total_ns | ms] == [2, 0]");
}

TEST(a_waking_in_an_interrupt_within_a_timer_is_not_the_timers)
{
	start_board();
	script_at(100);
	script_emit(board, 0, TSYNC_EV_SOFTIRQ_ENTRY, 8);
	script_emit(board, 0, TSYNC_EV_TIMER_ENTRY, tsync_zigzag(90 * NSEC_PER_MSEC));
	script_emit(board, 0, TSYNC_EV_IRQ_ENTRY, 9);
	script_emit(board, 0, TSYNC_EV_WAKING, LOOP);
	script_emit(board, 0, TSYNC_EV_IRQ_EXIT, 9);
	script_emit(board, 0, TSYNC_EV_TIMER_EXIT);
	script_at(103);
	script_emit(board, 0, TSYNC_EV_SOFTIRQ_EXIT, 8);
	script_switch(board, 0, TSYNC_TASK_RUNNING, LOOP);
	script_end(board);
	WORST("board.tsync", "[\"host_irq softirq HRTIMER 3\"]");
}

TEST(a_wait_follows_its_task_from_queue_to_queue)
{
	start_board();
	script_switch(board, 0, TSYNC_TASK_RUNNING, HOG);
	script_switch(board, 1, TSYNC_TASK_RUNNING, OTHER);
	script_at(10);
	script_emit(board, 1, TSYNC_EV_WAKING, LOOP);
	script_at(40);
	script_emit(board, 1, TSYNC_EV_MIGRATE, LOOP, 0, 1);
	script_at(50);
	script_switch(board, 1, TSYNC_TASK_SLEEPING, LOOP);
	script_end(board);
	WORST("board.tsync", "[\"host_task hog 30\", \"host_task other 10\"]");
}

TEST(a_waking_can_come_just_before_the_sleep_that_it_ends)
{
	start_board();
	script_switch(board, 0, TSYNC_TASK_RUNNING, LOOP);
	script_at(10);
	script_emit(board, 1, TSYNC_EV_WAKING, LOOP);
	script_switch(board, 0, TSYNC_TASK_SLEEPING, HOG);
	script_at(30);
	script_switch(board, 0, TSYNC_TASK_SLEEPING, LOOP);
	script_end(board);
	WORST("board.tsync", "[\"host_task hog 20\"]");
}

/* The hog keeps the CPU for 100 ms, with an interrupt of @irq_ms in each. */
static void tick_under_hog(double irq_ms)
{
	start_board();
	script_switch(board, 0, TSYNC_TASK_RUNNING, HOG);
	script_at(10);
	script_emit(board, 0, TSYNC_EV_WAKING, LOOP);
	for (int ms = 11; ms <= 110; ms++) {
		script_at(ms - irq_ms);
		interrupt(board, ms);
	}
	script_switch(board, 0, TSYNC_TASK_SLEEPING, LOOP);
	script_end(board);
}

TEST(a_hog_answers_for_its_ticks_but_not_for_a_storm)
{
	tick_under_hog(0.2);
	HOLDS("board.tsync", ".delays[0] | parts == [\"host_task hog 100\"] and "
			     "(.causes[0].overhead_ns | ms) == 20");
	tick_under_hog(0.7);
	WORST("board.tsync", "[\"host_irq eth0 (irq 9) 70\", \"host_task hog 30\"]");
}

TEST(a_stall_with_many_victims_is_one_entry)
{
	start_board();
	script_switch(board, 0, TSYNC_TASK_RUNNING, OTHER);
	script_emit(board, 0, TSYNC_EV_WAKING, LOOP);
	script_at(6);
	script_switch(board, 0, TSYNC_TASK_SLEEPING, LOOP);
	script_switch(board, 0, TSYNC_TASK_SLEEPING, HOG);
	for (u32 pid = 100; pid < 300; pid++)
		script_emit(board, 0, TSYNC_EV_WAKING, pid);
	script_at(96);
	for (u32 pid = 100; pid < 300; pid++)
		script_switch(board, 0, TSYNC_TASK_SLEEPING, pid);
	script_end(board);
	HOLDS("board.tsync", "[.delays[] | parts[0], (.victims | length)] == "
			     "[\"host_task hog 90\", 200, \"host_task other 5\", 1]");
	WORST("--task ' LOOP ' board.tsync", "[\"host_task other 5\"]");
	WORST("--task 10 --machine BOARD board.tsync", "[\"host_task other 5\"]");
	WORST("--to +5ms board.tsync", "[\"host_task other 5\"]");
	HOLDS("board.tsync", "[.histogram[].count] == [0, 0, 0, 0, 1, 200, 0, 0]");
}

TEST(no_wait_is_paired_across_a_loss_on_any_cpu)
{
	for (unsigned int cpu = 0; cpu < 2; cpu++) {
		start_board();
		script_switch(board, 0, TSYNC_TASK_RUNNING, HOG);
		script_emit(board, 0, TSYNC_EV_WAKING, LOOP);
		script_at(8);
		script_timer(board, cpu, 0, 0);
		script_lose(board, cpu, 500);
		script_switch(board, 0, TSYNC_TASK_SLEEPING, LOOP);
		script_end(board);
		HOLDS("board.tsync", ".unmeasured == 1 and [.delays[0] | parts[0], .unfinished] == "
				     "[\"host_task hog 7\", true]");
	}
}

TEST(time_taken_from_a_running_guest_task_is_split_by_cause)
{
	start_guest();
	script_switch(guest, 0, TSYNC_TASK_RUNNING, LOOP);
	leave(10, VMX_IO);
	script_at(60);
	script_emit(host, 0, TSYNC_EV_KVM_USER, THREAD, 2, 0);
	script_at(100);
	interrupt(host, 130);
	script_switch(host, 0, TSYNC_TASK_PREEMPTED, HOG);
	script_at(150);
	script_switch(host, 0, TSYNC_TASK_SLEEPING, 0);
	script_at(160);
	script_switch(host, 0, TSYNC_TASK_RUNNING, THREAD);
	enter(160.001);
	end_guest();
	WORST(BOTH, "[\"exit IO_INSTRUCTION 50\", \"vmm io 40\", \"host_irq eth0 (irq 9) 30\", "
		    "\"host_task hosthog 20\", \"host_idle CPU 0 10\"]");
	HOLDS(BOTH, ".delays[0] | .task == \"loop\" and .kind == \"stolen\"");
	HOLDS("host.tsync", ".delays[0] | .task == \"vcpu\" and (.total_ns | ms) == 150");
}

TEST(a_late_exit_record_names_the_whole_exit)
{
	start_guest();
	script_switch(guest, 0, TSYNC_TASK_RUNNING, LOOP);
	script_at(10);
	script_timer(host, 0, 0, 0);
	leave(20, VMX_EPT_VIOLATION);
	script_switch(host, 0, TSYNC_TASK_BLOCKED, 0);
	script_at(50);
	script_emit(host, 0, TSYNC_EV_WAKING, THREAD);
	script_switch(host, 0, TSYNC_TASK_RUNNING, THREAD);
	enter(50.001);
	end_guest();
	WORST(BOTH, "[\"exit EPT_VIOLATION 40\"]");
}

/* The VMM calls the vCPU out at 10 ms. It sleeps until 100 ms, of which @halted_ms in a halt. */
static void kick(enum tsync_task_state state, s64 halted_ms)
{
	start_guest();
	leave(10, VMX_INTERRUPT);
	script_emit(host, 0, TSYNC_EV_KVM_USER, THREAD, 2, 4);
	script_at(10.1);
	script_switch(host, 0, state, 0);
	script_at(100);
	script_emit(host, 0, TSYNC_EV_WAKING, THREAD);
	script_switch(host, 0, TSYNC_TASK_RUNNING, THREAD);
	if (halted_ms)
		script_emit(host, 0, TSYNC_EV_KVM_WAKEUP, THREAD, halted_ms * NSEC_PER_MSEC, 1);
	enter(100.001);
	run_loop(guest, 70);
	end_guest();
}

TEST(stopped_paused_and_halted_are_told_apart)
{
	kick(TSYNC_TASK_STOPPED, 0);
	WORST(BOTH, "[\"stopped VMM stopped 70\"]");
	kick(TSYNC_TASK_SLEEPING, 0);
	WORST(BOTH, "[\"stopped VM paused 70\"]");
	kick(TSYNC_TASK_SLEEPING, 50);
	WORST(BOTH, "[\"halt  50\", \"stopped VM paused 20\"]");
}

/* The vCPU is halted when the hog starts, and the guest sees no wait at all. */
static void halt_under_hog(bool lose)
{
	start_guest();
	leave(10, VMX_HLT);
	script_switch(host, 0, TSYNC_TASK_SLEEPING, HOG);
	script_at(23);
	script_timer(host, 0, 3, THREAD);
	script_at(30);
	script_timer(host, 0, 0, 0);
	if (lose)
		script_lose(host, 0, 60);
	script_at(100);
	script_switch(host, 0, TSYNC_TASK_SLEEPING, THREAD);
	script_emit(host, 0, TSYNC_EV_KVM_WAKEUP, THREAD, 90 * NSEC_PER_MSEC, 1);
	enter(100.001);
	run_loop(guest, 80);
	end_guest();
}

TEST(what_is_not_recorded_is_unknown)
{
	halt_under_hog(false);
	WORST(BOTH, "[\"host_task hosthog 77\", \"halt  3\"]");
	WORST("guest.tsync", "[\"unknown  80\"]");
	halt_under_hog(true);
	WORST(BOTH, "[\"unknown  70\", \"host_task hosthog 7\", \"halt  3\"]");
}

TEST(a_cause_within_the_clocks_error_is_uncertain)
{
	halt_under_hog(false);
	HOLDS(BOTH, ".delays[0] | .error_ns == 0 and all(.causes[]; .uncertain | not)");
	HOLDS("--sync bracket " BOTH,
	      ".delays[0] | .error_ns > 0 and [.causes[0, -1].uncertain] == [false, true]");
}

TEST(a_guests_own_interrupt_and_task_are_named)
{
	start_guest();
	script_switch(guest, 0, TSYNC_TASK_RUNNING, HOG);
	script_at(10);
	script_emit(guest, 0, TSYNC_EV_WAKING, LOOP);
	script_at(30);
	interrupt(guest, 60);
	script_switch(guest, 0, TSYNC_TASK_SLEEPING, LOOP);
	end_guest();
	WORST(BOTH, "[\"guest_irq eth0 (irq 9) 30\", \"guest_task hog 20\"]");
	/* So long a silence may just as well be the host's doing. */
	WORST("guest.tsync", "[\"unknown  50\"]");
}

TEST(spinning_on_a_preempted_vcpus_lock_is_part_of_its_stall)
{
	struct synth_vcpu second = vcpu;

	second.pid++;
	second.id++;
	host = script_machine("host", 2);
	guest = synth_open("guest.tsync", "guest", 2, NSEC_PER_SEC, true, 99);
	script_name(host, HOG, "hosthog");
	for (unsigned int cpu = 0; cpu < 2; cpu++) {
		script_switch(host, cpu, TSYNC_TASK_RUNNING, THREAD + cpu);
		synth_entry(host, cpu, script_ns++, cpu ? &second : &vcpu);
		synth_start(guest, cpu, script_ns, script_ns);
		for (int i = 0; i < 4; i++, script_ns += 10000)
			synth_beacon(host, cpu, guest, cpu, cpu ? &second : &vcpu, script_ns, 1000,
				     script_ns * 7919);
		script_switch(guest, cpu, TSYNC_TASK_RUNNING, LOOP + cpu);
	}
	leave(10, VMX_INTERRUPT);
	script_switch(host, 0, TSYNC_TASK_PREEMPTED, HOG);
	script_emit(guest, 1, TSYNC_EV_IRQ_ENTRY, 9);
	script_at(110);
	script_switch(host, 0, TSYNC_TASK_SLEEPING, THREAD);
	enter(110.001);
	script_at(111);
	script_emit(guest, 1, TSYNC_EV_IRQ_EXIT, 9);
	end_guest();
	HOLDS(BOTH, "[.delays[] | select(.total_ns > 1e6) | parts[0], (.victims | length)] == "
		    "[\"host_task hosthog 100\", 3]");
}

TEST(a_nested_guest_is_followed_down_to_the_hardware)
{
	struct synth *inner;

	start_guest();
	inner = script_guest("inner", guest, &vcpu);
	script_name(inner, LOOP, "deep");
	script_switch(inner, 0, TSYNC_TASK_RUNNING, OTHER);
	script_emit(inner, 0, TSYNC_EV_WAKING, LOOP);
	leave(11, VMX_INTERRUPT);
	script_switch(host, 0, TSYNC_TASK_PREEMPTED, HOG);
	script_at(111);
	script_switch(host, 0, TSYNC_TASK_SLEEPING, THREAD);
	enter(111.001);
	script_switch(inner, 0, TSYNC_TASK_SLEEPING, LOOP);
	script_end(inner);
	end_guest();
	HOLDS(BOTH " inner.tsync", ".delays[0] | .task == \"deep\" and "
				   "parts == [\"host_task hosthog 100\", \"guest_task <...> 10\"]");
	EXPECT_TRUE(script_holds("report " BOTH " inner.tsync",
				 "[.machines[].stolen_ns | ms] == [0, 100, 100]"));
}

TEST(names_stay_text_in_a_terminal_json_and_svg)
{
	start_board();
	script_name(board, HOG, "\033[2J<a&\"\xff");
	script_name(board, LOOP, "</svg>\n%s");
	script_switch(board, 0, TSYNC_TASK_RUNNING, HOG);
	script_emit(board, 0, TSYNC_EV_WAKING, LOOP);
	script_at(50);
	script_switch(board, 0, TSYNC_TASK_SLEEPING, LOOP);
	script_end(board);
	HOLDS("board.tsync", ".delays[0].task == \"</svg>\\n%s\"");
	EXPECT_TRUE(
		script_run("tsync why --svg x.svg board.tsync >x && tsync report board.tsync >>x"));
	EXPECT_TRUE(script_run("test $(LC_ALL=C cat x x.svg | tr -d '\\n -~' | wc -c) = 0"));
	EXPECT_TRUE(
		script_run("xmllint --xpath 'string(/)' x.svg | grep -qF '\\x1b[2J<a&\"\\xff'"));
}

TEST(the_picture_has_a_lane_for_each_layer)
{
	halt_under_hog(false);
	ASSERT_TRUE(script_run("tsync why --svg x.svg " BOTH " >/dev/null"));
	EXPECT_TRUE(script_run(
		"test \"$(xmllint --xpath 'string(/)' x.svg | grep '^[a-z]*: ' | xargs)\" = "
		"'host: CPU 0 guest: vCPU 0 guest: CPU 0 guest: loop'"));
}

TEST(wrong_usage_is_refused_with_its_reason)
{
	static const struct {
		const char *arguments, *message;
		int status;
	} cases[] = {
		{ "--task nobody", "no task", 1 },
		{ "--machine moon", "no machine", 2 },
		{ "--delay 99", "no delay number 99", 1 },
		{ "--svg missing/x.svg", "cannot write", 1 },
		{ "--svg guest.tsync", "overwrite a recording", 2 },
		{ "-n 0", "from 1 to", 2 },
		{ "-n 1001", "from 1 to", 2 },
	};

	halt_under_hog(false);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		EXPECT_TRUE(script_run(
			"tsync why %s host.tsync >x 2>&1; test $? = %d && grep -q '%s' x",
			cases[i].arguments, cases[i].status, cases[i].message));
}

TEST(a_pid_that_is_used_again_is_another_task_from_the_very_next_event)
{
	struct synth *host = script_machine("host", 1);

	script_name(host, 7, "old");
	/* Enough that the walk has looked ahead, and found the old one. */
	for (int i = 0; i < 2000; i++)
		script_switch(host, 0, TSYNC_TASK_SLEEPING, i % 2 ? 8 : 7);
	synth_emit_text(host, 0, script_ns++, TSYNC_EV_NEW_TASK, "new", 7, 7, 240);
	script_emit(host, 0, TSYNC_EV_WAKING, 7);
	script_at(10);
	script_switch(host, 0, TSYNC_TASK_SLEEPING, 7);
	script_end(host);
	EXPECT_TRUE(script_holds("why host.tsync",
				 ".delays[0] | [.task, (.total_ns | ms)] == [\"new\", 10]"));
}

static void plug(enum tsync_cpu_state cause, u32 pid)
{
	script_emit(board, 1, TSYNC_EV_STATE, cause, pid, TSYNC_GROUP_SCHED, 0);
}

TEST(a_task_that_may_have_run_unrecorded_in_a_hotplug_was_not_late)
{
	start_board();
	script_name(board, THREAD, "migration/1");
	script_switch(board, 0, TSYNC_TASK_RUNNING, HOG);
	script_emit(board, 0, TSYNC_EV_WAKING, LOOP);
	plug(TSYNC_CPU_OFFLINE, 0);
	script_emit(board, 0, TSYNC_EV_WAKING, THREAD);
	script_emit(board, 0, TSYNC_EV_WAKING, OTHER);
	script_at(21);
	script_switch(board, 0, TSYNC_TASK_SLEEPING, LOOP);
	script_at(100);
	plug(TSYNC_CPU_ONLINE, 0);
	script_at(200);
	script_emit(board, 0, TSYNC_EV_WAKING, THREAD);
	script_at(203);
	script_switch(board, 1, TSYNC_TASK_RUNNING, THREAD);
	script_end(board);
	HOLDS("board.tsync", "[.delays[] | .task, (.total_ns | ms)][:4] == "
			     "[\"loop\", 20, \"migration/1\", 3]");
}

TEST(a_long_run_shows_progress_on_a_terminal_and_nowhere_else)
{
	struct synth *host = script_machine("host", 1);

	for (int i = 0; i < 2000000; i++)
		script_switch(host, 0, TSYNC_TASK_PREEMPTED, 7 + i % 2);
	script_end(host);
	EXPECT_TRUE(script_run(
		"for command in why report; do "
		"script -qec \"tsync $command host.tsync >out\" /dev/null >said && "
		"grep -q 'tsync: [a-z]*, [0-9]*%%' said && ! grep -q tsync: out && "
		"tsync $command host.tsync >out 2>said && test ! -s said || exit; done"));
}

TEST_HARNESS_MAIN
