// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "keys.h"

/* Two digits of a radix sort. */
static void sort_digits(u64 *keys, u64 *spare, size_t n, unsigned int shift, unsigned int bits)
{
	/* One addition sums both digits' counts. */
	union {
		u64 both;
		u32 of[2];
	} starts[1 << TSYNC_MAX_DIGIT_BITS];
	u64 mask = (1U << bits) - 1, sum = 0;

	memset(starts, 0, (mask + 1) * sizeof(*starts));
	for (size_t i = 0; i < n; i++) {
		starts[keys[i] >> shift & mask].of[0]++;
		starts[keys[i] >> shift >> bits & mask].of[1]++;
	}
	for (size_t digit = 0; digit <= mask; digit++) {
		u64 counts = starts[digit].both;

		starts[digit].both = sum;
		sum += counts;
	}
	for (size_t i = 0; i < n; i++)
		spare[starts[keys[i] >> shift & mask].of[0]++] = keys[i];
	for (size_t i = 0; i < n; i++)
		keys[starts[spare[i] >> (shift + bits) & mask].of[1]++] = spare[i];
}

void tsync_sort_keys(u64 *keys, u64 *spare, size_t n, s64 width_ns)
{
	unsigned int bits = 64 - __builtin_clzll(width_ns | 1);
	unsigned int most = MIN(33 - __builtin_clz(n | 8), TSYNC_MAX_DIGIT_BITS);
	unsigned int rounds = howmany(bits, 2 * most), digit_bits = howmany(bits, 2 * rounds);

	for (unsigned int round = 0; n > 1 && round < rounds; round++)
		sort_digits(keys, spare, n, TSYNC_INDEX_BITS + 2 * round * digit_bits, digit_bits);
}
