// SPDX-License-Identifier: GPL-2.0
#include "gather.h"

#define READ_AHEAD (6 * TSYNC_LINE)

/* Adds the event that is in the next of the batch's @wholes. */
static void add_whole(struct tsync_merge *merge, const struct tsync_source *source, s64 ns)
{
	const struct tsync_event *event = &source->event;
	u32 n = merge->nr_items++;

	merge->runs[merge->nr_runs++] = (struct tsync_run){ event->cpu, event->span, n, n + 1 };
	merge->items[n] = (struct tsync_item){ ns - merge->base_ns, merge->nr_wholes++ };
}

static bool add_pending(struct tsync_merge *merge, struct tsync_source *source)
{
	const struct tsync_event *event = &source->event;
	struct tsync_merged *whole = &merge->wholes[merge->nr_wholes];

	if (merge->nr_items == merge->room)
		return false;
	source->pending = false;
	whole->event = *event;
	whole->is_context = source->cursor.index <= event->cpu->rings[event->ring].first_shown;
	add_whole(merge, source, event->ns);
	return true;
}

/* Adds the next record if that takes no more than decoding it. Returns its time, or INT64_MIN. */
static s64 add_large(struct tsync_merge *merge, struct tsync_source *source, s64 end_ns)
{
	struct tsync_merged *whole = &merge->wholes[merge->nr_wholes];
	s64 ns;

	if (merge->nr_items == merge->room ||
	    !tsync_source_advance_plain(source, &whole->event, end_ns))
		return INT64_MIN;
	ns = whole->event.ns;
	whole->is_context = false;
	if (ns <= end_ns)
		add_whole(merge, source, ns);
	return ns;
}

/* Where the loop over small records is, in a form that fits in registers. */
struct stride {
	const u8 *p, *end;
	u64 cycles; /* from the line's own counter */
	struct tsync_item *item;
	u64 *counter;
};

/*
 * Nearly every record passes through this loop, which is compiled with and without @counters. It
 * stops at any that is not small, or is after @latest. Returns the time of the latter, or -1.
 */
static __always_inline s64 stride(struct stride *from, const struct tsync_line *line, s64 latest,
				  bool counters)
{
	struct stride now = *from;
	u32 delta, field;
	s64 ns = -1;

	for (const u8 *next = now.p;; now.p = next) {
		u8 type = *next;
		s64 later;

		if (unlikely(!tsync_decode_small(&next, &delta, &field) || next > now.end))
			break;
		later = tsync_line_after(line, now.cycles + delta);
		if (later > latest) {
			ns = later;
			break;
		}
		__builtin_prefetch(next + READ_AHEAD);
		now.cycles += delta;
		now.item->ns = later;
		now.item->field = field;
		now.item++->type = type;
		if (counters)
			*now.counter++ = line->counter + now.cycles;
	}
	*from = now;
	return ns;
}

static noinline s64 stride_bare(struct stride *from, const struct tsync_line *line, s64 latest)
{
	return stride(from, line, latest, false);
}

static noinline s64 stride_counting(struct stride *from, const struct tsync_line *line, s64 latest)
{
	return stride(from, line, latest, true);
}

/* Adds small records whose time needs only the span's line. Returns the next's, or INT64_MIN. */
static s64 add_small(struct tsync_merge *merge, struct tsync_source *source, s64 end_ns)
{
	struct tsync_cursor *cursor = &source->cursor;
	const struct tsync_span *span = source->event.span;
	const s64 base_ns = merge->base_ns, limit_ns = MIN(span->limit_ns, TSYNC_MAX_NS);
	const struct tsync_line line = { span->line.counter, span->line.ns - base_ns,
					 span->line.slope };
	struct stride now = { cursor->p, .cycles = cursor->counter - line.counter };
	u32 first = merge->nr_items;
	s64 ns;

	if (cursor->index >= source->plain_until || (s64)now.cycles < 0 ||
	    source->event.ns >= limit_ns ||
	    base_ns + tsync_line_after(&line, now.cycles) != source->event.ns)
		return INT64_MIN;
	/* No record is shorter than two bytes, so this one bound stands for three. */
	now.end = now.p + MIN((u64)(cursor->end - cursor->p),
			      2 * MIN(source->plain_until - cursor->index, merge->room - first));
	now.item = merge->items + first;
	now.counter = merge->counters ? merge->counters + first : NULL;
	ns = (now.counter ? stride_counting : stride_bare)(&now, &line,
							   MIN(end_ns, limit_ns) - base_ns);
	merge->nr_items = now.item - merge->items;
	merge->runs[merge->nr_runs] = (struct tsync_run){ source->event.cpu, span, first,
							  merge->nr_items };
	merge->nr_runs += first != merge->nr_items;
	cursor->p = now.p;
	cursor->counter = line.counter + now.cycles;
	cursor->index += merge->nr_items - first;
	source->event.ns = MIN(base_ns + tsync_line_after(&line, now.cycles), limit_ns);
	return ns < 0 ? INT64_MIN : MIN(base_ns + ns, limit_ns);
}

/* Adds the records that need no more than decoding. Returns the time of the next, or INT64_MIN. */
static s64 add_plain(struct tsync_merge *merge, struct tsync_source *source, s64 end_ns)
{
	s64 ns;

	do {
		ns = add_small(merge, source, end_ns);
		if (ns <= end_ns)
			ns = add_large(merge, source, end_ns);
	} while (ns != INT64_MIN && ns <= end_ns);
	return ns;
}

/* There are too many rings for the hardware to follow. */
static __always_inline void prefetch_records(const u8 *p)
{
	for (size_t i = 0; i < READ_AHEAD; i += TSYNC_LINE)
		__builtin_prefetch(p + i);
}

static __always_inline void prefetch_ring(const struct tsync_cursor *cursor)
{
	prefetch_records(cursor->p);
	if (cursor->end - cursor->p < 2 * READ_AHEAD && cursor->next != cursor->last)
		prefetch_records(cursor->next->data);
}

static void keep_place(struct tsync_merge *merge, u32 i)
{
	const struct tsync_source *source = &merge->sources[i];

	merge->places.at[merge->places.n++] = (struct tsync_place_undo){
		i,
		source->cursor.p,
		source->cursor.counter,
		source->cursor.index,
		source->event.ns,
		merge->next_ns[i],
	};
}

static void keep_copy(struct tsync_merge *merge, struct tsync_source *source)
{
	struct tsync_source_undo *undo = &merge->copies.at[merge->copies.n];

	if (merge->copies.n && undo[-1].source == source)
		return;
	undo->source = source;
	undo->copy = *source;
	undo->tally = source->event.cpu->tally;
	merge->copies.n++;
}

/* Adds the events of source @i up to @end_ns. False if they do not fit. */
static bool gather(struct tsync_merge *merge, u32 i, s64 end_ns)
{
	struct tsync_source *source = &merge->sources[i];
	s64 *next_ns = &merge->next_ns[i];
	u32 first = merge->nr_items;

	keep_place(merge, i);
	if (source->pending)
		keep_copy(merge, source);
	for (;;) {
		if (source->pending) {
			*next_ns = source->event.ns;
			if (*next_ns > end_ns || !add_pending(merge, source))
				break;
		}
		*next_ns = add_plain(merge, source, end_ns);
		if (*next_ns > end_ns)
			break;
		keep_copy(merge, source);
		tsync_source_advance(source);
		source->pending = true;
	}
	merge->busiest = MAX(merge->busiest, merge->nr_items - first);
	return *next_ns > end_ns;
}

void tsync_put_back(struct tsync_merge *merge)
{
	const struct tsync_source_undo *copy = merge->copies.at + merge->copies.n;

	/* Backwards, since the rings of one CPU share its tally. */
	while (merge->places.n) {
		const struct tsync_place_undo *undo = &merge->places.at[--merge->places.n];
		struct tsync_source *source = &merge->sources[undo->source];

		source->pending = false;
		if (copy != merge->copies.at && copy[-1].source == source) {
			*source = (--copy)->copy;
			source->event.cpu->tally = copy->tally;
		}
		source->cursor.p = undo->p;
		source->cursor.counter = undo->counter;
		source->cursor.index = undo->index;
		source->event.ns = undo->ns;
		merge->next_ns[undo->source] = undo->next_ns;
	}
}

bool tsync_gather(struct tsync_merge *merge)
{
	s64 end_ns = merge->base_ns + merge->width_ns;

	merge->nr_items = merge->nr_runs = merge->nr_wholes = merge->busiest = 0;
	merge->places.n = merge->copies.n = 0;
	for (u32 i = 0; i < merge->n; i++) {
		if (i + 4 < merge->n) {
			__builtin_prefetch(&merge->sources[i + 4].cursor);
			__builtin_prefetch(&merge->sources[i + 4].event.span);
			__builtin_prefetch(merge->sources[i + 2].event.span);
		}
		if (i + 1 < merge->n && merge->next_ns[i + 1] <= end_ns)
			prefetch_ring(&merge->sources[i + 1].cursor);
		if (merge->next_ns[i] <= end_ns && !gather(merge, i, end_ns))
			return false;
	}
	return true;
}
