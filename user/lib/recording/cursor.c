// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "cursor.h"

const struct tsync_shape tsync_shapes[256] = {
	[0] = { TSYNC_BLOCK_SIZE },
	[TSYNC_EV_WAKING... TSYNC_EV_WAKEUP_NEW] = { 3 },
	[TSYNC_EV_MIGRATE] = { TSYNC_BLOCK_SIZE },
	[TSYNC_EV_IRQ_ENTRY... TSYNC_EV_TIMER_ENTRY] = { 3 },
	[TSYNC_EV_TIMER_EXIT... TSYNC_EV_KVM_ENTRY] = { 2, true },
	[TSYNC_EV_KVM_EXIT... TSYNC_EV_IDLE_ENTRY] = { 3 },
	[TSYNC_EV_IDLE_EXIT] = { 2, true },
	[TSYNC_EV_SWITCH... TSYNC_FIRST_SIZED - 1] = { 3 },
	[TSYNC_FIRST_SIZED... 255] = { TSYNC_BLOCK_SIZE },
};

void tsync_cursor_init(struct tsync_cursor *cursor, const struct tsync_ring_data *ring)
{
	*cursor = (struct tsync_cursor){ .next = ring->chunks.at, .last = ring->chunks.at };
	if (ring->chunks.n)
		cursor->last += ring->chunks.n;
}

/* Moves to the next chunk that can be decoded. The index jumps by the records lost. */
bool tsync_cursor_next_chunk(struct tsync_cursor *cursor)
{
	while (cursor->next != cursor->last) {
		const struct tsync_chunk *chunk = cursor->next++;

		cursor->p = chunk->data;
		cursor->end = chunk->data + chunk->length;
		if (chunk->offset) {
			if (cursor->in_block)
				return true;
			continue;
		}
		memcpy(&cursor->header, chunk->data, sizeof(cursor->header));
		cursor->in_block = __le64_to_cpu(cursor->header.records) >= cursor->index &&
				   __le64_to_cpu(cursor->header.records) < INT64_MAX;
		if (cursor->in_block) {
			cursor->p += sizeof(cursor->header);
			cursor->counter = __le64_to_cpu(cursor->header.base);
			cursor->index = __le64_to_cpu(cursor->header.records);
			return true;
		}
	}
	cursor->p = cursor->end;
	return false;
}

/* Returns the end of the record, which is past @end if the record is malformed. */
const u8 *tsync_decode_sized(const u8 *p, const u8 *end, struct tsync_event *event)
{
	unsigned int nr_fields;
	const u8 *stop;
	u64 size, unknown;

	p = tsync_get_varint(p, &size);
	if (p >= end || !size || size > (u64)(end - p))
		return end + 1;
	stop = p + size;
	nr_fields = *p++;
	memset(event->field, 0, sizeof(event->field));
	for (unsigned int i = 0; i < nr_fields; i++) {
		p = tsync_get_varint(p, i < TSYNC_MAX_FIELDS ? &event->field[i] : &unknown);
		if (p > stop)
			return end + 1;
	}
	event->text_size = stop - p;
	event->text = (const char *)p;
	return stop;
}

bool tsync_cursor_next(struct tsync_cursor *cursor, struct tsync_event *event)
{
	while (!tsync_decode(cursor, event)) {
		if (!tsync_cursor_next_chunk(cursor))
			return false;
	}
	return true;
}
