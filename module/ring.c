// SPDX-License-Identifier: GPL-2.0
/* Opening blocks, writing any record, and reading. The ordering is drawn in ring.h. */
#include "ring.h"

static struct tsync_block *block_at(const struct tsync_ring *ring, u32 seq)
{
	return (void *)((u8 *)ring->blocks + (size_t)(seq & ring->mask) * TSYNC_BLOCK_SIZE);
}

/* @blocks is zeroed. Both counts are powers of two, and there are several generations. */
void tsync_ring_init(struct tsync_ring *ring, void *blocks, u32 nr_blocks, u32 generation_blocks)
{
	ring->blocks = blocks;
	ring->mask = nr_blocks - 1;
	ring->generation_blocks = generation_blocks;
	/* Sequence numbers wrap in the first turn, so that the wrap is well tested. */
	ring->head = -generation_blocks - 1;
}

/* Keeps freed blocks out of later memory dumps. */
void tsync_ring_wipe(struct tsync_ring *ring)
{
	u32 i;

	for (i = 0; i <= ring->mask; i++)
		WRITE_ONCE(block_at(ring, i)->magic, 0);
}

/*
 * Seals the open block and opens the next with a copy of @header, whose magic is
 * zero. Returns true if the new block starts a generation.
 */
bool tsync_ring_open(struct tsync_ring *ring, const struct tsync_block *header, u64 now)
{
	u32 seq = ring->head + 1;
	struct tsync_block *block = block_at(ring, seq);
	struct tsync_block fresh = *header;

	if (ring->open)
		ring->bytes += le32_to_cpu(ring->open->committed);
	ring->records += ring->count;
	ring->count = 0;
	ring->open = block;
	ring->last = now;
	ring->deadline = 0;

	fresh.version = TSYNC_FORMAT_VERSION;
	fresh.seq = cpu_to_le32(seq);
	fresh.base = cpu_to_le64(now);
	fresh.records = cpu_to_le64(ring->records);
	fresh.committed = cpu_to_le32(sizeof(fresh));

	/* A memory dump must not find the magic on a header that is half old and half new. */
	WRITE_ONCE(block->magic, 0);
	WRITE_ONCE(block->seq, fresh.seq);
	smp_wmb(); /* CLAIM */
	*block = fresh;
	smp_wmb(); /* the header before its magic, for a dump */
	WRITE_ONCE(block->magic, cpu_to_le64(TSYNC_BLOCK_MAGIC));

	smp_store_release(&ring->head, seq); /* PUBLISH */
	smp_store_release(&ring->started, true); /* PUBLISH */
	return !(seq & (ring->generation_blocks - 1));
}

static u8 *put_fields(u8 *p, const u64 *fields, unsigned int nr_fields)
{
	while (nr_fields--)
		p = tsync_put_varint(p, *fields++);
	return p;
}

/* The caller has checked tsync_ring_fits() with TSYNC_RECORD_ROOM(). */
void tsync_ring_write(struct tsync_ring *ring, u64 now, u8 type, const u64 *fields,
		      unsigned int nr_fields, const void *text, unsigned int text_size)
{
	struct tsync_block *block = ring->open;
	u8 *p = tsync_ring_start(ring, now, type);

	if (type < TSYNC_FIRST_SIZED) {
		p = put_fields(p, fields, nr_fields);
	} else {
		/* The size comes first but is known last: leave it the bytes that it may need. */
		unsigned int width = nr_fields * TSYNC_VARINT_MAX + text_size < 127 ? 1 : 2;
		u8 *body = p + width;

		*body = nr_fields;
		p = put_fields(body + 1, fields, nr_fields);
		if (text_size)
			memcpy(p, text, text_size);
		p += text_size;
		tsync_put_padded(body - width, p - body, width);
	}
	tsync_ring_commit(ring, block, p);
}

/* Gives the seq of the open block, or false if the ring has none yet. */
bool tsync_ring_head(const struct tsync_ring *ring, u32 *head)
{
	if (!smp_load_acquire(&ring->started)) /* OBSERVE */
		return false;
	*head = smp_load_acquire(&ring->head); /* OBSERVE */
	return true;
}

static void skip_to_generation(const struct tsync_ring *ring, struct tsync_place *at, u32 seq)
{
	at->seq = round_up(seq, ring->generation_blocks);
	at->offset = 0;
	at->valid = true;
}

/* Copies what is committed after @at. Returns its length, or -1 if the block was overwritten. */
static int copy_block(const struct tsync_ring *ring, const struct tsync_place *at, u8 *to)
{
	const struct tsync_block *block = block_at(ring, at->seq);
	u32 used = le32_to_cpu(smp_load_acquire(&block->committed)); /* OBSERVE */

	if (used < max_t(u32, at->offset, sizeof(*block)) || used > TSYNC_BLOCK_SIZE)
		return -1;
	memcpy(to, (const u8 *)block + at->offset, used - at->offset);
	smp_rmb(); /* VALIDATE */
	if (READ_ONCE(block->seq) != cpu_to_le32(at->seq))
		return -1;
	if (!at->offset) {
		memset(to + offsetof(struct tsync_block, magic), 0, sizeof(block->magic));
		memset(to + offsetof(struct tsync_block, committed), 0, sizeof(block->committed));
	}
	return used - at->offset;
}

/*
 * Fills in @piece, all but its origin and seal, with the next unread bytes of the
 * blocks before @end, and moves @at past them. Returns false if there are none.
 * A lapped reader gets one piece even from beyond @end, to learn what it lost.
 */
bool tsync_ring_read(const struct tsync_ring *ring, struct tsync_place *at, u32 end,
		     struct tsync_piece *piece)
{
	bool lapped = false;
	int length;
	u32 head;

	while (tsync_ring_head(ring, &head)) {
		if (!at->valid || head - at->seq > ring->mask) {
			skip_to_generation(ring, at, head - ring->mask);
			lapped = true;
		}
		if (!lapped && (s32)(end - at->seq) <= 0)
			break;
		length = copy_block(ring, at, piece->payload);
		if (length < 0) {
			skip_to_generation(ring, at, at->seq + 1);
			lapped = true;
			continue;
		}
		piece->kind = TSYNC_PIECE_BLOCK;
		piece->seq = cpu_to_le32(at->seq);
		piece->offset = cpu_to_le16(at->offset);
		piece->length = cpu_to_le32(length);
		if (at->seq == head) {
			at->offset += length;
			return length;
		}
		at->seq++;
		at->offset = 0;
		if (length)
			return true;
	}
	return false;
}
