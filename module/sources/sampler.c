// SPDX-License-Identifier: GPL-2.0
/* The per-CPU hrtimer that samples what is running. */
#include <linux/ptrace.h>
#include <linux/sched.h>
#include <asm/irq_regs.h>

#include "../sync.h"
#include "sampler.h"

/* Without HARD, PREEMPT_RT would run the handler in a thread, and sample that. */
#define TIMER_MODE HRTIMER_MODE_REL_PINNED_HARD

/* So that a threshold set too low cannot flood the sync ring, or the host. */
#define TRIGGER_INTERVAL_NS (100 * NSEC_PER_MSEC)

DEFINE_PER_CPU(struct tsync_sampler, tsync_samplers);

static void write_sample(struct tsync_cpu *cpu, struct pt_regs *regs)
{
	u64 fields[] = { current->pid, TSYNC_MODE_GUEST, 0 };

	/* When a guest was interrupted, the registers are KVM's and say nothing of it. */
	if (!(current->flags & PF_VCPU)) {
		fields[TSYNC_SAMPLE_MODE] = user_mode(regs) ? TSYNC_MODE_USER : TSYNC_MODE_KERNEL;
		fields[TSYNC_SAMPLE_PC] = tsync_zigzag(instruction_pointer(regs));
	}
	if (!tsync_begin(cpu, TSYNC_NAME_ROOM + TSYNC_RECORD_ROOM(ARRAY_SIZE(fields), 0)))
		return;
	tsync_state_task(cpu, current);
	tsync_write(cpu, TSYNC_EV_SAMPLE, fields, ARRAY_SIZE(fields), NULL, 0);
}

static void check_lateness(struct tsync_sampler *sampler)
{
	u64 now_ns = ktime_get_mono_fast_ns();
	s64 late_ns = now_ns - hrtimer_get_expires(&sampler->timer);

	if (late_ns <= (s64)sampler->trigger_ns ||
	    now_ns - sampler->triggered_at_ns < TRIGGER_INTERVAL_NS)
		return;
	sampler->triggered_at_ns = now_ns;
	tsync_trigger(this_cpu_ptr(tsync_cpus), late_ns);
}

static enum hrtimer_restart on_tick(struct hrtimer *timer)
{
	struct tsync_sampler *sampler = container_of(timer, struct tsync_sampler, timer);
	struct pt_regs *regs = get_irq_regs();

	if (regs)
		write_sample(this_cpu_ptr(tsync_cpus), regs);
	if (sampler->trigger_ns)
		check_lateness(sampler);
	hrtimer_forward_now(timer, sampler->period_ns);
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
	hrtimer_setup(&sampler->timer, on_tick, CLOCK_MONOTONIC, TIMER_MODE);
	hrtimer_start(&sampler->timer, period_ns, TIMER_MODE);
}
