// SPDX-License-Identifier: GPL-2.0
/* The counters that perf keeps for each CPU, and samples on their overflow. */
#include <linux/perf_event.h>

#include "../stack.h"
#include "../writer.h"
#include "pmu.h"

static const u8 configs[TSYNC_NR_PMU_COUNTERS] = {
	[TSYNC_COUNTER_CYCLES] = PERF_COUNT_HW_CPU_CYCLES,
	[TSYNC_COUNTER_INSTRUCTIONS] = PERF_COUNT_HW_INSTRUCTIONS,
	[TSYNC_COUNTER_CACHE_MISSES] = PERF_COUNT_HW_CACHE_MISSES,
	[TSYNC_COUNTER_BRANCH_MISSES] = PERF_COUNT_HW_BRANCH_MISSES,
	[TSYNC_COUNTER_PAGE_FAULTS] = PERF_COUNT_SW_PAGE_FAULTS,
	[TSYNC_COUNTER_CONTEXT_SWITCHES] = PERF_COUNT_SW_CONTEXT_SWITCHES,
};

static DEFINE_PER_CPU(struct perf_event *, events[TSYNC_NR_PMU_COUNTERS]);
static u64 closed_counts[TSYNC_NR_PMU_COUNTERS]; /* so that no total ever falls */

/* An NMI on x86; on Arm usually an interrupt; and for page faults, the task itself. */
static void on_overflow(struct perf_event *event, struct perf_sample_data *data,
			struct pt_regs *regs)
{
	u64 last[] = { current->pid, (unsigned long)event->overflow_handler_context,
		       event->attr.sample_period };
	struct tsync_stack stack __uninitialized;
	struct tsync_cpu *cpu;
	unsigned long flags;
	u8 *p;

	local_irq_save(flags);
	cpu = this_cpu_ptr(tsync_cpus);
	tsync_stack_take(&stack, regs);
	p = tsync_nmi_start(cpu, TSYNC_EV_OVERFLOW, tsync_stack_room(&stack));
	if (p)
		tsync_nmi_commit(cpu,
				 tsync_stack_put(p, &stack, tsync_ring_records(tsync_main(cpu)),
						 last, ARRAY_SIZE(last)));
	local_irq_restore(flags);
}

/* Reading through perf interrupts the event's CPU, which a software count does not need. */
static u64 read_event(struct perf_event *event)
{
	u64 enabled, running;

	if (event->attr.type == PERF_TYPE_SOFTWARE)
		return local64_read(&event->count);
	return perf_event_read_value(event, &enabled, &running);
}

static void close_event(unsigned int counter, unsigned int cpu)
{
	struct perf_event *event = per_cpu(events[counter], cpu);

	if (!event)
		return;
	closed_counts[counter] += read_event(event);
	perf_event_release_kernel(event);
	per_cpu(events[counter], cpu) = NULL;
}

static int open_event(unsigned long counter, unsigned int cpu, unsigned int period)
{
	struct perf_event *event = per_cpu(events[counter], cpu);
	struct perf_event_attr attr = {
		.type = tsync_counter_is_hardware(counter) ? PERF_TYPE_HARDWARE :
							     PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = configs[counter],
		.sample_period = period,
		.pinned = true, /* a count is whole or absent, never an estimate */
	};

	/* perf switches an event off for good when its CPU goes offline. */
	if (event && READ_ONCE(event->state) >= PERF_EVENT_STATE_INACTIVE)
		return 0;
	close_event(counter, cpu);
	if (period && tsync_writer_alloc_nmi(cpu))
		return -ENOMEM;
	event = perf_event_create_kernel_counter(&attr, cpu, NULL, on_overflow, (void *)counter);
	if (IS_ERR(event))
		return cpu_online(cpu) ? PTR_ERR(event) : 0;
	per_cpu(events[counter], cpu) = event;
	return READ_ONCE(event->state) == PERF_EVENT_STATE_ERROR ? -EBUSY : 0;
}

/* Opens what is not open yet. Nothing that interrupts goes on a CPU outside @sample_cpus. */
int tsync_pmu_open(const struct tsync_counters *counters, const struct cpumask *sample_cpus)
{
	unsigned long chosen = counters->chosen;
	unsigned int counter, cpu;
	int err = 0;

	for_each_set_bit(counter, &chosen, TSYNC_NR_PMU_COUNTERS) {
		unsigned int period = counter == counters->sampled ? counters->period : 0;

		for_each_online_cpu(cpu) {
			if (cpumask_test_cpu(cpu, sample_cpus))
				err = open_event(counter, cpu, period) ?: err;
			else if (!tsync_counter_is_hardware(counter))
				err = open_event(counter, cpu, 0) ?: err;
		}
	}
	return err;
}

u64 tsync_pmu_read(unsigned int counter)
{
	u64 total = closed_counts[counter];
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		if (per_cpu(events[counter], cpu))
			total += read_event(per_cpu(events[counter], cpu));
	}
	return total;
}

void tsync_pmu_close(void)
{
	unsigned int counter, cpu;

	for (counter = 0; counter < TSYNC_NR_PMU_COUNTERS; counter++) {
		for_each_possible_cpu(cpu)
			close_event(counter, cpu);
	}
}
