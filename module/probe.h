/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Probes, and the tracepoints that they attach to by name. A probe's first
 * argument is tsync_cpus. Newer kernels call probes with preemption on, so one
 * whose tracepoint can fire with interrupts on turns them off before all else.
 */
#ifndef TSYNC_PROBE_H
#define TSYNC_PROBE_H

#include <linux/tracepoint.h>

#include "writer.h"

struct tsync_probe {
	const char *name; /* NULL ends a table */
	void *function;
	unsigned int group;
	struct tracepoint *tracepoint; /* NULL while the kernel has none by that name */
	bool attached;
};

/* Fails to compile unless @fn has the prototype that the kernel's header gives the tracepoint. */
#define TSYNC_PROBE(tp, fn, groups)                                                                \
	{                                                                                          \
		.name = #tp + 0 * sizeof((check_trace_callback_type_##tp(fn), 0)), .function = fn, \
		.group = groups,                                                                   \
	}

/* For tracepoints whose header is private to the kernel. */
#define TSYNC_PRIVATE_PROBE(tp, fn, groups)                  \
	{                                                    \
		.name = #tp, .function = fn, .group = groups \
	}

static __always_inline struct tsync_cpu *tsync_this_cpu(void *data)
{
	return this_cpu_ptr((struct tsync_cpu __percpu __force *)(unsigned long)data);
}

/* tsync_emit() for a probe that may find interrupts on. */
static __always_inline void tsync_emit_irqsave(void *data, u8 type, bool has_field, u64 field)
{
	unsigned long flags;

	local_irq_save(flags);
	tsync_emit(tsync_this_cpu(data), type, has_field, field);
	local_irq_restore(flags);
}

/* Those that a configuration leaves out are NULL. */
extern struct tsync_probe tsync_sched_probes[], tsync_irq_probes[], tsync_timer_probes[];
extern struct tsync_probe tsync_power_probes[];
extern struct tsync_probe tsync_vector_probes[] __weak, tsync_kvm_probes[] __weak;

int tsync_probes_init(void);
void tsync_probes_exit(void);
int tsync_probes_set(unsigned int groups);

#endif
