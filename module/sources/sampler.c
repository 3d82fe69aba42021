// SPDX-License-Identifier: GPL-2.0
/* The per-CPU hrtimer that samples what is running. */
#include <linux/kernel_stat.h>
#include <linux/sched.h>
#include <asm/irq_regs.h>

#include "../stack.h"
#include "../sync.h"
#include "sampler.h"

/* Without HARD, PREEMPT_RT would run the handler in a thread, and sample that. */
#define TIMER_MODE HRTIMER_MODE_REL_PINNED_HARD

/* So that a threshold set too low cannot flood the sync ring, or the host. */
#define TRIGGER_INTERVAL_NS (100 * NSEC_PER_MSEC)

/* The rest after a sample is at least this many times its cost. */
#define REST_FACTOR 2
/* Lateness beyond this is a wait for the interrupt, and not the cost of taking it. */
#define MAX_COST_NS (500 * NSEC_PER_USEC)

DEFINE_PER_CPU(struct tsync_sampler, tsync_samplers);

static u64 stolen_ns(void)
{
	return kcpustat_this_cpu->cpustat[CPUTIME_STEAL];
}

static void write_sample(struct tsync_sampler *sampler, struct pt_regs *regs)
{
	struct tsync_cpu *cpu = this_cpu_ptr(tsync_cpus);
	u64 last[] = { sampler->skipped, stolen_ns() - sampler->stolen_ns };
	struct tsync_ring *ring = tsync_main(cpu);
	struct tsync_stack stack __uninitialized;
	u8 *p;

	sampler->stolen_ns += last[1];
	tsync_stack_take(&stack, regs);
	if (!tsync_begin(cpu, TSYNC_NAME_ROOM + tsync_stack_room(&stack)))
		return;
	if (unlikely(!tsync_names_hold(&cpu->names, cpu->generation, current, false)))
		tsync_state_task(cpu, current);
	p = tsync_ring_start(ring, cpu->now, TSYNC_EV_SAMPLE);
	p = tsync_stack_put(p, &stack, current->pid, last,
			    last[0] | last[1] ? ARRAY_SIZE(last) : 0);
	tsync_ring_commit(ring, ring->open, p);
}

static void check_lateness(struct tsync_sampler *sampler, u64 now_ns, u64 late_ns)
{
	if (late_ns <= sampler->trigger_ns ||
	    now_ns - sampler->triggered_at_ns < TRIGGER_INTERVAL_NS)
		return;
	sampler->triggered_at_ns = now_ns;
	tsync_trigger(this_cpu_ptr(tsync_cpus), late_ns);
}

/*
 * However slow the machine, it gets a rest between samples. The cost can at most double
 * from one to the next, so that a stall is not taken for slowness.
 */
static void forward(struct tsync_sampler *sampler, ktime_t now, u64 late_ns)
{
	ktime_t rested;

	sampler->cost_ns = min3(late_ns, 2 * sampler->cost_ns + NSEC_PER_USEC, (u64)MAX_COST_NS);
	rested = now + REST_FACTOR * sampler->cost_ns;
	sampler->skipped = 0;
	hrtimer_forward(&sampler->timer, now, sampler->period_ns);
	if (unlikely(hrtimer_get_expires(&sampler->timer) < rested))
		sampler->skipped = hrtimer_forward(&sampler->timer, rested, sampler->period_ns);
}

static enum hrtimer_restart on_tick(struct hrtimer *timer)
{
	struct tsync_sampler *sampler = container_of(timer, struct tsync_sampler, timer);
	struct pt_regs *regs = get_irq_regs();
	u64 late_ns;
	ktime_t now;

	if (regs)
		write_sample(sampler, regs);
	now = ktime_get();
	late_ns = max_t(s64, now - hrtimer_get_expires(timer), 0);
	if (sampler->trigger_ns)
		check_lateness(sampler, now, late_ns);
	forward(sampler, now, late_ns);
	return HRTIMER_RESTART;
}

/* Sets this CPU's rate; 0 stops it. With interrupts off the handler cannot be running. */
void tsync_sampler_set(unsigned int hz, unsigned int trigger_us)
{
	struct tsync_sampler *sampler = this_cpu_ptr(&tsync_samplers);
	u32 period_ns = hz ? NSEC_PER_SEC / hz : 0;

	lockdep_assert_irqs_disabled();
	sampler->trigger_ns = (u64)trigger_us * NSEC_PER_USEC;
	if (period_ns == sampler->period_ns)
		return;
	if (sampler->period_ns)
		hrtimer_try_to_cancel(&sampler->timer);
	sampler->period_ns = period_ns;
	if (!period_ns)
		return;
	sampler->skipped = 0;
	sampler->stolen_ns = stolen_ns();
	hrtimer_setup(&sampler->timer, on_tick, CLOCK_MONOTONIC, TIMER_MODE);
	hrtimer_start(&sampler->timer, period_ns, TIMER_MODE);
}
