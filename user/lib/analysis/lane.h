/* SPDX-License-Identifier: GPL-2.0 */
/* A lane: the recent past of one CPU or vCPU, as a ring of the stretches in which it did one thing. */
#ifndef TSYNC_LANE_H
#define TSYNC_LANE_H

#include "../recording/trace.h"

#define TSYNC_LANE_WALK 128 /* stretches that a search tries one by one */

enum tsync_doing {
	TSYNC_DO_UNKNOWN,
	TSYNC_DO_FORGOTTEN, /* the ring has turned since */
	TSYNC_DO_NOTHING, /* the CPU is offline, or the vCPU's thread has ended */

	/* A CPU, with @task. The interrupts have a @number, and are in the order of their events. */
	TSYNC_DO_IDLE,
	TSYNC_DO_TASK,
	TSYNC_DO_IRQ,
	TSYNC_DO_SOFTIRQ,
	TSYNC_DO_VECTOR,

	/* A vCPU. In the first three its thread is on @cpu, or blocked if that is NULL. */
	TSYNC_DO_GUEST,
	TSYNC_DO_EXIT, /* @number is the reason */
	TSYNC_DO_VMM, /* @number is KVM's reason for returning */
	TSYNC_DO_WAITING, /* runnable, in the queue of @cpu */
	TSYNC_DO_HALTED, /* @cpu polled for it, or ran the timer that woke it; or is NULL */
	TSYNC_DO_STOPPED, /* by a signal or a debugger */
	TSYNC_DO_PAUSED, /* the VMM called it out of KVM, and keeps it asleep */
	TSYNC_NR_DOINGS,
};

/* It lasts until the next. */
struct tsync_stretch {
	s64 ns;
	union {
		struct tsync_task *task;
		struct tsync_cpu *cpu;
	};
	u32 number;
	enum tsync_doing doing;
};

struct tsync_lane {
	struct tsync_stretch *ring;
	u64 head; /* counts stretches; never 0 */
	u64 due; /* the @head at which its reader must catch up */
	u64 first; /* the oldest stretch that it held when it last grew */
	u64 hint; /* where the latest search ended */
	u32 mask;
};

/* The part of @stretch that lies in the range being walked. */
struct tsync_part {
	const struct tsync_stretch *stretch;
	s64 from_ns, to_ns;
	u64 next;
};

static inline bool tsync_is_interrupt(enum tsync_doing doing)
{
	return doing >= TSYNC_DO_IRQ && doing <= TSYNC_DO_VECTOR;
}

/* @size is a power of two. The lane starts out unknown. */
int tsync_lane_init(struct tsync_lane *lane, struct tsync_pool *pool, u32 size);
int tsync_lane_double(struct tsync_lane *lane, struct tsync_pool *pool);

static inline struct tsync_stretch *tsync_lane_at(const struct tsync_lane *lane, u64 index)
{
	return &lane->ring[index & lane->mask];
}

static inline struct tsync_stretch *tsync_lane_last(const struct tsync_lane *lane)
{
	return tsync_lane_at(lane, lane->head - 1);
}

static inline u64 tsync_lane_oldest(const struct tsync_lane *lane)
{
	return lane->head - MIN(lane->head - lane->first, lane->mask + 1ULL);
}

static inline struct tsync_part tsync_lane_found(struct tsync_lane *lane, u64 index, s64 ns)
{
	lane->hint = index;
	return (struct tsync_part){ tsync_lane_at(lane, index), ns, ns, index + 1 };
}

struct tsync_part tsync_lane_search(struct tsync_lane *lane, s64 ns);

/* An empty part at @ns, of the stretch that holds it. */
static __always_inline struct tsync_part tsync_lane_find(struct tsync_lane *lane, s64 ns)
{
	u64 low = MAX(lane->hint, tsync_lane_oldest(lane));

	if (tsync_lane_last(lane)->ns <= ns)
		return (struct tsync_part){ tsync_lane_last(lane), ns, ns, lane->head };
	/* Searches come nearly in order, so most end a few stretches after the last. */
	if (likely(tsync_lane_at(lane, low)->ns <= ns)) {
		for (u64 end = low + TSYNC_LANE_WALK; low < end; low++) {
			if (tsync_lane_at(lane, low + 1)->ns > ns)
				return tsync_lane_found(lane, low, ns);
		}
	}
	return tsync_lane_search(lane, ns);
}

/* Extends @part to its stretch's end, or to @to_ns. False once the range is used up. */
static inline bool tsync_part_fill(struct tsync_lane *lane, struct tsync_part *part, s64 to_ns)
{
	part->from_ns = part->to_ns;
	part->to_ns = part->next < lane->head ? MIN(tsync_lane_at(lane, part->next)->ns, to_ns) :
						to_ns;
	if (part->from_ns < to_ns)
		return true;
	/* The next range tends to start in the last stretch of this one. */
	lane->hint = part->next - MIN(part->next, 2);
	return false;
}

/* The parts tile the range exactly. Some may be empty. */
#define tsync_for_each_part(part, lane, from_ns, to_ns)               \
	for (struct tsync_part part = tsync_lane_find(lane, from_ns); \
	     tsync_part_fill(lane, &part, to_ns); part.stretch = tsync_lane_at(lane, part.next++))

#endif
