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
	struct tsync_track *track; /* NULL if there is none yet */
	const struct tsync_run *run;
	s64 ns, error_ns;
	unsigned int score;
	s64 step_doubt_ns, cpu_doubt_ns; /* to others with the same score, on its CPU or not */
};

static void consider(struct candidate *best, struct tsync_track *track,
		     const struct tsync_ramp *ramp, u32 pid, s64 value)
{
	struct candidate next = { track, .ns = tsync_ramp_time(ramp, value),
				  .error_ns = ramp->error_ns };
	s64 inside_ns, apart_ns, *doubt_ns;

	next.run = tsync_nearest_run(track->cpu->user, next.ns, &inside_ns);
	if (!next.run)
		return;
	if (llabs(inside_ns - next.ns) <= next.error_ns) {
		next.ns = inside_ns;
		next.score = IN_RUN;
	}
	if (tsync_may_have_run(track->cpu->user, pid, next.ns, next.error_ns))
		next.score |= HAS_TASK;
	if (next.ns + next.error_ns >= track->last_ns)
		next.score |= IN_ORDER;
	if (!best->track || next.score > best->score) {
		*best = next;
		return;
	}
	if (next.score < best->score)
		return;
	apart_ns = llabs(next.ns - best->ns);
	doubt_ns = best->track == track ? &best->step_doubt_ns : &best->cpu_doubt_ns;
	if (apart_ns > next.error_ns + best->error_ns)
		*doubt_ns = MAX(*doubt_ns, apart_ns);
	else
		best->error_ns = apart_ns + MAX(best->error_ns, next.error_ns);
	if (best->track == track && next.ns < best->ns) {
		next.error_ns = MAX(next.error_ns, best->error_ns);
		next.step_doubt_ns = best->step_doubt_ns;
		*best = next;
	}
}

static void search(struct candidate *best, struct tsync_track *track, u32 pid, s64 value)
{
	struct tsync_curve *curve = &track->curve;
	size_t n = tsync_partition_near(&curve->ramps, &curve->cursor, ramp, ramp->low <= value);

	for (size_t i = n; i && n - i < MAX_OVERLAP; i--) {
		const struct tsync_ramp *ramp = &curve->ramps.at[i - 1];

		if (ramp->reach < value)
			break;
		if (ramp->high >= value)
			consider(best, track, ramp, pid, value);
	}
}

/* An event is most likely from the CPU of the last, or else from the next one on. */
static void search_all(struct candidate *best, struct tsync_clock_map *map, u32 pid, s64 value)
{
	struct tsync_track *track = map->last_track;

	do {
		search(best, track, pid, value);
		if (map->uniform && best->score >= (IN_RUN | HAS_TASK))
			return;
		track = track + 1 < map->tracks + map->nr_tracks ? track + 1 : map->tracks;
	} while (track != map->last_track);
}

static void doubt(struct tsync_doubt *doubt, u64 events, s64 ns)
{
	doubt->events += events;
	doubt->ns = MAX(doubt->ns, ns);
}

static void settle(struct tsync_track *track, struct tsync_doubt *pending, bool borne_out)
{
	if (!borne_out)
		doubt(&track->correction.ambiguous, pending->events, pending->ns);
	*pending = (struct tsync_doubt){ 0 };
}

/* Adds the host's share to the error, and to the doubt if its own clock stepped about then. */
static bool read_host_clock(struct tsync_clock_map *map, struct candidate *best, s64 *value)
{
	struct tsync_curve *curve = &map->host_curves[best->run->host_cpu];
	size_t n = tsync_partition_near(&curve->ramps, &curve->cursor, ramp,
					ramp->from_ns <= best->ns);
	const struct tsync_ramp *ramp = n ? &curve->ramps.at[n - 1] : NULL;

	if (!ramp || best->ns > ramp->to_ns)
		return false;
	*value = tsync_ramp_value(ramp, best->ns);
	best->error_ns += ramp->error_ns;
	if (n > 1 && ramp[-1].to_ns > best->ns)
		doubt(&best->track->correction.ambiguous, 1,
		      llabs(tsync_ramp_time(ramp - 1, *value) - best->ns));
	return true;
}

/* Without a run there, did the host's recording say that there was none? */
static bool is_covered(const struct tsync_retimer *retimer, const struct candidate *best)
{
	const struct tsync_presence *presence = best->track->cpu->user;
	const struct tsync_run *last = tsync_last(&presence->runs);

	return !retimer->host->has_holes && best->track->cpu->method != TSYNC_PAIRING &&
	       best->ns >= presence->runs.at->start_ns &&
	       best->ns <= last->start_ns + (s64)last->length_ns;
}

static void count(const struct candidate *best, s64 value, s64 result)
{
	struct tsync_track *track = best->track;
	struct tsync_correction *correction = &track->correction;

	correction->events++;
	correction->least = MIN(correction->least, result - value);
	correction->most = MAX(correction->most, result - value);
	correction->error_ns = MAX(correction->error_ns, best->error_ns);
	if (unlikely(best->step_doubt_ns)) {
		doubt(&track->of_step, 1, MAX(best->step_doubt_ns, best->cpu_doubt_ns));
	} else {
		/* If the clock is seen to go back only now, it had not done so before. */
		if (unlikely(track->of_step.events))
			settle(track, &track->of_step,
			       value < track->last_value && best->score & IN_ORDER);
		if (best->cpu_doubt_ns)
			doubt(&track->of_cpu, 1, best->cpu_doubt_ns);
	}
	/* A round does not come back to a CPU, so it had not left this one. */
	if (!best->cpu_doubt_ns)
		settle(track, &track->of_cpu, true);
	track->last_value = value;
	track->last_ns = best->ns;
}

u64 tsync_retime(struct tsync_clock_map *map, u32 cpu, u32 pid, u64 value)
{
	struct tsync_retimer *retimer = map->retimer;
	struct candidate best = { 0 };
	s64 result;

	retimer->events++;
	if (cpu == TSYNC_NO_CPU)
		search_all(&best, map, pid, (s64)value);
	else if (cpu < map->nr_tracks)
		search(&best, &map->tracks[cpu], pid, (s64)value);
	if (unlikely(!best.track || (best.score < IN_RUN && !is_covered(retimer, &best)) ||
		     !read_host_clock(map, &best, &result))) {
		retimer->uncovered++;
		return value;
	}
	retimer->outside += best.score < IN_RUN;
	if (map->last_track != best.track)
		settle(map->last_track, &map->last_track->of_cpu, false);
	map->last_track = best.track;
	count(&best, (s64)value, result);
	return result;
}

/* How many of the readings then lack their task; more than @limit if any lacks a run. */
static size_t misfits(struct tsync_track *track, const struct tsync_reading *readings, size_t n,
		      u64 setback, size_t limit)
{
	size_t count = 0;

	for (size_t i = 0; i < n && count <= limit; i++) {
		struct candidate best = { 0 };

		search(&best, track, readings[i].pid, (s64)(readings[i].value - setback));
		if (best.score < IN_RUN || !(best.score & IN_ORDER))
			return limit + 1;
		count += !(best.score & HAS_TASK);
	}
	return count;
}

/* The first ramp after the track's latest event that starts below that event's value. */
static const struct tsync_ramp *next_setback(const struct tsync_track *track)
{
	const struct tsync_ramp *first = NULL;

	tsync_for_each(ramp, &track->curve.ramps) {
		if (ramp->low < track->last_value && ramp->to_ns > track->last_ns &&
		    tsync_ramp_time(ramp, track->last_value) >
			    track->last_ns + ramp->error_ns + TSYNC_CURVE_SLACK_NS &&
		    (!first || ramp->from_ns < first->from_ns))
			first = ramp;
	}
	return first;
}

/* Takes the middle of the first range that fits best. Any other that fits as well is doubt. */
u64 tsync_find_setback(struct tsync_clock_map *map, u32 cpu, const struct tsync_reading *readings,
		       size_t n)
{
	struct tsync_track *track = cpu < map->nr_tracks ? &map->tracks[cpu] : NULL;
	const struct tsync_ramp *ramp = track && !map->retimer->lost_track ? next_setback(track) :
									     NULL;
	s64 from_ns, first_ns = 0, last_ns = 0, farthest_ns = 0;
	size_t fewest = n + 1;

	if (!ramp)
		return 0;
	from_ns = MAX(ramp->from_ns, track->last_ns);
	for (s64 ns = from_ns; ns < from_ns + SETBACK_RANGE_NS; ns += SETBACK_PROBE_NS) {
		s64 setback = (s64)readings->value - tsync_ramp_value(ramp, ns);
		size_t count;

		if (setback <= 0)
			break;
		count = misfits(track, readings, n, setback, MIN(fewest, n));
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
	doubt(&track->correction.ambiguous, n, farthest_ns - first_ns + SETBACK_PROBE_NS);
	return readings->value - tsync_ramp_value(ramp, first_ns);
}

void tsync_retime_rewind(struct tsync_clock_map *map, u32 cpu)
{
	if (cpu >= map->nr_tracks)
		return;
	map->tracks[cpu].last_value = INT64_MIN;
	map->tracks[cpu].last_ns = TSYNC_MIN_NS;
	settle(&map->tracks[cpu], &map->tracks[cpu].of_step, false);
}

void tsync_retime_end_round(struct tsync_retimer *retimer)
{
	for (size_t clock = 0; clock < TSYNC_NR_CLOCKS; clock++) {
		struct tsync_clock_map *map = retimer->maps[clock];

		if (!map)
			continue;
		settle(map->last_track, &map->last_track->of_cpu, false);
		map->last_track = map->tracks;
	}
}

void tsync_retime_end(struct tsync_retimer *retimer)
{
	tsync_retime_end_round(retimer);
	for (size_t clock = 0; clock < TSYNC_NR_CLOCKS; clock++) {
		for (u32 cpu = 0; retimer->maps[clock] && cpu < retimer->maps[clock]->nr_tracks;
		     cpu++)
			tsync_retime_rewind(retimer->maps[clock], cpu);
	}
}

int tsync_retime_verdict(const struct tsync_retimer *retimer, bool force)
{
	if (!retimer->events)
		return tsync_fail("has no timestamps to correct");
	if (retimer->uncovered)
		return tsync_fail(
			"the recordings do not cover %llu of its %llu events: %s",
			retimer->uncovered, retimer->events,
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
