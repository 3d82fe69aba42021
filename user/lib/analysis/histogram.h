/* SPDX-License-Identifier: GPL-2.0 */
/* Durations: their exact count, total and maximum, and their quantiles to within about 3%. */
#ifndef TSYNC_HISTOGRAM_H
#define TSYNC_HISTOGRAM_H

#include "../base.h"

#define TSYNC_HISTOGRAM_BITS 4 /* 16 buckets for each doubling */

/*
 * There is one for each guest task, and they are too many for the cache. So each holds only the
 * range of buckets that it needs, and only their low bits until one overflows. All zeros is empty.
 */
struct tsync_histogram {
	u16 *buckets;
	u64 *carries; /* for every bucket, or NULL */
	u32 first, n;
	u64 count;
	s64 total_ns, max_ns;
};

int tsync_histogram_cover(struct tsync_histogram *histogram, u32 bucket);
int tsync_histogram_carry(struct tsync_histogram *histogram, u32 bucket);
void tsync_histogram_free(struct tsync_histogram *histogram);

static inline u32 tsync_histogram_bucket(s64 ns)
{
	u32 shift = 63 - TSYNC_HISTOGRAM_BITS - __builtin_clzll(ns | 1 << TSYNC_HISTOGRAM_BITS);

	return (shift << TSYNC_HISTOGRAM_BITS) + ((u64)ns >> shift);
}

static __always_inline void tsync_histogram_prefetch(const struct tsync_histogram *histogram,
						     s64 ns)
{
	u32 place = tsync_histogram_bucket(ns) - histogram->first;

	if (likely(place < histogram->n))
		__builtin_prefetch(&histogram->buckets[place]);
}

static inline int tsync_histogram_add(struct tsync_histogram *histogram, s64 ns)
{
	u32 bucket = tsync_histogram_bucket(ns);

	if (unlikely(bucket - histogram->first >= histogram->n) &&
	    tsync_histogram_cover(histogram, bucket))
		return -1;
	histogram->count++;
	histogram->total_ns += ns;
	histogram->max_ns = MAX(histogram->max_ns, ns);
	return likely(++histogram->buckets[bucket - histogram->first]) ?
		       0 :
		       tsync_histogram_carry(histogram, bucket);
}

/* The least duration that @percent of them do not exceed. */
s64 tsync_histogram_percentile(const struct tsync_histogram *histogram, unsigned int percent);

#endif
