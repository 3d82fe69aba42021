// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "histogram.h"

#define DOUBLING (1U << TSYNC_HISTOGRAM_BITS)

int tsync_histogram_cover(struct tsync_histogram *histogram, u32 bucket)
{
	u32 first = bucket - bucket % DOUBLING, end = first + DOUBLING;
	u64 *buckets;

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
		if (seen >= rank)
			return MIN(middle_of(histogram->first + i), histogram->max_ns);
	}
	return histogram->max_ns;
}
