// SPDX-License-Identifier: GPL-2.0
/* Each stated limit: a recording at it is read, and one past it is refused, within set bounds. */
#include "user/lib/recording/sample.h"
#include "support/script.h"

#include "kselftest_harness.h"

/* CPU seconds and KiB of address space, far beyond what any of these should take. */
#define CAPPED "ulimit -t 20 && ulimit -v 2000000 && "

static bool is_read(const char *files)
{
	return script_run(CAPPED "for command in check why report; do "
				 "tsync $command %s >/dev/null || exit; done",
			  files);
}

static bool is_refused(const char *files, const char *limit)
{
	return script_run(CAPPED "for command in check why report; do "
				 "tsync $command %s >out 2>said; test $? = 1 -a ! -s out && "
				 "grep -q 'tsync: over the limit of.* %s' said || exit; done",
			  files, limit);
}

/* One machine that has @count of what @add adds. */
static void record_many(void (*add)(struct synth *machine, u32 number), u32 count)
{
	struct synth *machine = script_machine("many", 1);

	for (u32 number = 1; number <= count; number++)
		add(machine, number);
	script_end(machine);
}

static void add_task(struct synth *machine, u32 number)
{
	script_emit(machine, 0, TSYNC_EV_WAKING, number);
}

TEST(tasks)
{
	/* The idle task is one. */
	record_many(add_task, TSYNC_MAX_TASKS - 1);
	EXPECT_TRUE(is_read("many.tsync"));
	record_many(add_task, TSYNC_MAX_TASKS);
	EXPECT_TRUE(is_refused("many.tsync", "4194304 tasks"));
}

static void add_vcpu(struct synth *machine, u32 number)
{
	struct synth_vcpu vcpu = { number, number, 0, TSYNC_ISA_SVM, { 0, 1ULL << 32, 32 } };

	synth_entry(machine, 0, script_ns++, &vcpu);
	synth_exit(machine, 0, script_ns++, &vcpu, 0x7c);
}

TEST(vcpus)
{
	record_many(add_vcpu, TSYNC_MAX_VCPUS);
	EXPECT_TRUE(is_read("many.tsync"));
	record_many(add_vcpu, TSYNC_MAX_VCPUS + 1);
	EXPECT_TRUE(is_refused("many.tsync", "65536 vCPUs"));
}

static void add_interrupt(struct synth *machine, u32 number)
{
	synth_emit_text(machine, 0, script_ns++, TSYNC_EV_IRQ_NAME, "eth", number);
}

TEST(interrupts)
{
	record_many(add_interrupt, TSYNC_MAX_IRQS);
	EXPECT_TRUE(is_read("many.tsync"));
	record_many(add_interrupt, TSYNC_MAX_IRQS + 1);
	EXPECT_TRUE(is_refused("many.tsync", "1048576 interrupts"));
}

/* Every vCPU waits for all that follow it, and every break ends the waits of all. */
TEST(many_breaks_after_the_longest_queue_of_vcpus)
{
	struct synth *machine = script_machine("breaks", 1);

	for (u32 number = 1; number <= TSYNC_MAX_VCPUS; number++) {
		add_vcpu(machine, number);
		script_switch(machine, 0, TSYNC_TASK_PREEMPTED, number + 1);
	}
	for (int i = 0; i < 500000; i++)
		script_emit(machine, 0, TSYNC_EV_STATE, i % 2 ? TSYNC_CPU_START : TSYNC_CPU_STOP, 1,
			    TSYNC_GROUP_SCHED | TSYNC_GROUP_KVM, 0);
	script_end(machine);
	EXPECT_TRUE(is_read("breaks.tsync"));
	EXPECT_TRUE(script_run(CAPPED "tsync export --format perfetto -o out breaks.tsync >said"));
}

/* Every break makes the frequency of each CPU unknown. */
TEST(many_breaks_among_the_most_cpus)
{
	struct synth *machine = script_machine("breaks", TSYNC_MAX_CPUS);

	for (int i = 0; i < 2000000; i++) {
		if (i % 2)
			script_emit(machine, 0, TSYNC_EV_FREQUENCY, 1000000, 1);
		else
			script_emit(machine, 0, TSYNC_EV_STATE, TSYNC_CPU_SETTINGS, 1,
				    TSYNC_GROUP_SCHED, 0);
	}
	script_end(machine);
	EXPECT_TRUE(script_run("ulimit -t 5 && tsync report breaks.tsync >out"));
}

/* Writes PREFIX0.tsync and so on. */
static void record_machines(const char *prefix, unsigned int count, unsigned int cpus)
{
	char name[32];

	for (unsigned int i = 0; i < count; i++) {
		struct synth *machine;

		snprintf(name, sizeof(name), "%s%u", prefix, i);
		machine = script_machine(name, cpus);
		script_at(1);
		script_end(machine);
	}
}

TEST(cpus_of_one_machine_and_in_all)
{
	record_machines("big", TSYNC_MAX_ALL_CPUS / TSYNC_MAX_CPUS, TSYNC_MAX_CPUS);
	EXPECT_TRUE(is_read("--sync wall big?.tsync 2>/dev/null"));
	record_machines("one-more", 1, 1);
	EXPECT_TRUE(is_refused("--sync wall big?.tsync one-more0.tsync", "32768 in all"));
	record_machines("too-big", 1, TSYNC_MAX_CPUS + 1);
	EXPECT_TRUE(is_refused("too-big0.tsync", "8192 CPUs"));
}

TEST(machines)
{
	record_machines("board", TSYNC_MAX_MACHINES, 1);
	EXPECT_TRUE(is_read("--sync wall board*.tsync 2>/dev/null"));
	record_machines("board-more", 1, 1);
	EXPECT_TRUE(is_refused("--sync wall board*.tsync", "1024 machines"));
}

/* The module refuses to write these: see vm/settings.sh. A forger's are read as far as is safe. */
TEST(stacks_and_text_as_long_as_a_block)
{
	struct synth *machine = script_machine("forged", 1);
	char text[TSYNC_BLOCK_SIZE - 256] = "";

	memset(text, 3, sizeof(text) - 1);
	synth_emit_text(machine, 0, script_ns++, TSYNC_EV_SAMPLE, text, 1, TSYNC_MODE_USER, 4096);
	synth_emit_text(machine, 0, script_ns++, TSYNC_EV_MARK, text, 1);
	script_end(machine);
	EXPECT_TRUE(script_run("test \"$(tsync dump --json forged.tsync | "
			       "jq '.callers // .text // empty | length' | xargs)\" = '%d %zu'",
			       TSYNC_MAX_FRAMES - 1, strlen(text)));
	EXPECT_TRUE(script_run("tsync export --format perfetto -o out forged.tsync >said && "
			       "tsync export --format trace.dat -o out.dat forged.tsync >said"));
}

TEST_HARNESS_MAIN
