// SPDX-License-Identifier: GPL-2.0
#include <err.h>
#include <stdlib.h>

#include "synth.h"

#define ALL_GROUPS 0x1f
#define SVM_EXIT_CPUID 0x72
#define DEFAULT_PRIO 120

static void *allocate(size_t size)
{
	void *memory = aligned_alloc(64, roundup(size, 64));

	if (!memory)
		err(1, "synth");
	return memset(memory, 0, size);
}

struct synth *synth_open(const char *path, const char *name, unsigned int nr_cpus, u64 counter_hz,
			 bool is_guest, u64 session)
{
	struct synth *synth = allocate(sizeof(*synth));

	*synth = (struct synth){
		.file = fopen(path, "we"),
		.name = name,
		.counter_hz = counter_hz,
		.real_offset_ns = SYNTH_REAL_OFFSET_NS,
		.is_guest = is_guest,
		.nr_cpus = nr_cpus,
		.cpus = allocate(nr_cpus * sizeof(*synth->cpus)),
	};
	if (!synth->file)
		err(1, "%s", path);
	for (unsigned int i = 0; i < nr_cpus; i++) {
		struct synth_cpu *cpu = &synth->cpus[i];

		memcpy(cpu->header.session, &session, sizeof(session));
		cpu->header.cpu = cpu_to_le16(i);
		cpu->header.groups = cpu_to_le16(ALL_GROUPS);
		for (unsigned int kind = 0; kind < TSYNC_NR_RINGS; kind++)
			tsync_ring_init(&cpu->rings[kind],
					allocate(SYNTH_RING_BLOCKS * TSYNC_BLOCK_SIZE),
					SYNTH_RING_BLOCKS, 1);
	}
	return synth;
}

static void send(struct synth *synth, const struct tsync_piece *piece)
{
	if (fwrite(piece, tsync_piece_size(piece), 1, synth->file) != 1)
		err(1, "synth");
}

static void drain(struct synth *synth, unsigned int cpu, unsigned int kind, bool open_too)
{
	const struct tsync_ring *ring = &synth->cpus[cpu].rings[kind];
	u8 bytes[TSYNC_PIECE_MAX];
	struct tsync_piece *piece = (void *)bytes;

	while (!synth->stalled && tsync_ring_read(ring, &synth->cpus[cpu].places[kind],
						  ring->head + open_too, piece)) {
		piece->cpu = cpu_to_le16(cpu);
		piece->ring = kind;
		piece->flags = 0;
		tsync_piece_seal(piece);
		send(synth, piece);
	}
}

void synth_sweep(struct synth *synth, s64 raw_ns)
{
	struct tsync_watermark watermark = { cpu_to_le64(raw_ns) };
	u8 bytes[TSYNC_PIECE_MAX];

	for (unsigned int i = 0; i < synth->nr_cpus * TSYNC_NR_RINGS; i++)
		drain(synth, i / TSYNC_NR_RINGS, i % TSYNC_NR_RINGS, true);
	tsync_piece_make((void *)bytes, TSYNC_PIECE_WATERMARK, &watermark, sizeof(watermark));
	send(synth, (void *)bytes);
}

void synth_close(struct synth *synth, s64 raw_ns)
{
	synth->stalled = false;
	synth_sweep(synth, raw_ns);
	if (fclose(synth->file))
		err(1, "synth");
	for (unsigned int i = 0; i < synth->nr_cpus * TSYNC_NR_RINGS; i++)
		free(synth->cpus[i / TSYNC_NR_RINGS].rings[i % TSYNC_NR_RINGS].blocks);
	free(synth->cpus);
	free(synth);
}

static void open_block(struct synth *synth, unsigned int id, unsigned int kind, u64 counter)
{
	struct synth_cpu *cpu = &synth->cpus[id];
	struct tsync_ring *ring = &cpu->rings[kind];
	char uname[128];

	cpu->header.ring = kind;
	tsync_ring_open(ring, &cpu->header, counter);
	drain(synth, id, kind, false);
	if (kind == TSYNC_RING_SYNC)
		tsync_ring_write(ring, counter, TSYNC_EV_MACHINE,
				 SYNTH_FIELDS(tsync_ring_records(cpu->rings), synth->counter_hz,
					      synth->nr_cpus, synth->is_guest),
				 uname,
				 snprintf(uname, sizeof(uname), "%.64s\n6.12.0\nx86_64\n",
					  synth->name));
}

static void start_epoch(struct synth *synth, unsigned int id, u64 counter)
{
	struct tsync_block *header = &synth->cpus[id].header;

	header->epoch = cpu_to_le16(__le16_to_cpu(header->epoch) + 1);
	open_block(synth, id, TSYNC_RING_MAIN, counter);
}

static void make_room(struct synth *synth, unsigned int id, unsigned int kind, u64 counter,
		      unsigned int room)
{
	struct synth_cpu *cpu = &synth->cpus[id];

	if (counter < cpu->rings[TSYNC_RING_MAIN].last)
		start_epoch(synth, id, counter);
	if (!tsync_ring_fits(&cpu->rings[kind], counter, room) ||
	    cpu->rings[kind].open->epoch != cpu->header.epoch)
		open_block(synth, id, kind, counter);
}

void synth_write(struct synth *synth, unsigned int id, u64 counter, u8 type, const u64 *fields,
		 unsigned int nr_fields, const void *text, size_t text_size)
{
	unsigned int kind = type >= TSYNC_EV_MACHINE && type <= TSYNC_EV_TRIGGER ? TSYNC_RING_SYNC :
										   TSYNC_RING_MAIN;
	struct synth_cpu *cpu = &synth->cpus[id];
	u64 copy[2 * TSYNC_MAX_FIELDS];

	make_room(synth, id, kind, counter, TSYNC_RECORD_ROOM(nr_fields, text_size));
	memcpy(copy, fields, nr_fields * sizeof(*fields));
	if (kind == TSYNC_RING_SYNC)
		copy[TSYNC_SYNC_INDEX] = tsync_ring_records(&cpu->rings[TSYNC_RING_MAIN]);
	tsync_ring_write(&cpu->rings[kind], counter, type, copy, nr_fields, text, text_size);
	if (type >= TSYNC_EV_SWITCH && type < TSYNC_FIRST_SIZED)
		cpu->header.pid = cpu_to_le32(fields[TSYNC_SWITCH_NEXT]);
}

void synth_clock(struct synth *synth, unsigned int cpu, u64 counter, s64 raw_ns)
{
	synth_emit(synth, cpu, counter, TSYNC_EV_CLOCK, 0, 0, raw_ns, raw_ns, raw_ns,
		   raw_ns + synth->real_offset_ns, raw_ns);
}

void synth_start(struct synth *synth, unsigned int cpu, u64 counter, s64 raw_ns)
{
	synth->cpus[cpu].header.pid = 0;
	start_epoch(synth, cpu, counter);
	synth_clock(synth, cpu, counter, raw_ns);
	synth_emit(synth, cpu, counter, TSYNC_EV_STATE, TSYNC_CPU_START, 0, ALL_GROUPS, 0);
}

void synth_task(struct synth *synth, unsigned int cpu, u64 counter, u32 pid, const char *comm)
{
	synth_emit_text(synth, cpu, counter, TSYNC_EV_TASK, comm, pid, pid,
			tsync_zigzag(DEFAULT_PRIO));
}

static void state_vcpu(struct synth *host, unsigned int id, u64 counter,
		       const struct synth_vcpu *vcpu)
{
	struct synth_cpu *cpu = &host->cpus[id];
	u64 fields[TSYNC_VCPU_FIELDS] = {
		vcpu->pid,
		vcpu->tgid,
		1,
		vcpu->id,
		vcpu->isa,
		tsync_zigzag(vcpu->mapping.offset),
		vcpu->mapping.ratio,
		vcpu->mapping.fraction_bits,
	};

	make_room(host, id, TSYNC_RING_MAIN, counter, 2 * TSYNC_RECORD_ROOM(TSYNC_VCPU_FIELDS, 0));
	if (cpu->vcpu_seq == cpu->rings->head && !memcmp(cpu->vcpu, fields, sizeof(fields)))
		return;
	memcpy(cpu->vcpu, fields, sizeof(fields));
	cpu->vcpu_seq = cpu->rings->head;
	synth_write(host, id, counter, TSYNC_EV_VCPU, fields, TSYNC_VCPU_FIELDS, NULL, 0);
}

void synth_entry(struct synth *host, unsigned int cpu, u64 counter, const struct synth_vcpu *vcpu)
{
	state_vcpu(host, cpu, counter, vcpu);
	synth_emit(host, cpu, counter, TSYNC_EV_KVM_ENTRY);
}

void synth_exit(struct synth *host, unsigned int cpu, u64 counter, const struct synth_vcpu *vcpu,
		u32 reason)
{
	state_vcpu(host, cpu, counter, vcpu);
	synth_emit(host, cpu, counter, TSYNC_EV_KVM_EXIT, reason + 1);
}

void synth_sighting(struct synth *host, unsigned int cpu, u64 counter, u64 done,
		    const struct synth_vcpu *vcpu, u64 token)
{
	synth_exit(host, cpu, counter, vcpu, SVM_EXIT_CPUID);
	synth_emit(host, cpu, counter, TSYNC_EV_BEACON_SEEN, 0, token, 0, 0, vcpu->pid, vcpu->tgid,
		   1, vcpu->id);
	synth_entry(host, cpu, done, vcpu);
	synth_emit(host, cpu, done, TSYNC_EV_BEACON_DONE, 0);
}

void synth_beacon(struct synth *host, unsigned int host_cpu, struct synth *guest,
		  unsigned int guest_cpu, const struct synth_vcpu *vcpu, u64 counter, u64 step,
		  u64 token)
{
	u64 start = tsync_guest_counter(&vcpu->mapping, counter);

	synth_emit(guest, guest_cpu, start, TSYNC_EV_BEACON, 0, token, 0,
		   tsync_guest_counter(&vcpu->mapping, counter + 4 * step) - start);
	synth_sighting(host, host_cpu, counter + step, counter + 3 * step, vcpu, token);
}
