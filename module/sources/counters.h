/* SPDX-License-Identifier: GPL-2.0 */
#ifndef TSYNC_COUNTERS_H
#define TSYNC_COUNTERS_H

#include <linux/cpumask.h>

#include "../../uapi/events.h"

/* A shorter period would be over before its interrupt is. */
#define TSYNC_MIN_HARDWARE_PERIOD 10000

struct tsync_counters {
	unsigned int chosen; /* a bit for each enum tsync_counter */
	unsigned int sampled; /* the one to sample on, if there is a period */
	unsigned int period;
};

static inline bool tsync_counter_is_hardware(unsigned int counter)
{
	return counter < TSYNC_COUNTER_PAGE_FAULTS;
}

int tsync_counters_set(const struct tsync_counters *counters, const struct cpumask *sample_cpus);

#endif
