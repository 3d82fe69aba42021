// SPDX-License-Identifier: GPL-2.0
/*
 * Around a step, and on CPUs that disagree, one reading fits several times. The one chosen
 * lies in a run; failing a difference there, has the event's task on the CPU; then keeps
 * the CPU's events in order; and then is the earliest. A tie in the first three is counted.
 */
#include <stdlib.h>

#include "retime.h"

/* A clock that was set back more often than this, over the same values, is not followed. */
#define MAX_OVERLAP 256
/* The first event after a setback is looked for this far past it, at this spacing. */
#define SETBACK_RANGE_NS NSEC_PER_SEC
#define SETBACK_PROBE_NS (2 * NSEC_PER_USEC)

enum {
	IN_ORDER = 1,
	HAS_TASK = 2,
	IN_RUN = 4
};

struct candidate {
	struct tsync_lane *lane; /* NULL if there is none yet */
	const struct tsync_run *run;
	s64 ns, error_ns;
	unsigned int score;
	s64 doubt_ns; /* how far off another with the same score is */
};

static void consider(struct candidate *best, struct tsync_lane *lane,
		     const struct tsync_stretch *stretch, u32 pid, s64 value)
{
	struct candidate next = { lane, .ns = tsync_stretch_time(stretch, value),
				  .error_ns = stretch->error_ns };
	s64 inside_ns, apart_ns;

	next.run = tsync_nearest_run(lane->cpu->user, next.ns, &inside_ns);
	if (!next.run)
		return;
	if (llabs(inside_ns - next.ns) <= next.error_ns) {
		next.ns = inside_ns;
		next.score = IN_RUN;
	}
	if (tsync_may_have_run(lane->cpu->user, pid, next.ns, next.error_ns))
		next.score |= HAS_TASK;
	if (next.ns + next.error_ns >= lane->last_ns)
		next.score |= IN_ORDER;
	if (!best->lane || next.score > best->score) {
		*best = next;
		return;
	}
	if (next.score < best->score)
		return;
	apart_ns = llabs(next.ns - best->ns);
	next.doubt_ns = MAX(best->doubt_ns, apart_ns > next.error_ns + best->error_ns ? apart_ns : 0);
	best->doubt_ns = next.doubt_ns;
	if (best->lane == lane && next.ns < best->ns)
		*best = next;
}

static void search(struct candidate *best, struct tsync_lane *lane, u32 pid, s64 value)
{
	struct tsync_curve *curve = &lane->curve;
	size_t n = tsync_partition_near(&curve->stretches, &curve->cursor, stretch,
					stretch->low <= value);

	for (size_t i = n; i && n - i < MAX_OVERLAP; i--) {
		const struct tsync_stretch *stretch = &curve->stretches.at[i - 1];

		if (stretch->reach < value)
			break;
		if (stretch->high >= value)
			consider(best, lane, stretch, pid, value);
	}
}

/* perf drains one CPU after another, so an event is most likely from that of the last. */
static void search_all(struct candidate *best, struct tsync_clock_map *map, u32 pid, s64 value)
{
	search(best, map->last_lane, pid, value);
	if (map->uniform && best->score >= (IN_RUN | HAS_TASK))
		return;
	for (struct tsync_lane *lane = map->lanes; lane < map->lanes + map->nr_lanes; lane++) {
		if (lane != map->last_lane)
			search(best, lane, pid, value);
	}
}

/* Adds the host's share to the error, and to the doubt if its own clock stepped about then. */
static bool read_host_clock(struct tsync_clock_map *map, struct candidate *best, s64 *value)
{
	struct tsync_curve *curve = &map->host_curves[best->run->host_cpu];
	size_t n = tsync_partition_near(&curve->stretches, &curve->cursor, stretch,
					stretch->from_ns <= best->ns);
	const struct tsync_stretch *stretch = n ? &curve->stretches.at[n - 1] : NULL;

	if (!stretch || best->ns > stretch->to_ns)
		return false;
	*value = tsync_stretch_value(stretch, best->ns);
	best->error_ns += stretch->error_ns;
	if (n > 1 && stretch[-1].to_ns > best->ns)
		best->doubt_ns += llabs(tsync_stretch_time(stretch - 1, *value) - best->ns);
	return true;
}

/* Without a run there, did the host's recording say that there was none? */
static bool is_covered(const struct tsync_retimer *retimer, const struct candidate *best)
{
	const struct tsync_presence *presence = best->lane->cpu->user;
	const struct tsync_run *last = tsync_last(&presence->runs);

	return !retimer->host->has_holes && best->lane->cpu->method != TSYNC_PAIRING &&
	       best->ns >= presence->runs.at->start_ns &&
	       best->ns <= last->start_ns + (s64)last->length_ns;
}

static void count(const struct candidate *best, s64 value, s64 result)
{
	struct tsync_lane *lane = best->lane;
	struct tsync_correction *correction = &lane->correction;

	correction->events++;
	correction->least = MIN(correction->least, result - value);
	correction->most = MAX(correction->most, result - value);
	correction->error_ns = MAX(correction->error_ns, best->error_ns);
	if (unlikely(best->doubt_ns)) {
		correction->ambiguous++;
		correction->ambiguity_ns = MAX(correction->ambiguity_ns, best->doubt_ns);
		lane->doubted++;
	} else if (unlikely(lane->doubted)) {
		/* The clock is seen to go back only now, so it had not done so before. */
		if (value < lane->last_value && best->ns >= lane->last_ns)
			correction->ambiguous -= lane->doubted;
		lane->doubted = 0;
	}
	lane->last_value = value;
	lane->last_ns = best->ns;
}

u64 tsync_retime(struct tsync_clock_map *map, u32 cpu, u32 pid, u64 value)
{
	struct tsync_retimer *retimer = map->retimer;
	struct candidate best = { 0 };
	s64 result;

	retimer->events++;
	if (cpu == TSYNC_NO_CPU)
		search_all(&best, map, pid, (s64)value);
	else if (cpu < map->nr_lanes)
		search(&best, &map->lanes[cpu], pid, (s64)value);
	if (unlikely(!best.lane || (best.score < IN_RUN && !is_covered(retimer, &best)) ||
		     !read_host_clock(map, &best, &result))) {
		retimer->uncovered++;
		return value;
	}
	retimer->outside += best.score < IN_RUN;
	map->last_lane = best.lane;
	count(&best, (s64)value, result);
	return result;
}

/* How many of the readings then lack their task; more than @limit if any lacks a run. */
static size_t misfits(struct tsync_lane *lane, const struct tsync_reading *readings, size_t n,
		      u64 setback, size_t limit)
{
	size_t count = 0;

	for (size_t i = 0; i < n && count <= limit; i++) {
		struct candidate best = { 0 };

		search(&best, lane, readings[i].pid, (s64)(readings[i].value - setback));
		if (best.score < IN_RUN || !(best.score & IN_ORDER))
			return limit + 1;
		count += !(best.score & HAS_TASK);
	}
	return count;
}

/* The first stretch after the lane's latest event that starts below that event's value. */
static const struct tsync_stretch *next_setback(const struct tsync_lane *lane)
{
	const struct tsync_stretch *first = NULL;

	tsync_for_each(stretch, &lane->curve.stretches) {
		if (stretch->low < lane->last_value && stretch->to_ns > lane->last_ns &&
		    tsync_stretch_time(stretch, lane->last_value) >
			    lane->last_ns + stretch->error_ns + TSYNC_CURVE_SLACK_NS &&
		    (!first || stretch->from_ns < first->from_ns))
			first = stretch;
	}
	return first;
}

/* Takes the middle of the first range that fits best. Any other that fits as well is doubt. */
u64 tsync_find_setback(struct tsync_clock_map *map, u32 cpu, const struct tsync_reading *readings,
		       size_t n)
{
	struct tsync_lane *lane = cpu < map->nr_lanes ? &map->lanes[cpu] : NULL;
	const struct tsync_stretch *stretch = lane && !map->retimer->lost_track ? next_setback(lane) : NULL;
	s64 from_ns, first_ns = 0, last_ns = 0, farthest_ns = 0;
	size_t fewest = n + 1;

	if (!stretch)
		return 0;
	from_ns = MAX(stretch->from_ns, lane->last_ns);
	for (s64 ns = from_ns; ns < from_ns + SETBACK_RANGE_NS; ns += SETBACK_PROBE_NS) {
		s64 setback = (s64)readings->value - tsync_stretch_value(stretch, ns);
		size_t count;

		if (setback <= 0)
			break;
		count = misfits(lane, readings, n, setback, MIN(fewest, n));
		if (count > MIN(fewest, n))
			continue;
		first_ns = count < fewest ? ns : first_ns;
		last_ns = count < fewest || ns == last_ns + SETBACK_PROBE_NS ? ns : last_ns;
		farthest_ns = ns;
		fewest = count;
	}
	map->retimer->lost_track = fewest > n;
	if (fewest > n)
		return 0;
	first_ns += (last_ns - first_ns) / 2;
	lane->correction.ambiguous += n;
	lane->correction.ambiguity_ns =
		MAX(lane->correction.ambiguity_ns, farthest_ns - first_ns + SETBACK_PROBE_NS);
	return readings->value - tsync_stretch_value(stretch, first_ns);
}

void tsync_retime_rewind(struct tsync_clock_map *map, u32 cpu)
{
	if (cpu >= map->nr_lanes)
		return;
	map->lanes[cpu].last_value = INT64_MIN;
	map->lanes[cpu].last_ns = TSYNC_MIN_NS;
	map->lanes[cpu].doubted = 0;
}

int tsync_retime_verdict(const struct tsync_retimer *retimer, bool force)
{
	if (!retimer->events)
		return tsync_fail("has no timestamps to correct");
	if (retimer->uncovered)
		return tsync_fail(
			"the recordings do not cover %llu of its %llu events: %s", retimer->uncovered,
			retimer->events,
			retimer->host->has_holes ?
				"the host's recording has gaps" :
				"tsync must record on both machines from before it starts until after it ends");
	if (retimer->lost_track && !force)
		return tsync_fail(
			"its clock went back, and ftrace did not record how far; --force writes it regardless");
	if (retimer->outside && !force)
		return tsync_fail(
			"%llu of its %llu events would lie outside the runs of their vCPU: it is from another boot or guest, or its clock did not keep time; --force writes it regardless",
			retimer->outside, retimer->events);
	return 0;
}
