// SPDX-License-Identifier: GPL-2.0
/* Guest times against exact arithmetic, in what the emulator cannot do: scaling, VMX, many vCPUs. */
#include "user/lib/clocks/open.h"
#include "user/lib/clocks/stages.h"
#include "support/random.h"
#include "support/script.h"
#include "support/world.h"

#include "kselftest_harness.h"

#define BRACKET (1U << TSYNC_BRACKET)
#define WALL (1U << TSYNC_WALL)

static struct outcome end(struct world *world, unsigned int methods)
{
	if (world->host)
		world_end(world);
	world->host = NULL;
	return world_judge(methods, world->guest_path, world->host_path);
}

static bool said(const char *text)
{
	return strstr(tsync_error(), text);
}

FIXTURE(scaled){};

FIXTURE_VARIANT(scaled)
{
	double scale;
	unsigned int fraction_bits;
};

/* clang-format off */
FIXTURE_VARIANT_ADD(scaled, svm_slower) { 0.8, 32 };
FIXTURE_VARIANT_ADD(scaled, svm_faster) { 1.25, 32 };
FIXTURE_VARIANT_ADD(scaled, svm_same) { 1, 32 };
FIXTURE_VARIANT_ADD(scaled, vmx_slower) { 0.8, 48 };
FIXTURE_VARIANT_ADD(scaled, vmx_faster) { 1.25, 48 };
FIXTURE_VARIANT_ADD(scaled, vmx_same) { 1, 48 };
/* clang-format on */

FIXTURE_SETUP(scaled)
{
}

FIXTURE_TEARDOWN(scaled)
{
}

TEST_F(scaled, guest_times_are_true_as_the_counter_passes_2_to_the_63)
{
	struct world world = { .nr_vcpus = 2,
			       .scale = variant->scale,
			       .fraction_bits = variant->fraction_bits,
			       .first_counter = (1ULL << 63) - WORLD_HZ };
	struct outcome outcome;

	world_start(&world);
	world_live(&world, 3 * NSEC_PER_SEC);
	outcome = end(&world, 0);
	EXPECT_TRUE(outcome.trusted);
	EXPECT_EQ(world.marks, outcome.marks);
	EXPECT_EQ(0, outcome.beyond_bound);
	EXPECT_EQ(variant->scale == 1 ? 0 : 2, outcome.bound_ns);

	outcome = end(&world, BRACKET);
	EXPECT_TRUE(outcome.trusted);
	EXPECT_EQ(world.marks, outcome.marks);
	EXPECT_EQ(0, outcome.beyond_bound);
	EXPECT_GT(600, outcome.bound_ns);
}

TEST(steps_of_any_size_and_sign_are_followed_or_owned_up_to)
{
	u64 seed = 1, ambiguous = 0;

	for (u64 round = 0; round < 60; round++) {
		struct world world = { .nr_vcpus = 2, .seed = round };
		s64 step_ns = (1LL << random_between(&seed, 13, 32)) * (round % 3 ? -1 : 1);
		struct outcome outcome;

		world_start(&world);
		world_live(&world, random_between(&seed, 300, 600) * NSEC_PER_MSEC);
		world_run(&world, 1, 3, round % 2 ? 1000 : 3 * NSEC_PER_MSEC);
		world.vcpus[1].mapping.offset += WORLD_CYCLES(step_ns);
		/* A CPU that sleeps through a step back shows no sign of it. */
		if (round % 4 == 1 && llabs(step_ns) < NSEC_PER_SEC)
			world_run(&world, 1, 0, llabs(step_ns));
		world_run(&world, 1, 3, 1000);
		world_live(&world, 600 * NSEC_PER_MSEC);

		outcome = end(&world, 0);
		ASSERT_TRUE(outcome.trusted) TH_LOG("round %llu: %s", round, tsync_error());
		ASSERT_EQ(world.marks, outcome.marks) TH_LOG("round %llu", round);
		ASSERT_EQ(0, outcome.beyond_bound) TH_LOG("round %llu", round);
		ASSERT_GE(1, outcome.worst_ns);
		ASSERT_EQ(1, outcome.steps);
		/* Converted at the host's rate, which is known to a few parts in a billion. */
		ASSERT_GE(2 + llabs(step_ns) / 100000000, llabs(outcome.step_ns - step_ns));
		ambiguous += outcome.ambiguous;

		outcome = end(&world, BRACKET);
		ASSERT_EQ(0, outcome.beyond_bound) TH_LOG("round %llu, step %lld", round, step_ns);
	}
	EXPECT_LT(0, ambiguous);
}

TEST(a_guest_maps_through_the_host_cpu_that_ran_it)
{
	struct world world = { .nr_vcpus = 2, .skew = WORLD_CYCLES(7 * NSEC_PER_MSEC) };
	struct outcome outcome;

	world_start(&world);
	world_live(&world, 2 * NSEC_PER_SEC);
	outcome = end(&world, 0);
	EXPECT_TRUE(outcome.trusted);
	EXPECT_EQ(world.marks, outcome.marks);
	EXPECT_EQ(0, outcome.beyond_bound);
	EXPECT_GT(20, outcome.bound_ns);
}

TEST(a_vcpu_without_a_beacon_is_left_out_and_the_other_31_are_exact)
{
	struct world world = { .nr_vcpus = 32, .silent_vcpus = 1U << 9 };
	struct outcome outcome;

	world_start(&world);
	world_live(&world, 50 * NSEC_PER_MSEC);
	outcome = end(&world, 0);
	EXPECT_TRUE(outcome.trusted);
	EXPECT_EQ(1, outcome.unplaced_cpus);
	/* Its state is left out too. */
	EXPECT_EQ(world.marks + 1, outcome.marks + outcome.left_out);
	EXPECT_EQ(0, outcome.beyond_bound);
}

TEST(a_step_while_the_host_lost_records_misplaces_nothing)
{
	struct world world = { .seed = 5 };
	struct outcome outcome;

	world_start(&world);
	world_live(&world, NSEC_PER_SEC);
	synth_sweep(world.host, world_ns(&world));
	world.host->stalled = true;
	world_live(&world, NSEC_PER_SEC);
	world.vcpus[0].mapping.offset += WORLD_CYCLES(3 * NSEC_PER_MSEC);
	world_live(&world, 12 * NSEC_PER_SEC);
	outcome = end(&world, 0);
	EXPECT_TRUE(outcome.trusted);
	EXPECT_LT(0, outcome.lost);
	EXPECT_LT(0, outcome.left_out);
	EXPECT_EQ(world.marks, outcome.marks + outcome.left_out);
	EXPECT_EQ(0, outcome.beyond_bound);
}

TEST(an_offset_that_is_50_us_wrong_is_noticed)
{
	for (int always = 0; always < 2; always++) {
		struct world world = { .misstated = always * WORLD_CYCLES(50 * NSEC_PER_USEC) };

		world_start(&world);
		world_live(&world, 260 * NSEC_PER_MSEC);
		/* Between two beacons, so that only containment can tell. */
		world.misstated = WORLD_CYCLES(50 * NSEC_PER_USEC);
		world_live(&world, 100 * NSEC_PER_MSEC);
		world.misstated *= always;
		world_live(&world, 300 * NSEC_PER_MSEC);
		EXPECT_FALSE(end(&world, 0).trusted);
		EXPECT_TRUE(said("outside the runs"));
	}
}

TEST(a_guest_of_another_boot_is_refused_and_wall_is_only_on_request)
{
	struct world world = { .seed = 1 };
	struct world other = { .seed = 99,
			       .host_path = "other.tsync",
			       .guest_path = "unused.tsync" };
	struct outcome outcome;

	world_start(&world);
	world_start(&other);
	world_live(&world, NSEC_PER_SEC);
	world_live(&other, NSEC_PER_SEC);
	world_end(&world);
	world_end(&other);
	EXPECT_FALSE(world_judge(0, "other.tsync", "guest.tsync").opened);
	EXPECT_TRUE(said("guest.tsync: no other recording saw a beacon"));
	EXPECT_FALSE(world_judge(0, "other.tsync", "host.tsync").opened);
	EXPECT_TRUE(said("unrelated machines"));
	EXPECT_FALSE(world_judge(0, "host.tsync", "host.tsync").opened);
	EXPECT_TRUE(said("the same events"));

	outcome = world_judge(WALL, "other.tsync", "guest.tsync");
	EXPECT_TRUE(outcome.trusted);
	EXPECT_EQ(world.marks, outcome.marks);
	EXPECT_EQ(0, outcome.beyond_bound);
}

TEST(recordings_that_do_not_overlap_are_refused)
{
	struct world world = { .seed = 3 };
	struct synth *guest;

	world_start(&world);
	world.host->stalled = true;
	world_live(&world, NSEC_PER_SEC);
	/* The guest's recording ends, and the host's main rings then lose all of that time. */
	guest = synth_open("unused.tsync", "guest", 1, WORLD_HZ, true, 77);
	synth_close(world.guest, world_ns(&world));
	world.guest = guest;
	world_live(&world, 14 * NSEC_PER_SEC);
	EXPECT_FALSE(end(&world, 0).trusted);
	EXPECT_TRUE(said("do not overlap"));
}

/* Back on CPU 0 the module need not state the vCPU again, and without sched nothing says it left. */
TEST(a_vcpu_that_had_another_offset_elsewhere_has_three_segments)
{
	for (unsigned int sched = 0; sched < 2; sched++) {
		struct synth_vcpu vcpu = { 50, 50, 0, TSYNC_ISA_SVM, { 0, 1ULL << 32, 32 } };
		struct synth *host = script_machine("host", 2);
		const struct tsync_vcpu *found;
		struct tsync_trace *trace;

		for (unsigned int cpu = 0; cpu < 2; cpu++)
			script_emit(host, cpu, TSYNC_EV_STATE, TSYNC_CPU_SETTINGS, vcpu.pid,
				    TSYNC_GROUP_KVM | (sched ? TSYNC_GROUP_SCHED : 0), 0);
		/* Lets the slices grow wide enough to hold all that follows. */
		for (int i = 0; i < 10; i++)
			synth_emit(host, 0, script_ns += 100 * NSEC_PER_MSEC, TSYNC_EV_TIMER_EXIT);
		for (unsigned int i = 0; i < 9; i++) {
			unsigned int cpu = i / 3 % 2;

			vcpu.mapping.offset = cpu;
			synth_entry(host, cpu, script_ns += 1000, &vcpu);
			synth_exit(host, cpu, script_ns += 100, &vcpu, 0x7c);
			if (sched && i % 3 == 2)
				synth_emit(host, cpu, script_ns, TSYNC_EV_SWITCH, 0);
		}
		script_end(host);
		trace = tsync_trace_open((const char *[]){ "host.tsync" }, 1, 0);
		ASSERT_EQ(0, tsync_collect_segments(trace->machines.at[0]));
		found = trace->machines.at[0]->vcpus.at[0];
		EXPECT_EQ(3, found->segments.n);
		tsync_for_each(segment, &found->segments) {
			EXPECT_EQ(2200, segment->last_entry_ns - segment->start_ns);
			EXPECT_EQ(2300, segment->end_ns - segment->start_ns);
		}
		tsync_trace_close(trace);
	}
}

TEST_HARNESS_MAIN
