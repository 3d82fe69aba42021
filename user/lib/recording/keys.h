/* SPDX-License-Identifier: GPL-2.0 */
/* Putting things in order of time. A key is a time after some base, above the index of a thing. */
#ifndef TSYNC_KEYS_H
#define TSYNC_KEYS_H

#include "../base.h"

#define TSYNC_INDEX_BITS 32
#define TSYNC_MAX_DIGIT_BITS 11
#define TSYNC_ONE_ROUND_NS ((1 << 2 * TSYNC_MAX_DIGIT_BITS) - 1) /* of the sort */

static inline u64 tsync_key(s64 after_base_ns, u32 index)
{
	return (u64)after_base_ns << TSYNC_INDEX_BITS | index;
}

static inline s64 tsync_key_ns(u64 key)
{
	return (s64)(key >> TSYNC_INDEX_BITS);
}

static inline u32 tsync_key_index(u64 key)
{
	return (u32)key;
}

/* No time is past @width_ns, and @spare has room for @n. Keys of one time keep their order. */
void tsync_sort_keys(u64 *keys, u64 *spare, size_t n, s64 width_ns);

#endif
