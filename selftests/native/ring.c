// SPDX-License-Identifier: GPL-2.0
/* The module's ring against the library's decoder, with a writer that races its reader. */
#include <pthread.h>

#include "user/lib/recording/cursor.h"
#include "support/kernel.h"
#include "support/random.h"

#include "kselftest_harness.h"

#define RECORDS 3000000
#define TICK 1000

struct race {
	struct tsync_ring ring;
	u8 blocks[TSYNC_RING_MIN_BLOCKS * TSYNC_BLOCK_SIZE] ____cacheline_aligned;
	u64 written;
	bool done;

	struct tsync_place at;
	struct tsync_cursor cursor;
	u64 decoded, lost, wrong, laps;
};

/* All of a record follows from its number, so a torn or shifted one shows. */
static u64 counter_of(u64 number)
{
	return number * TICK + number * number % 997;
}

static u32 field_of(u64 number)
{
	return (u32)(number * 2654435761U) >> (4 + number % 28);
}

static void write_one(struct race *race)
{
	static const struct tsync_block header;
	static const char text[300];
	u64 number = race->written++, now = counter_of(number), field = field_of(number);
	unsigned int size = number % 101 ? 0 : 1 + number % 299;
	struct tsync_ring *ring = &race->ring;

	if (!size && tsync_ring_try(ring, now, TSYNC_EV_WAKING, true, field))
		return;
	if (!tsync_ring_fits(ring, now, TSYNC_RECORD_ROOM(1, size)))
		tsync_ring_open(ring, &header, now);
	tsync_ring_write(ring, now, size ? TSYNC_EV_MARK : TSYNC_EV_WAKING, &field, 1, text, size);
	ring->deadline = now + 1000 * TICK;
}

static void *write_all(void *argument)
{
	struct race *race = argument;

	while (race->written < RECORDS)
		write_one(race);
	__atomic_store_n(&race->done, true, __ATOMIC_RELEASE);
	return NULL;
}

static bool read_one(struct race *race)
{
	u8 bytes[TSYNC_PIECE_MAX + TSYNC_READ_SLACK] = {};
	struct tsync_piece *piece = (void *)bytes;
	struct tsync_cursor *cursor = &race->cursor;
	u64 expected = cursor->index;
	struct tsync_chunk chunk;
	struct tsync_event event;
	u32 head;

	if (!tsync_ring_head(&race->ring, &head) ||
	    !tsync_ring_read(&race->ring, &race->at, head + 1, piece))
		return false;
	chunk = (struct tsync_chunk){ piece->payload, piece->seq, piece->offset, piece->length };
	cursor->next = &chunk;
	cursor->last = &chunk + 1;
	race->wrong += !tsync_cursor_next_chunk(cursor);
	race->lost += cursor->index - expected;
	race->laps += cursor->index != expected;
	race->wrong += cursor->index != expected && chunk.seq % race->ring.generation_blocks;
	for (; tsync_decode(cursor, &event); race->decoded++) {
		u64 number = cursor->index - 1;

		race->wrong += event.counter != counter_of(number) ||
			       event.field[0] != field_of(number) ||
			       event.type != (number % 101 ? TSYNC_EV_WAKING : TSYNC_EV_MARK);
	}
	race->wrong += !cursor->in_block;
	return true;
}

static struct race *start(u32 generation_blocks)
{
	static struct race race;

	tsync_ring_init(&race.ring, race.blocks, TSYNC_RING_MIN_BLOCKS, generation_blocks);
	return &race;
}

TEST(a_reader_that_keeps_up_loses_nothing)
{
	struct race *race = start(1);
	u64 seed = 1;

	EXPECT_FALSE(read_one(race));
	while (race->written < 100000) {
		for (u64 n = random_between(&seed, 0, 700); n; n--)
			write_one(race);
		while (read_one(race))
			;
	}
	EXPECT_EQ(race->written, race->decoded);
	EXPECT_EQ(0, race->wrong);
}

TEST(a_lapped_reader_restarts_at_a_generation_and_counts_its_loss)
{
	struct race *race = start(2);
	u64 seed = 2;

	while (race->written < 500000) {
		for (u64 n = random_between(&seed, 0, 5000); n; n--)
			write_one(race);
		for (u64 n = random_between(&seed, 0, 4); n; n--)
			read_one(race);
	}
	while (read_one(race))
		;
	EXPECT_LT(20, race->laps);
	EXPECT_EQ(race->written, race->decoded + race->lost);
	EXPECT_EQ(0, race->wrong);
}

TEST(a_racing_reader_sees_nothing_torn)
{
	struct race *race = start(1);
	pthread_t writer;

	ASSERT_EQ(0, pthread_create(&writer, NULL, write_all, race));
	while (!__atomic_load_n(&race->done, __ATOMIC_ACQUIRE))
		read_one(race);
	pthread_join(writer, NULL);
	while (read_one(race))
		;
	EXPECT_EQ(RECORDS, race->decoded + race->lost);
	EXPECT_EQ(0, race->wrong);
}

TEST(the_fast_path_declines_a_counter_that_went_back_or_far_ahead)
{
	struct race *race = start(1);

	write_one(race);
	write_one(race);
	EXPECT_FALSE(tsync_ring_try(&race->ring, race->ring.last - 1, TSYNC_EV_WAKING, true, 1));
	EXPECT_FALSE(tsync_ring_try(&race->ring, race->ring.deadline, TSYNC_EV_WAKING, true, 1));
	EXPECT_TRUE(tsync_ring_try(&race->ring, race->ring.last, TSYNC_EV_WAKING, true, 1));
}

TEST_HARNESS_MAIN
