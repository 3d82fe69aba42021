/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Merging rings by time. This layer knows nothing of tasks or vCPUs.
 *
 * It works a slice of time at once: each ring's records in the slice are decoded in a row, and
 * the batch is radix-sorted. Unlike a heap, that costs no more an event for 500 rings than for 5.
 */
#ifndef TSYNC_MERGE_H
#define TSYNC_MERGE_H

#include "keys.h"
#include "source.h"

#define TSYNC_MERGE_SYNC 0x01 /* the sync rings too */
#define TSYNC_MERGE_LOOSE 0x02 /* unsorted, for the reader to pick from; and without counters */

#define TSYNC_MAX_BATCH UINT16_MAX /* events, so that a key can index both an item and its run */

/* A record of a short type with one field; or, with type 0, the index of a whole event. */
struct tsync_item {
	u32 ns; /* after the batch's @base_ns */
	u32 field;
	u8 type; /* as recorded, so a switch's includes the state */
};

/* Items in a row from one ring and span. That of a whole event is a run of its own. */
struct tsync_run {
	struct tsync_cpu *cpu;
	const struct tsync_span *span;
	u32 first, end;
};

struct tsync_merged {
	struct tsync_event event;
	bool is_context; /* from before the recording began */
};

struct tsync_merge {
	/* The batch, and the keys of what is yet to be taken from it. */
	const u64 *next, *end;
	s64 base_ns, width_ns;
	struct tsync_item *items;
	u64 *counters; /* of the items, or NULL */
	struct tsync_run *runs, *spare_runs; /* in the order of the sources */
	struct tsync_merged *wholes;
	struct tsync_merged unpacked;
	u32 nr_runs, nr_wholes, nr_keys;
	u32 room, wholes_room;
	u64 *keys, *spare_keys;
	const u64 *other; /* see tsync_merge_next_elsewhere() */
	u32 fullness; /* out of @room */
	u32 busiest; /* the most items from one ring */

	struct tsync_source *sources;
	s64 *next_ns; /* of each source */
	size_t n;
	TSYNC_VEC(struct tsync_place_undo) places;
	TSYNC_VEC(struct tsync_source_undo) copies;
	unsigned int flags, batches;
	const char *job; /* for tsync_progress() */
};

/* Resets the machines' tallies. Free it even if this fails. */
int tsync_merge_init(struct tsync_merge *merge, struct tsync_machine *const *machines,
		     size_t nr_machines, unsigned int flags, const char *job);
void tsync_merge_free(struct tsync_merge *merge);

/* Makes the next batch, once this one is used up. False at the end. */
bool tsync_merge_refill(struct tsync_merge *merge);

/* From the batch of a loose merge: item @i of @run, or all items. Then sort, before taking any. */
static inline void tsync_merge_pick(struct tsync_merge *merge, const struct tsync_run *run, u32 i)
{
	u32 index = (u32)(run - merge->runs) << 16 | i;

	merge->keys[merge->nr_keys++] = tsync_key(merge->items[i].ns, index);
}

void tsync_merge_pick_all(struct tsync_merge *merge);
void tsync_merge_sort(struct tsync_merge *merge);

static inline const struct tsync_item *tsync_merge_item(const struct tsync_merge *merge, u64 key)
{
	return &merge->items[(u16)key];
}

static inline const struct tsync_run *tsync_merge_run(const struct tsync_merge *merge, u64 key)
{
	return &merge->runs[tsync_key_index(key) >> 16];
}

/* NULL for a run of short records. */
static inline struct tsync_event *tsync_merge_whole(const struct tsync_merge *merge,
						    const struct tsync_run *run)
{
	const struct tsync_item *item = &merge->items[run->first];

	return item->type ? NULL : &merge->wholes[item->field].event;
}

/* Of a whole event, this gives only the time, CPU and span. */
static inline void tsync_item_unpack(const struct tsync_item *item, const struct tsync_run *run,
				     s64 base_ns, struct tsync_event *event)
{
	event->ns = base_ns + item->ns;
	event->cpu = run->cpu;
	event->span = run->span;
	event->type = MIN(item->type, TSYNC_EV_SWITCH);
	event->field[0] = item->field;
	event->field[TSYNC_SWITCH_STATE] = item->type - TSYNC_EV_SWITCH;
}

static inline void tsync_merge_unpack(const struct tsync_merge *merge, u64 key,
				      struct tsync_event *event)
{
	tsync_item_unpack(tsync_merge_item(merge, key), tsync_merge_run(merge, key), merge->base_ns,
			  event);
	event->counter = merge->counters ? merge->counters[(u16)key] : 0;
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

static inline bool tsync_merged_is_context(const struct tsync_event *event)
{
	return ((const struct tsync_merged *)event)->is_context;
}

/* The time of the next event that is not on @cpu, the latest event's; or INT64_MAX. */
s64 tsync_merge_next_elsewhere(struct tsync_merge *merge, const struct tsync_cpu *cpu);

#endif
