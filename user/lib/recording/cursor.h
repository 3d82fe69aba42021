/* SPDX-License-Identifier: GPL-2.0 */
/* Decoding the records of one ring, in order. */
#ifndef TSYNC_CURSOR_H
#define TSYNC_CURSOR_H

#include "../../../uapi/varint.h"
#include "event.h"

/* How far the decoder may read past a chunk before it notices. Files are mapped with this slack. */
#define TSYNC_READ_SLACK (2 * (TSYNC_MAX_FIELDS + 2) * TSYNC_VARINT_MAX)

struct tsync_cursor {
	const u8 *p, *end; /* what is left of the chunk */
	u64 counter;
	u64 index; /* of the next record */
	const struct tsync_chunk *next, *last; /* the chunks to come */
	bool in_block; /* the next chunk may continue it */
	struct tsync_block header;
};

void tsync_cursor_init(struct tsync_cursor *cursor, const struct tsync_ring_data *ring);
bool tsync_cursor_next_chunk(struct tsync_cursor *cursor);
const u8 *tsync_decode_sized(const u8 *p, const u8 *end, struct tsync_event *event);

/* Fills in the event's counter, type, fields and text. False at the end of the chunk. */
static __always_inline bool tsync_decode(struct tsync_cursor *cursor, struct tsync_event *event)
{
	const u8 *p = cursor->p, *after;
	unsigned int type;
	u64 delta;

	if (unlikely(p >= cursor->end))
		return false;
	type = *p;
	p = tsync_get_varint(p + 1, &delta);
	if (unlikely(type >= TSYNC_FIRST_SIZED)) {
		p = tsync_decode_sized(p, cursor->end, event);
	} else {
		/* Types come in no order, so all but the rare are decoded without a branch. */
		after = tsync_get_varint(p, &event->field[0]);
		p = TSYNC_FIELDLESS >> type & 1 ? p : after;
		event->field[TSYNC_SWITCH_STATE] = type - TSYNC_EV_SWITCH;
		type = MIN(type, TSYNC_EV_SWITCH);
		if (unlikely(type == TSYNC_EV_MIGRATE)) {
			p = tsync_get_varint(p, &event->field[TSYNC_MIGRATE_FROM]);
			p = tsync_get_varint(p, &event->field[TSYNC_MIGRATE_TO]);
		}
	}
	if (unlikely(p > cursor->end || type - 1 >= TSYNC_FIRST_RESERVED - 1)) {
		/* Cut short or malformed: nothing after it in this block has a sure time. */
		cursor->p = cursor->end;
		cursor->in_block = false;
		return false;
	}
	cursor->p = p;
	cursor->index++;
	cursor->counter += delta;
	event->counter = cursor->counter;
	event->type = type;
	return true;
}

/* By type. One that cannot be small has a size that no chunk can hold. */
extern const struct tsync_shape {
	u16 least_size;
	u16 fieldless;
} tsync_shapes[256];

/*
 * Moves past a small record that ends by @end: one that is short, with at most one field, and with
 * numbers of up to four bytes. Each record waits for the end of the last, so that takes one load.
 */
static __always_inline bool tsync_decode_small(const u8 **p, const u8 *end, u32 *delta, u32 *field)
{
	static const u32 masks[] = { 0xff, 0xffff, 0xffffff, 0xffffffff };
	const struct tsync_shape *shape = &tsync_shapes[**p];
	uintptr_t next = (uintptr_t)*p;
	size_t extra, field_extra;
	u64 word, rest;
	__le64 bytes;

	__builtin_memcpy(&bytes, *p + 1, sizeof(bytes));
	word = __le64_to_cpu(bytes);
	if (unlikely(!(word & 0xf)))
		return false;
	extra = (u32)__builtin_ctzll(word);
	/* What follows a record with no field is read as one of a single byte, and given back. */
	rest = word >> (8 + 8 * extra) | shape->fieldless;
	if (unlikely(!(rest & 0xf)))
		return false;
	field_extra = (u32)__builtin_ctzll(rest);
	next += shape->least_size + extra;
	__asm__("" : "+r"(next)); /* so that the last to be known is the last to be added */
	next += field_extra;
	if (unlikely(next > (uintptr_t)end))
		return false;
	*delta = ((u32)word & masks[extra]) >> (extra + 1);
	*field = ((u32)rest & masks[field_extra]) >> (field_extra + 1);
	*p += next - (uintptr_t)*p;
	return true;
}

/* The next record, whatever was lost before it. */
bool tsync_cursor_next(struct tsync_cursor *cursor, struct tsync_event *event);

/* The same, for only the cursor's counter. */
static inline bool tsync_cursor_skip(struct tsync_cursor *cursor)
{
	struct tsync_event event;
	u32 delta, field;

	if (cursor->p >= cursor->end ||
	    !tsync_decode_small(&cursor->p, cursor->end, &delta, &field))
		return tsync_cursor_next(cursor, &event);
	cursor->index++;
	cursor->counter += delta;
	return true;
}

#endif
