// SPDX-License-Identifier: GPL-2.0
/*
 * With hundreds of CPUs, most state is out of the cache, and a mispredicted branch keeps one miss
 * from overlapping the next. Fetching for many events in a row, with no such branch, overlaps them.
 */
#include "../recording/tasks.h"
#include "warm.h"

#define AHEAD 128 /* events */

static __always_inline void warm_task(const struct tsync_machine *machine,
				      const struct tsync_item *item)
{
	static const u32 pid_masks[TSYNC_FIRST_SIZED] = { [TSYNC_EV_WAKING] = ~0U,
							  [TSYNC_EV_SWITCH... TSYNC_FIRST_SIZED -
								  1] = ~0U };

	__builtin_prefetch(*tsync_recent(machine, item->field & pid_masks[item->type]));
}

static __always_inline void warm_cpu(const struct tsync_run *run)
{
	__builtin_prefetch(run->cpu->user);
	__builtin_prefetch((char *)run->cpu->user + TSYNC_LINE);
	__builtin_prefetch(&run->span->vcpu);
}

noinline const u64 *tsync_warm_sorted(const struct tsync_merge *merge)
{
	const u64 *end = merge->next + MIN(merge->end - merge->next, AHEAD);

	for (const u64 *key = merge->next; key < end; key++) {
		const struct tsync_run *run = tsync_merge_run(merge, *key);

		warm_cpu(run);
		warm_task(run->cpu->machine, tsync_merge_item(merge, *key));
	}
	return end;
}

noinline const struct tsync_run *tsync_warm_runs(const struct tsync_merge *merge,
						 const struct tsync_run *run)
{
	const struct tsync_run *end = merge->runs + merge->nr_runs;

	for (u32 n = 0; n < AHEAD && run < end; run++) {
		const struct tsync_machine *machine = run->cpu->machine;

		warm_cpu(run);
		for (u32 i = run->first; i < run->end; i++)
			warm_task(machine, &merge->items[i]);
		n += run->end - run->first;
	}
	return run;
}
