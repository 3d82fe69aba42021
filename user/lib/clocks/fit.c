// SPDX-License-Identifier: GPL-2.0
/*
 * Points are cut into stretches at each step, and a stretch is halved until one
 * line passes every point of each part. Where the truth is a line, a line's error
 * is linear too, so bounds at two points give a bound everywhere.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "fit.h"
#include "stages.h"

/* Two clocks that differ by more than this between two points have stepped. */
#define STEP_NS (10.0 * NSEC_PER_USEC)
#define STEP_RATE 1e-3
/* How far a counter's nominal rate may be from its real one: NTP's limit. */
#define NOMINAL_RATE_ERROR 5e-4
/* A record follows its CPU's latest point by this at most, or by the points' own spacing. */
#define SYNC_PERIOD_NS (250.0 * NSEC_PER_MSEC)
#define MIN_RATE_BASE_NS (50 * NSEC_PER_MSEC)

struct job {
	struct tsync_fit *fit;
	struct tsync_cpu *cpu;
	double cycle_ns; /* the usual rate */
	struct tsync_fitted latest;
};

static double cycles_between(u64 from, u64 to)
{
	return (double)(s64)(to - from);
}

static s64 whole_ns(double ns)
{
	return ns < 0x1p59 ? (s64)ceil(ns) : 1LL << 59;
}

static double error_at(const struct tsync_fitted *fitted, u64 counter)
{
	double part = cycles_between(fitted->counter[0], counter) /
		      cycles_between(fitted->counter[0], fitted->counter[1]);

	return fabs(1 - part) * fitted->error_ns[0] + fabs(part) * fitted->error_ns[1];
}

static double error_over(const struct tsync_fitted *fitted, const struct tsync_point *first,
			 const struct tsync_point *last)
{
	return fmax(error_at(fitted, first->at.counter), error_at(fitted, last->at.counter));
}

static double miss(const struct tsync_line *line, const struct tsync_point *point)
{
	return fabs((double)(tsync_line_at(line, point->at.counter) - point->ns));
}

static bool passes(const struct tsync_fitted *fitted, const struct tsync_point *first,
		   const struct tsync_point *last)
{
	for (const struct tsync_point *point = first; point <= last; point++) {
		if (miss(&fitted->line, point) >
		    point->slack_ns + error_at(fitted, point->at.counter))
			return false;
	}
	return true;
}

/* How far the counter ran ahead of the timeline between two points. */
static double jump(const struct job *job, const struct tsync_point *a, const struct tsync_point *b)
{
	return cycles_between(a->at.counter, b->at.counter) * job->cycle_ns -
	       (double)(b->ns - a->ns);
}

static bool stepped(const struct job *job, const struct tsync_point *a, const struct tsync_point *b)
{
	return fabs(jump(job, a, b)) >
	       a->slack_ns + b->slack_ns + STEP_NS + STEP_RATE * fabs((double)(b->ns - a->ns));
}

static const struct tsync_point *tightest(const struct tsync_point *first, size_t n)
{
	const struct tsync_point *best = first;

	for (size_t i = 1; i < n; i++)
		best = first[i].slack_ns < best->slack_ns ? &first[i] : best;
	return best;
}

/* For points too few or too close to show a rate. */
static struct tsync_fitted nominal_line(const struct job *job, const struct tsync_point *point)
{
	return (struct tsync_fitted){
		.line = { point->at.counter, point->ns, tsync_slope(job->cycle_ns) },
		.counter = { point->at.counter, point->at.counter + (1ULL << 40) },
		.error_ns = { point->slack_ns, 0x1p40 * job->cycle_ns * NOMINAL_RATE_ERROR },
	};
}

static struct tsync_fitted chord(const struct tsync_point *a, const struct tsync_point *b)
{
	double cycle_ns = (double)(b->ns - a->ns) / cycles_between(a->at.counter, b->at.counter);
	struct tsync_line line = { a->at.counter, a->ns, tsync_slope(cycle_ns) };

	return (struct tsync_fitted){ line,
				      { a->at.counter, b->at.counter },
				      { a->slack_ns, b->slack_ns + miss(&line, b) } };
}

/* The ends give the surest rate, unless tighter points lie near them. */
static struct tsync_fitted best_line(const struct job *job, const struct tsync_point *first,
				     const struct tsync_point *last)
{
	size_t n = last - first + 1;
	struct tsync_fitted best = nominal_line(job, tightest(first, n));

	for (size_t window = 1; window <= n / 2; window *= 2) {
		const struct tsync_point *a = tightest(first, window);
		const struct tsync_point *b = tightest(last + 1 - window, window);
		struct tsync_fitted line;

		if (cycles_between(a->at.counter, b->at.counter) <= 0 ||
		    a->slack_ns + b->slack_ns > NOMINAL_RATE_ERROR * (double)(b->ns - a->ns))
			continue;
		line = chord(a, b);
		if (error_over(&line, first, last) < error_over(&best, first, last))
			best = line;
	}
	return best;
}

static struct tsync_span span_from(const struct job *job, const struct tsync_point *point,
				   double error_ns)
{
	return (struct tsync_span){
		.first = point->at.index,
		.line = job->latest.line,
		.limit_ns = TSYNC_MAX_NS,
		.error_ns = whole_ns(error_ns),
		.vcpu = point->vcpu,
		.epoch = point->at.epoch,
		.placed = true,
	};
}

static bool find_line(struct job *job, const struct tsync_point *first,
		      const struct tsync_point *last)
{
	struct tsync_fit *fit = job->fit;

	for (unsigned int i = 0; i < fit->nr_shared; i++) {
		job->latest = fit->shared[i];
		if (passes(&job->latest, first, last))
			return true;
	}
	job->latest = best_line(job, first, last);
	if (last - first > 1 && !passes(&job->latest, first, last))
		return false;
	if (last - first == 1) {
		/* Two points cannot tell a change of rate from a small step. */
		double unexplained = fabs(jump(job, first, last)) - first->slack_ns -
				     last->slack_ns;

		job->latest.error_ns[0] += fmax(unexplained, 0);
		job->latest.error_ns[1] += fmax(unexplained, 0);
	}
	fit->nr_fitted++;
	if (fit->share && fit->nr_shared < TSYNC_SHARED_LINES)
		fit->shared[fit->nr_shared++] = job->latest;
	return true;
}

static int reach_back(const struct job *job, const struct tsync_point *first)
{
	const struct tsync_ring_data *ring = &job->cpu->rings[TSYNC_RING_MAIN];
	struct tsync_block oldest = { .base = __cpu_to_le64(first->at.counter) };
	struct tsync_span span;

	if (ring->chunks.n)
		memcpy(&oldest, ring->chunks.at->data, sizeof(oldest));
	span = span_from(job, first, error_at(&job->latest, __le64_to_cpu(oldest.base)));
	span.first = 0;
	return tsync_add_span(job->cpu, &span);
}

static int fit_range(struct job *job, const struct tsync_point *first,
		     const struct tsync_point *last)
{
	const struct tsync_point *middle = first + (last - first) / 2;
	struct tsync_span span;

	if (!find_line(job, first, last))
		return fit_range(job, first, middle) ?: fit_range(job, middle, last);
	if (first == job->fit->points.at && job->fit->reach_back && reach_back(job, first))
		return -1;
	span = span_from(job, first, error_over(&job->latest, first, last));
	return tsync_add_span(job->cpu, &span);
}

/* Places the records after the @last point of a stretch, up to the @next point if there is one. */
static int fit_tail(struct job *job, const struct tsync_point *first,
		    const struct tsync_point *last, const struct tsync_point *next)
{
	double reach_ns = fmax(last > first ? (double)(last->ns - last[-1].ns) : 0, SYNC_PERIOD_NS);
	u64 reach = whole_ns(reach_ns / job->cycle_ns);
	struct tsync_span span = span_from(job, last,
					   error_at(&job->latest, last->at.counter + reach));
	double size_ns;

	if (!next)
		return tsync_add_span(job->cpu, &span);

	size_ns = jump(job, last, next);
	span.limit_ns = next->ns + whole_ns(next->slack_ns);
	/* Within an epoch, nothing shows between which two records the step fell. */
	if (last->at.epoch == next->at.epoch) {
		span.error_ns += whole_ns(fmin(fabs(size_ns), fabs((double)(next->ns - last->ns))));
		span.ambiguous = true;
	}
	if (stepped(job, last, next) &&
	    tsync_push(&job->cpu->steps,
		       (struct tsync_step){ TSYNC_STEP, next->ns,
					    whole_ns(fabs(size_ns)) * (size_ns < 0 ? -1 : 1) }))
		return -1;
	return tsync_add_span(job->cpu, &span);
}

static int compare_doubles(const void *a, const void *b)
{
	return tsync_compare(*(const double *)a, *(const double *)b);
}

/* The median rate, which steps do not disturb; or the stated one, given too few points. */
static int find_rate(struct job *job)
{
	const struct tsync_point *points = job->fit->points.at;
	double *rates = tsync_alloc(job->fit->points.n, sizeof(*rates));
	size_t n = 0;

	if (!rates)
		return -1;
	for (size_t i = 1; i < job->fit->points.n; i++) {
		double cycles = cycles_between(points[i - 1].at.counter, points[i].at.counter);
		s64 ns = points[i].ns - points[i - 1].ns;

		if (cycles > 0 && ns >= MIN_RATE_BASE_NS &&
		    points[i - 1].slack_ns + points[i].slack_ns < NOMINAL_RATE_ERROR * (double)ns)
			rates[n++] = (double)ns / cycles;
	}
	qsort(rates, n, sizeof(*rates), compare_doubles);
	job->cycle_ns = n >= 5 ? rates[n / 2] : tsync_cycle_ns(job->cpu);
	free(rates);
	return 0;
}

int tsync_fit(struct tsync_fit *fit, struct tsync_cpu *cpu)
{
	struct job job = { .fit = fit, .cpu = cpu };
	size_t first = 0;

	if (tsync_clear_spans(cpu) || find_rate(&job))
		return -1;
	for (size_t i = 0; i < fit->points.n; i++) {
		const struct tsync_point *last = &fit->points.at[i];
		const struct tsync_point *next = i + 1 < fit->points.n ? last + 1 : NULL;

		if (next && last->at.epoch == next->at.epoch && last->vcpu == next->vcpu &&
		    !stepped(&job, last, next))
			continue;
		if (fit_range(&job, &fit->points.at[first], last) ||
		    fit_tail(&job, &fit->points.at[first], last, next))
			return -1;
		first = i + 1;
	}
	fit->points.n = 0;
	return 0;
}
