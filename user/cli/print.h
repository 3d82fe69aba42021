/* SPDX-License-Identifier: GPL-2.0 */
/* Fast printing into a buffer. Each function returns the end of what it wrote. */
#ifndef TSYNC_PRINT_H
#define TSYNC_PRINT_H

#include <string.h>

#include "../lib/base.h"

#define PRINT_LITERAL(to, literal) ((char *)mempcpy(to, literal, sizeof(literal) - 1))

/* Exactly @digits digits, two at a time. */
static inline char *print_digits(char *to, u64 value, unsigned int digits)
{
	static const char pairs[] = "00010203040506070809101112131415161718192021222324"
				    "25262728293031323334353637383940414243444546474849"
				    "50515253545556575859606162636465666768697071727374"
				    "75767778798081828384858687888990919293949596979899";
	char *p = to + digits;

	for (; p - to >= 2; value /= 100) {
		p -= 2;
		memcpy(p, &pairs[value % 100 * 2], 2);
	}
	if (p > to)
		*to = (char)('0' + value);
	return to + digits;
}

static inline unsigned int count_digits(u64 value)
{
	unsigned int digits = 1;

	for (; value >= 10000; value /= 10000)
		digits += 4;
	return digits + (value >= 10) + (value >= 100) + (value >= 1000);
}

static inline char *print_unsigned(char *to, u64 value)
{
	return print_digits(to, value, count_digits(value));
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
