// SPDX-License-Identifier: GPL-2.0
/* The methods that need no beacon: a machine's own clock, `pairing` and `wall`. */
#include <stdlib.h>

#include "fit.h"
#include "stages.h"

#define MIN_SUSPEND_NS NSEC_PER_MSEC

static struct tsync_cpu *most_sampled(const struct tsync_machine *machine)
{
	struct tsync_cpu *best = machine->cpus.at[0];

	tsync_for_each_ptr(cpu, &machine->cpus)
		best = cpu->samples.n > best->samples.n ? cpu : best;
	return best;
}

/* A counter tick and a nanosecond are both rounded, on either side. */
static double slack_ns(const struct tsync_cpu *cpu, u64 half_width)
{
	return (double)(half_width + 2) * tsync_cycle_ns(cpu) + 2;
}

/*
 * Moves a point from REALTIME to the timeline, through the samples of @cpu, a CPU of
 * the root. REALTIME slews and steps, so all its drift between two samples is error.
 */
static void from_real_time(const struct tsync_cpu *cpu, struct tsync_point *point)
{
	size_t n = tsync_partition(&cpu->samples, sample, sample->real_ns <= point->ns);
	const struct tsync_clock_sample *before = &cpu->samples.at[n ? n - 1 : 0];
	const struct tsync_clock_sample *after = &cpu->samples.at[MIN(n, cpu->samples.n - 1)];
	s64 offset = before->raw_ns - before->real_ns;
	double drift = (double)(after->raw_ns - after->real_ns) - (double)offset;

	point->ns = tsync_clamp_ns(point->ns + offset / 2 + (after->raw_ns - after->real_ns) / 2);
	point->slack_ns += (drift < 0 ? -drift : drift) / 2 +
			   2 * slack_ns(cpu, MAX(before->half_width, after->half_width));
}

static int add_point(struct tsync_fit *fit, struct tsync_point point, const struct tsync_cpu *root)
{
	if (root)
		from_real_time(root, &point);
	return tsync_push(&fit->points, point);
}

static int place_cpu(struct tsync_fit *fit, struct tsync_cpu *cpu, enum tsync_method method,
		     const struct tsync_cpu *root)
{
	cpu->method = method;
	if (method == TSYNC_PAIRING) {
		tsync_for_each(pairing, &cpu->pairings) {
			struct tsync_point point = { pairing->at, pairing->host_real_ns,
						     slack_ns(cpu, 0), NULL };

			if (add_point(fit, point, root))
				return -1;
		}
		return tsync_fit(fit, cpu);
	}
	tsync_for_each(sample, &cpu->samples) {
		struct tsync_point point = { sample->at,
					     method == TSYNC_WALL ? sample->real_ns :
								    sample->raw_ns,
					     slack_ns(cpu, sample->half_width), NULL };

		if (add_point(fit, point, root))
			return -1;
	}
	return tsync_fit(fit, cpu);
}

/* With one line for all CPUs, the timeline is that line: no event is off against another. */
static void clear_errors(struct tsync_machine *machine)
{
	tsync_for_each_ptr(cpu, &machine->cpus) {
		tsync_for_each(span, &cpu->spans)
			span->error_ns = span->ambiguous ? span->error_ns : 0;
	}
}

int tsync_place_by_clock(struct tsync_machine *machine, enum tsync_method method,
			 const struct tsync_machine *root)
{
	const struct tsync_cpu *root_cpu = root ? most_sampled(root) : NULL;
	struct tsync_fit fit = { .reach_back = true, .share = true };
	struct tsync_cpu *first = most_sampled(machine);
	int err = place_cpu(&fit, first, method, root_cpu);
	unsigned int first_lines = fit.nr_fitted;

	tsync_for_each_ptr(cpu, &machine->cpus) {
		if (!err && cpu != first)
			err = place_cpu(&fit, cpu, method, root_cpu);
	}
	if (method == TSYNC_OWN_CLOCK && fit.nr_fitted == first_lines)
		clear_errors(machine);
	machine->method = method;
	free(fit.points.at);
	return err;
}

/* BOOTTIME counts the time that a machine sleeps, and MONOTONIC does not. */
int tsync_add_suspends(struct tsync_cpu *cpu)
{
	for (size_t i = 1; i < cpu->samples.n; i++) {
		const struct tsync_clock_sample *a = &cpu->samples.at[i - 1], *b = a + 1;
		struct tsync_step step = { TSYNC_SUSPEND };

		step.size_ns = tsync_clamp_ns(b->boot_ns - b->mono_ns) -
			       tsync_clamp_ns(a->boot_ns - a->mono_ns);
		if (a->at.epoch != b->at.epoch && step.size_ns >= MIN_SUSPEND_NS &&
		    tsync_sync_time(cpu, &a->at, a->at.counter, &step.ns) &&
		    tsync_push(&cpu->steps, step))
			return -1;
	}
	return 0;
}
