/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The fastest way through a timeline. The reader is compiled once for each common type of event,
 * with the event in registers, so that one jump replaces every layer's tests of the type.
 *
 * In a loose walk the events of a calm slice come in the order that slice.h gives, and only
 * those of the main rings. No event has a counter.
 */
#ifndef TSYNC_WALK_H
#define TSYNC_WALK_H

#include "containment.h"
#include "slice.h"
#include "state.h"
#include "timeline.h"
#include "warm.h"

/* The parts of tsync_timeline_next(). The first two take from one batch, and fail at its end. */
bool tsync_timeline_plain(struct tsync_timeline *timeline, struct tsync_event *event);
const struct tsync_event *tsync_timeline_rare(struct tsync_timeline *timeline);
bool tsync_timeline_show(struct tsync_timeline *timeline, struct tsync_event *event);
/* False at the end. If the new batch is calm, and @prepare agrees, it is *@slice instead. */
bool tsync_timeline_refill(struct tsync_timeline *timeline, tsync_prepare *prepare, void *data,
			   struct tsync_slice **slice);
/* In a calm slice, the caller counts the events shown. */
void tsync_timeline_count(struct tsync_cpu *cpu, const struct tsync_span *span, u32 n);
bool tsync_timeline_show_whole(struct tsync_timeline *timeline, struct tsync_event *event);

struct tsync_reader {
	tsync_prepare *prepare;
	void (*take)(void *data, const struct tsync_event *event);
	tsync_note_reader *take_note;
	void (*finish)(void *data, struct tsync_slice *slice); /* or NULL; the third pass */
};

struct tsync_walker {
	struct tsync_timeline *timeline;
	struct tsync_reader reader;
	void *data;
};

static __always_inline void tsync_walk_give(struct tsync_walker walker,
					    const struct tsync_event *event)
{
	tsync_note_reader *take_note = walker.reader.take_note;

	if (event->ended_run && event->type != TSYNC_EV_KVM_EXIT && event->type != TSYNC_EV_GAP)
		tsync_tell(take_note, walker.data, event, event->ended_run, TSYNC_NEWS_LEFT, 0);
	walker.reader.take(walker.data, event);
	if (event->type == TSYNC_EV_KVM_ENTRY && likely(event->vcpu))
		tsync_tell(take_note, walker.data, event, event->vcpu, TSYNC_NEWS_ENTRY, 0);
	if (event->type == TSYNC_EV_KVM_EXIT && likely(event->vcpu))
		tsync_tell(take_note, walker.data, event, event->vcpu,
			   event->ended_run ? TSYNC_NEWS_EXIT : TSYNC_NEWS_LATE_EXIT,
			   event->field[0]);
}

#define TSYNC_WALK_CASE(known)                                   \
	case known:                                              \
		event->type = known;                             \
		if (tsync_timeline_show(walker.timeline, event)) \
			tsync_walk_give(walker, event);          \
		break

/* @type is the event's, or the one that it was recorded with. */
static __always_inline void tsync_walk_short(struct tsync_walker walker, struct tsync_event *event,
					     u8 type)
{
	switch (type % TSYNC_FIRST_SIZED) {
		TSYNC_WALK_CASE(TSYNC_EV_IRQ_ENTRY);
		TSYNC_WALK_CASE(TSYNC_EV_IRQ_EXIT);
		TSYNC_WALK_CASE(TSYNC_EV_SOFTIRQ_ENTRY);
		TSYNC_WALK_CASE(TSYNC_EV_SOFTIRQ_EXIT);
		TSYNC_WALK_CASE(TSYNC_EV_VECTOR_ENTRY);
		TSYNC_WALK_CASE(TSYNC_EV_VECTOR_EXIT);
		TSYNC_WALK_CASE(TSYNC_EV_TIMER_ENTRY);
		TSYNC_WALK_CASE(TSYNC_EV_TIMER_EXIT);
		TSYNC_WALK_CASE(TSYNC_EV_WAKING);
		TSYNC_WALK_CASE(TSYNC_EV_WAKEUP_NEW);
		TSYNC_WALK_CASE(TSYNC_EV_KVM_ENTRY);
		TSYNC_WALK_CASE(TSYNC_EV_KVM_EXIT);
		TSYNC_WALK_CASE(TSYNC_EV_IDLE_ENTRY);
		TSYNC_WALK_CASE(TSYNC_EV_IDLE_EXIT);
	case TSYNC_EV_SWITCH + 1 ... TSYNC_FIRST_SIZED - 1:
		TSYNC_WALK_CASE(TSYNC_EV_SWITCH);
	}
}

static __always_inline void tsync_walk_notes(struct tsync_walker walker, struct tsync_vcpu *vcpu,
					     s64 until_ns)
{
	const struct tsync_note *note;

	for (note = vcpu->notes; note && note->ns <= until_ns; note = note->next) {
		tsync_state_take_note(note);
		walker.reader.take_note(walker.data, note);
	}
	vcpu->notes = note;
}

/* @vcpu runs the event's CPU, or is NULL. */
static __always_inline void tsync_walk_up_to(struct tsync_walker walker, struct tsync_vcpu *vcpu,
					     const struct tsync_event *event)
{
	if (!vcpu)
		return;
	tsync_walk_notes(walker, vcpu, event->ns);
	if (unlikely(!vcpu->running_on))
		tsync_contain(vcpu, event->ns, event->span->error_ns);
}

static __always_inline void tsync_walk_items(struct tsync_walker walker, struct tsync_slice *slice,
					     struct tsync_run run, struct tsync_vcpu *vcpu)
{
	const struct tsync_item *items = slice->merge->items;
	const s64 base_ns = slice->merge->base_ns;

	for (const struct tsync_item *item = items + run.first; item < items + run.end; item++) {
		struct tsync_event event;

		tsync_item_unpack(item, &run, base_ns, &event);
		event.ahead = true;
		event.slice = slice;
		tsync_walk_up_to(walker, vcpu, &event);
		tsync_walk_short(walker, &event, item->type);
	}
}

static __always_inline void tsync_walk_run(struct tsync_walker walker, struct tsync_slice *slice,
					   const struct tsync_run *run, struct tsync_vcpu *vcpu)
{
	struct tsync_event *whole = tsync_merge_whole(slice->merge, run);

	if (!whole) {
		tsync_walk_items(walker, slice, *run, vcpu);
	} else if (whole->ring == TSYNC_RING_MAIN) {
		tsync_walk_up_to(walker, vcpu, whole);
		if (tsync_timeline_show_whole(walker.timeline, whole))
			tsync_walk_give(walker, whole);
	} else {
		return;
	}
	tsync_timeline_count(run->cpu, run->span, run->end - run->first);
}

static __always_inline void tsync_walk_slice(struct tsync_walker walker, struct tsync_slice *slice)
{
	const struct tsync_run *run = slice->merge->runs, *end = run + slice->merge->nr_runs;
	const struct tsync_run *warm = run;

	for (; run < end && !run->cpu->machine->host; run++) {
		warm = run < warm ? warm : tsync_warm_runs(slice->merge, run);
		tsync_walk_run(walker, slice, run, NULL);
	}
	tsync_slice_deal(slice);
	for (; run < end; run++) {
		struct tsync_vcpu *vcpu = run->span->vcpu;

		warm = run < warm ? warm : tsync_warm_runs(slice->merge, run);
		tsync_walk_run(walker, slice, run, vcpu);
		if (vcpu && (run + 1 == end || run[1].cpu != run->cpu) &&
		    vcpu->guest_cpu == run->cpu)
			tsync_walk_notes(walker, vcpu, INT64_MAX);
	}
	tsync_for_each_ptr(vcpu, &slice->noted)
		tsync_walk_notes(walker, vcpu, INT64_MAX);
	if (walker.reader.finish)
		walker.reader.finish(walker.data, slice);
	tsync_slice_close(slice);
}

/*
 * Gives @reader every event, or those until *@stop. Call it from a function with the attribute
 * flatten, mark what is rare noinline, and never give those the event: that would keep it in memory.
 */
static __always_inline void tsync_walk(struct tsync_timeline *timeline, struct tsync_reader reader,
				       void *data, const bool *stop)
{
	const struct tsync_walker walker = { timeline, reader, data };

	while (!*stop) {
		const struct tsync_event *rare;
		struct tsync_slice *slice;
		struct tsync_event event;

		if (likely(tsync_timeline_plain(timeline, &event))) {
			tsync_walk_short(walker, &event, event.type);
			continue;
		}
		rare = tsync_timeline_rare(timeline);
		if (rare)
			tsync_walk_give(walker, rare);
		else if (!tsync_timeline_refill(timeline, reader.prepare, data, &slice))
			return;
		else if (slice)
			tsync_walk_slice(walker, slice);
	}
}

#endif
