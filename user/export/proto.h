/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The protobuf wire format, written straight into a buffer that the caller knows to be
 * large enough. Each function returns the end of what it wrote.
 */
#ifndef TSYNC_PROTO_H
#define TSYNC_PROTO_H

#include "bytes.h"

enum {
	PROTO_VARINT,
	PROTO_FIXED64,
	PROTO_SIZED
};

/* Bytes for the size of a message below 128 bytes, and below 2 MiB. Readers accept padding. */
#define PROTO_SMALL 1
#define PROTO_LARGE 3

static inline u8 *proto_varint(u8 *p, u64 value)
{
	for (; value >= 0x80; value >>= 7)
		*p++ = value | 0x80;
	*p = value;
	return p + 1;
}

static inline u8 *proto_tag(u8 *p, u32 field, u32 kind)
{
	return proto_varint(p, field << 3 | kind);
}

/* Also for signed fields, whose values must be extended to 64 bits. */
static inline u8 *proto_number(u8 *p, u32 field, u64 value)
{
	return proto_varint(proto_tag(p, field, PROTO_VARINT), value);
}

static inline u8 *proto_double(u8 *p, u32 field, double value)
{
	u64 bits;

	memcpy(&bits, &value, sizeof(bits));
	return put_le(proto_tag(p, field, PROTO_FIXED64), bits, sizeof(bits));
}

static inline u8 *proto_bytes(u8 *p, u32 field, const void *data, size_t size)
{
	return mempcpy(proto_varint(proto_tag(p, field, PROTO_SIZED), size), data, size);
}

static inline u8 *proto_string(u8 *p, u32 field, const char *text)
{
	return proto_bytes(p, field, text, strlen(text));
}

/* Returns where the message's fields go; give that, and their end, to proto_end(). */
static inline u8 *proto_begin(u8 *p, u32 field, size_t width)
{
	return proto_tag(p, field, PROTO_SIZED) + width;
}

static inline u8 *proto_end(u8 *start, u8 *end, size_t width)
{
	size_t size = end - start;

	for (u8 *p = start - width; p < start; p++, size >>= 7)
		*p = (size & 0x7f) | (p + 1 < start ? 0x80 : 0);
	return end;
}

#endif
