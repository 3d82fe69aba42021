/* SPDX-License-Identifier: GPL-2.0 */
/* Seeded random numbers that are the same on every machine. */
#ifndef TSYNC_TEST_RANDOM_H
#define TSYNC_TEST_RANDOM_H

#include "../../../user/lib/base.h"

static inline u64 random_next(u64 *state)
{
	u64 mixed = *state += 0x9e3779b97f4a7c15ULL;

	mixed = (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93ULL;
	mixed = (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93ULL;
	return mixed ^ mixed >> 32;
}

/* From @low to @high, both included. */
static inline u64 random_between(u64 *state, u64 low, u64 high)
{
	return low + random_next(state) % (high - low + 1);
}

/* Every length of number is as likely as any other. */
static inline u64 random_any_size(u64 *state)
{
	unsigned int bits = random_between(state, 0, 64);

	return bits ? random_next(state) >> (64 - bits) : 0;
}

#endif
