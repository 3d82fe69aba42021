// SPDX-License-Identifier: GPL-2.0
/*
 * Judges the blocks of one session. Memory has no checksums, and pages of an earlier
 * boot may be half reused; but a block's records must end exactly at its committed
 * length, and be as many as the next block's header says.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../recording/cursor.h"
#include "salvage.h"

struct block {
	struct tsync_found *found; /* NULL for none */
	u32 size;
	u64 end; /* the index after its last record */
	u64 counter; /* at its last record */
	union {
		struct tsync_block header;
		u8 bytes[TSYNC_BLOCK_SIZE + TSYNC_READ_SLACK];
	};
};

/* From a CPU's sync ring, which is judged before its main ring. */
struct clock {
	bool valid;
	__le16 epoch;
	u64 counter;
	s64 raw_ns, real_ns;
	u64 main_records; /* that the sync ring knows of */
	u64 main_found; /* the index after the last one found */
};

struct judge {
	const struct tsync_image *image;
	struct tsync_remains *remains;
	TSYNC_VEC(struct clock) clocks; /* one for each block at most */
	struct tsync_map clock_of; /* by CPU */
};

static void start_decoding(struct tsync_cursor *cursor, const struct block *block)
{
	*cursor = (struct tsync_cursor){
		.p = block->bytes + sizeof(block->header),
		.end = block->bytes + block->size,
		.counter = __le64_to_cpu(block->header.base),
		.index = block->found->records,
		.in_block = true,
	};
}

static bool decodes(struct block *block)
{
	struct tsync_cursor cursor;
	struct tsync_event event;

	block->size = __le32_to_cpu(block->header.committed);
	if (block->size < sizeof(block->header) || block->size > TSYNC_BLOCK_SIZE)
		return false;
	start_decoding(&cursor, block);
	while (tsync_decode(&cursor, &event))
		;
	block->end = cursor.index;
	block->counter = cursor.counter;
	return cursor.in_block;
}

static void read_sync_block(struct tsync_remains *remains, struct clock *clock,
			    const struct block *block)
{
	struct tsync_cursor cursor;
	struct tsync_event event;

	for (start_decoding(&cursor, block); tsync_decode(&cursor, &event);) {
		if (event.type < TSYNC_FIRST_SIZED)
			continue;
		clock->main_records = event.field[TSYNC_SYNC_INDEX];
		if (event.type == TSYNC_EV_MACHINE) {
			snprintf(remains->name, sizeof(remains->name), "%.*s",
				 (int)MIN(event.text_size, 64), event.text);
			remains->name[strcspn(remains->name, "\n")] = 0;
			remains->counter_hz = event.field[TSYNC_MACHINE_HZ];
		} else if (event.type == TSYNC_EV_CLOCK) {
			clock->valid = true;
			clock->epoch = block->header.epoch;
			clock->counter = event.counter;
			clock->raw_ns = tsync_clamp_ns(event.field[TSYNC_CLOCK_RAW]);
			clock->real_ns = tsync_clamp_ns(event.field[TSYNC_CLOCK_REAL]);
		}
	}
}

/* Only a record soon after a sample can be timed by it: the counter may have been set since. */
static void note_end(struct tsync_remains *remains, const struct clock *clock,
		     const struct block *block)
{
	u64 cycles = block->counter - clock->counter;
	s64 ns = 0;

	if (!clock->valid || !remains->counter_hz)
		return;
	if (clock->epoch == block->header.epoch && cycles < remains->counter_hz)
		ns = (s64)((double)cycles / (double)remains->counter_hz * NSEC_PER_SEC);
	if (remains->has_clock && clock->raw_ns + ns <= remains->end_raw_ns)
		return;
	remains->has_clock = true;
	remains->end_raw_ns = clock->raw_ns + ns;
	remains->end_real_ns = clock->real_ns + ns;
}

static int accept(struct judge *judge, const struct block *block)
{
	struct clock *clock = tsync_map_get(&judge->clock_of, block->found->cpu);

	if (!clock) {
		clock = &judge->clocks.at[judge->clocks.n++];
		if (tsync_map_set(&judge->clock_of, block->found->cpu, clock))
			return -1;
	}
	block->found->sound = true;
	judge->remains->records += block->end - block->found->records;
	if (block->found->ring == TSYNC_RING_SYNC)
		read_sync_block(judge->remains, clock, block);
	else if (block->found->ring == TSYNC_RING_MAIN)
		clock->main_found = block->end;
	note_end(judge->remains, clock, block);
	return 0;
}

/* Pages get copied, as when a host moves a guest's; an older copy is a prefix of a newer. */
static bool are_copies(const struct block *a, const struct block *b)
{
	size_t skip = sizeof(a->header);

	return memcmp(a->bytes, b->bytes, offsetof(struct tsync_block, committed)) == 0 &&
	       memcmp(a->bytes + skip, b->bytes + skip, MIN(a->size, b->size) - skip) == 0;
}

static bool in_one_ring(const struct block *a, const struct block *b)
{
	return b->found && a->found->ring == b->found->ring && a->found->cpu == b->found->cpu;
}

/* Decides on @held, now that the block after it is known. */
static int settle(struct judge *judge, const struct block *held, const struct block *next)
{
	struct tsync_remains *remains = judge->remains;
	s32 ahead;

	if (!in_one_ring(held, next))
		return accept(judge, held);
	ahead = (s32)(next->found->seq - held->found->seq);
	if (ahead <= 0) {
		remains->cloned = true;
		return 0;
	}
	if (held->end > next->found->records || (ahead == 1 && held->end != next->found->records) ||
	    (held->header.epoch == next->header.epoch &&
	     held->counter > __le64_to_cpu(next->header.base))) {
		remains->damaged++;
		return 0;
	}
	remains->missing += next->found->records - held->end;
	return accept(judge, held);
}

static int judge_blocks(struct judge *judge)
{
	struct tsync_remains *remains = judge->remains;
	struct block held = { 0 }, next = { 0 };

	for (size_t i = 0; i < remains->nr_blocks; i++) {
		next.found = &remains->blocks[i];
		if (tsync_image_read(judge->image, next.bytes, TSYNC_BLOCK_SIZE,
				     next.found->offset))
			return -1;
		if (!decodes(&next)) {
			remains->damaged++;
		} else if (held.found && are_copies(&held, &next)) {
			held = next.size > held.size ? next : held;
		} else {
			if (held.found && settle(judge, &held, &next))
				return -1;
			held = next;
		}
	}
	return held.found ? accept(judge, &held) : 0;
}

int tsync_examine_remains(const struct tsync_image *image, struct tsync_remains *remains)
{
	struct judge judge = { image, remains };
	int err;

	judge.clocks.at = tsync_alloc(MIN(remains->nr_blocks, TSYNC_MAX_CPUS),
				      sizeof(struct clock));
	err = judge.clocks.at ? judge_blocks(&judge) : -1;
	tsync_for_each(clock, &judge.clocks)
		remains->missing += clock->main_records -
				    MIN(clock->main_found, clock->main_records);
	free(judge.clocks.at);
	free(judge.clock_of.slots);
	return err;
}
