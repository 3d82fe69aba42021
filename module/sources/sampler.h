/* SPDX-License-Identifier: GPL-2.0 */
#ifndef TSYNC_SAMPLER_H
#define TSYNC_SAMPLER_H

#include <linux/hrtimer.h>
#include <linux/percpu.h>

#define TSYNC_MAX_SAMPLE_HZ 10000

struct tsync_sampler {
	struct hrtimer timer;
	u32 period_ns; /* 0 while stopped */
	u32 skipped; /* periods given up before the next sample */
	u64 cost_ns; /* of a sample, from when it is due */
	u64 stolen_ns; /* from this CPU, up to the latest sample */
	u64 trigger_ns; /* 0 for never */
	u64 triggered_at_ns;
};

DECLARE_PER_CPU(struct tsync_sampler, tsync_samplers);

void tsync_sampler_set(unsigned int hz, unsigned int trigger_us);

/* The sampler is pinned, so a caller that can migrate is not running it. */
static inline bool tsync_is_sampler(const struct hrtimer *timer)
{
	return timer == &raw_cpu_ptr(&tsync_samplers)->timer;
}

#endif
