// SPDX-License-Identifier: GPL-2.0
/*
 * With hundreds of CPUs, each event belongs to another than the last, and follows a chain of
 * pointers that all miss the cache. Following many chains a link at a time overlaps the misses.
 */
#include "../recording/tasks.h"
#include "warm.h"

struct lookup {
	const struct tsync_cpu *cpu;
	u32 pid, place;
};

noinline const u64 *tsync_warm(const struct tsync_merge *merge,
			       struct tsync_task *targets[TSYNC_AHEAD])
{
	size_t n = MIN(merge->end - merge->next, TSYNC_AHEAD);
	struct lookup lookups[TSYNC_AHEAD], *end = lookups, *each;

	for (size_t i = 0; i < n; i++) {
		const struct tsync_item *item = tsync_merge_item(merge, merge->next[i]);
		const struct tsync_origin *origin = &merge->origins[item->origin];

		__builtin_prefetch(origin->cpu->user);
		__builtin_prefetch((char *)origin->cpu->user + TSYNC_LINE);
		__builtin_prefetch(&origin->span->vcpu);
		targets[i] = NULL;
		*end = (struct lookup){ origin->cpu, item->field, i };
		end += (item->type == TSYNC_EV_WAKING) | (item->type >= TSYNC_EV_SWITCH);
	}
	for (each = lookups; each < end; each++)
		tsync_map_prefetch(&each->cpu->machine->task_map, each->pid);
	for (each = lookups; each < end; each++) {
		targets[each->place] = tsync_task_find(each->cpu, each->pid);
		__builtin_prefetch(targets[each->place]);
	}
	for (each = lookups; each < end; each++) {
		if (likely(targets[each->place]))
			__builtin_prefetch(targets[each->place]->user);
	}
	return merge->next + n;
}
