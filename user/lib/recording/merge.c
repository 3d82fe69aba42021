// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "merge.h"

/* A batch aims at a quarter of its room: enough to spread the cost of visiting each ring. */
#define ROOM_PER_SOURCE 48
#define MIN_ROOM 8192
#define MAX_ROOM ((1U << TSYNC_ITEM_BITS) - 1)
#define MAX_WIDTH_NS (8 * NSEC_PER_SEC)
#define MAX_DIGIT_BITS 11
#define ONE_ROUND_NS ((1 << 2 * MAX_DIGIT_BITS) - 1)
#define PROGRESS_BATCHES 256

/* A slice that holds too much is put back and tried narrower. Most sources only moved a little. */
struct tsync_place_undo {
	u32 source;
	bool in_run;
	const u8 *p;
	u64 counter, index;
	s64 ns, next_ns;
};

struct tsync_source_undo {
	struct tsync_source *source, copy;
	struct tsync_tally tally;
};

/* With TSYNC_MERGE_KVM. Any record after an entry ends the run. */
static bool is_kept(bool *in_run, u8 type)
{
	bool kept = *in_run || type == TSYNC_EV_KVM_ENTRY || type == TSYNC_EV_VCPU ||
		    type == TSYNC_EV_KVM_USER || type == TSYNC_EV_KVM_WAKEUP ||
		    type == TSYNC_EV_STATE || type >= TSYNC_EV_COVER;

	*in_run = type == TSYNC_EV_KVM_ENTRY || type == TSYNC_EV_COVER;
	return kept;
}

static inline u64 key_of(const struct tsync_merge *merge, s64 ns, u32 item)
{
	return (u64)(ns - merge->base_ns) << TSYNC_ITEM_BITS | item;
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
	merge->keys[merge->nr_keys++] = key_of(merge, event->ns, merge->nr_items);
	merge->origins[merge->nr_origins] = (struct tsync_origin){ event->cpu, event->span };
	merge->items[merge->nr_items++] = (struct tsync_item){ .field = merge->nr_wholes++,
							       .origin = merge->nr_origins++ };
	return true;
}

/*
 * Nearly every record passes through this loop. It stops at any that is not small, or whose
 * time needs more than the span's line. Returns that time if all else is plain, or INT64_MIN.
 */
static __always_inline s64 add_small(struct tsync_merge *merge,
							   struct tsync_source *source, s64 end_ns,
							   unsigned int flags)
{
	const u32 local_types = (2U << TSYNC_EV_TIMER_EXIT) - (1U << TSYNC_EV_IRQ_ENTRY);
	struct tsync_cursor *cursor = &source->cursor;
	const struct tsync_span *span = source->event.span;
	const s64 base_ns = merge->base_ns, zero = span->line.ns - base_ns;
	const u64 slope = span->line.slope, start = span->line.counter;
	const s64 latest = MIN(end_ns, span->limit_ns) - base_ns;
	u64 cycles = cursor->counter - start, n = merge->nr_items, skipped = 0;
	u64 *keys = merge->keys + merge->nr_keys;
	struct tsync_item *items = merge->items;
	u16 origin = merge->nr_origins;
	u32 may_follow = 0, in_run = source->in_run;
	const u8 *p = cursor->p, *end;
	s64 ns = INT64_MIN, after;

	if (cursor->index >= source->plain_until || (s64)cycles < 0 ||
	    zero + (s64)tsync_mul_shift(cycles, slope, TSYNC_SLOPE_BITS) + base_ns !=
		    source->event.ns)
		return INT64_MIN;
	/* No record is shorter than two bytes. */
	end = p + MIN((u64)(cursor->end - p),
		      2 * MIN(source->plain_until - cursor->index, merge->room - n));
	for (;;) {
		u32 type = *p, delta, field, follows;
		const u8 *next = p;

		if (unlikely(!tsync_decode_small(&next, &delta, &field) || next > end))
			break;
		if (flags & TSYNC_MERGE_KVM && !in_run && type != TSYNC_EV_KVM_ENTRY) {
			p = next;
			cycles += delta;
			skipped++;
			continue;
		}
		after = zero + tsync_mul_shift(cycles + delta, slope, TSYNC_SLOPE_BITS);
		if (after > latest) {
			ns = after + base_ns;
			break;
		}
		p = next;
		cycles += delta;
		follows = may_follow >> type & 1;
		items[n] = (struct tsync_item){ flags & TSYNC_MERGE_LOOSE ? (u64)after :
									    start + cycles,
						field, origin, type, follows };
		*keys = (u64)after << TSYNC_ITEM_BITS | n++;
		keys += 1 - follows;
		if (flags & TSYNC_MERGE_LOOSE)
			may_follow = local_types &
				     -((type != TSYNC_EV_KVM_ENTRY) & !!(n & TSYNC_MAX_FOLLOWERS));
		in_run = flags & TSYNC_MERGE_KVM && type == TSYNC_EV_KVM_ENTRY;
	}
	merge->origins[origin] = (struct tsync_origin){ source->event.cpu, span };
	merge->nr_origins += n != merge->nr_items;
	cursor->index += n - merge->nr_items + skipped;
	merge->nr_items = n;
	merge->nr_keys = keys - merge->keys;
	cursor->p = p;
	cursor->counter = start + cycles;
	source->event.ns = tsync_stamp(span, cursor->counter, source->event.ns);
	source->in_run = in_run;
	return MIN(ns, MIN(span->limit_ns, TSYNC_MAX_NS));
}

static noinline s64 add_runs(struct tsync_merge *merge, struct tsync_source *source, s64 end_ns)
{
	return add_small(merge, source, end_ns, TSYNC_MERGE_KVM);
}

static noinline s64 add_loosely(struct tsync_merge *merge, struct tsync_source *source, s64 end_ns)
{
	return add_small(merge, source, end_ns, TSYNC_MERGE_LOOSE);
}

static noinline s64 add_all(struct tsync_merge *merge, struct tsync_source *source, s64 end_ns)
{
	return add_small(merge, source, end_ns, 0);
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
		if (merge->flags & TSYNC_MERGE_KVM)
			*next_ns = add_runs(merge, source, end_ns);
		else if (merge->flags & TSYNC_MERGE_LOOSE && !source->event.cpu->machine->host &&
			 !source->event.span->ambiguous)
			*next_ns = add_loosely(merge, source, end_ns);
		else
			*next_ns = add_all(merge, source, end_ns);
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
	/* For the next slice. */
	__builtin_prefetch(source->cursor.p + TSYNC_LINE, 0, 2);
	__builtin_prefetch(source->cursor.p + 2 * TSYNC_LINE, 0, 2);
	if (source->cursor.end - source->cursor.p < 4 * TSYNC_LINE && source->cursor.next != source->cursor.last) {
		for (int line = 0; line < 4; line++)
			__builtin_prefetch(source->cursor.next->data + line * TSYNC_LINE, 0, 2);
	}
	return *next_ns > end_ns;
}

static void put_back(struct tsync_merge *merge)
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

static bool gather_slice(struct tsync_merge *merge)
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

/* Two digits of a radix sort. It is stable, so each ring keeps its order within one nanosecond. */
static void sort_digits(struct tsync_merge *merge, unsigned int shift, unsigned int bits)
{
	/* A count fits in 16 bits, so one addition sums both digits' counts. */
	union {
		u32 both;
		u16 of[2];
	} starts[1 << MAX_DIGIT_BITS];
	u64 *keys = merge->keys, *spare = merge->spare_keys, mask = (1U << bits) - 1;
	size_t n = merge->nr_keys;
	u32 sum = 0;

	memset(starts, 0, (mask + 1) * sizeof(*starts));
	for (size_t i = 0; i < n; i++) {
		starts[keys[i] >> shift & mask].of[0]++;
		starts[keys[i] >> shift >> bits & mask].of[1]++;
	}
	for (size_t digit = 0; digit <= mask; digit++) {
		u32 counts = starts[digit].both;

		starts[digit].both = sum;
		sum += counts;
	}
	for (size_t i = 0; i < n; i++)
		spare[starts[keys[i] >> shift & mask].of[0]++] = keys[i];
	for (size_t i = 0; i < n; i++)
		keys[starts[spare[i] >> (shift + bits) & mask].of[1]++] = spare[i];
}

static void sort(struct tsync_merge *merge)
{
	unsigned int bits = 64 - __builtin_clzll(merge->width_ns | 1);
	unsigned int most = MIN(33 - __builtin_clz(merge->nr_keys | 8), MAX_DIGIT_BITS);
	unsigned int rounds = howmany(bits, 2 * most), digit_bits = howmany(bits, 2 * rounds);

	for (unsigned int round = 0; round < rounds; round++)
		sort_digits(merge, TSYNC_ITEM_BITS + 2 * round * digit_bits, digit_bits);
}

/* Aims the next slice at a quarter of the room, or at less if that saves a round of the sort. */
static void adapt_width(struct tsync_merge *merge)
{
	s64 width_ns = (merge->width_ns + 1) * (merge->room / 4) /
		       MAX(merge->nr_items, merge->room / 32);

	merge->width_ns = width_ns / 16 < ONE_ROUND_NS ? MIN(width_ns, ONE_ROUND_NS) :
							 MIN(width_ns, MAX_WIDTH_NS);
}

static void report_progress(const struct tsync_merge *merge)
{
	u64 left = 0, all = 0;

	for (size_t i = 0; i < merge->n; i++) {
		const struct tsync_source *source = &merge->sources[i];

		left += source->cursor.last - source->cursor.next;
		all += source->event.cpu->rings[source->event.ring].chunks.n;
	}
	tsync_progress(merge->flags & TSYNC_MERGE_KVM ? "following vCPUs" : "reading", all - left,
		       all);
}

noinline bool tsync_merge_refill(struct tsync_merge *merge)
{
	if (++merge->batches % PROGRESS_BATCHES == 0)
		report_progress(merge);
	do {
		merge->base_ns = INT64_MAX;
		for (size_t i = 0; i < merge->n; i++)
			merge->base_ns = MIN(merge->base_ns, merge->next_ns[i]);
		if (merge->base_ns == INT64_MAX) {
			tsync_progress_end();
			return false;
		}
		/* Events of a single time can come in any number of batches. */
		while (!gather_slice(merge) && merge->width_ns) {
			put_back(merge);
			merge->width_ns /= 8;
		}
		if (merge->places.n > 1)
			sort(merge);
		adapt_width(merge);
	} while (!merge->nr_items);
	merge->next = merge->other = merge->keys;
	merge->end = merge->keys + merge->nr_keys;
	merge->items[merge->nr_items].follows = false;
	return true;
}

s64 tsync_merge_next_elsewhere(struct tsync_merge *merge, const struct tsync_cpu *cpu)
{
	s64 ns = INT64_MAX;

	/* Every event that an earlier search passed over is on this CPU too. */
	for (merge->other = MAX(merge->other, merge->next); merge->other != merge->end;
	     merge->other++) {
		if (merge->origins[merge->items[(u16)*merge->other].origin].cpu != cpu)
			return merge->base_ns + (s64)(*merge->other >> TSYNC_ITEM_BITS);
	}
	for (size_t i = 0; i < merge->n; i++) {
		if (merge->sources[i].event.cpu != cpu)
			ns = MIN(ns, merge->next_ns[i]);
	}
	return ns;
}

static void add_sources(struct tsync_merge *merge, const struct tsync_machine *machine)
{
	s64 end_ns = TSYNC_MIN_NS;

	if (machine->has_watermark)
		tsync_raw_time(machine, machine->last_watermark_ns, &end_ns);
	tsync_for_each_ptr(cpu, &machine->cpus) {
		cpu->tally = (struct tsync_tally){ 0 };
		for (unsigned int kind = 0; kind < TSYNC_NR_RINGS; kind++) {
			if (!cpu->rings[kind].chunks.n ||
			    (kind == TSYNC_RING_SYNC && !(merge->flags & TSYNC_MERGE_SYNC)))
				continue;
			tsync_source_init(&merge->sources[merge->n], cpu, kind, end_ns);
			merge->next_ns[merge->n] = merge->sources[merge->n].event.ns;
			merge->n++;
		}
	}
}

int tsync_merge_init(struct tsync_merge *merge, struct tsync_machine *const *machines,
		     size_t nr_machines, unsigned int flags)
{
	size_t cpus = 0, most, room;

	for (size_t i = 0; i < nr_machines; i++)
		cpus += machines[i]->cpus.n;
	most = cpus * TSYNC_NR_RINGS;
	room = MIN(MAX(cpus * ROOM_PER_SOURCE, MIN_ROOM), MAX_ROOM);
	*merge = (struct tsync_merge){
		.items = tsync_alloc(room + 1, sizeof(*merge->items)),
		.origins = tsync_alloc(room + 1, sizeof(*merge->origins)),
		.wholes = tsync_alloc(room, sizeof(*merge->wholes)),
		.room = room,
		.keys = tsync_alloc(room, sizeof(*merge->keys)),
		.spare_keys = tsync_alloc(room, sizeof(*merge->keys)),
		.width_ns = NSEC_PER_USEC,
		.sources = tsync_alloc(most, sizeof(*merge->sources)),
		.next_ns = tsync_alloc(most, sizeof(*merge->next_ns)),
		.places.at = tsync_alloc(most, sizeof(*merge->places.at)),
		.copies.at = tsync_alloc(most, sizeof(*merge->copies.at)),
		.flags = flags,
	};
	if (!merge->items || !merge->origins || !merge->wholes || !merge->keys ||
	    !merge->spare_keys || !merge->sources || !merge->next_ns || !merge->places.at ||
	    !merge->copies.at)
		return -1;
	for (size_t i = 0; i < nr_machines; i++)
		add_sources(merge, machines[i]);
	return 0;
}

void tsync_merge_free(struct tsync_merge *merge)
{
	tsync_progress_end();
	free(merge->items);
	free(merge->origins);
	free(merge->wholes);
	free(merge->keys);
	free(merge->spare_keys);
	free(merge->sources);
	free(merge->next_ns);
	free(merge->places.at);
	free(merge->copies.at);
}
