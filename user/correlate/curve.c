// SPDX-License-Identifier: GPL-2.0
/*
 * Between two samples a clock either ran smoothly, or followed the steps of its counter,
 * whose moments the host saw, or jumped by itself at a moment that nobody saw.
 */
#include <math.h>
#include <stdlib.h>

#include "../lib/clocks/fit.h"
#include "curve.h"

/* A clock that time daemons slew stays within this of its nominal rate. */
#define MAX_SLEW 0.11
/* How wrong a rate is taken to be, beyond the samples that gave it. */
#define RATE_ERROR 2e-5

struct knot {
	s64 ns, value, error_ns;
	double rate; /* up to the next knot, if that is credible; else 0 */
	bool smooth; /* and shared with a neighbour, or the usual one */
};

struct job {
	struct tsync_curve *curve;
	const struct tsync_cpu *cpu;
	TSYNC_VEC(struct knot) knots;
	double usual_rate;
};

/* The steps of a CPU within some time. */
struct steps {
	const struct tsync_step *first, *end;
};

s64 tsync_clock_value(const struct tsync_clock_sample *sample, enum tsync_clock clock)
{
	const s64 values[TSYNC_NR_CLOCKS] = {
		sample->local_ns, sample->sched_ns, sample->mono_ns,	     sample->raw_ns,
		sample->boot_ns,  sample->real_ns,  (s64)sample->at.counter,
	};

	return values[clock];
}

static int collect_knots(struct job *job, enum tsync_clock clock, tsync_sample_test test,
			 void *context)
{
	const struct tsync_cpu *cpu = job->cpu;

	tsync_for_each(sample, &cpu->samples) {
		const struct tsync_span *span = tsync_span_at(cpu, sample->at.index);
		u64 width = clock == TSYNC_CLK_COUNTER ? 0 : sample->half_width;
		struct knot knot = { .value = tsync_clock_value(sample, clock) };

		knot.error_ns = tsync_whole((double)width * tsync_cycle_ns(cpu)) + span->error_ns +
				2;
		if (span->ambiguous || knot.error_ns > NSEC_PER_SEC ||
		    !tsync_sync_time(cpu, &sample->at, sample->at.counter, &knot.ns) ||
		    (job->knots.n && knot.ns <= tsync_last(&job->knots)->ns) ||
		    (test && !test(context, knot.ns, knot.error_ns)))
			continue;
		if (tsync_push(&job->knots, knot))
			return -1;
	}
	return 0;
}

static struct steps steps_between(const struct tsync_cpu *cpu, s64 from_ns, s64 to_ns)
{
	const struct tsync_step *at = cpu->steps.at;

	if (!at)
		return (struct steps){ 0 };
	return (struct steps){ at + tsync_partition(&cpu->steps, step, step->ns <= from_ns),
			       at + tsync_partition(&cpu->steps, step, step->ns <= to_ns) };
}

/* How far the counter jumped, if the host saw when. */
static s64 counter_jump(const struct job *job, const struct tsync_step *step)
{
	bool jumped = step->kind == TSYNC_STEP || step->kind == TSYNC_RESTORE;

	return jumped && job->cpu->method == TSYNC_EXACT ? step->size_ns : 0;
}

/* What the errors of @a and the next knot leave unexplained, given a rate and a jump. */
static double misfit_ns(const struct knot *a, double rate, s64 jump_ns)
{
	double ahead_ns = (double)(a[1].value - a->value) * rate - (double)(a[1].ns - a->ns);

	return fmax(fabs(ahead_ns - (double)jump_ns) - (double)(a->error_ns + a[1].error_ns), 0);
}

static int compare_rates(const void *a, const void *b)
{
	return tsync_compare(*(const double *)a, *(const double *)b);
}

/* The usual rate is the median of those near @nominal, which steps do not disturb. */
static int find_rates(struct job *job, double nominal)
{
	double *rates = tsync_alloc(job->knots.n, sizeof(*rates));
	struct knot *last = tsync_last(&job->knots);
	size_t n = 0;

	if (!rates)
		return -1;
	for (struct knot *a = job->knots.at; a < last; a++) {
		double ns = (double)(a[1].ns - a->ns);
		double rate = ns / fmax((double)(a[1].value - a->value), 1);

		a->rate = fabs(rate / nominal - 1) < MAX_SLEW ? rate : 0;
		if (a->rate && (double)(a->error_ns + a[1].error_ns) < ns * 10 * RATE_ERROR)
			rates[n++] = rate;
	}
	qsort(rates, n, sizeof(*rates), compare_rates);
	job->usual_rate = n >= 3 ? rates[n / 2] : nominal;
	free(rates);
	return 0;
}

/* The least misfit of the interval after @a, at the usual rate or at a neighbour's. */
static double least_misfit_ns(const struct job *job, const struct knot *a, s64 jump_ns)
{
	double least = misfit_ns(a, job->usual_rate, jump_ns);

	if (a > job->knots.at && a[-1].rate)
		least = fmin(least, misfit_ns(a, a[-1].rate, jump_ns));
	return a[1].rate ? fmin(least, misfit_ns(a, a[1].rate, jump_ns)) : least;
}

static int add_ramp(struct job *job, struct tsync_ramp ramp, s64 from_ns, s64 to_ns)
{
	ramp.from_ns = from_ns;
	ramp.to_ns = to_ns;
	ramp.low = tsync_ramp_value(&ramp, from_ns - ramp.error_ns);
	ramp.high = tsync_ramp_value(&ramp, to_ns + ramp.error_ns);
	return from_ns < to_ns ? tsync_push(&job->curve->ramps, ramp) : 0;
}

/* Carries the rate of the interval after @beside on from @knot, to one side or the other. */
static int extend(struct job *job, const struct knot *knot, const struct knot *beside, s64 from_ns,
		  s64 to_ns)
{
	struct tsync_ramp ramp = {
		.ns = knot->ns,
		.value = knot->value,
		.ns_per_unit = job->usual_rate,
		.error_ns = knot->error_ns + tsync_whole((double)(to_ns - from_ns) * RATE_ERROR),
	};

	if (beside && beside->smooth && misfit_ns(beside, job->usual_rate, 0) > 0)
		ramp.ns_per_unit = beside->rate;
	return add_ramp(job, ramp, from_ns, to_ns);
}

/* Joins @a to the next knot, by way of the counter's @steps, which come to @jump_ns. */
static int join(struct job *job, const struct knot *a, struct steps steps, s64 jump_ns)
{
	struct tsync_ramp ramp = { .ns = a->ns, .value = a->value };
	double ns = (double)(a[1].ns - a->ns + jump_ns), units = (double)(a[1].value - a->value);
	s64 from_ns = a->ns;

	/* Steps can cancel most of an interval, and what is left then shows no rate. */
	ramp.ns_per_unit = jump_ns || units <= 0 ? job->usual_rate : ns / units;
	ramp.error_ns = MAX(a->error_ns, a[1].error_ns) +
			tsync_whole(jump_ns ? fabs(units * job->usual_rate - ns) :
					      least_misfit_ns(job, a, 0));
	for (const struct tsync_step *step = steps.first; step < steps.end; step++) {
		if (add_ramp(job, ramp, from_ns, step->ns))
			return -1;
		from_ns = step->ns;
		ramp.ns -= counter_jump(job, step);
	}
	return add_ramp(job, ramp, from_ns, a[1].ns);
}

/* A clock that jumped by itself did so while the vCPU was held, if it was; or else any time. */
static int bridge(struct job *job, const struct knot *a, struct steps steps)
{
	s64 earliest_ns = a[1].ns, latest_ns = a->ns;

	for (const struct tsync_step *step = steps.first; step < steps.end; step++) {
		if (step->kind != TSYNC_PAUSE && step->kind != TSYNC_MIGRATION)
			continue;
		earliest_ns = MIN(earliest_ns, step->ns);
		latest_ns = step->ns;
	}
	if (earliest_ns > latest_ns) {
		earliest_ns = a->ns;
		latest_ns = a[1].ns;
	}
	return extend(job, a, a > job->knots.at ? a - 1 : NULL, a->ns, latest_ns) ?:
		       extend(job, a + 1, a + 1, earliest_ns, a[1].ns);
}

static int add_interval(struct job *job, const struct knot *a)
{
	struct steps steps = steps_between(job->cpu, a->ns, a[1].ns);
	s64 jump_ns = 0;

	for (const struct tsync_step *step = steps.first; step < steps.end; step++)
		jump_ns += counter_jump(job, step);
	if (jump_ns && misfit_ns(a, job->usual_rate, jump_ns) <=
			       fmin(TSYNC_CURVE_SLACK_NS, misfit_ns(a, job->usual_rate, 0)))
		return join(job, a, steps, jump_ns);
	return a->smooth ? join(job, a, (struct steps){ 0 }, 0) : bridge(job, a, steps);
}

/* Beyond the outermost samples, nothing says what a step did to the clock. */
static int add_ramps(struct job *job)
{
	struct knot *first = job->knots.at, *last = tsync_last(&job->knots);
	struct steps before = steps_between(job->cpu, INT64_MIN, first->ns);
	struct steps after = steps_between(job->cpu, last->ns, INT64_MAX);
	const struct tsync_tally *tally = &job->cpu->tally;
	s64 from_ns = before.first < before.end ? before.end[-1].ns : TSYNC_MIN_NS;
	s64 to_ns = after.first < after.end ? after.first->ns : TSYNC_MAX_NS;

	for (struct knot *a = first; a < last; a++) {
		a->smooth = a[1].value > a->value &&
			    least_misfit_ns(job, a, 0) <= TSYNC_CURVE_SLACK_NS;
	}
	if (extend(job, first, first, MAX(from_ns, tally->first_ns), first->ns))
		return -1;
	for (const struct knot *a = first; a < last; a++) {
		if (add_interval(job, a))
			return -1;
	}
	return extend(job, last, last > first ? last - 1 : NULL, last->ns,
		      MIN(to_ns, tally->last_ns));
}

int tsync_curve_build(struct tsync_curve *curve, const struct tsync_cpu *cpu,
		      enum tsync_clock clock, tsync_sample_test test, void *context)
{
	struct job job = { .curve = curve, .cpu = cpu };
	int err = collect_knots(&job, clock, test, context);

	if (!err && job.knots.n)
		err = find_rates(&job, clock == TSYNC_CLK_COUNTER ? tsync_cycle_ns(cpu) : 1) ?:
			      add_ramps(&job);
	free(job.knots.at);
	return err;
}

static int compare_values(const void *a, const void *b)
{
	return tsync_compare(((const struct tsync_ramp *)a)->low,
			     ((const struct tsync_ramp *)b)->low);
}

void tsync_curve_sort_by_value(struct tsync_curve *curve)
{
	s64 reach = INT64_MIN;

	if (curve->ramps.n)
		qsort(curve->ramps.at, curve->ramps.n, sizeof(*curve->ramps.at), compare_values);
	tsync_for_each(ramp, &curve->ramps) {
		reach = MAX(reach, ramp->high);
		ramp->reach = reach;
	}
}
