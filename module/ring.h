/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A ring of self-describing blocks, with one writer and any number of readers.
 *
 * Who can interrupt whom: nobody. A ring is written only by its own CPU, with
 * interrupts off, and NMIs have a ring to themselves, so writing takes no lock
 * and no atomic operation. The writer overwrites the oldest block and never
 * looks at a reader; a reader copies first and validates afterwards.
 *
 *	writer					reader
 *
 *	block->seq = next			head = ring->head	  (acquire)
 *	CLAIM (write barrier)			used = block->committed	  (acquire)
 *	write the header			copy up to used
 *	ring->head = next	  (release)	VALIDATE (read barrier)
 *	write a record				block->seq unchanged?
 *	block->committed = end	  (release)
 *
 * PUBLISH, the two releases, pairs with OBSERVE, the two acquires: what is
 * committed is whole, and a block behind the head has its final length. CLAIM
 * pairs with VALIDATE: a reader that copied any newer byte sees the newer seq.
 *
 * Blocks are grouped into generations. The writer restates what it knows at the
 * start of each, and that is where a new or lapped reader starts.
 */
#ifndef TSYNC_RING_H
#define TSYNC_RING_H

#ifdef __KERNEL__ /* the native tests bring their own */
#include <linux/atomic.h>
#include <linux/cache.h>
#include <linux/math.h>
#include <linux/minmax.h>
#include <linux/string.h>
#endif

#include "../uapi/events.h"
#include "../uapi/format.h"
#include "../uapi/varint.h"

#define TSYNC_RING_MIN_BLOCKS 4

/* Room for a record of @fields fields and @text bytes of text, whatever their values. */
#define TSYNC_RECORD_ROOM(fields, text) (4 + (1 + (fields)) * TSYNC_VARINT_MAX + (text))

struct tsync_ring {
	/* The writer's alone. */
	struct tsync_block *open;
	u64 last; /* the counter at the latest record */
	u64 deadline; /* tsync_ring_try() fails from this counter value on */
	u32 count; /* records in the open block */
	u64 records; /* in sealed blocks */
	u64 bytes;

	/* Readers poll these, so they keep off the line that each record dirties. */
	u32 head ____cacheline_aligned; /* seq of the open block */
	u32 mask;
	u32 generation_blocks;
	bool started; /* @head is valid */
	void *blocks;
};

/* A reader's place in a ring. All zeros is the oldest whole generation. */
struct tsync_place {
	u32 seq;
	u16 offset;
	bool valid;
};

void tsync_ring_init(struct tsync_ring *ring, void *blocks, u32 nr_blocks, u32 generation_blocks);
void tsync_ring_wipe(struct tsync_ring *ring);
bool tsync_ring_open(struct tsync_ring *ring, const struct tsync_block *header, u64 now);
void tsync_ring_write(struct tsync_ring *ring, u64 now, u8 type, const u64 *fields,
		      unsigned int nr_fields, const void *text, unsigned int text_size);
bool tsync_ring_head(const struct tsync_ring *ring, u32 *head);
bool tsync_ring_read(const struct tsync_ring *ring, struct tsync_place *at, u32 end,
		     struct tsync_piece *piece);

static inline u64 tsync_ring_records(const struct tsync_ring *ring)
{
	return ring->records + ring->count;
}

/* Can the open block take @room bytes stamped @now? */
static inline bool tsync_ring_fits(const struct tsync_ring *ring, u64 now, unsigned int room)
{
	return ring->open && now >= ring->last &&
	       le32_to_cpu(ring->open->committed) + room <= TSYNC_BLOCK_SIZE;
}

/* Writes a record's type and time, and returns where the rest goes. The room has been checked. */
static __always_inline u8 *tsync_ring_start(struct tsync_ring *ring, u64 now, u8 type)
{
	u8 *p = (u8 *)ring->open + le32_to_cpu(ring->open->committed);
	u64 delta = now - ring->last;

	ring->last = now;
	*p = type;
	return tsync_put_varint(p + 1, delta);
}

static __always_inline void tsync_ring_commit(struct tsync_ring *ring, struct tsync_block *block,
					      const u8 *end)
{
	ring->count++;
	/* PUBLISH: the record before the length. */
	smp_store_release(&block->committed, cpu_to_le32(end - (u8 *)block));
}

/*
 * The fast path: writes a short record with no field or one small one, or returns
 * false. The owner sets the deadline within TSYNC_VARINT_SMALL of the last record,
 * so one test catches both a long delta and whatever else the owner wants to hear of.
 */
static __always_inline bool tsync_ring_try(struct tsync_ring *ring, u64 now, u8 type,
					   bool has_field, u32 field)
{
	struct tsync_block *block = ring->open;
	u64 delta;
	u32 used;
	u8 *p;

	if (unlikely(now >= ring->deadline || __builtin_sub_overflow(now, ring->last, &delta)))
		return false;
	used = le32_to_cpu(block->committed);
	if (unlikely(used > TSYNC_BLOCK_SIZE - 1 - 2 * sizeof(u32)))
		return false;

	ring->last = now;
	p = (u8 *)block + used;
	*p++ = type;
	p = tsync_put_small(p, delta);
	if (has_field)
		p = tsync_put_small(p, field);
	tsync_ring_commit(ring, block, p);
	return true;
}

#endif
