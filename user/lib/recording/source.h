/* SPDX-License-Identifier: GPL-2.0 */
/* One ring's records with their times, and marks where they start, break off and end. */
#ifndef TSYNC_SOURCE_H
#define TSYNC_SOURCE_H

#include "cursor.h"

/* A COVER from this layer has the fields of TSYNC_EV_STATE, if its cause is this. */
#define TSYNC_COVER_RESTATES 1

struct tsync_source {
	struct tsync_cursor cursor;
	u64 plain_until; /* records before this index need only the current span */
	bool pending; /* @event is yet to be merged; if not, only its time, CPU and span hold */
	bool started, restated, announced, ended;
	struct tsync_event event;
	s64 end_ns; /* the machine's last watermark */
	u64 counted; /* the index up to which records are in the tally */
};

void tsync_source_init(struct tsync_source *source, struct tsync_cpu *cpu, unsigned int ring,
		       s64 end_ns);
/* Makes the next event, of whatever kind. After the last, its time is INT64_MAX. */
void tsync_source_advance(struct tsync_source *source);

static inline s64 tsync_stamp(const struct tsync_span *span, u64 counter, s64 previous_ns)
{
	s64 ns = tsync_line_at(&span->line, counter);

	/* Lines meet only within their errors, and a CPU's time never goes back. */
	return MAX(MIN(ns, span->limit_ns), previous_ns);
}

/*
 * Makes the next event in @event, and returns true, if that takes no more than decoding it.
 * Moves past it unless it is after @end_ns.
 */
bool tsync_source_advance_plain(struct tsync_source *source, struct tsync_event *event, s64 end_ns);

#endif
