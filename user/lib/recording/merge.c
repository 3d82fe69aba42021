// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "gather.h"

/* A batch aims at a quarter of its room: enough to spread the cost of visiting each ring. */
#define ROOM_PER_SOURCE 48
#define MIN_ROOM 8192
#define MAX_ROOM ((1U << TSYNC_ITEM_BITS) - 1)
#define MAX_WIDTH_NS (8 * NSEC_PER_SEC)
#define MAX_DIGIT_BITS 11
#define ONE_ROUND_NS ((1 << 2 * MAX_DIGIT_BITS) - 1)
#define PROGRESS_BATCHES 256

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
		while (!tsync_gather(merge) && merge->width_ns) {
			tsync_put_back(merge);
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
	merge->next = merge->end = merge->keys;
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
