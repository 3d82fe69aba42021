/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A CPU's rings, as the event sources see them. All of this runs on that CPU
 * with interrupts off. A source that must first state something, such as a
 * task's name, does so between tsync_begin() and its own record, so that both
 * land in one block.
 */
#ifndef TSYNC_WRITER_H
#define TSYNC_WRITER_H

#include <linux/irqflags.h>
#include <linux/percpu.h>

#include "arch/arch.h"
#include "names.h"
#include "ring.h"

/* What goes wrong without losing a written record. Each is a line in `stats`. */
enum tsync_drop {
	TSYNC_DROP_NMI,
	TSYNC_DROP_BEACON,
	TSYNC_NR_DROPS
};

struct tsync_cpu {
	struct tsync_ring rings[TSYNC_NR_RINGS];
	u64 generation; /* of the main ring, in the upper half: a tag for what was stated in it */
	u64 now; /* the stamp of the records after tsync_begin() */
	u64 synced_at;
	u64 sync_period; /* in cycles, as is the patience */
	u64 sync_patience; /* how long a due sync waits for the CPU to go idle */
	struct tsync_block header; /* what each new block says about this CPU */
	bool on;
	bool isolated;
	bool beacon;
	u8 no_nmi; /* nonzero while an NMI would find the header or its ring half written */
	unsigned long drops[TSYNC_NR_DROPS];
	struct tsync_names names;
};

extern struct tsync_cpu __percpu *tsync_cpus;

int tsync_writer_init(void);
void tsync_writer_exit(void);
int tsync_writer_alloc(unsigned int cpu, unsigned int buffer_kb);
int tsync_writer_alloc_nmi(unsigned int cpu);
void tsync_writer_set(enum tsync_cpu_state cause, unsigned int groups, unsigned int sample_hz,
		      bool beacon);

void tsync_open_block(struct tsync_cpu *cpu, enum tsync_ring_kind kind, u64 now);
bool tsync_begin(struct tsync_cpu *cpu, unsigned int room);
void tsync_going_idle(struct tsync_cpu *cpu);
void tsync_emit_slow(struct tsync_cpu *cpu, u8 type, unsigned int nr_fields, u64 field);
void tsync_emit_fields(u8 type, const u64 *fields, unsigned int nr_fields);
u8 *tsync_nmi_start(struct tsync_cpu *cpu, u8 type, unsigned int room);
void tsync_nmi_commit(struct tsync_cpu *cpu, const u8 *end);

static inline unsigned int tsync_ring_id(unsigned int cpu, enum tsync_ring_kind kind)
{
	return cpu * TSYNC_NR_RINGS + kind;
}

static __always_inline struct tsync_ring *tsync_main(struct tsync_cpu *cpu)
{
	return &cpu->rings[TSYNC_RING_MAIN];
}

/* Writes a record into the room that tsync_begin() made. */
static inline void tsync_write(struct tsync_cpu *cpu, u8 type, const u64 *fields,
			       unsigned int nr_fields, const void *text, unsigned int text_size)
{
	tsync_ring_write(tsync_main(cpu), cpu->now, type, fields, nr_fields, text, text_size);
}

static __always_inline bool tsync_try(struct tsync_cpu *cpu, u8 type, bool has_field, u32 field)
{
	return tsync_ring_try(tsync_main(cpu), tsync_counter(), type, has_field, field);
}

/* Writes a short record that needs nothing stated before it. */
static __always_inline void tsync_emit(struct tsync_cpu *cpu, u8 type, bool has_field, u64 field)
{
	if (unlikely(field >= TSYNC_VARINT_SMALL || !tsync_try(cpu, type, has_field, field)))
		tsync_emit_slow(cpu, type, has_field, field);
}

#endif
