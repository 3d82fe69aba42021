/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Merging rings by time. This layer knows nothing of tasks or vCPUs.
 *
 * It works a slice of time at once: each ring's records in the slice are decoded in a row, and
 * the batch is radix-sorted. Unlike a heap, that costs no more an event for 500 rings than for 5.
 */
#ifndef TSYNC_MERGE_H
#define TSYNC_MERGE_H

#include "source.h"

#define TSYNC_MERGE_SYNC 0x01 /* the sync rings too */
#define TSYNC_MERGE_KVM 0x02 /* only what bears on vCPUs' runs */
#define TSYNC_MERGE_LOOSE 0x04 /* with followers, and without counters */

#define TSYNC_ITEM_BITS 16

/*
 * An interrupt or a timer concerns only its own CPU, unless it ends a vCPU's run or must lie
 * within one. Such a record can skip the sort, as a follower of the item before it.
 */
#define TSYNC_MAX_FOLLOWERS 15 /* in a row */

/* A record of a short type with one field; or, with type 0, the index of a whole event. */
struct tsync_item {
	u64 stamp; /* its counter; for a follower, its time after the batch's @base_ns */
	u32 field;
	u16 origin;
	u8 type; /* as recorded, so a switch's includes the state */
	u8 follows;
};

struct tsync_origin {
	struct tsync_cpu *cpu;
	const struct tsync_span *span;
};

struct tsync_merged {
	struct tsync_event event;
	bool is_context; /* from before the recording began */
};

struct tsync_merge {
	/* The batch. A key is a time after @base_ns, above the index of an item. */
	const u64 *next, *end;
	s64 base_ns;
	struct tsync_item *items;
	struct tsync_origin *origins;
	struct tsync_merged *wholes;
	struct tsync_merged unpacked;
	u32 nr_items, nr_keys, nr_origins, nr_wholes;
	u32 room; /* for each of them */
	u64 *keys, *spare_keys;
	const u64 *other; /* see tsync_merge_next_elsewhere() */
	s64 width_ns; /* of the next slice */

	struct tsync_source *sources;
	s64 *next_ns; /* of each source */
	size_t n;
	TSYNC_VEC(struct tsync_place_undo) places;
	TSYNC_VEC(struct tsync_source_undo) copies;
	unsigned int flags, batches;
};

/* Resets the machines' tallies. Free it even if this fails. */
int tsync_merge_init(struct tsync_merge *merge, struct tsync_machine *const *machines,
		     size_t nr_machines, unsigned int flags);
void tsync_merge_free(struct tsync_merge *merge);

/* Makes the next batch, once this one is used up. False at the end. */
bool tsync_merge_refill(struct tsync_merge *merge);

static inline u64 tsync_merge_key(s64 after_base_ns, u64 item)
{
	return (u64)after_base_ns << TSYNC_ITEM_BITS | item;
}

static inline const struct tsync_item *tsync_merge_item(const struct tsync_merge *merge, u64 key)
{
	return &merge->items[(u16)key];
}

/* Not for the index of a whole event. */
static inline void tsync_merge_unpack(const struct tsync_merge *merge, u64 key,
				      struct tsync_event *event)
{
	const struct tsync_item *item = tsync_merge_item(merge, key);

	event->ns = merge->base_ns + (s64)(key >> TSYNC_ITEM_BITS);
	event->cpu = merge->origins[item->origin].cpu;
	event->span = merge->origins[item->origin].span;
	event->counter = item->stamp;
	event->type = MIN(item->type, TSYNC_EV_SWITCH);
	event->field[0] = item->field;
	event->field[TSYNC_SWITCH_STATE] = item->type - TSYNC_EV_SWITCH;
}

/* The batch's next event, which stays valid until the next call. */
static inline struct tsync_event *tsync_merge_take(struct tsync_merge *merge)
{
	u64 key = *merge->next++;
	const struct tsync_item *item = tsync_merge_item(merge, key);

	if (unlikely(!item->type))
		return &merge->wholes[item->field].event;
	tsync_merge_unpack(merge, key, &merge->unpacked.event);
	return &merge->unpacked.event;
}

/* NULL at the end. */
static inline struct tsync_event *tsync_merge_next(struct tsync_merge *merge)
{
	return likely(merge->next != merge->end) || tsync_merge_refill(merge) ?
		       tsync_merge_take(merge) :
		       NULL;
}

static inline bool tsync_merged_is_context(const struct tsync_event *event)
{
	return ((const struct tsync_merged *)event)->is_context;
}

/* The time of the next event that is not on @cpu, the latest event's; or INT64_MAX. */
s64 tsync_merge_next_elsewhere(struct tsync_merge *merge, const struct tsync_cpu *cpu);

#endif
