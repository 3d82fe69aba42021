/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A synthetic host and guest whose true times are known. Each guest mark holds the
 * host nanosecond at which it was made, worked out in 128-bit arithmetic.
 */
#ifndef TSYNC_TEST_WORLD_H
#define TSYNC_TEST_WORLD_H

#include "../../../user/lib/timeline/timeline.h"
#include "synth.h"

#define WORLD_HZ 2500000000ULL
#define WORLD_MAX_CPUS 32
#define WORLD_HOST_CPUS 2
#define WORLD_CYCLES(ns) ((s64)(ns)*5 / 2)

struct world {
	/* Set these, then call world_start(). Zeros give one unscaled vCPU. */
	const char *host_path, *guest_path;
	unsigned int nr_vcpus;
	unsigned int fraction_bits;
	double scale;
	u64 first_counter;
	s64 skew; /* of the host's CPU 1, in cycles */
	u64 seed; /* also the session, and the source of tokens */

	u32 silent_vcpus; /* a bit for each that sends no beacon */
	s64 misstated; /* cycles by which the host's records get the offset wrong */

	struct synth *host, *guest;
	struct synth_vcpu vcpus[WORLD_MAX_CPUS];
	s64 synced_ns[WORLD_MAX_CPUS];
	u64 cycles; /* since the start */
	u64 marks;
};

void world_start(struct world *world);
/* One run of a vCPU, with so many marks 20 us apart; then @rest_ns outside the guest. */
void world_run(struct world *world, unsigned int vcpu, unsigned int marks, s64 rest_ns);
/* Random runs of all vCPUs. */
void world_live(struct world *world, s64 ns);
void world_end(struct world *world);
s64 world_ns(const struct world *world);

/* What the library makes of some recordings. */
struct outcome {
	bool opened, trusted;
	u64 marks; /* shown */
	u64 beyond_bound; /* marks further from the truth than their error */
	s64 worst_ns, bound_ns; /* among those that are not ambiguous */
	u64 ambiguous, lost, left_out, steps;
	s64 step_ns; /* the size of the guest's last step */
	unsigned int unplaced_cpus;
};

struct outcome world_judge(unsigned int methods, const char *first, const char *second);

#endif
