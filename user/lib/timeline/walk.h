/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The fastest way through a timeline. The reader is compiled once for each common type of event,
 * with the event in registers, so that one jump replaces every layer's tests of the type.
 *
 * In a loose walk events have no counter, and a CPU's interrupts and timers can come ahead of
 * earlier events on other CPUs.
 */
#ifndef TSYNC_WALK_H
#define TSYNC_WALK_H

#include "timeline.h"

/* The parts of tsync_timeline_next() that tsync_walk() inlines, and the rest. */
bool tsync_timeline_plain(struct tsync_timeline *timeline, struct tsync_event *event);
bool tsync_timeline_follower(struct tsync_timeline *timeline, struct tsync_event *event);
bool tsync_timeline_show(struct tsync_timeline *timeline, struct tsync_event *event);
const struct tsync_event *tsync_timeline_rare(struct tsync_timeline *timeline);

/* A copy for a function that is not inlined: to give it the event would keep that in memory. */
#define tsync_spill(event) ((const struct tsync_event[]){ *(event) })

typedef void tsync_reader(void *data, const struct tsync_event *event);

#define TSYNC_WALK_CASE(known)                             \
	case known:                                        \
		event.type = known;                        \
		if (tsync_timeline_show(timeline, &event)) \
			take(data, &event);                \
		break

static __always_inline void tsync_walk_followers(struct tsync_timeline *timeline,
						 tsync_reader *take, void *data)
{
	struct tsync_event event;

	while (tsync_timeline_follower(timeline, &event)) {
		switch (event.type) {
			TSYNC_WALK_CASE(TSYNC_EV_IRQ_ENTRY);
			TSYNC_WALK_CASE(TSYNC_EV_IRQ_EXIT);
			TSYNC_WALK_CASE(TSYNC_EV_SOFTIRQ_ENTRY);
			TSYNC_WALK_CASE(TSYNC_EV_SOFTIRQ_EXIT);
			TSYNC_WALK_CASE(TSYNC_EV_VECTOR_ENTRY);
			TSYNC_WALK_CASE(TSYNC_EV_VECTOR_EXIT);
			TSYNC_WALK_CASE(TSYNC_EV_TIMER_ENTRY);
			TSYNC_WALK_CASE(TSYNC_EV_TIMER_EXIT);
		}
	}
}

/*
 * Gives @take every event, or those until *@stop. Call it from a function with the attribute
 * flatten, mark what is rare noinline, and give those only a tsync_spill() of the event.
 */
static __always_inline void tsync_walk(struct tsync_timeline *timeline, tsync_reader *take,
				       void *data, const bool *stop)
{
	while (!*stop) {
		const struct tsync_event *rare;
		struct tsync_event event;

		if (likely(tsync_timeline_plain(timeline, &event))) {
			switch (event.type) {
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
				TSYNC_WALK_CASE(TSYNC_EV_SWITCH);
			}
		} else {
			rare = tsync_timeline_rare(timeline);
			if (!rare)
				return;
			take(data, rare);
		}
		tsync_walk_followers(timeline, take, data);
	}
}

#endif
