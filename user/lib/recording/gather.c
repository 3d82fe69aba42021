// SPDX-License-Identifier: GPL-2.0
#include "gather.h"
#include "stride.h"

/* It takes rings from one end of the merge's, and fills a part of the batch of its own. */
struct hand {
	int direction;
	struct tsync_source *source; /* NULL between two */
	bool copied; /* the source is among the merge's @copies */
	u32 first; /* the source's first item */
	u32 nr_items, room; /* where its part is filled to, and ends */
	struct tsync_run *run; /* the next */
	struct tsync_stride *stride;
};

struct job {
	struct tsync_merge *merge;
	s64 end_ns;
	long low, high; /* the sources that neither hand has taken */
	bool full;
};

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

/* Before anything but a stride or a plain record changes the source. */
static void keep_copy(struct tsync_merge *merge, struct hand *hand)
{
	struct tsync_source_undo *undo = &merge->copies.at[merge->copies.n];

	if (hand->copied)
		return;
	hand->copied = true;
	undo->source = hand->source;
	undo->copy = *hand->source;
	undo->tally = hand->source->event.cpu->tally;
	merge->copies.n++;
}

void tsync_put_back(struct tsync_merge *merge)
{
	/* Backwards, since the rings of one CPU share its tally. */
	while (merge->copies.n) {
		const struct tsync_source_undo *undo = &merge->copies.at[--merge->copies.n];

		*undo->source = undo->copy;
		undo->source->event.cpu->tally = undo->tally;
	}
	tsync_for_each(undo, &merge->places) {
		struct tsync_source *source = &merge->sources[undo->source];

		source->cursor.p = undo->p;
		source->cursor.counter = undo->counter;
		source->cursor.index = undo->index;
		source->event.ns = undo->ns;
		merge->next_ns[undo->source] = undo->next_ns;
	}
}

static void add_run(struct hand *hand, u32 end)
{
	const struct tsync_event *event = &hand->source->event;

	*hand->run = (struct tsync_run){ event->cpu, event->span, hand->nr_items, end };
	hand->run += end != hand->nr_items;
	hand->nr_items = end;
}

/* Adds the source's next event, of whatever kind, unless it is after the slice. Returns its time. */
static s64 add_whole(struct job *job, struct hand *hand)
{
	struct tsync_merge *merge = job->merge;
	struct tsync_merged *whole = &merge->wholes[merge->nr_wholes];
	struct tsync_source *source = hand->source;
	const struct tsync_event *event = &source->event;
	bool full = hand->nr_items == hand->room || merge->nr_wholes == merge->wholes_room;
	s64 ns;

	if (!source->pending && !full &&
	    tsync_source_advance_plain(source, &whole->event, job->end_ns)) {
		ns = whole->event.ns;
		whole->is_context = false;
	} else {
		keep_copy(merge, hand);
		if (!source->pending)
			tsync_source_advance(source);
		ns = event->ns;
		job->full |= full && ns <= job->end_ns;
		source->pending = full || ns > job->end_ns;
		if (source->pending)
			return ns;
		whole->event = *event;
		whole->is_context = source->cursor.index <=
				    event->cpu->rings[event->ring].first_shown;
	}
	if (ns <= job->end_ns) {
		merge->items[hand->nr_items] = (struct tsync_item){ ns - merge->base_ns,
								    merge->nr_wholes++ };
		add_run(hand, hand->nr_items + 1);
	}
	return ns;
}

static __always_inline void prefetch_records(const u8 *p)
{
#pragma GCC unroll 8
	for (size_t i = 0; i < TSYNC_READ_AHEAD; i += TSYNC_LINE)
		__builtin_prefetch(p + i);
}

/* There are too many rings for the hardware to follow. */
static __always_inline void prefetch_after(const struct job *job, long i, long direction)
{
	const struct tsync_source *sources = job->merge->sources;
	const struct tsync_cursor *cursor;

	if (job->high - job->low < 3)
		return;
	__builtin_prefetch(&sources[i + 3 * direction].cursor);
	__builtin_prefetch(&sources[i + 3 * direction].event.span);
	if (job->merge->next_ns[i + direction] > job->end_ns)
		return;
	cursor = &sources[i + direction].cursor;
	__builtin_prefetch(sources[i + direction].event.span);
	prefetch_records(cursor->p);
	if (cursor->end - cursor->p < 2 * TSYNC_READ_AHEAD && cursor->next != cursor->last)
		prefetch_records(cursor->next->data);
}

/* Takes the next source that has an event in the slice. */
static bool take_source(struct job *job, struct hand *hand)
{
	struct tsync_merge *merge = job->merge;

	while (job->low < job->high && !job->full) {
		long i = hand->direction > 0 ? job->low++ : --job->high;

		if (merge->next_ns[i] > job->end_ns)
			continue;
		prefetch_after(job, i, hand->direction);
		keep_place(merge, i);
		hand->source = &merge->sources[i];
		hand->copied = false;
		hand->first = hand->nr_items;
		return true;
	}
	return false;
}

static void drop_source(struct tsync_merge *merge, struct hand *hand, s64 next_ns)
{
	merge->next_ns[hand->source - merge->sources] = next_ns;
	merge->busiest = MAX(merge->busiest, hand->nr_items - hand->first);
	hand->source = NULL;
}

static bool begin_stride(struct job *job, struct hand *hand)
{
	return !hand->source->pending &&
	       tsync_stride_begin(hand->stride, hand->source, job->merge->items + hand->nr_items,
				  hand->room - hand->nr_items, job->merge->base_ns, job->end_ns);
}

/* Ends the hand's stride, if it has one, and goes on up to its next. False if there is none. */
static noinline __attribute__((flatten)) bool go_on(struct job *job, struct hand *hand)
{
	s64 ns = INT64_MIN;

	if (hand->source) {
		ns = tsync_stride_end(hand->stride, hand->source);
		add_run(hand, hand->stride->at.item - job->merge->items);
	}
	do {
		if (hand->source && ns <= job->end_ns)
			ns = add_whole(job, hand);
		if (hand->source && (ns > job->end_ns || job->full))
			drop_source(job->merge, hand, ns);
		if (!hand->source && !take_source(job, hand))
			return false;
		ns = INT64_MIN;
	} while (!begin_stride(job, hand));
	return true;
}

/* The second hand took the CPUs backwards. */
static void append_runs(struct tsync_merge *merge, const struct tsync_run *end)
{
	while (end != merge->spare_runs) {
		const struct tsync_run *first = end - 1;

		while (first != merge->spare_runs && first[-1].cpu == first->cpu)
			first--;
		for (const struct tsync_run *run = first; run < end; run++)
			merge->runs[merge->nr_runs++] = *run;
		end = first;
	}
}

bool tsync_gather(struct tsync_merge *merge)
{
	/* What does not fit of a single time is left for later, so it must be the last in order. */
	bool both = merge->flags & TSYNC_MERGE_LOOSE && merge->width_ns;
	u32 middle = both ? merge->room / 2 : merge->room;
	struct job job = { merge, merge->base_ns + merge->width_ns, 0, (long)merge->n };
	struct tsync_stride strides[2];
	struct hand hands[] = {
		{ 1, .room = middle, .run = merge->runs, &strides[0] },
		{ -1, .nr_items = middle, merge->room, merge->spare_runs, &strides[1] },
	};
	unsigned int last = 0;

	merge->nr_wholes = merge->busiest = 0;
	merge->places.n = merge->copies.n = 0;
	if (go_on(&job, &hands[0]) && both && go_on(&job, &hands[1])) {
		while (go_on(&job, &hands[last = tsync_stride_both(strides)]))
			;
		last = !last;
	}
	while (hands[last].source) {
		tsync_stride(&strides[last],
			     merge->counters ? merge->counters + hands->nr_items : NULL);
		go_on(&job, &hands[last]);
	}
	merge->nr_runs = hands[0].run - merge->runs;
	append_runs(merge, hands[1].run);
	merge->fullness = both ? 2 * MAX(hands[0].nr_items, hands[1].nr_items - middle) :
				 hands[0].nr_items;
	return !job.full;
}
