// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "gather.h"

/* A batch aims at a quarter of its room: enough to spread the cost of visiting each ring. */
#define ROOM_PER_SOURCE 128
#define MIN_ROOM 8192
#define BUSIEST_AIM 512 /* so that a reader of one ring at a time needs little memory for each */
#define MAX_WIDTH_NS (4 * NSEC_PER_SEC) /* fits in an item */
#define PROGRESS_BATCHES 256

/* Aims the next slice at most of the room, or at less if that saves a round of the sort. */
static void adapt_width(struct tsync_merge *merge)
{
	u64 aim = merge->room * 2 / 3, filled = MAX(merge->fullness, merge->room / 16);
	s64 width_ns;

	filled = MAX(filled, (u64)merge->nr_wholes * merge->room / merge->wholes_room);
	if (merge->flags & TSYNC_MERGE_LOOSE && merge->room > MIN_ROOM)
		filled = MAX(filled, merge->busiest * aim / MAX(BUSIEST_AIM, merge->n));
	width_ns = (s64)((merge->width_ns + 1) * aim / filled);
	if (width_ns / (merge->flags & TSYNC_MERGE_LOOSE ? 2 : 16) < TSYNC_ONE_ROUND_NS)
		width_ns = MIN(width_ns, TSYNC_ONE_ROUND_NS);
	merge->width_ns = MIN(width_ns, MAX_WIDTH_NS);
}

void tsync_merge_pick_all(struct tsync_merge *merge)
{
	for (const struct tsync_run *run = merge->runs; run < merge->runs + merge->nr_runs; run++) {
		for (u32 i = run->first; i < run->end; i++)
			tsync_merge_pick(merge, run, i);
	}
}

void tsync_merge_sort(struct tsync_merge *merge)
{
	if (merge->places.n > 1)
		tsync_sort_keys(merge->keys, merge->spare_keys, merge->nr_keys, merge->width_ns);
	merge->next = merge->other = merge->keys;
	merge->end = merge->keys + merge->nr_keys;
}

static void report_progress(const struct tsync_merge *merge)
{
	u64 left = 0, all = 0;

	for (size_t i = 0; i < merge->n; i++) {
		const struct tsync_source *source = &merge->sources[i];

		left += source->cursor.last - source->cursor.next;
		all += source->event.cpu->rings[source->event.ring].chunks.n;
	}
	tsync_progress(merge->job, all - left, all);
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
		adapt_width(merge);
		/* Events of a single time can come in any number of batches. */
		while (!tsync_gather(merge) && merge->width_ns) {
			tsync_put_back(merge);
			merge->width_ns /= 8;
		}
	} while (!merge->nr_runs);
	merge->nr_keys = 0;
	if (!(merge->flags & TSYNC_MERGE_LOOSE)) {
		tsync_merge_pick_all(merge);
		tsync_merge_sort(merge);
	}
	return true;
}

s64 tsync_merge_next_elsewhere(struct tsync_merge *merge, const struct tsync_cpu *cpu)
{
	s64 ns = INT64_MAX;

	/* Every event that an earlier search passed over is on this CPU too. */
	for (merge->other = MAX(merge->other, merge->next); merge->other != merge->end;
	     merge->other++) {
		if (tsync_merge_run(merge, *merge->other)->cpu != cpu)
			return merge->base_ns + tsync_key_ns(*merge->other);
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
		     size_t nr_machines, unsigned int flags, const char *job)
{
	size_t cpus = 0, most, room, wholes, runs;

	for (size_t i = 0; i < nr_machines; i++)
		cpus += machines[i]->cpus.n;
	most = cpus * TSYNC_NR_RINGS;
	room = MIN(MAX(cpus * ROOM_PER_SOURCE, MIN_ROOM), TSYNC_MAX_BATCH);
	wholes = MAX(room / 4, MIN_ROOM);
	runs = 2 * wholes + most + 1;
	*merge = (struct tsync_merge){
		.items = tsync_alloc(room, sizeof(*merge->items)),
		.runs = tsync_alloc(runs, sizeof(*merge->runs)),
		.spare_runs = tsync_alloc(runs, sizeof(*merge->runs)),
		.wholes = tsync_alloc(wholes, sizeof(*merge->wholes)),
		.room = room,
		.wholes_room = wholes,
		.keys = tsync_alloc(room, sizeof(*merge->keys)),
		.spare_keys = tsync_alloc(room, sizeof(*merge->keys)),
		.width_ns = NSEC_PER_USEC,
		.sources = tsync_alloc(most, sizeof(*merge->sources)),
		.next_ns = tsync_alloc(most, sizeof(*merge->next_ns)),
		.places.at = tsync_alloc(most, sizeof(*merge->places.at)),
		.copies.at = tsync_alloc(most, sizeof(*merge->copies.at)),
		.flags = flags,
		.job = job,
	};
	if (!merge->items || !merge->runs || !merge->spare_runs || !merge->wholes || !merge->keys ||
	    !merge->spare_keys || !merge->sources || !merge->next_ns || !merge->places.at ||
	    !merge->copies.at)
		return -1;
	if (!(flags & TSYNC_MERGE_LOOSE)) {
		merge->counters = tsync_alloc(room, sizeof(*merge->counters));
		if (!merge->counters)
			return -1;
	}
	merge->next = merge->end = merge->keys;
	for (size_t i = 0; i < nr_machines; i++)
		add_sources(merge, machines[i]);
	return 0;
}

void tsync_merge_free(struct tsync_merge *merge)
{
	tsync_progress_end();
	free(merge->items);
	free(merge->counters);
	free(merge->runs);
	free(merge->spare_runs);
	free(merge->wholes);
	free(merge->keys);
	free(merge->spare_keys);
	free(merge->sources);
	free(merge->next_ns);
	free(merge->places.at);
	free(merge->copies.at);
}
