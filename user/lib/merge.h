/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Merging rings by time. This layer decodes and stamps records, and marks where a
 * ring's records start, break off and end. It knows nothing of tasks or vCPUs.
 */
#ifndef TSYNC_MERGE_H
#define TSYNC_MERGE_H

#include "cursor.h"

#define TSYNC_MERGE_SYNC 0x01 /* the sync rings too */
#define TSYNC_MERGE_KVM 0x02 /* only what bears on vCPUs' runs */

/* A COVER from this layer has the fields of TSYNC_EV_STATE, if its cause is this. */
#define TSYNC_COVER_RESTATES 1

struct tsync_source {
	struct tsync_event event; /* its next one */
	struct tsync_cursor cursor;
	u64 plain_until; /* records before this index need only the current span */
	u64 kvm_plain_until; /* the same, kept from the fast path when records are skipped */
	s64 end_ns; /* the machine's last watermark */
	u64 counted; /* the index up to which records are in the tally */
	bool started, restated, announced, ended;
};

struct tsync_merge {
	struct tsync_source *sources;
	size_t n, leaves;
	/* A tournament: each node holds the loser of its match, and node 0 the winner of all. */
	s64 *node_ns;
	u32 *node_source;
	unsigned int flags;
	bool started;
};

int tsync_merge_init(struct tsync_merge *merge, struct tsync_machine *const *machines,
		     size_t nr_machines, unsigned int flags);
void tsync_merge_free(struct tsync_merge *merge);
void tsync_source_advance_slow(struct tsync_source *source, unsigned int flags);

static inline void tsync_stamp(struct tsync_event *event)
{
	s64 ns = MIN(tsync_line_at(&event->span->line, event->counter), event->span->limit_ns);

	/* Lines meet only within their errors, and a CPU's time never goes back. */
	event->ns = MAX(ns, event->ns);
}

/* The event stays valid until the next call. NULL at the end. */
static inline __attribute__((always_inline)) struct tsync_event *tsync_merge_next(
	struct tsync_merge *merge)
{
	u32 winner = merge->node_source[0];
	struct tsync_source *source = &merge->sources[winner];
	s64 ns;

	if (likely(source->cursor.index < source->plain_until &&
		   tsync_decode(&source->cursor, &source->event)))
		tsync_stamp(&source->event);
	else if (likely(merge->started))
		tsync_source_advance_slow(source, merge->flags);
	merge->started = true;

	ns = source->event.ns;
	for (size_t node = (merge->leaves + winner) / 2; node; node /= 2) {
		/* Masks, since a branch here would be mispredicted half of the time. */
		s64 swap = -(s64)(merge->node_ns[node] < ns);
		s64 ns_change = (merge->node_ns[node] ^ ns) & swap;
		u32 source_change = (merge->node_source[node] ^ winner) & (u32)swap;

		merge->node_ns[node] ^= ns_change;
		merge->node_source[node] ^= source_change;
		ns ^= ns_change;
		winner ^= source_change;
	}
	merge->node_source[0] = winner;
	return likely(ns != INT64_MAX) ? &merge->sources[winner].event : NULL;
}

#endif
