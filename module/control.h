/* SPDX-License-Identifier: GPL-2.0 */
#ifndef TSYNC_CONTROL_H
#define TSYNC_CONTROL_H

#include <linux/cpumask.h>

#include "sources/counters.h"

struct tsync_config {
	bool enable;
	bool beacon;
	unsigned int groups;
	unsigned int sample_hz;
	unsigned int stack_depth;
	struct tsync_counters counters;
	unsigned int trigger_us;
	unsigned int buffer_kb;
	struct cpumask sample_cpus;
};

/* The callers of these three take turns. */
int tsync_control_init(const struct tsync_config *config);
int tsync_control_apply(const struct tsync_config *config);
void tsync_control_exit(void);

#endif
