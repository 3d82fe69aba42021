// SPDX-License-Identifier: GPL-2.0
/* The irq group: handlers and softirqs. Arm's IPIs and timers are handlers like any other. */
#include <linux/interrupt.h>
#include <trace/events/irq.h>

#include "../probe.h"

#define NAME_SLOTS 32
#define NAME_MAX_SIZE 48

/* The handlers that a CPU has named in this generation of its ring. */
struct stated_irq {
	u64 tag; /* generation and number */
	const char *name; /* only compared */
};

static DEFINE_PER_CPU(struct stated_irq, stated_irqs[NAME_SLOTS]);

/* An arm64 pseudo-NMI runs handlers too, and may have interrupted the ring's writer. */
static __always_inline bool dropped_in_nmi(void)
{
	if (likely(!in_nmi()))
		return false;
	this_cpu_inc(tsync_cpus->drops[TSYNC_DROP_NMI]);
	return true;
}

static noinline void irq_entry_slow(struct tsync_cpu *cpu, struct stated_irq *stated, u64 irq,
				    const char *name)
{
	if (!tsync_begin(cpu, 2 * TSYNC_RECORD_ROOM(1, 0) + NAME_MAX_SIZE))
		return;
	if (stated->tag != cpu->generation + irq || stated->name != name) {
		stated->tag = cpu->generation + irq;
		stated->name = name;
		tsync_write(cpu, TSYNC_EV_IRQ_NAME, &irq, 1, name,
			    name ? strnlen(name, NAME_MAX_SIZE) : 0);
	}
	tsync_write(cpu, TSYNC_EV_IRQ_ENTRY, &irq, 1, NULL, 0);
}

static void on_irq_entry(void *data, int irq, struct irqaction *action)
{
	struct tsync_cpu *cpu = tsync_this_cpu(data);
	struct stated_irq *stated = this_cpu_ptr(&stated_irqs[(u32)irq % NAME_SLOTS]);

	if (dropped_in_nmi())
		return;
	if (unlikely(stated->tag != cpu->generation + (u32)irq || stated->name != action->name ||
		     !tsync_try(cpu, TSYNC_EV_IRQ_ENTRY, true, irq)))
		irq_entry_slow(cpu, stated, (u32)irq, action->name);
}

/* A faulty handler can return with interrupts on. */
static void on_irq_exit(void *data, int irq, struct irqaction *action, int handled)
{
	if (!dropped_in_nmi())
		tsync_emit_irqsave(data, TSYNC_EV_IRQ_EXIT, true, (u32)irq);
}

static void on_softirq_entry(void *data, unsigned int action)
{
	tsync_emit_irqsave(data, TSYNC_EV_SOFTIRQ_ENTRY, true, action);
}

static void on_softirq_exit(void *data, unsigned int action)
{
	tsync_emit_irqsave(data, TSYNC_EV_SOFTIRQ_EXIT, true, action);
}

struct tsync_probe tsync_irq_probes[] = {
	TSYNC_PROBE(irq_handler_entry, on_irq_entry, TSYNC_GROUP_IRQ),
	TSYNC_PROBE(irq_handler_exit, on_irq_exit, TSYNC_GROUP_IRQ),
	TSYNC_PROBE(softirq_entry, on_softirq_entry, TSYNC_GROUP_IRQ),
	TSYNC_PROBE(softirq_exit, on_softirq_exit, TSYNC_GROUP_IRQ),
	{}
};
