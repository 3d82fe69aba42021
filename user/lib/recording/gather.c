// SPDX-License-Identifier: GPL-2.0
#include "gather.h"

/* With TSYNC_MERGE_KVM. Any record after an entry ends the run. */
static bool is_kept(bool *in_run, u8 type)
{
	bool kept = *in_run || type == TSYNC_EV_KVM_ENTRY || type == TSYNC_EV_VCPU ||
		    type == TSYNC_EV_KVM_USER || type == TSYNC_EV_KVM_WAKEUP ||
		    type == TSYNC_EV_STATE || type >= TSYNC_EV_COVER;

	*in_run = type == TSYNC_EV_KVM_ENTRY || type == TSYNC_EV_COVER;
	return kept;
}

static bool add_pending(struct tsync_merge *merge, struct tsync_source *source)
{
	const struct tsync_event *event = &source->event;
	struct tsync_merged *whole = &merge->wholes[merge->nr_wholes];

	if (merge->nr_items == merge->room)
		return false;
	source->pending = false;
	if (merge->flags & TSYNC_MERGE_KVM && !is_kept(&source->in_run, event->type))
		return true;
	whole->event = *event;
	whole->is_context = source->cursor.index <= event->cpu->rings[event->ring].first_shown;
	merge->keys[merge->nr_keys++] = tsync_merge_key(event->ns - merge->base_ns,
							merge->nr_items);
	merge->origins[merge->nr_origins] = (struct tsync_origin){ event->cpu, event->span };
	merge->items[merge->nr_items++] = (struct tsync_item){ .field = merge->nr_wholes++,
							       .origin = merge->nr_origins++ };
	return true;
}

/* A bit for each type that may be item @n's, as a follower of one of @type. */
static inline u32 followers_of(u32 type, u64 n)
{
	const u32 interrupts_and_timers = (2U << TSYNC_EV_TIMER_EXIT) - (1U << TSYNC_EV_IRQ_ENTRY);

	return interrupts_and_timers &
	       -((type != TSYNC_EV_KVM_ENTRY) & (n % (TSYNC_MAX_FOLLOWERS + 1) != 0));
}

/*
 * Nearly every record passes through this loop, which is compiled once for each @mode. It stops at
 * any that is not small, or whose time needs more than the span's line. Returns that time if all
 * else is plain, or INT64_MIN. Times within it count from the batch's base.
 */
static __always_inline s64 add_small(struct tsync_merge *merge, struct tsync_source *source,
				     s64 end_ns, unsigned int mode)
{
	struct tsync_cursor *cursor = &source->cursor;
	const struct tsync_span *span = source->event.span;
	const s64 base_ns = merge->base_ns, limit_ns = MIN(span->limit_ns, TSYNC_MAX_NS);
	const struct tsync_line line = { span->line.counter, span->line.ns - base_ns,
					 span->line.slope };
	const s64 latest = MIN(end_ns, limit_ns) - base_ns;
	u64 cycles = cursor->counter - line.counter, n = merge->nr_items, skipped = 0;
	u64 *keys = merge->keys + merge->nr_keys;
	struct tsync_item *items = merge->items;
	u32 may_follow = 0, in_run = source->in_run;
	u16 origin = merge->nr_origins;
	const u8 *p = cursor->p, *end;
	s64 next_ns = INT64_MIN;

	if (cursor->index >= source->plain_until || (s64)cycles < 0 ||
	    source->event.ns >= limit_ns ||
	    base_ns + tsync_line_after(&line, cycles) != source->event.ns)
		return INT64_MIN;
	/* No record is shorter than two bytes, so this one bound stands for three. */
	end = p + MIN((u64)(cursor->end - p),
		      2 * MIN(source->plain_until - cursor->index, merge->room - n));
	for (const u8 *next = p;; p = next) {
		u32 type = *p, delta, field, follows;
		s64 ns;

		if (unlikely(!tsync_decode_small(&next, &delta, &field) || next > end))
			break;
		if (mode == TSYNC_MERGE_KVM && !in_run && type != TSYNC_EV_KVM_ENTRY) {
			cycles += delta;
			skipped++;
			continue;
		}
		ns = tsync_line_after(&line, cycles + delta);
		if (ns > latest) {
			next_ns = MIN(base_ns + ns, limit_ns);
			break;
		}
		cycles += delta;
		follows = may_follow >> type & 1;
		items[n] = (struct tsync_item){ mode == TSYNC_MERGE_LOOSE ? (u64)ns :
									    line.counter + cycles,
						field, origin, type, follows };
		*keys = tsync_merge_key(ns, n++);
		keys += 1 - follows;
		may_follow = mode == TSYNC_MERGE_LOOSE ? followers_of(type, n) : 0;
		in_run = mode == TSYNC_MERGE_KVM && type == TSYNC_EV_KVM_ENTRY;
	}
	cursor->p = p;
	cursor->counter = line.counter + cycles;
	cursor->index += n - merge->nr_items + skipped;
	source->event.ns = MIN(base_ns + tsync_line_after(&line, cycles), limit_ns);
	source->in_run = in_run;
	merge->origins[origin] = (struct tsync_origin){ source->event.cpu, span };
	merge->nr_origins += n != merge->nr_items;
	merge->nr_items = n;
	merge->nr_keys = keys - merge->keys;
	return next_ns;
}

static noinline s64 add_plain(struct tsync_merge *merge, struct tsync_source *source, s64 end_ns)
{
	if (merge->flags & TSYNC_MERGE_KVM)
		return add_small(merge, source, end_ns, TSYNC_MERGE_KVM);
	if (merge->flags & TSYNC_MERGE_LOOSE && !source->event.cpu->machine->host &&
	    !source->event.span->ambiguous)
		return add_small(merge, source, end_ns, TSYNC_MERGE_LOOSE);
	return add_small(merge, source, end_ns, 0);
}

/* For the next slice. */
static __always_inline void prefetch_records(const struct tsync_cursor *cursor)
{
	__builtin_prefetch(cursor->p + TSYNC_LINE, 0, 2);
	__builtin_prefetch(cursor->p + 2 * TSYNC_LINE, 0, 2);
	if (cursor->end - cursor->p < 4 * TSYNC_LINE && cursor->next != cursor->last) {
		for (size_t line = 0; line < 4; line++)
			__builtin_prefetch(cursor->next->data + line * TSYNC_LINE, 0, 2);
	}
}

static void keep_place(struct tsync_merge *merge, u32 i)
{
	const struct tsync_source *source = &merge->sources[i];

	merge->places.at[merge->places.n++] = (struct tsync_place_undo){
		i,
		source->in_run,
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
		if (!tsync_source_advance_plain(source, end_ns, next_ns)) {
			keep_copy(merge, source);
			tsync_source_advance(source);
		} else if (*next_ns > end_ns) {
			break;
		}
		source->pending = true;
	}
	prefetch_records(&source->cursor);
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
		source->in_run = undo->in_run;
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

	merge->nr_items = merge->nr_keys = merge->nr_origins = merge->nr_wholes = 0;
	merge->places.n = merge->copies.n = 0;
	for (u32 i = 0; i < merge->n; i++) {
		if (i + 4 < merge->n) {
			__builtin_prefetch(&merge->sources[i + 4].cursor);
			__builtin_prefetch(&merge->sources[i + 4].event.span);
			__builtin_prefetch(merge->sources[i + 2].cursor.p);
			__builtin_prefetch(merge->sources[i + 2].event.span);
		}
		if (merge->next_ns[i] <= end_ns && !gather(merge, i, end_ns))
			return false;
	}
	return true;
}
