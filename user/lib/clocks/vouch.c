// SPDX-License-Identifier: GPL-2.0
/* Checking a beacon against its vCPU's mapping. */
#include "vouch.h"

static long segment_before(const struct tsync_vcpu *vcpu, s64 ns)
{
	return (long)tsync_partition(&vcpu->segments, segment, segment->start_ns <= ns) - 1;
}

static bool holds(const struct tsync_segment *segment, u64 counter)
{
	return tsync_distance_ns(segment, tsync_line_at(&segment->line, counter)) <= 0;
}

/* An interrupt can end a segment between a beacon and either of the guest's readings. */
static bool precedes(const struct tsync_vcpu *vcpu, const struct tsync_segment *segment,
		     u64 counter, s64 ns)
{
	return tsync_line_at(&segment->line, counter) <= ns + 2 * segment->error_ns ||
	       (segment > vcpu->segments.at && holds(segment - 1, counter));
}

static bool follows(const struct tsync_vcpu *vcpu, const struct tsync_segment *segment, u64 counter,
		    s64 ns)
{
	return tsync_line_at(&segment->line, counter) >= ns - 2 * segment->error_ns ||
	       (segment < tsync_last(&vcpu->segments) && holds(segment + 1, counter));
}

long tsync_check_beacon(const struct tsync_beacon *beacon, bool *wrong)
{
	const struct tsync_sighting *seen = beacon->seen;
	const struct tsync_segment *segment, *after;
	s64 exit_ns, done_ns;
	bool agrees, covered;
	long i;

	*wrong = false;
	if (!tsync_sync_time(seen->cpu, &seen->at, seen->at.counter, &exit_ns))
		return NO_SEGMENT;
	i = segment_before(seen->vcpu, exit_ns);
	if (i == NO_SEGMENT)
		return NO_SEGMENT;
	segment = &seen->vcpu->segments.at[i];
	covered = exit_ns <= segment->end_ns;
	agrees = precedes(seen->vcpu, segment, beacon->at.counter, exit_ns);
	if (seen->has_done && tsync_sync_time(seen->cpu, &seen->at, seen->done, &done_ns)) {
		after = &seen->vcpu->segments.at[MAX(segment_before(seen->vcpu, done_ns), i)];
		agrees &= follows(seen->vcpu, after, beacon->at.counter + beacon->cycles, done_ns);
	} else if (!covered) {
		return NO_SEGMENT;
	}
	*wrong = covered && !agrees;
	return agrees ? i : NO_SEGMENT;
}
