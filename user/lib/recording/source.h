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
	bool in_run; /* the latest event merged may have begun a vCPU's run */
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
 * Makes the next event if that takes no more than decoding it, and it is not after @end_ns.
 * Returns whether it knows the event's time, which is then in @ns.
 */
bool tsync_source_advance_plain(struct tsync_source *source, s64 end_ns, s64 *ns);

/*
 * Moves past a short record with numbers of up to four bytes and at most one field; false for
 * any other. Each record waits for the end of the last, so that comes from a single load.
 */
static __always_inline bool tsync_decode_small(const u8 **p, u32 *delta, u32 *field)
{
	static const u32 masks[] = { 0xff, 0xffff, 0xffffff, 0xffffffff };
	const u32 others = 1U | 1U << TSYNC_EV_MIGRATE;
	size_t type = **p, fieldless, extra, field_extra;
	u64 word, rest;
	__le64 bytes;

	__builtin_memcpy(&bytes, *p + 1, sizeof(bytes));
	word = __le64_to_cpu(bytes);
	if (unlikely(type >= TSYNC_FIRST_SIZED || others >> type & 1 || !(word & 0xf)))
		return false;
	/* What follows a record with no field is read as one of a single byte, and given back. */
	fieldless = TSYNC_FIELDLESS >> type & 1;
	extra = (u32)__builtin_ctzll(word);
	rest = word >> 8 >> 8 * extra | fieldless;
	if (unlikely(!(rest & 0xf)))
		return false;
	field_extra = (u32)__builtin_ctzll(rest);
	*delta = (word & masks[extra]) >> 1 >> extra;
	*field = (rest & masks[field_extra]) >> 1 >> field_extra;
	*p += 3 - fieldless + extra;
	__asm__("" : "+r"(*p)); /* so that the last to be known is the last to be added */
	*p += field_extra;
	return true;
}

#endif
