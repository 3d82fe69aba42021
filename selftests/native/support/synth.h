/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Synthetic recordings, written through the module's own ring. The caller plays the
 * sources and chooses every counter value. Any failure aborts.
 */
#ifndef TSYNC_TEST_SYNTH_H
#define TSYNC_TEST_SYNTH_H

#include <stdio.h>

#include "../../../user/lib/recording/line.h"
#include "kernel.h"

/* REALTIME is this far ahead of the other clocks, unless @real_offset_ns is changed. */
#define SYNTH_REAL_OFFSET_NS 1800000000000000000LL
#define SYNTH_RING_BLOCKS 8

struct synth_cpu {
	struct tsync_ring rings[TSYNC_NR_RINGS];
	struct tsync_place places[TSYNC_NR_RINGS];
	struct tsync_block header;
	u64 vcpu[TSYNC_VCPU_FIELDS]; /* last stated, in the block with this seq */
	u32 vcpu_seq;
};

struct synth {
	FILE *file;
	const char *name;
	u64 counter_hz;
	s64 real_offset_ns;
	bool is_guest;
	bool stalled; /* the reader takes nothing, so the rings lap it */
	unsigned int nr_cpus;
	struct synth_cpu *cpus;
};

struct synth_vcpu {
	u32 pid, tgid, id;
	enum tsync_isa isa;
	struct tsync_mapping mapping;
};

/* Machines with the same @session are clones. */
struct synth *synth_open(const char *path, const char *name, unsigned int nr_cpus, u64 counter_hz,
			 bool is_guest, u64 session);
/* Sends all that is committed, and a watermark. Closing does so too. */
void synth_sweep(struct synth *synth, s64 raw_ns);
void synth_close(struct synth *synth, s64 raw_ns);

/* Starts a CPU, idle, with all groups: a new epoch, a clock sample and its state. */
void synth_start(struct synth *synth, unsigned int cpu, u64 counter, s64 raw_ns);
void synth_clock(struct synth *synth, unsigned int cpu, u64 counter, s64 raw_ns);

/*
 * Writes any record into its ring. A sync record's index is filled in. A counter that
 * goes back starts an epoch, which needs a synth_clock() next.
 */
void synth_write(struct synth *synth, unsigned int cpu, u64 counter, u8 type, const u64 *fields,
		 unsigned int nr_fields, const void *text, size_t text_size);

#define SYNTH_FIELDS(...)                        \
	((const u64[]){ 0, ##__VA_ARGS__ }) + 1, \
		sizeof((u64[]){ 0, ##__VA_ARGS__ }) / sizeof(u64) - 1

/* A switch is synth_emit(synth, cpu, counter, TSYNC_EV_SWITCH + state, next_pid). */
#define synth_emit(synth, cpu, counter, type, ...) \
	synth_write(synth, cpu, counter, type, SYNTH_FIELDS(__VA_ARGS__), NULL, 0)
#define synth_emit_text(synth, cpu, counter, type, text, ...) \
	synth_write(synth, cpu, counter, type, SYNTH_FIELDS(__VA_ARGS__), text, strlen(text))

void synth_task(struct synth *synth, unsigned int cpu, u64 counter, u32 pid, const char *comm);

/* A kvm_entry or kvm_exit, after stating the vCPU if the module would. */
void synth_entry(struct synth *host, unsigned int cpu, u64 counter, const struct synth_vcpu *vcpu);
void synth_exit(struct synth *host, unsigned int cpu, u64 counter, const struct synth_vcpu *vcpu,
		u32 reason);

/* The host's side of a beacon: an exit at @counter, the sighting, and an entry at @done. */
void synth_sighting(struct synth *host, unsigned int cpu, u64 counter, u64 done,
		    const struct synth_vcpu *vcpu, u64 token);
/* Both sides, during a run: the guest reads its counter at host cycle @counter and 4 * @step on. */
void synth_beacon(struct synth *host, unsigned int host_cpu, struct synth *guest,
		  unsigned int guest_cpu, const struct synth_vcpu *vcpu, u64 counter, u64 step,
		  u64 token);

#endif
