/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A busy host and its guests, from a seed: ticks, wakings, exits, halts and preemptions in random
 * order, on every CPU at once. vCPUs share host CPUs in pairs. A tenth of the way through, the
 * host task "hog" takes CPU 0 from guest0's vCPU 0 for FLEET_STALL_NS.
 */
#ifndef TSYNC_TEST_FLEET_H
#define TSYNC_TEST_FLEET_H

#include "synth.h"

#define FLEET_STALL_NS (500 * NSEC_PER_MSEC)
#define FLEET_TASKS 16 /* on each CPU, of host and guests */

/* What really happened to a vCPU from its first entry on, counted as it was made up. */
struct fleet_truth {
	s64 guest_ns, exit_ns, vmm_ns, halted_ns, preempted_ns;
	s64 tasks_ns[FLEET_TASKS]; /* in the guest, and outside its interrupts */
	u64 exits;
};

struct fleet {
	/* Set these. There are at least half as many CPUs as vCPUs. */
	unsigned int cpus, guests, vcpus_per_guest;
	u64 events; /* at least; in the end, how many there are */
	u64 seed;

	struct fleet_truth *truths; /* by guest, then by vCPU; free() it */
};

/* Writes host.tsync, guest0.tsync and so on in the current directory. */
void fleet_generate(struct fleet *fleet);

/* The pid of task @i of a CPU. Task 0 is idle. */
static inline u32 fleet_pid(unsigned int cpu, unsigned int i)
{
	return i ? 100 + cpu * FLEET_TASKS + i : 0;
}

#endif
