/* SPDX-License-Identifier: GPL-2.0 */
/* Little-endian numbers of up to 8 bytes, at any alignment. */
#ifndef TSYNC_BYTES_H
#define TSYNC_BYTES_H

#include <endian.h>
#include <string.h>

#include "../lib/base.h"

static inline u64 get_le(const void *from, size_t size)
{
	u64 value = 0;

	memcpy(&value, from, size);
	return le64toh(value);
}

/* Returns the end of the number. */
static inline u8 *put_le(void *to, u64 value, size_t size)
{
	value = htole64(value);
	return mempcpy(to, &value, size);
}

#endif
