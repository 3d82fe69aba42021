// SPDX-License-Identifier: GPL-2.0
#include <assert.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <zstd.h>

#include "profiled.h"
#include "random.h"

#define COUNTER_HZ 2000000000ULL
#define START_NS (1000 * NSEC_PER_SEC)
#define SYNC_NS (250 * NSEC_PER_MSEC)
#define ROUND_SAMPLES 500
#define FEATURE_HOSTNAME 3

enum {
	RECORD_ATTR = 64,
	RECORD_FINISHED_ROUND = 68,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED,
	RECORD_COMPRESSED2 = 83,
};

static u64 host_counter(const struct profiled *world)
{
	return world->ns * (COUNTER_HZ / NSEC_PER_SEC);
}

static u64 guest_counter(const struct profiled *world, unsigned int cpu)
{
	return host_counter(world) + world->vcpus[cpu].mapping.offset;
}

static s64 guest_clock(const struct profiled *world, unsigned int cpu)
{
	return world->ns + (s64)world->ahead_ns[cpu];
}

static void pass(struct profiled *world, s64 ns)
{
	world->ns += ns;
	for (unsigned int cpu = 0; cpu < PROFILED_CPUS; cpu++)
		world->ahead_ns[cpu] += world->slew * (double)ns;
}

static void put_record(FILE *to, u32 type, const void *body, size_t size)
{
	struct perf_event_header header = { type, 0, sizeof(header) + size };

	fwrite(&header, sizeof(header), 1, to);
	fwrite(body, 1, size, to);
}

static void end_round(struct profiled *world)
{
	for (unsigned int cpu = 0; cpu < PROFILED_CPUS; cpu++) {
		tsync_for_each(sample, &world->buffers[cpu])
			fwrite(sample, sizeof(*sample), 1, world->records);
		world->buffers[cpu].n = 0;
	}
	put_record(world->records, RECORD_FINISHED_ROUND, "", 0);
}

void profiled_start(struct profiled *world)
{
	world->ns = START_NS;
	world->host = synth_open("host.tsync", "host", PROFILED_CPUS, COUNTER_HZ, false, 1);
	world->guest = synth_open("guest.tsync", "guest", PROFILED_CPUS, COUNTER_HZ, true, 2);
	world->records = open_memstream(&world->data, &world->size);
	for (unsigned int cpu = 0; cpu < PROFILED_CPUS; cpu++) {
		world->vcpus[cpu] = (struct synth_vcpu){ 101 + cpu,
							 100,
							 cpu,
							 TSYNC_ISA_VMX,
							 { PROFILED_OFFSET, 1ULL << 48, 48 } };
		world->ahead_ns[cpu] = -START_NS / 2;
		synth_start(world->host, cpu, host_counter(world), world->ns);
	}
}

static void sync_cpu(struct profiled *world, unsigned int cpu)
{
	(world->synced_ns[cpu] ? synth_clock : synth_start)(world->guest, cpu,
							    guest_counter(world, cpu),
							    guest_clock(world, cpu));
	synth_clock(world->host, cpu, host_counter(world), world->ns);
	synth_beacon(world->host, cpu, world->guest, cpu, &world->vcpus[cpu], host_counter(world),
		     500, random_next(&world->seed) >> (64 - TSYNC_TOKEN_BITS));
	pass(world, 1000);
	world->synced_ns[cpu] = world->ns;
}

static void run(struct profiled *world, unsigned int cpu, bool sync)
{
	u32 pid = random_between(&world->seed, 10, 13);

	synth_entry(world->host, cpu, host_counter(world), &world->vcpus[cpu]);
	pass(world, 200);
	if (sync || world->ns - world->synced_ns[cpu] >= SYNC_NS ||
	    guest_counter(world, cpu) < world->guest->cpus[cpu].rings->last)
		sync_cpu(world, cpu);
	synth_emit(world->guest, cpu, guest_counter(world, cpu), TSYNC_EV_SWITCH, pid);
	for (int n = (int)random_between(&world->seed, 1, 4); n; n--, world->samples++) {
		pass(world, (s64)random_between(&world->seed, 5000, 100000));
		if (tsync_push(&world->buffers[cpu],
			       (struct profiled_sample){ PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
							 sizeof(struct profiled_sample), world->ns,
							 pid, pid, guest_clock(world, cpu), cpu }))
			abort();
	}
	pass(world, 200);
	synth_emit(world->guest, cpu, guest_counter(world, cpu), TSYNC_EV_SWITCH, 0);
	pass(world, 200);
	synth_exit(world->host, cpu, host_counter(world), &world->vcpus[cpu], 1);
	pass(world, (s64)random_between(&world->seed, 1000, 400000));
	if (world->buffers[cpu].n >= ROUND_SAMPLES)
		end_round(world);
}

void profiled_live(struct profiled *world, s64 ns)
{
	for (s64 end_ns = world->ns + ns; world->ns < end_ns;) {
		for (unsigned int cpu = 0; cpu < PROFILED_CPUS; cpu++)
			run(world, cpu, false);
	}
}

void profiled_step(struct profiled *world, unsigned int cpu, s64 ns, bool clock_too)
{
	world->vcpus[cpu].mapping.offset += ns * (COUNTER_HZ / NSEC_PER_SEC);
	world->ahead_ns[cpu] += clock_too ? ns : 0;
}

void profiled_pause(struct profiled *world, s64 ns)
{
	for (unsigned int cpu = 0; cpu < PROFILED_CPUS; cpu++) {
		synth_emit(world->host, cpu, host_counter(world), TSYNC_EV_KVM_USER,
			   world->vcpus[cpu].pid, 10, 0);
		world->ahead_ns[cpu] -= ns;
	}
	pass(world, ns);
}

void profiled_end(struct profiled *world)
{
	for (unsigned int cpu = 0; cpu < PROFILED_CPUS; cpu++)
		run(world, cpu, true);
	end_round(world);
	fclose(world->records);
	for (unsigned int cpu = 0; cpu < PROFILED_CPUS; cpu++)
		free(world->buffers[cpu].at);
	synth_close(world->host, world->ns);
	synth_close(world->guest, guest_clock(world, 0));
}

/* As perf does, one stream in pieces, and no round marker in it. Records straddle the pieces. */
static void put_packed(const struct profiled *world, FILE *to, enum profiled_packing packing)
{
	ZSTD_CStream *stream = ZSTD_createCStream();
	struct {
		u64 size;
		u8 bytes[1000];
	} piece = { 0 };

	for (size_t at = 0, size; at < world->size; at += size) {
		ZSTD_inBuffer in = { world->data + at, sizeof(struct profiled_sample) };
		bool is_round = world->data[at] == RECORD_FINISHED_ROUND;
		size_t left;

		size = is_round ? sizeof(struct perf_event_header) : in.size;
		in.size = is_round ? 0 : size;
		do {
			ZSTD_outBuffer out = { piece.bytes, sizeof(piece.bytes) };

			left = ZSTD_compressStream2(stream, &out, &in,
						    is_round ? ZSTD_e_flush : ZSTD_e_continue);
			piece.size = out.pos;
			if (out.pos && packing == PROFILED_ZSTD)
				put_record(to, RECORD_COMPRESSED, piece.bytes, out.pos);
			else if (out.pos)
				put_record(to, RECORD_COMPRESSED2, &piece, 8 + roundup(out.pos, 8));
		} while (is_round ? left : in.pos < in.size);
		if (is_round)
			put_record(to, RECORD_FINISHED_ROUND, "", 0);
	}
	ZSTD_freeCStream(stream);
}

void profiled_save(const struct profiled *world, const char *path, bool as_pipe,
		   enum profiled_packing packing, int clock)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       (world->without_cpu ? PERF_SAMPLE_STREAM_ID : PERF_SAMPLE_CPU),
		.sample_id_all = 1,
		.use_clockid = clock >= 0,
		.clockid = MAX(clock, 0),
	};
	struct {
		u64 id;
		u32 size;
		char text[12];
	} hostname = { FEATURE_HOSTNAME, sizeof(hostname.text), "guest" };
	/* Magic, size, size of an attribute; the sections of attributes and of data; features. */
	u64 header[13] = { 0x32454c4946524550,	       as_pipe ? 16 : sizeof(header),
			   sizeof(attr) + 16,	       sizeof(header),
			   sizeof(attr) + 16,	       sizeof(header) + sizeof(attr) + 16,
			   [9] = 1 << FEATURE_HOSTNAME };
	FILE *to = fopen(path, "w");

	assert(to);
	fwrite(header, header[1], 1, to);
	if (as_pipe) {
		put_record(to, RECORD_ATTR, &attr, sizeof(attr));
		put_record(to, RECORD_FEATURE, &hostname, sizeof(hostname));
	} else {
		fwrite(&attr, sizeof(attr), 1, to);
		fwrite((u64[2]){ 0 }, 16, 1, to);
	}
	if (packing)
		put_packed(world, to, packing);
	else
		fwrite(world->data, 1, world->size, to);
	if (!as_pipe) {
		header[6] = ftell(to) - header[5];
		fwrite((u64[2]){ ftell(to) + 16, 16 }, 16, 1, to);
		fwrite(&hostname.size, 16, 1, to);
		rewind(to);
		fwrite(header, sizeof(header), 1, to);
	}
	fclose(to);
}
