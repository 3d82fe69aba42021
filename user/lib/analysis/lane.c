// SPDX-License-Identifier: GPL-2.0
#include "lane.h"

int tsync_lane_init(struct tsync_lane *lane, struct tsync_pool *pool, u32 size)
{
	*lane = (struct tsync_lane){
		.ring = tsync_pool_alloc(pool, size * sizeof(*lane->ring)),
		.head = 1,
		.due = UINT64_MAX,
		.mask = size - 1,
	};
	if (!lane->ring)
		return -1;
	lane->ring[0].ns = INT64_MIN;
	return 0;
}

int tsync_lane_double(struct tsync_lane *lane, struct tsync_pool *pool)
{
	struct tsync_lane bigger = *lane;

	bigger.first = tsync_lane_oldest(lane);
	bigger.mask = 2 * lane->mask + 1;
	bigger.ring = tsync_pool_alloc(pool, (bigger.mask + 1UL) * sizeof(*bigger.ring));
	if (!bigger.ring)
		return -1;
	for (u64 i = bigger.first; i < lane->head; i++)
		*tsync_lane_at(&bigger, i) = *tsync_lane_at(lane, i);
	*lane = bigger;
	return 0;
}

noinline struct tsync_part tsync_lane_search(struct tsync_lane *lane, s64 ns)
{
	static const struct tsync_stretch forgotten = { .doing = TSYNC_DO_FORGOTTEN };
	u64 oldest = tsync_lane_oldest(lane), low = MAX(lane->hint, oldest), step = 1;

	/* Gallop from the last search: back, then on. */
	for (; tsync_lane_at(lane, low)->ns > ns; step *= 2) {
		if (low == oldest)
			return (struct tsync_part){ &forgotten, ns, ns, oldest };
		low -= MIN(step, low - oldest);
	}
	for (; low + step < lane->head && tsync_lane_at(lane, low + step)->ns <= ns; step *= 2)
		low += step;
	while (step /= 2)
		low += low + step < lane->head && tsync_lane_at(lane, low + step)->ns <= ns ? step :
											      0;
	return tsync_lane_found(lane, low, ns);
}
