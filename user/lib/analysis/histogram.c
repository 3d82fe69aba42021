// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "histogram.h"

#define DOUBLING (1U << TSYNC_HISTOGRAM_BITS)
#define ALL_BUCKETS (64 * DOUBLING)
#define GRAIN (2 * DOUBLING) /* a line of the cache */

int tsync_histogram_cover(struct tsync_histogram *histogram, u32 bucket)
{
	u32 first = bucket - bucket % GRAIN, end = first + GRAIN;
	u16 *buckets;

	if (histogram->n) {
		first = MIN(first, histogram->first);
		end = MAX(end, histogram->first + histogram->n);
	}
	buckets = tsync_alloc(end - first, sizeof(*buckets));
	if (!buckets)
		return -1;
	if (histogram->n)
		memcpy(&buckets[histogram->first - first], histogram->buckets,
		       histogram->n * sizeof(*buckets));
	free(histogram->buckets);
	histogram->buckets = buckets;
	histogram->first = first;
	histogram->n = end - first;
	return 0;
}

noinline int tsync_histogram_carry(struct tsync_histogram *histogram, u32 bucket)
{
	histogram->carries = histogram->carries ?: tsync_alloc(ALL_BUCKETS, sizeof(u64));
	if (!histogram->carries)
		return -1;
	histogram->carries[bucket] += UINT16_MAX + 1;
	return 0;
}

void tsync_histogram_free(struct tsync_histogram *histogram)
{
	free(histogram->buckets);
	free(histogram->carries);
}

static s64 middle_of(u32 bucket)
{
	u32 shift = MAX(bucket / DOUBLING, 1) - 1;

	return ((s64)(bucket - shift * DOUBLING) << shift) + (1LL << shift) / 2;
}

s64 tsync_histogram_percentile(const struct tsync_histogram *histogram, unsigned int percent)
{
	u64 rank = (histogram->count * percent + 99) / 100, seen = 0;

	for (u32 i = 0; i < histogram->n && rank < histogram->count; i++) {
		seen += histogram->buckets[i];
		seen += histogram->carries ? histogram->carries[histogram->first + i] : 0;
		if (seen >= rank)
			return MIN(middle_of(histogram->first + i), histogram->max_ns);
	}
	return histogram->max_ns;
}
