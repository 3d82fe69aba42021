/* SPDX-License-Identifier: GPL-2.0 */
/* Making untrusted bytes safe to show. Each function returns the end of what it wrote. */
#ifndef TSYNC_TEXT_H
#define TSYNC_TEXT_H

#include <endian.h>
#include <string.h>

#include "base.h"

/* The most bytes that one byte of input can become. */
#define TSYNC_ESCAPE_GROWTH 6

/*
 * Printable UTF-8 passes. Any other byte, with controls and the marks that reorder
 * text, becomes \xNN, and a backslash two. The result is valid UTF-8.
 */
char *tsync_escape(char *to, const char *text, size_t size);

/* The inside of a JSON string. Invalid UTF-8 becomes U+FFFD. */
char *tsync_escape_json(char *to, const char *text, size_t size);

#define TSYNC_SHORT_TEXT 16

/*
 * The length of a string that ends within TSYNC_SHORT_TEXT bytes, all of which it reads, and in
 * which neither function would change anything. Otherwise -1.
 */
static inline int tsync_plain_length(const char *text)
{
	u8 bytes __attribute__((vector_size(TSYNC_SHORT_TEXT)));
	u64 odd[2], first;
	int length;

	memcpy(&bytes, text, sizeof(bytes));
	bytes = (__typeof__(bytes))((bytes < ' ') | (bytes > '~') | (bytes == '\\') |
				    (bytes == '"'));
	memcpy(odd, &bytes, sizeof(odd));
	/* With no branch, since one name is long and the next short. */
	first = odd[0] | (odd[1] & -(u64)!odd[0]);
	length = 8 * !odd[0] + __builtin_ctzll(le64toh(first) | 1ULL << 63) / 8;
	return text[length] ? -1 : length;
}

/* tsync_escape() for a C string, cut to fit one of a few buffers that are used in turn. */
const char *tsync_safe(const char *text);

#endif
