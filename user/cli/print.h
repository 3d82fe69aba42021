/* SPDX-License-Identifier: GPL-2.0 */
/* Fast printing into a buffer. Each function returns the end of what it wrote. */
#ifndef TSYNC_PRINT_H
#define TSYNC_PRINT_H

#include <endian.h>
#include <string.h>

#include "../lib/base.h"

#define PRINT_LITERAL(to, literal) ((char *)mempcpy(to, literal, sizeof(literal) - 1))

#define EIGHT_DIGITS 100000000

/* A digit in each byte, the first in the lowest. Each step halves every group at once. */
static inline u64 spread_digits(u32 value)
{
	u64 fours = value / 10000 | (u64)(value % 10000) << 32;
	u64 hundreds = fours * 5243 >> 19 & 0x7f0000007fULL;
	u64 twos = hundreds | (fours - 100 * hundreds) << 16;
	u64 tens = twos * 103 >> 10 & 0xf000f000f000fULL;

	return tens | (twos - 10 * tens) << 8;
}

/* At least @digits digits, from 1 to 8, of a value below EIGHT_DIGITS. Touches 8 bytes. */
static inline char *print_digits(char *to, u32 value, unsigned int digits)
{
	u64 spread = spread_digits(value);
	unsigned int zeros = __builtin_ctzll(spread | 1ULL << 8 * (8 - digits)) / 8;
	u64 text = htole64((spread | 0x3030303030303030ULL) >> 8 * zeros);

	memcpy(to, &text, sizeof(text));
	return to + 8 - zeros;
}

static inline char *print_unsigned(char *to, u64 value)
{
	u64 high = value / EIGHT_DIGITS;

	if (!high)
		return print_digits(to, value, 1);
	if (high >= EIGHT_DIGITS)
		to = print_digits(print_digits(to, high / EIGHT_DIGITS, 1), high % EIGHT_DIGITS, 8);
	else
		to = print_digits(to, high, 1);
	return print_digits(to, value % EIGHT_DIGITS, 8);
}

static inline char *print_signed(char *to, s64 value)
{
	*to = '-';
	return print_unsigned(to + (value < 0), value < 0 ? -(u64)value : (u64)value);
}

static inline char *print_hex(char *to, u64 value)
{
	to = PRINT_LITERAL(to, "0x");
	for (int shift = (63 - __builtin_clzll(value | 1)) & ~3; shift >= 0; shift -= 4)
		*to++ = "0123456789abcdef"[value >> shift & 15];
	return to;
}

/* Spaces from @to up to @column, which is at most 32 further. Touches 32 bytes. */
static inline char *print_padding(char *to, char *column)
{
	memset(to, ' ', 32);
	return MAX(to, column);
}

#endif
