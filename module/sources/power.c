// SPDX-License-Identifier: GPL-2.0
/* The power group: idle states and frequency. */
#include <trace/events/power.h>

#include "../probe.h"

static void on_idle(void *data, unsigned int state, unsigned int cpu)
{
	if (state == (unsigned int)PWR_EVENT_EXIT)
		tsync_emit_irqsave(data, TSYNC_EV_IDLE_EXIT, false, 0);
	else
		tsync_emit_irqsave(data, TSYNC_EV_IDLE_ENTRY, true, state);
}

/* One CPU may set the frequency of another. */
static void on_frequency(void *data, unsigned int khz, unsigned int cpu)
{
	u64 fields[] = { khz, cpu };

	tsync_emit_fields(TSYNC_EV_FREQUENCY, fields, ARRAY_SIZE(fields));
}

struct tsync_probe tsync_power_probes[] = { TSYNC_PROBE(cpu_idle, on_idle, TSYNC_GROUP_POWER),
					    TSYNC_PROBE(cpu_frequency, on_frequency,
							TSYNC_GROUP_POWER),
					    {} };
