// SPDX-License-Identifier: GPL-2.0
/* The walk: which merged records are shown, and where each CPU becomes known or unknown. */
#include <stdlib.h>
#include <string.h>

#include "../recording/tasks.h"
#include "containment.h"
#include "state.h"
#include "walk.h"
#include "warm.h"

struct tsync_timeline {
	struct tsync_trace *trace;
	struct tsync_merge merge;
	const u64 *warm_start, *warm_end; /* a part of the batch */
	const u64 *plain_end; /* where in it the fast path stops */
	const struct tsync_item *follower; /* if it follows the event just shown */
	struct tsync_event *held; /* comes after @added */
	struct tsync_event added;
	bool gap_follows; /* @added is due before the next event */
	bool failed;
	struct tsync_task *targets[TSYNC_AHEAD]; /* of the events from @warm_start */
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
	return tsync_contain(event, vcpu);
}

/* A CPU that says it has stopped is unknown from the next moment on. */
static void apply(struct tsync_timeline *timeline, struct tsync_event *event)
{
	u64 cause = MIN(event->field[TSYNC_STATE_CAUSE], TSYNC_CPU_SUSPEND);

	timeline->failed |= tsync_state_apply(event);
	if (event->type == TSYNC_EV_NEW_TASK)
		memset(timeline->targets, 0, sizeof(timeline->targets));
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

static inline void count_shown(const struct tsync_event *event)
{
	struct tsync_tally *tally = &event->cpu->tally;

	tally->shown++;
	if (unlikely(!event->ahead && event->span->error_ns)) {
		tally->ambiguous += event->span->ambiguous;
		if (!event->span->ambiguous)
			tally->error_ns = MAX(tally->error_ns, event->span->error_ns);
	}
}

static const struct tsync_event *show(struct tsync_timeline *timeline, struct tsync_event *event)
{
	timeline->follower = tsync_merge_item(&timeline->merge, timeline->merge.next[-1]) + 1;
	count_shown(event);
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
	static const struct tsync_item none;
	struct tsync_merge *merge = &timeline->merge;
	const struct tsync_event *taken = NULL;
	struct tsync_event *event;
	bool cold = false;

	timeline->follower = &none;
	if (timeline->held || timeline->gap_follows)
		taken = take_added(timeline);
	while (!taken && !timeline->failed) {
		cold |= merge->next == timeline->warm_end;
		event = tsync_merge_next(merge);
		if (!event)
			break;
		taken = take(timeline, event);
	}
	if (cold) {
		timeline->warm_start = merge->next;
		timeline->warm_end = tsync_warm(merge, timeline->targets);
	}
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
	event->target = timeline->targets[merge->next++ - timeline->warm_start];
	timeline->follower = item + 1;
	event->ahead = false;
	return true;
}

bool tsync_timeline_follower(struct tsync_timeline *timeline, struct tsync_event *event)
{
	const struct tsync_item *item = timeline->follower;

	if (!item->follows)
		return false;
	timeline->follower++;
	event->ns = timeline->merge.base_ns + (s64)item->stamp;
	event->cpu = timeline->merge.origins[item->origin].cpu;
	event->span = timeline->merge.origins[item->origin].span;
	event->type = item->type;
	event->field[0] = item->field;
	event->ahead = true;
	return true;
}

bool tsync_timeline_show(struct tsync_timeline *timeline, struct tsync_event *event)
{
	count_shown(event);
	tsync_state_end_run(event);
	if (likely(!tsync_state_apply_short(event)))
		return true;
	timeline->failed = true;
	timeline->plain_end = timeline->merge.next;
	return false;
}

const struct tsync_event *tsync_timeline_next(struct tsync_timeline *timeline)
{
	struct tsync_event *event = &timeline->merge.unpacked.event;

	if (unlikely(!tsync_timeline_plain(timeline, event)))
		return tsync_timeline_rare(timeline);
	return tsync_timeline_show(timeline, event) ? event : NULL;
}

static void ignore(void *data, const struct tsync_event *event)
{
}

__attribute__((flatten)) void tsync_timeline_skip(struct tsync_timeline *timeline)
{
	tsync_walk(timeline, ignore, NULL, &timeline->failed);
}

struct tsync_timeline *tsync_timeline_open(struct tsync_trace *trace, enum tsync_walk walk)
{
	static const unsigned int flags[] = { [TSYNC_WALK_ALL] = TSYNC_MERGE_SYNC,
					      [TSYNC_WALK_LOOSE] = TSYNC_MERGE_LOOSE };
	struct tsync_timeline *timeline = tsync_alloc(1, sizeof(*timeline));

	if (!timeline || tsync_merge_init(&timeline->merge, trace->machines.at, trace->machines.n,
					  flags[walk])) {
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
	if (timeline)
		tsync_merge_free(&timeline->merge);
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
