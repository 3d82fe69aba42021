/* SPDX-License-Identifier: GPL-2.0 */
/* The counters that perf keeps. Only counters.c calls these, one at a time. */
#ifndef TSYNC_PMU_H
#define TSYNC_PMU_H

#include "counters.h"

#define TSYNC_NR_PMU_COUNTERS (TSYNC_COUNTER_CONTEXT_SWITCHES + 1)

#ifdef CONFIG_PERF_EVENTS
int tsync_pmu_open(const struct tsync_counters *counters, const struct cpumask *sample_cpus);
u64 tsync_pmu_read(unsigned int counter);
void tsync_pmu_close(void);
#else
static inline int tsync_pmu_open(const struct tsync_counters *counters,
				 const struct cpumask *sample_cpus)
{
	return counters->chosen & (BIT(TSYNC_NR_PMU_COUNTERS) - 1) ? -EOPNOTSUPP : 0;
}

static inline u64 tsync_pmu_read(unsigned int counter)
{
	return 0;
}

static inline void tsync_pmu_close(void)
{
}
#endif

#endif
