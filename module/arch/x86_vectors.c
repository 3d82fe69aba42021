// SPDX-License-Identifier: GPL-2.0
/* The part of the irq group that x86 delivers outside any handler: local APIC vectors. */
#include "../probe.h"

#define DEFINE_VECTOR(name, id)                                                      \
	static void on_##name##_entry(void *data, int vector)                        \
	{                                                                            \
		tsync_emit(tsync_this_cpu(data), TSYNC_EV_VECTOR_ENTRY, true, (id)); \
	}                                                                            \
	static void on_##name##_exit(void *data, int vector)                         \
	{                                                                            \
		tsync_emit(tsync_this_cpu(data), TSYNC_EV_VECTOR_EXIT, true, (id));  \
	}

#define VECTOR_PROBE(name) TSYNC_PRIVATE_PROBE(name, on_##name, TSYNC_GROUP_IRQ)

DEFINE_VECTOR(local_timer, TSYNC_VECTOR_LOCAL_TIMER)
DEFINE_VECTOR(reschedule, TSYNC_VECTOR_RESCHEDULE)
DEFINE_VECTOR(call_function, TSYNC_VECTOR_CALL_FUNCTION)
DEFINE_VECTOR(call_function_single, TSYNC_VECTOR_CALL_FUNCTION_SINGLE)
DEFINE_VECTOR(irq_work, TSYNC_VECTOR_IRQ_WORK)
DEFINE_VECTOR(x86_platform_ipi, TSYNC_VECTOR_PLATFORM_IPI)
DEFINE_VECTOR(thermal_apic, TSYNC_VECTOR_THERMAL)

struct tsync_probe tsync_vector_probes[] = { VECTOR_PROBE(local_timer_entry),
					     VECTOR_PROBE(local_timer_exit),
					     VECTOR_PROBE(reschedule_entry),
					     VECTOR_PROBE(reschedule_exit),
					     VECTOR_PROBE(call_function_entry),
					     VECTOR_PROBE(call_function_exit),
					     VECTOR_PROBE(call_function_single_entry),
					     VECTOR_PROBE(call_function_single_exit),
					     VECTOR_PROBE(irq_work_entry),
					     VECTOR_PROBE(irq_work_exit),
					     VECTOR_PROBE(x86_platform_ipi_entry),
					     VECTOR_PROBE(x86_platform_ipi_exit),
					     VECTOR_PROBE(thermal_apic_entry),
					     VECTOR_PROBE(thermal_apic_exit),
					     {} };
