// SPDX-License-Identifier: GPL-2.0
/* Recordings that are cut, damaged, from a later release, or no recordings at all. */
#include "support/random.h"
#include "support/world.h"

#include "kselftest_harness.h"

#define MARKS 700
#define FIRST_NS NSEC_PER_SEC

static u8 bytes[1 << 16];

static void write_file(const char *path, const void *data, size_t size)
{
	FILE *file = fopen(path, "w");

	if (!file || fwrite(data, 1, size, file) != size || fclose(file))
		abort();
}

static size_t read_file(const char *path)
{
	FILE *file = fopen(path, "r");
	size_t size = fread(bytes, 1, sizeof(bytes), file);

	fclose(file);
	return size;
}

/* Each mark holds its own time. Several sweeps, so that blocks come in several pieces. */
static size_t record_marks(void)
{
	struct synth *synth = synth_open("whole.tsync", "board", 1, NSEC_PER_SEC, false, 1);
	s64 ns = FIRST_NS;
	u64 seed = 1;
	char text[24];

	synth_start(synth, 0, ns, ns);
	for (int i = 0; i < MARKS; i++) {
		if (i % 100 == 0)
			synth_sweep(synth, ns);
		ns += random_between(&seed, 1, 100000);
		snprintf(text, sizeof(text), "%lld", ns);
		synth_emit_text(synth, 0, ns, TSYNC_EV_MARK, text, 1);
	}
	synth_close(synth, ns);
	return read_file("whole.tsync");
}

/* By searching for their text, which ends a mark, and not by decoding. */
static u64 marks_within(size_t size)
{
	u64 marks = 0;

	for (size_t at = 0, digits = 0; at < size; at++) {
		digits = bytes[at] >= '0' && bytes[at] <= '9' ? digits + 1 : 0;
		marks += digits == 10;
	}
	return marks;
}

TEST(a_recording_cut_at_any_byte_gives_all_its_whole_records)
{
	size_t size = record_marks();

	ASSERT_EQ(MARKS, marks_within(size));
	for (size_t cut = size; cut > 400; cut -= cut > size - TSYNC_BLOCK_SIZE ? 1 : 37) {
		struct outcome outcome;

		write_file("cut.tsync", bytes, cut);
		outcome = world_judge(0, "cut.tsync", NULL);
		ASSERT_TRUE(outcome.trusted);
		ASSERT_EQ(marks_within(cut), outcome.marks) TH_LOG("cut at %zu", cut);
		ASSERT_EQ(0, outcome.worst_ns);
	}
}

TEST(damage_costs_one_block_at_most_and_shifts_nothing)
{
	const u64 marks_in_a_block = TSYNC_BLOCK_SIZE / 16;
	size_t size = record_marks();
	u64 seed = 2;

	for (int round = 0; round < 1000; round++) {
		/* Past the machine's identity, and before the last piece, which could pass for cut. */
		size_t at = random_between(&seed, 400, size - 2500);
		u8 flip = 1 << random_next(&seed) % 8;
		struct outcome outcome;

		bytes[at] ^= flip;
		write_file("damaged.tsync", bytes, size);
		bytes[at] ^= flip;
		outcome = world_judge(0, "damaged.tsync", NULL);
		ASSERT_TRUE(outcome.trusted);
		ASSERT_EQ(0, outcome.worst_ns);
		ASSERT_LE(MARKS - marks_in_a_block, outcome.marks) TH_LOG("byte %zu", at);
	}
}

TEST(later_types_fields_and_pieces_are_skipped)
{
	struct synth *synth = synth_open("later.tsync", "board", 1, NSEC_PER_SEC, false, 1);
	struct outcome outcome;

	synth_start(synth, 0, 1000, 1000);
	synth_emit_text(synth, 0, 2000, 200, "of a later release", 1, 2, 3);
	synth_emit_text(synth, 0, 3000, TSYNC_EV_MARK, "3000", 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11,
			12);
	fwrite(bytes, tsync_piece_make((void *)bytes, 200, "new", 3), 1, synth->file);
	synth_close(synth, 4000);
	outcome = world_judge(0, "later.tsync", NULL);
	EXPECT_TRUE(outcome.trusted);
	EXPECT_EQ(1, outcome.marks);
	EXPECT_EQ(0, outcome.worst_ns);
}

static bool refused(const char *path, const char *text)
{
	return !world_judge(0, path, NULL).opened && strstr(tsync_error(), path) &&
	       strstr(tsync_error(), text);
}

TEST(what_is_no_recording_is_refused_by_name)
{
	struct tsync_piece *piece = (void *)bytes;
	size_t size = record_marks();

	write_file("notes.txt", "hello, world\n", 13);
	EXPECT_TRUE(refused("notes.txt", "not a tsync recording"));
	write_file("empty", "", 0);
	EXPECT_TRUE(refused("empty", "not a tsync recording"));
	EXPECT_TRUE(refused("/dev/zero", "not a tsync recording"));
	EXPECT_TRUE(refused("missing.tsync", "No such file"));
	write_file("stub.tsync", bytes, 50);
	EXPECT_TRUE(refused("stub.tsync", "cut too short"));

	piece->version++;
	piece->checksum = __cpu_to_le32(tsync_piece_checksum(piece));
	write_file("future.tsync", bytes, size);
	EXPECT_TRUE(refused("future.tsync", "format version 2"));
}

TEST_HARNESS_MAIN
