/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * Prefix varints. A value of up to 7n bits takes n little-endian bytes, the
 * first of which ends in a one and n - 1 zeros. Past 56 bits it is a zero byte
 * and eight more. Unlike LEB128, neither direction needs a loop or a branch
 * that depends on the length.
 *
 * Both may touch up to TSYNC_VARINT_MAX bytes, whatever the value.
 */
#ifndef TSYNC_UAPI_VARINT_H
#define TSYNC_UAPI_VARINT_H

#include <linux/types.h>
#include <asm/byteorder.h>

#define TSYNC_VARINT_MAX 9
#define TSYNC_VARINT_SMALL (1U << 28)

/* Bytes after the first for a value of @bits bits: (bits - 1) / 7, and 0 for 0. */
static __always_inline unsigned int tsync_varint_extra(unsigned int bits)
{
	return bits * 9 / 64;
}

/* For values below TSYNC_VARINT_SMALL. Returns the end of the varint. */
static inline __u8 *tsync_put_small(__u8 *p, __u32 value)
{
	__u32 marked = 2 * value + 1;
	unsigned long extra = tsync_varint_extra(31 ^ __builtin_clz(marked));
	__le32 word = __cpu_to_le32(marked << extra);

	__builtin_memcpy(p, &word, sizeof(word));
	return p + extra + 1;
}

static __always_inline __u8 *tsync_put_varint(__u8 *p, __u64 value)
{
	unsigned int size = 8;
	__le64 word;

	if (value >> 56) {
		*p++ = 0;
		word = __cpu_to_le64(value);
	} else {
		size = tsync_varint_extra(63 ^ __builtin_clzll(2 * value + 1)) + 1;
		word = __cpu_to_le64((2 * value + 1) << (size - 1));
	}
	__builtin_memcpy(p, &word, sizeof(word));
	return p + size;
}

/* Fills exactly @width bytes, one or two, and touches no other. */
static inline void tsync_put_padded(__u8 *p, __u32 value, unsigned int width)
{
	__u32 word = (2 * value + 1) << (width - 1);

	p[width - 1] = word >> 8;
	p[0] = word;
}

static inline const __u8 *tsync_get_varint(const __u8 *p, __u64 *value)
{
	unsigned int size;
	__le64 word;

	if (__builtin_expect(!*p, 0)) {
		__builtin_memcpy(&word, p + 1, sizeof(word));
		*value = __le64_to_cpu(word);
		return p + TSYNC_VARINT_MAX;
	}
	size = __builtin_ctz(*p) + 1;
	__builtin_memcpy(&word, p, sizeof(word));
	*value = __le64_to_cpu(word) << (64 - 8 * size) >> (64 - 7 * size);
	return p + size;
}

/* Zigzag coding keeps small negative numbers, and kernel addresses, short. */
static inline __u64 tsync_zigzag(__s64 value)
{
	return (__u64)value << 1 ^ (__u64)(value >> 63);
}

static inline __s64 tsync_unzigzag(__u64 value)
{
	return (__s64)(value >> 1 ^ -(value & 1));
}

#endif
