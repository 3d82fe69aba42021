// SPDX-License-Identifier: GPL-2.0
/*
 * The timer group: how late each hrtimer ran. A waking between the two records
 * is that timer's doing, whether it is a sleep, a timerfd, a POSIX timer or KVM's.
 */
#include <linux/hrtimer.h>
#include <trace/events/timer.h>

#include "../probe.h"
#include "sampler.h"

static void on_expire_entry(void *data, struct hrtimer *timer, tsync_expire_now_t batch_start)
{
	unsigned long flags;
	s64 late_ns;

	if (tsync_is_sampler(timer))
		return;
	/* The hard expiry: slack is not lateness. The batch may have started long ago. */
	local_irq_save(flags);
	late_ns = ktime_sub(hrtimer_cb_get_time(timer), hrtimer_get_expires(timer));
	tsync_emit(tsync_this_cpu(data), TSYNC_EV_TIMER_ENTRY, true, tsync_zigzag(late_ns));
	local_irq_restore(flags);
}

/* The handler may have freed @timer, so only its address is used. */
static void on_expire_exit(void *data, struct hrtimer *timer)
{
	if (!tsync_is_sampler(timer))
		tsync_emit_irqsave(data, TSYNC_EV_TIMER_EXIT, false, 0);
}

struct tsync_probe tsync_timer_probes[] = {
	TSYNC_PROBE(hrtimer_expire_entry, on_expire_entry, TSYNC_GROUP_TIMER),
	TSYNC_PROBE(hrtimer_expire_exit, on_expire_exit, TSYNC_GROUP_TIMER),
	{}
};
