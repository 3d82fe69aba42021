/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A synthetic host and guest, and the perf.data that the guest would have written. Each
 * sample has the true host time for its address. The host's clocks are the timeline.
 */
#ifndef TSYNC_TEST_PROFILED_H
#define TSYNC_TEST_PROFILED_H

#include "synth.h"

#define PROFILED_CPUS 2
#define PROFILED_OFFSET (-(1LL << 40)) /* of each vCPU's counter, at the start */

enum profiled_packing {
	PROFILED_PLAIN,
	PROFILED_ZSTD,
	PROFILED_ZSTD2, /* the padded record of newer perf */
};

/* Without a CPU, the last word is declared to be a stream id. */
struct profiled_sample {
	u32 type;
	u16 misc, size;
	u64 true_ns;
	u32 pid, tid;
	u64 time, cpu;
};

struct profiled {
	/* Set these, then call profiled_start(). */
	u64 seed;
	bool without_cpu;

	struct synth *host, *guest;
	struct synth_vcpu vcpus[PROFILED_CPUS];
	s64 ns, synced_ns[PROFILED_CPUS];
	double ahead_ns[PROFILED_CPUS]; /* of each guest CPU's clock */
	double slew;
	TSYNC_VEC(struct profiled_sample) buffers[PROFILED_CPUS];
	FILE *records;
	char *data;
	size_t size, samples;
};

/* Writes host.tsync and guest.tsync. */
void profiled_start(struct profiled *world);
void profiled_live(struct profiled *world, s64 ns);
/* The counter of one CPU jumps; with @clock_too, as under kvmclock, so does its clock. */
void profiled_step(struct profiled *world, unsigned int cpu, s64 ns, bool clock_too);
/* The VMM holds all vCPUs, and their clocks with them. */
void profiled_pause(struct profiled *world, s64 ns);
void profiled_end(struct profiled *world);

/* After the end, any number of times; then free @data. @clock is a clock id, or -1. */
void profiled_save(const struct profiled *world, const char *path, bool as_pipe,
		   enum profiled_packing packing, int clock);

#endif
