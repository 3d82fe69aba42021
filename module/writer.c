// SPDX-License-Identifier: GPL-2.0
/* Each CPU's rings: their memory, switching them on and off, and the slow path of a record. */
#include <linux/mm.h>
#include <linux/random.h>
#include <linux/sched.h>
#include <linux/slab.h>

#include "queue.h"
#include "sync.h"
#include "writer.h"

#define MIN_SYNC_BLOCKS 16
#define SYNCS_PER_SECOND 4
#define ISOLATED_PATIENCE_SECONDS 3

static_assert(CONFIG_NR_CPUS <= TSYNC_MAX_CPUS);

struct tsync_cpu __percpu *tsync_cpus __read_mostly;

/* An NMI leaves the count as it found it, so this needs no atomic operation. */
static void hold_off_nmi(struct tsync_cpu *cpu, int change)
{
	barrier();
	WRITE_ONCE(cpu->no_nmi, cpu->no_nmi + change);
	barrier();
}

void tsync_open_block(struct tsync_cpu *cpu, enum tsync_ring_kind kind, u64 now)
{
	bool restate;

	hold_off_nmi(cpu, 1);
	cpu->header.ring = kind;
	cpu->header.pid = cpu_to_le32(current->pid);
	restate = tsync_ring_open(&cpu->rings[kind], &cpu->header, now);
	hold_off_nmi(cpu, -1);
	tsync_queue_push(tsync_ring_id(le16_to_cpu(cpu->header.cpu), kind));
	if (restate && kind == TSYNC_RING_MAIN)
		cpu->generation += BIT_ULL(32);
}

/* Counter values before and after this point are not to be compared. */
static void start_epoch(struct tsync_cpu *cpu)
{
	le16_add_cpu(&cpu->header.epoch, 1);
	tsync_open_block(cpu, TSYNC_RING_MAIN, tsync_counter());
	tsync_sync(cpu, true);
}

/*
 * Reads the counter into cpu->now and makes @room bytes in the main ring, after
 * doing whatever is due. Returns false if this CPU is not recording.
 */
bool tsync_begin(struct tsync_cpu *cpu, unsigned int room)
{
	struct tsync_ring *ring = tsync_main(cpu);
	u64 due = cpu->sync_period + cpu->sync_patience;
	u64 now;

	if (!cpu->on)
		return false;

	now = tsync_counter();
	if (unlikely(now < ring->last || now - cpu->synced_at >= due)) {
		if (now < ring->last || now < cpu->synced_at)
			start_epoch(cpu);
		else
			tsync_sync(cpu, false);
		now = tsync_counter();
	}
	cpu->now = now;
	if (unlikely(!tsync_ring_fits(ring, now, room + TSYNC_NAME_ROOM)))
		tsync_open_block(cpu, TSYNC_RING_MAIN, now);
	if (unlikely(!ring->count))
		tsync_state_task(cpu, current);

	/* Probes come back here when a sync is due, so syncing needs no timer of its own. */
	ring->deadline = min(cpu->synced_at + cpu->sync_period, ring->last + TSYNC_VARINT_SMALL);
	return true;
}

/* The cheapest moment for an isolated CPU to sync. */
void tsync_going_idle(struct tsync_cpu *cpu)
{
	if (cpu->now - cpu->synced_at >= cpu->sync_period)
		tsync_sync(cpu, false);
}

noinline void tsync_emit_slow(struct tsync_cpu *cpu, u8 type, unsigned int nr_fields, u64 field)
{
	if (tsync_begin(cpu, TSYNC_RECORD_ROOM(1, 0)))
		tsync_write(cpu, type, &field, nr_fields, NULL, 0);
}

/* For rare records. Unlike the rest, it may be called with interrupts on. */
void tsync_emit_fields(u8 type, const u64 *fields, unsigned int nr_fields)
{
	struct tsync_cpu *cpu;
	unsigned long flags;

	local_irq_save(flags);
	cpu = this_cpu_ptr(tsync_cpus);
	if (tsync_begin(cpu, TSYNC_RECORD_ROOM(nr_fields, 0)))
		tsync_write(cpu, type, fields, nr_fields, NULL, 0);
	local_irq_restore(flags);
}

/*
 * Starts a record in the NMI ring, from any context but with interrupts off. Returns where
 * its size goes, to be followed by tsync_nmi_commit(); or NULL.
 */
u8 *tsync_nmi_start(struct tsync_cpu *cpu, u8 type, unsigned int room)
{
	struct tsync_ring *ring = &cpu->rings[TSYNC_RING_NMI];
	u64 now;

	if (!cpu->on)
		return NULL;
	if (READ_ONCE(cpu->no_nmi)) {
		cpu->drops[TSYNC_DROP_NMI]++;
		return NULL;
	}
	hold_off_nmi(cpu, 1);
	now = tsync_counter();
	if (!tsync_ring_fits(ring, now, room) || ring->open->epoch != cpu->header.epoch)
		tsync_open_block(cpu, TSYNC_RING_NMI, now);
	return tsync_ring_start(ring, now, type);
}

void tsync_nmi_commit(struct tsync_cpu *cpu, const u8 *end)
{
	struct tsync_ring *ring = &cpu->rings[TSYNC_RING_NMI];

	tsync_ring_commit(ring, ring->open, end);
	hold_off_nmi(cpu, -1);
}

/* Starts, changes or stops recording on this CPU, and records that. */
void tsync_writer_set(enum tsync_cpu_state cause, unsigned int groups, unsigned int sample_hz,
		      bool beacon)
{
	struct tsync_cpu *cpu = this_cpu_ptr(tsync_cpus);
	u64 fields[] = { cause, current->pid, groups, sample_hz };
	bool on = cause < TSYNC_CPU_STOP;

	lockdep_assert_irqs_disabled();
	if (!tsync_main(cpu)->blocks || (!on && !cpu->on))
		return;

	cpu->header.groups = cpu_to_le16(groups);
	cpu->header.sample_hz = cpu_to_le32(sample_hz);
	cpu->beacon = beacon;
	if (!cpu->on) {
		cpu->on = true;
		start_epoch(cpu);
	}
	tsync_begin(cpu, TSYNC_RECORD_ROOM(ARRAY_SIZE(fields), 0) + TSYNC_NAME_ROOM);
	tsync_state_task(cpu, current);
	tsync_write(cpu, TSYNC_EV_STATE, fields, ARRAY_SIZE(fields), NULL, 0);
	if (!on) {
		tsync_sync(cpu, false);
		cpu->on = false;
		tsync_main(cpu)->deadline = 0;
	}
}

static int alloc_ring(struct tsync_ring *ring, u32 nr_blocks, u32 generation_blocks, int node)
{
	void *blocks;

	if (ring->blocks)
		return 0;
	/* Fail, rather than wake the OOM killer. A power of two comes aligned. */
	blocks = kvzalloc_node((size_t)nr_blocks * TSYNC_BLOCK_SIZE,
			       GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN, node);
	if (!blocks)
		return -ENOMEM;
	tsync_ring_init(ring, blocks, nr_blocks, generation_blocks);
	return 0;
}

/* Gives a CPU its rings, unless it has them. They stay until unload. */
int tsync_writer_alloc(unsigned int cpu, unsigned int buffer_kb)
{
	struct tsync_ring *rings = per_cpu_ptr(tsync_cpus, cpu)->rings;
	u32 nr_blocks = buffer_kb / (TSYNC_BLOCK_SIZE / 1024);
	u32 generation_blocks = TSYNC_GENERATION_BLOCKS(nr_blocks);

	/* The main ring comes last, since a CPU that has it can record. */
	return alloc_ring(&rings[TSYNC_RING_SYNC], max_t(u32, generation_blocks, MIN_SYNC_BLOCKS), 1, cpu_to_node(cpu)) ?:
		       alloc_ring(&rings[TSYNC_RING_MAIN], nr_blocks, generation_blocks,
				  cpu_to_node(cpu));
}

/* Few users sample on a counter, so that ring waits for one. It is as big as the main ring. */
int tsync_writer_alloc_nmi(unsigned int cpu)
{
	struct tsync_ring *rings = per_cpu_ptr(tsync_cpus, cpu)->rings;
	u32 nr_blocks = max_t(u32, rings[TSYNC_RING_MAIN].mask + 1, TSYNC_RING_MIN_BLOCKS);

	return alloc_ring(&rings[TSYNC_RING_NMI], nr_blocks, 1, cpu_to_node(cpu));
}

int tsync_writer_init(void)
{
	u8 session[TSYNC_SESSION_SIZE];
	u64 hz = tsync_counter_hz();
	unsigned int i;

	tsync_cpus = alloc_percpu(struct tsync_cpu);
	if (!tsync_cpus)
		return -ENOMEM;

	get_random_bytes(session, sizeof(session));
	for_each_possible_cpu(i) {
		struct tsync_cpu *cpu = per_cpu_ptr(tsync_cpus, i);

		memcpy(cpu->header.session, session, sizeof(session));
		cpu->header.cpu = cpu_to_le16(i);
		cpu->isolated = tsync_cpu_is_isolated(i);
		cpu->sync_period = cpu->isolated ? hz : div_u64(hz, SYNCS_PER_SECOND);
		cpu->sync_patience = cpu->isolated ? hz * ISOLATED_PATIENCE_SECONDS : 0;
	}
	return 0;
}

void tsync_writer_exit(void)
{
	unsigned int i, kind;

	for_each_possible_cpu(i) {
		for (kind = 0; kind < TSYNC_NR_RINGS; kind++) {
			struct tsync_ring *ring = &per_cpu_ptr(tsync_cpus, i)->rings[kind];

			if (ring->blocks)
				tsync_ring_wipe(ring);
			kvfree(ring->blocks);
		}
	}
	free_percpu(tsync_cpus);
}
