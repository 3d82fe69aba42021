// SPDX-License-Identifier: GPL-2.0
/*
 * The bracket method. The guest read its counter before the host's exit and again
 * after the host's next entry, which bounds the time of either reading.
 */
#include <stdlib.h>

#include "fit.h"
#include "stages.h"

/* A guest's counter may run this much off its stated rate during a beacon. */
#define RATE_ERROR 1e-3

static int add_point(struct tsync_fit *fit, const struct tsync_cpu *cpu,
		     const struct tsync_beacon *beacon)
{
	const struct tsync_sighting *seen = beacon->seen;
	double cycle_ns = tsync_cycle_ns(cpu), guest_ns = (double)beacon->cycles * cycle_ns;
	struct tsync_point point = { .at = beacon->at, .vcpu = seen->vcpu };
	s64 exit_ns, done_ns;

	if (!tsync_sync_time(seen->cpu, &seen->at, seen->at.counter, &exit_ns) ||
	    !tsync_sync_time(seen->cpu, &seen->at, seen->has_done ? seen->done : seen->at.counter,
			     &done_ns))
		return 0;
	/* The middles of the two intervals differ by half the difference of their lengths at most. */
	point.at.counter += beacon->cycles / 2;
	point.ns = exit_ns + (done_ns - exit_ns) / 2;
	point.slack_ns = (guest_ns * (1 + RATE_ERROR) - (double)(done_ns - exit_ns)) / 2 +
			 2 * cycle_ns + 2 +
			 (double)tsync_span_at(seen->cpu, seen->at.index)->error_ns;
	/* The guest's counter stood still or was set meanwhile. */
	if (point.slack_ns < 0 || guest_ns > NSEC_PER_SEC)
		return 0;
	return tsync_push(&fit->points, point);
}

int tsync_place_bracket(struct tsync_cpu *cpu)
{
	struct tsync_fit fit = { .reach_back = false };
	int err = 0;

	cpu->method = TSYNC_BRACKET;
	tsync_for_each(beacon, &cpu->beacons) {
		if (!err && beacon->seen)
			err = add_point(&fit, cpu, beacon);
	}
	err = err ?: tsync_fit(&fit, cpu);
	free(fit.points.at);
	return err;
}
