// SPDX-License-Identifier: GPL-2.0
/*
 * With hundreds of CPUs, each event belongs to another than the last, and follows a chain of
 * pointers that all miss the cache. Following many chains a link at a time overlaps the misses.
 */
#include "warm.h"

#define AHEAD 64
#define MIN_SOURCES 32

noinline const u64 *tsync_warm(const struct tsync_merge *merge)
{
	size_t n = MIN(merge->end - merge->next, AHEAD), targets = 0;
	const struct tsync_item *items[AHEAD];
	const struct tsync_origin *origin;
	const void *links[AHEAD];

	if (merge->n < MIN_SOURCES)
		return merge->end;
	for (size_t i = 0; i < n; i++) {
		const struct tsync_item *item = &merge->items[(u16)merge->next[i]];

		origin = &merge->origins[item->origin];
		__builtin_prefetch(origin->cpu);
		__builtin_prefetch(&origin->cpu->tally);
		__builtin_prefetch(&origin->span->vcpu);
		items[targets] = item;
		targets += (item->type == TSYNC_EV_WAKING) | (item->type >= TSYNC_EV_SWITCH);
	}
	for (size_t i = 0; i < targets; i++) {
		const struct tsync_map *map =
			&merge->origins[items[i]->origin].cpu->machine->task_map;

		links[i] = map->slots ? &map->slots[tsync_map_home(map, items[i]->field)] : NULL;
		__builtin_prefetch(links[i]);
	}
	for (size_t i = 0; i < n; i++) {
		origin = &merge->origins[merge->items[(u16)merge->next[i]].origin];
		__builtin_prefetch(origin->cpu->user);
		__builtin_prefetch((char *)origin->cpu->user + TSYNC_LINE);
	}
	for (size_t i = 0; i < targets; i++) {
		const struct tsync_map_slot *slot = links[i];

		links[i] = slot ? slot->value : NULL;
		__builtin_prefetch(links[i]);
	}
	for (size_t i = 0; i < targets; i++) {
		const struct tsync_task *task = links[i];

		if (task)
			__builtin_prefetch(task->user);
	}
	return merge->next + n;
}
