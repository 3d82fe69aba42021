// SPDX-License-Identifier: GPL-2.0
/* The walk: which merged records are shown, and where each CPU becomes known or unknown. */
#include <stdlib.h>

#include "../recording/tasks.h"
#include "walk.h"
#include "warm.h"

struct tsync_timeline {
	struct tsync_trace *trace;
	struct tsync_merge merge;
	const u64 *warm_end; /* of the part of the batch whose state has been fetched */
	const u64 *plain_end; /* where in it the fast path stops */
	struct tsync_slice slice; /* in a loose walk */
	struct tsync_event *held; /* comes after @added */
	struct tsync_event added;
	bool gap_follows; /* @added is due before the next event */
	bool failed;
};

static const struct tsync_event *add(struct tsync_timeline *timeline, const struct tsync_event *at,
				     u8 type, u64 cause, u64 records)
{
	struct tsync_cpu *cpu = at->cpu;

	timeline->added = (struct tsync_event){
		.ns = at->ns,
		.cpu = cpu,
		.span = at->span,
		.task = cpu->current,
		.ended_run = type == TSYNC_EV_GAP && at->type == type ? at->ended_run : NULL,
		.type = type,
		.field = { cause, records },
	};
	if (type == TSYNC_EV_COVER && cpu->tally.first_ns == TSYNC_MAX_NS)
		cpu->tally.first_ns = at->ns;
	if (cpu->coverage == TSYNC_KNOWN)
		cpu->tally.last_ns = at->ns;
	if (type == TSYNC_EV_COVER)
		tsync_state_cover(cpu, TSYNC_KNOWN);
	else
		tsync_state_cover(cpu, cause == TSYNC_GAP_OFFLINE ? TSYNC_OFFLINE : TSYNC_UNKNOWN);
	return &timeline->added;
}

static bool is_shown(const struct tsync_event *event)
{
	struct tsync_vcpu *vcpu = event->span->vcpu;

	if (unlikely(event->hidden))
		return false;
	if (!vcpu)
		return true;
	tsync_state_link(event->cpu, vcpu);
	/* Coverage can start between two runs. */
	return tsync_contain(vcpu, event->ns,
			     event->type == TSYNC_EV_COVER ? INT64_MAX : event->span->error_ns);
}

/* A CPU that says it has stopped is unknown from the next moment on. */
static void apply(struct tsync_timeline *timeline, struct tsync_event *event)
{
	u64 cause = MIN(event->field[TSYNC_STATE_CAUSE], TSYNC_CPU_SUSPEND);

	timeline->failed |= tsync_state_apply(event);
	if (event->type != TSYNC_EV_STATE || cause < TSYNC_CPU_STOP)
		return;
	timeline->gap_follows = event->cpu->coverage == TSYNC_KNOWN;
	add(timeline, event, TSYNC_EV_GAP, cause - TSYNC_CPU_STOP + TSYNC_GAP_STOP, 0);
}

static const struct tsync_event *take_side(struct tsync_timeline *timeline,
					   struct tsync_event *event)
{
	const struct tsync_vcpu *vcpu = event->span->vcpu;

	if (event->hidden || event->type < TSYNC_FIRST_SIZED ||
	    (vcpu && (!vcpu->running_on || vcpu->running_on->coverage != TSYNC_KNOWN)))
		return NULL;
	/* A CPU syncs just before its first event and just after its last. */
	if (event->cpu->coverage != TSYNC_KNOWN && event->ring != TSYNC_RING_SYNC)
		return NULL;
	event->task = event->cpu->current;
	if (event->type == TSYNC_EV_OVERFLOW) {
		event->task = tsync_task_get(event->cpu, event->field[TSYNC_OVERFLOW_PID]);
		timeline->failed |= !event->task;
	}
	return event;
}

static const struct tsync_event *take_gap(struct tsync_timeline *timeline,
					  struct tsync_event *event)
{
	struct tsync_cpu *cpu = event->cpu;
	u64 lost = event->field[TSYNC_GAP_RECORDS];

	tsync_state_end_run(event);
	cpu->stated = NULL;
	if (cpu->coverage != TSYNC_KNOWN && (!lost || !event->span->placed))
		return NULL;
	return add(timeline, event, TSYNC_EV_GAP, event->field[TSYNC_GAP_CAUSE], lost);
}

static const struct tsync_event *take_cover(struct tsync_timeline *timeline,
					    struct tsync_event *event)
{
	struct tsync_cpu *cpu = event->cpu;

	if (event->field[TSYNC_STATE_CAUSE] == TSYNC_COVER_RESTATES) {
		timeline->failed |= tsync_state_restate(event);
		cpu->recording = true;
	}
	if (!cpu->recording || cpu->coverage == TSYNC_KNOWN || !is_shown(event))
		return NULL;
	return add(timeline, event, TSYNC_EV_COVER, 0, 0);
}

static const struct tsync_event *take_hidden(struct tsync_timeline *timeline,
					     struct tsync_event *event)
{
	struct tsync_cpu *cpu = event->cpu;
	bool known = cpu->coverage == TSYNC_KNOWN;

	if (!tsync_merged_is_context(event)) {
		if (event->span->misfit && !cpu->machine->host->has_holes)
			cpu->tally.outside++;
		else
			cpu->tally.left_out++;
	}
	if (known)
		add(timeline, event, TSYNC_EV_GAP, TSYNC_GAP_UNCOVERED, 0);
	tsync_state_end_run(event);
	apply(timeline, event);
	return known ? &timeline->added : NULL;
}

/* A CPU that starts again names its task first, and then says that it has started. */
static const struct tsync_event *take_first(struct tsync_timeline *timeline,
					    struct tsync_event *event)
{
	if (event->type == TSYNC_EV_STATE) {
		timeline->failed |= tsync_state_restate(event);
	} else if (!event->cpu->recording) {
		apply(timeline, event);
		return NULL;
	}
	timeline->held = event;
	return add(timeline, event, TSYNC_EV_COVER, 0, 0);
}

void tsync_timeline_count(struct tsync_cpu *cpu, const struct tsync_span *span, u32 n)
{
	struct tsync_tally *tally = &cpu->tally;

	tally->shown += n;
	if (unlikely(span->error_ns)) {
		tally->ambiguous += span->ambiguous ? n : 0;
		if (!span->ambiguous)
			tally->error_ns = MAX(tally->error_ns, span->error_ns);
	}
}

static const struct tsync_event *show(struct tsync_timeline *timeline, struct tsync_event *event)
{
	tsync_timeline_count(event->cpu, event->span, 1);
	tsync_state_end_run(event);
	apply(timeline, event);
	return timeline->failed ? NULL : event;
}

static const struct tsync_event *take_added(struct tsync_timeline *timeline)
{
	struct tsync_event *held = timeline->held;

	timeline->held = NULL;
	timeline->gap_follows = false;
	return held ? show(timeline, held) : &timeline->added;
}

static const struct tsync_event *take(struct tsync_timeline *timeline, struct tsync_event *event)
{
	if (event->ring != TSYNC_RING_MAIN)
		return take_side(timeline, event);
	if (event->type >= TSYNC_EV_COVER)
		return event->type == TSYNC_EV_GAP ? take_gap(timeline, event) :
						     take_cover(timeline, event);
	if (!is_shown(event))
		return take_hidden(timeline, event);
	if (event->cpu->coverage != TSYNC_KNOWN)
		return take_first(timeline, event);
	return show(timeline, event);
}

noinline const struct tsync_event *tsync_timeline_rare(struct tsync_timeline *timeline)
{
	struct tsync_merge *merge = &timeline->merge;
	const struct tsync_event *taken = NULL;
	bool cold = false;

	if (timeline->held || timeline->gap_follows)
		taken = take_added(timeline);
	while (!taken && !timeline->failed && merge->next != merge->end) {
		cold |= merge->next == timeline->warm_end;
		taken = take(timeline, tsync_merge_take(merge));
	}
	if (cold)
		timeline->warm_end = tsync_warm_sorted(merge);
	timeline->plain_end = timeline->held || timeline->gap_follows || timeline->failed ?
				      merge->next :
				      timeline->warm_end;
	return timeline->failed ? NULL : taken;
}

/* Takes the next event if it is a short record of a known CPU, within a run if that is a guest's. */
bool tsync_timeline_plain(struct tsync_timeline *timeline, struct tsync_event *event)
{
	struct tsync_merge *merge = &timeline->merge;
	const struct tsync_item *item;

	if (unlikely(merge->next == timeline->plain_end))
		return false;
	item = tsync_merge_item(merge, *merge->next);
	tsync_merge_unpack(merge, *merge->next, event);
	if (unlikely(!item->type || event->cpu->coverage != TSYNC_KNOWN ||
		     event->span->vcpu != event->cpu->carrier))
		return false;
	merge->next++;
	event->ahead = false;
	return true;
}

noinline bool tsync_timeline_refill(struct tsync_timeline *timeline, tsync_prepare *prepare,
				    void *data, struct tsync_slice **slice)
{
	struct tsync_merge *merge = &timeline->merge;

	*slice = NULL;
	timeline->failed |= timeline->slice.failed;
	if (timeline->failed || !tsync_merge_refill(merge))
		return false;
	if (merge->flags & TSYNC_MERGE_LOOSE) {
		if (tsync_slice_open(&timeline->slice, prepare, data))
			*slice = &timeline->slice;
		else
			tsync_merge_pick_all(merge);
		tsync_merge_sort(merge);
	}
	timeline->warm_end = timeline->plain_end = merge->next;
	return true;
}

noinline bool tsync_timeline_show_whole(struct tsync_timeline *timeline, struct tsync_event *event)
{
	event->ahead = true;
	event->slice = &timeline->slice;
	tsync_state_end_run(event);
	if (!tsync_is_late(event->type))
		timeline->failed |= tsync_state_apply(event);
	return !timeline->failed;
}

bool tsync_timeline_show(struct tsync_timeline *timeline, struct tsync_event *event)
{
	if (!event->ahead)
		tsync_timeline_count(event->cpu, event->span, 1);
	tsync_state_end_run(event);
	if (likely(!tsync_state_apply_short(event)))
		return true;
	timeline->failed = true;
	timeline->plain_end = timeline->merge.next;
	return false;
}

static noinline const struct tsync_event *next_rare(struct tsync_timeline *timeline)
{
	const struct tsync_event *event;
	struct tsync_slice *none;

	do {
		event = tsync_timeline_rare(timeline);
	} while (!event && tsync_timeline_refill(timeline, NULL, NULL, &none));
	return event;
}

__attribute__((flatten)) const struct tsync_event *tsync_timeline_next(
	struct tsync_timeline *timeline)
{
	struct tsync_event *event = &timeline->merge.unpacked.event;

	if (unlikely(!tsync_timeline_plain(timeline, event)))
		return next_rare(timeline);
	return tsync_timeline_show(timeline, event) ? event : NULL;
}

static bool agree(void *data, struct tsync_cpu *cpu, size_t nr_events, s64 from_ns)
{
	return true;
}

static void ignore(void *data, const struct tsync_event *event)
{
}

static void ignore_note(void *data, const struct tsync_note *note)
{
}

__attribute__((flatten)) void tsync_timeline_skip(struct tsync_timeline *timeline)
{
	tsync_walk(timeline, (struct tsync_reader){ agree, ignore, ignore_note }, NULL,
		   &timeline->failed);
}

struct tsync_timeline *tsync_timeline_open(struct tsync_trace *trace, enum tsync_walk walk)
{
	static const unsigned int flags[] = { [TSYNC_WALK_ALL] = TSYNC_MERGE_SYNC,
					      [TSYNC_WALK_LOOSE] = TSYNC_MERGE_LOOSE };
	struct tsync_timeline *timeline = tsync_alloc(1, sizeof(*timeline));

	if (!timeline ||
	    tsync_merge_init(&timeline->merge, trace->machines.at, trace->machines.n, flags[walk],
			     "reading") ||
	    (walk == TSYNC_WALK_LOOSE &&
	     tsync_slice_init(&timeline->slice, trace, &timeline->merge))) {
		tsync_timeline_close(timeline);
		return NULL;
	}
	timeline->trace = trace;
	timeline->warm_end = timeline->plain_end = timeline->merge.next;
	tsync_for_each_ptr(machine, &trace->machines)
		tsync_state_reset(machine);
	return timeline;
}

void tsync_timeline_close(struct tsync_timeline *timeline)
{
	if (!timeline)
		return;
	tsync_merge_free(&timeline->merge);
	tsync_slice_free(&timeline->slice);
	free(timeline);
}

bool tsync_timeline_failed(const struct tsync_timeline *timeline)
{
	return timeline->failed;
}

bool tsync_timeline_order_is_uncertain(struct tsync_timeline *timeline,
				       const struct tsync_event *event)
{
	return event->span->error_ns &&
	       tsync_merge_next_elsewhere(&timeline->merge, event->cpu) - event->span->error_ns <=
		       event->ns;
}

int tsync_timeline_verdict(struct tsync_timeline *timeline)
{
	return timeline->failed ? -1 : tsync_judge(timeline->trace);
}
