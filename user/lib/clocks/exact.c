// SPDX-License-Identifier: GPL-2.0
/*
 * The exact method: which of the host's segments each guest record belongs to.
 *
 * After a backward step one counter value fits two segments, so value alone cannot
 * decide. Beacons pin some records to their segments. Between two pins, records
 * keep their order: they are fitted once as early as that allows and once as late,
 * and where the two fits differ the record is ambiguous.
 */
#include <stdlib.h>
#include <string.h>

#include "../recording/cursor.h"
#include "stages.h"
#include "vouch.h"

#define MAX_BLOCK_RECORDS (TSYNC_BLOCK_SIZE / 2)
/* A running CPU sends beacons well within this, so a longer hidden step is a restore. */
#define MAX_HIDDEN_STEP_NS NSEC_PER_SEC

/* From record @index on, records belong to @segment. */
struct pin {
	u64 index;
	long segment;
	s64 ns; /* of a beacon */
};

struct pins {
	struct pin *at;
	size_t n, room;
};

/* The records from @first up to @end belong to segments from @low to @high. */
struct window {
	u64 first, end;
	long low, high;
	bool pinned_before, pinned_after;
	s64 from_ns, to_ns; /* of the pins, in @low and in @high */
};

struct block {
	u64 first; /* record */
	size_t chunk;
};

struct job {
	struct tsync_cpu *cpu;
	TSYNC_VEC(struct block) blocks;
	struct pins beacons, early, late;
};

/* One of the two fits. */
struct walk {
	int direction;
	long segment, limit;
	s64 ns; /* of the latest record fitted */
	bool has_miss; /* no segment ahead holds the counters within @miss_cycles of @miss */
	u64 miss, miss_cycles;
};

static const struct tsync_segment *segment_at(const struct job *job, long i)
{
	return job->cpu->segments.at[i];
}

static long fit_record(const struct job *job, struct walk *walk, u64 counter)
{
	double nearest = 0x1p62;

	if (walk->has_miss && MIN(counter - walk->miss, walk->miss - counter) < walk->miss_cycles)
		return NO_SEGMENT;
	for (long i = walk->segment; i != walk->limit + walk->direction; i += walk->direction) {
		const struct tsync_segment *segment = segment_at(job, i);
		s64 ns = tsync_line_at(&segment->line, counter);
		s64 distance = tsync_distance_ns(segment, ns);

		if (distance <= 0 &&
		    (i != walk->segment || (ns - walk->ns) * walk->direction >= 0)) {
			walk->segment = i;
			walk->ns = ns;
			return i;
		}
		nearest = MIN(nearest, (double)MAX(distance - 1, 0) * TSYNC_SLOPE_ONE /
					       (double)segment->line.slope);
	}
	walk->has_miss = true;
	walk->miss = counter;
	walk->miss_cycles = nearest;
	return NO_SEGMENT;
}

static size_t decode_block(const struct job *job, size_t block, u64 *counters, u64 most)
{
	const struct tsync_ring_data *ring = &job->cpu->rings[TSYNC_RING_MAIN];
	size_t first = job->blocks.at[block].chunk;
	size_t end = block + 1 < job->blocks.n ? job->blocks.at[block + 1].chunk : ring->chunks.n;
	struct tsync_ring_data part = { .chunks = { ring->chunks.at + first, end - first } };
	struct tsync_cursor cursor;
	size_t n = 0;

	tsync_cursor_init(&cursor, &part);
	while (n < MIN(most, MAX_BLOCK_RECORDS) && tsync_cursor_skip(&cursor))
		counters[n++] = cursor.counter;
	return n;
}

/* Keeps one pin for each run of records in a segment, at its lowest index. */
static int note(struct pins *pins, u64 index, long segment)
{
	struct pin *last = tsync_last(pins);

	if (!last || last->segment != segment)
		return tsync_push(pins, (struct pin){ index, segment });
	last->index = MIN(last->index, index);
	return 0;
}

/* If the first and last of some records fit the walk's segment, so do all between. */
static bool fit_all(const struct job *job, struct walk *walk, u64 first, u64 last)
{
	struct walk trial = *walk;

	trial.limit = trial.segment;
	trial.has_miss = false;
	if (fit_record(job, &trial, first) == NO_SEGMENT ||
	    fit_record(job, &trial, last) == NO_SEGMENT)
		return false;
	walk->ns = trial.ns;
	return true;
}

static int walk_block(const struct job *job, const struct window *window, struct walk *walk,
		      size_t block, struct pins *pins)
{
	u64 counters[MAX_BLOCK_RECORDS], base = job->blocks.at[block].first;
	size_t end = decode_block(job, block, counters, window->end - base);
	size_t first = MIN(window->first - MIN(window->first, base), end);
	bool forward = walk->direction > 0;

	if (first == end)
		return 0;
	if (fit_all(job, walk, counters[forward ? first : end - 1],
		    counters[forward ? end - 1 : first]))
		return note(pins, base + first, walk->segment);
	for (size_t i = first; i < end; i++) {
		size_t record = forward ? i : end - 1 - (i - first);

		if (note(pins, base + record, fit_record(job, walk, counters[record])))
			return -1;
	}
	return 0;
}

/* The pins come out in the order of the walk. */
static int walk_window(const struct job *job, const struct window *window, int direction,
		       struct pins *pins)
{
	struct walk walk = { direction, window->low, window->high, window->from_ns };
	size_t low = tsync_partition(&job->blocks, block, block->first <= window->first);
	size_t high = tsync_partition(&job->blocks, block, block->first < window->end);

	if (direction < 0)
		walk = (struct walk){ direction, window->high, window->low, window->to_ns };
	low -= low > 0;
	pins->n = 0;
	for (size_t i = low; i < high; i++) {
		if (walk_block(job, window, &walk, direction > 0 ? i : high - 1 - (i - low), pins))
			return -1;
	}
	return 0;
}

/* How far apart two fits put a record, or 0 if there is no doubt between them. */
static s64 doubt_ns(const struct job *job, long chosen, long other)
{
	const struct tsync_segment *a = segment_at(job, chosen), *b;
	s64 step_ns;

	if (other == NO_SEGMENT)
		return 0;
	b = segment_at(job, other);
	step_ns = llabs(tsync_line_at(&b->line, a->line.counter) - a->line.ns);
	/* A move to another VM starts where the state was saved, which settles it. */
	if (a->vcpu != b->vcpu || step_ns <= 2 * a->error_ns || step_ns > MAX_HIDDEN_STEP_NS)
		return 0;
	return step_ns;
}

static int add_span(struct job *job, const struct window *window, u64 first, long chosen,
		    long other)
{
	struct tsync_span span = { .first = first, .epoch = -1, .limit_ns = TSYNC_MAX_NS };
	const struct tsync_segment *segment;
	s64 step_ns;

	if (chosen == NO_SEGMENT) {
		span.misfit = window->pinned_before && window->pinned_after;
		return tsync_add_span(job->cpu, &span);
	}
	step_ns = doubt_ns(job, chosen, other);
	span.ambiguous = step_ns;
	/* A CPU that sets its counter is busy just before, and may well sleep just after. */
	segment = segment_at(job, step_ns ? MIN(chosen, other) : chosen);
	span.placed = true;
	span.line = segment->line;
	span.error_ns = segment->error_ns + step_ns;
	span.vcpu = segment->vcpu;
	return tsync_add_span(job->cpu, &span);
}

static int place_window(struct job *job, const struct window *window)
{
	size_t early = 0, late;

	if (window->first >= window->end)
		return 0;
	if (window->low == window->high && window->pinned_before && window->pinned_after)
		return add_span(job, window, window->first, window->low, NO_SEGMENT);
	if (walk_window(job, window, 1, &job->early))
		return -1;
	if (!job->early.n)
		return 0;
	/* Then the late fit can only agree. */
	if (job->early.n == 1 && job->early.at->segment == window->high &&
	    window->low == window->high && !window->pinned_after)
		return add_span(job, window, job->early.at->index, window->low, NO_SEGMENT);
	if (walk_window(job, window, -1, &job->late))
		return -1;

	/* The fit that starts from a beacon is the one to believe. */
	for (late = job->late.n - 1;;) {
		const struct pin *a = &job->early.at[early], *b = &job->late.at[late];
		u64 next_early = early + 1 < job->early.n ? a[1].index : UINT64_MAX;
		u64 next_late = late ? b[-1].index : UINT64_MAX;

		if (add_span(job, window, MAX(a->index, b->index),
			     window->pinned_after ? b->segment : a->segment,
			     window->pinned_after ? a->segment : b->segment))
			return -1;
		if (next_early == UINT64_MAX && next_late == UINT64_MAX)
			return 0;
		early += next_early <= next_late;
		late -= next_late <= next_early;
	}
}

/* The beacons from @first that one vCPU was seen with. Returns the index after them. */
static size_t run_end(const struct tsync_cpu *cpu, size_t first)
{
	const struct tsync_vcpu *vcpu = cpu->beacons.at[first].seen->vcpu;
	size_t end = first;

	while (end < cpu->beacons.n &&
	       (!cpu->beacons.at[end].seen || cpu->beacons.at[end].seen->vcpu == vcpu))
		end++;
	return end;
}

/* Appends one vCPU's segments, if any of its beacons from @first to @end bears them out. */
static int add_vcpu(struct job *job, size_t first, size_t end)
{
	struct tsync_cpu *cpu = job->cpu;
	const struct tsync_vcpu *vcpu = cpu->beacons.at[first].seen->vcpu;
	size_t pins_before = job->beacons.n;
	bool wrong;

	for (const struct tsync_beacon *beacon = &cpu->beacons.at[first];
	     beacon < cpu->beacons.at + end; beacon++) {
		long segment = beacon->seen ? tsync_check_beacon(beacon, &wrong) : NO_SEGMENT;
		struct pin pin = { beacon->at.index, (long)cpu->segments.n + segment };

		cpu->beacons_wrong += beacon->seen && wrong;
		if (segment == NO_SEGMENT ||
		    (job->beacons.n && tsync_last(&job->beacons)->segment > pin.segment))
			continue;
		pin.ns = tsync_line_at(&vcpu->segments.at[segment].line, beacon->at.counter);
		if (tsync_push(&job->beacons, pin))
			return -1;
	}
	/* With no pin at all, the last vCPU seen is still the one that ran it. */
	if (job->beacons.n == pins_before && end < cpu->beacons.n)
		return 0;
	tsync_for_each(segment, &vcpu->segments) {
		if (tsync_push(&cpu->segments, segment))
			return -1;
	}
	return 0;
}

static int index_blocks(struct job *job)
{
	const struct tsync_ring_data *ring = &job->cpu->rings[TSYNC_RING_MAIN];

	for (size_t i = 0; i < ring->chunks.n; i++) {
		struct tsync_block header;

		if (ring->chunks.at[i].offset)
			continue;
		memcpy(&header, ring->chunks.at[i].data, sizeof(header));
		if (tsync_push(&job->blocks, (struct block){ __le64_to_cpu(header.records), i }))
			return -1;
	}
	return 0;
}

static int place_windows(struct job *job)
{
	struct window window = { .pinned_after = true, .from_ns = TSYNC_MIN_NS };

	tsync_for_each(pin, &job->beacons) {
		window.end = pin->index;
		window.high = pin->segment;
		window.to_ns = pin->ns;
		if (place_window(job, &window))
			return -1;
		window = (struct window){ pin->index, 0, pin->segment, 0, true, true, pin->ns };
	}
	window.end = UINT64_MAX;
	window.high = (long)job->cpu->segments.n - 1;
	window.pinned_after = false;
	window.to_ns = TSYNC_MAX_NS;
	return window.high < 0 ? 0 : place_window(job, &window);
}

int tsync_place_exact(struct tsync_cpu *cpu)
{
	struct job job = { .cpu = cpu };
	int err;

	cpu->method = TSYNC_EXACT;
	err = tsync_clear_spans(cpu) ?: index_blocks(&job);
	for (size_t first = 0, end; !err && first < cpu->beacons.n; first = end) {
		end = cpu->beacons.at[first].seen ? run_end(cpu, first) : first + 1;
		if (cpu->beacons.at[first].seen)
			err = add_vcpu(&job, first, end);
	}
	err = err ?: place_windows(&job);
	free(job.blocks.at);
	free(job.beacons.at);
	free(job.early.at);
	free(job.late.at);
	return err;
}
