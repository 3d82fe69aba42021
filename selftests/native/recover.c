// SPDX-License-Identifier: GPL-2.0
/* tsync recover, on dumps made of the module's real rings. */
#include <elf.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "user/lib/clocks/open.h"
#include "user/lib/recording/cursor.h"
#include "user/lib/salvage/salvage.h"
#include "support/random.h"
#include "support/synth.h"

#include "kselftest_harness.h"

#define PAGES 128
#define GIGAHERTZ 1000000000

static u8 memory[PAGES][TSYNC_BLOCK_SIZE];
static unsigned int pages_used;

struct machine {
	struct synth *synth;
	u64 marks, counter;
};

static struct machine boot(const char *name, u64 session)
{
	struct machine machine = { synth_open("live.tsync", name, 1, GIGAHERTZ, false, session), 0,
				   GIGAHERTZ };

	synth_start(machine.synth, 0, GIGAHERTZ, GIGAHERTZ);
	return machine;
}

static void write_marks(struct machine *machine, unsigned int count, u64 step)
{
	char text[32];

	while (count--) {
		machine->counter += step;
		if (machine->marks % 100 == 0)
			synth_clock(machine->synth, 0, machine->counter, (s64)machine->counter);
		snprintf(text, sizeof(text), "%llu", machine->marks++);
		synth_emit_text(machine->synth, 0, machine->counter, TSYNC_EV_MARK, text, 1);
	}
}

/* Scatters the blocks as vmalloc() would. */
static u8 *page(unsigned int number)
{
	return memory[number * 37 % PAGES];
}

/* Returns the number of the main ring's open block, for page(). */
static unsigned int copy_rings(const struct machine *machine)
{
	const struct tsync_ring *rings = machine->synth->cpus[0].rings;
	unsigned int open = pages_used + rings->head % SYNTH_RING_BLOCKS;

	for (unsigned int i = 0; i < SYNTH_RING_BLOCKS * TSYNC_NR_RINGS; i++)
		memcpy(page(pages_used++),
		       (u8 *)rings[i / SYNTH_RING_BLOCKS].blocks +
			       i % SYNTH_RING_BLOCKS * TSYNC_BLOCK_SIZE,
		       TSYNC_BLOCK_SIZE);
	return open;
}

static unsigned int crash(struct machine *machine)
{
	unsigned int open = copy_rings(machine);

	synth_close(machine->synth, (s64)machine->counter);
	return open;
}

static unsigned int crash_after(const char *name, u64 session, unsigned int marks)
{
	struct machine machine = boot(name, session);

	write_marks(&machine, marks, 1000);
	return crash(&machine);
}

static void save(const void *header, size_t size)
{
	FILE *file = fopen("dump", "w");

	if (!file || fwrite(header, 1, size, file) != size ||
	    fwrite(memory, sizeof(memory), 1, file) != 1 || fclose(file))
		abort();
}

static int recover(void)
{
	return WEXITSTATUS(system("rm -rf out; tsync recover -o out dump >said 2>&1"));
}

static bool said(const char *text)
{
	FILE *file = fopen("said", "r");
	char all[4096];

	all[fread(all, 1, sizeof(all) - 1, file)] = 0;
	fclose(file);
	return strstr(all, text);
}

struct marks {
	long first, last, count; /* a count of -1: it does not open, or a mark is wrong */
	bool has_watermark;
};

static struct marks read_marks(const char *path)
{
	struct tsync_trace *trace = tsync_trace_open(&path, 1, TSYNC_DEFAULT_METHODS);
	struct marks marks = { -1, -1, trace ? 0 : -1 };
	struct tsync_cursor cursor;
	struct tsync_event event;
	char text[32];

	if (!trace)
		return marks;
	marks.has_watermark = trace->machines.at[0]->has_watermark;
	tsync_cursor_init(&cursor, trace->machines.at[0]->cpus.at[0]->rings);
	while (marks.count >= 0 && tsync_cursor_next(&cursor, &event)) {
		if (event.type != TSYNC_EV_MARK)
			continue;
		snprintf(text, sizeof(text), "%.*s", (int)event.text_size, event.text);
		marks.last = strtol(text, NULL, 10);
		marks.first = marks.count++ ? marks.first : marks.last;
		if (event.counter != GIGAHERTZ + 1000 * (u64)(marks.last + 1))
			marks.count = -1;
	}
	tsync_trace_close(trace);
	return marks;
}

static bool ends_with(const char *path, long last)
{
	struct marks marks = read_marks(path);

	return marks.last == last && marks.count == marks.last - marks.first + 1 &&
	       marks.has_watermark;
}

TEST(every_committed_record_and_no_torn_one)
{
	struct machine machine = boot("box", 1);
	struct tsync_block *open;
	__le32 committed;

	write_marks(&machine, 10000, 1000);
	open = machine.synth->cpus[0].rings->open;
	committed = open->committed;
	write_marks(&machine, 1, 1000);
	ASSERT_EQ(open, machine.synth->cpus[0].rings->open);
	open->committed = committed;
	crash(&machine);
	save("", 0);

	ASSERT_EQ(recover(), 0);
	EXPECT_TRUE(ends_with("out/box.tsync", 9999));
	EXPECT_GT(read_marks("out/box.tsync").count, (SYNTH_RING_BLOCKS - 1) * 390);
}

TEST(elf_segment_at_any_offset)
{
	struct {
		Elf32_Ehdr file;
		Elf32_Phdr segment;
		u8 before_a_page[100];
	} header = {
		{ .e_ident = { ELFMAG0, 'E', 'L', 'F', ELFCLASS32, ELFDATA2LSB, EV_CURRENT },
		  .e_type = ET_CORE,
		  .e_phoff = sizeof(Elf32_Ehdr),
		  .e_phentsize = sizeof(Elf32_Phdr),
		  .e_phnum = 1 },
		{ PT_LOAD, sizeof(header) - 100, 0, 0x10000 - 100, sizeof(memory) + 100 },
	};

	crash_after("box", 1, 500);
	save(&header, sizeof(header));
	ASSERT_EQ(recover(), 0);
	EXPECT_TRUE(ends_with("out/box.tsync", 499));

	ASSERT_EQ(truncate("dump", sizeof(memory)), 0);
	EXPECT_EQ(recover(), 1);
	EXPECT_TRUE(said("cut short"));
	EXPECT_EQ(read_marks("out/box.tsync").last, 499);
}

TEST(older_copies_and_cached_recordings_add_nothing)
{
	struct machine machine = boot("box", 1);
	FILE *live;

	write_marks(&machine, 500, 1000);
	copy_rings(&machine);
	write_marks(&machine, 20, 1000);
	crash(&machine);
	crash_after("other", 2, 100);
	pages_used -= SYNTH_RING_BLOCKS * TSYNC_NR_RINGS;
	live = fopen("live.tsync", "r");
	/* The worst case: a page starts with the first piece's block header. */
	for (unsigned int i = 0; i < SYNTH_RING_BLOCKS * TSYNC_NR_RINGS; i++) {
		fseek(live, sizeof(struct tsync_piece), SEEK_SET);
		ASSERT_GT(fread(page(pages_used++), 1, TSYNC_BLOCK_SIZE, live), 0);
	}
	fclose(live);
	save("", 0);

	ASSERT_EQ(recover(), 0);
	EXPECT_TRUE(ends_with("out/box.tsync", 519));
	EXPECT_EQ(read_marks("out/box.tsync").count, 520);
	EXPECT_FALSE(said("other") || said("left out"));
}

TEST(an_earlier_load_is_kept_apart)
{
	struct machine machine = boot("box", 2);

	machine.synth->real_offset_ns += 3600 * NSEC_PER_SEC;
	write_marks(&machine, 50, 1000);
	crash(&machine);
	crash_after("box", 1, 700);
	save("", 0);

	ASSERT_EQ(recover(), 0);
	EXPECT_TRUE(ends_with("out/box.tsync", 49));
	EXPECT_TRUE(ends_with("out/box~2.tsync", 699));
}

TEST(a_half_reused_page_is_left_out)
{
	unsigned int open = crash_after("box", 1, 2000);
	struct marks marks;

	memset(page((open + SYNTH_RING_BLOCKS - 2) % SYNTH_RING_BLOCKS) + 2048, 0x03, 2048);
	save("", 0);
	ASSERT_EQ(recover(), 0);
	EXPECT_TRUE(said("1 damaged"));
	marks = read_marks("out/box.tsync");
	EXPECT_EQ(marks.last, 1999);
	EXPECT_GT(marks.count, 1000);
	EXPECT_FALSE(marks.has_watermark);
}

TEST(clones_are_not_mixed)
{
	struct machine clone = boot("twin", 1);

	write_marks(&clone, 300, 1000);
	write_marks(&clone, 300, 999);
	crash(&clone);
	crash_after("twin", 1, 700);
	crash_after("box", 2, 10);
	save("", 0);

	EXPECT_EQ(recover(), 1);
	EXPECT_TRUE(said("clones of twin"));
	EXPECT_NE(access("out/twin.tsync", F_OK), 0);
	EXPECT_TRUE(ends_with("out/box.tsync", 9));
}

TEST(a_name_stays_inside_the_directory)
{
	struct stat status;

	crash_after("../\033[2J $x", 1, 10);
	save("", 0);
	ASSERT_EQ(recover(), 0);
	ASSERT_EQ(stat("out/_.___2J__x.tsync", &status), 0);
	EXPECT_EQ(status.st_mode & 0777, 0600);
}

TEST(what_it_cannot_read_is_refused_with_the_cure)
{
	save("", 0);
	EXPECT_EQ(recover(), 1);
	EXPECT_TRUE(said("has no rings"));

	crash_after("box", 1, 10);
	save("", 0);
	ASSERT_EQ(system("zstd -qf dump && mv dump.zst dump"), 0);
	EXPECT_EQ(recover(), 1);
	EXPECT_TRUE(said("zstd -dc DUMP >NEW"));
	ASSERT_EQ(rename("live.tsync", "dump"), 0);
	EXPECT_EQ(recover(), 1);
	EXPECT_TRUE(said("a recording already"));
}

TEST(progress_shows_only_on_a_terminal)
{
	crash_after("box", 1, 10);
	save("", 0);
	ASSERT_EQ(truncate("dump", 100 << 20), 0);
	ASSERT_EQ(recover(), 0);
	EXPECT_FALSE(said("scanning"));
	ASSERT_EQ(system("script -qec 'tsync recover -o out dump' /dev/null </dev/null >said"), 0);
	EXPECT_TRUE(said("scanning, 0%"));
}

static int check_piece(void *to, const struct tsync_piece *piece)
{
	return __le32_to_cpu(piece->length) > TSYNC_BLOCK_SIZE;
}

TEST(any_field_may_hold_any_value)
{
	struct tsync_salvage salvage;
	u64 state = 1;

	for (unsigned int round = 0; round < 300; round++) {
		pages_used = 0;
		crash_after("box", 1, 1500);
		for (unsigned int i = 0; i < 40; i++)
			page(random_between(
				&state, 0,
				pages_used))[random_between(&state, 8, i % 2 ? 200 : 4095)] =
				random_next(&state);
		save("", 0);
		ASSERT_EQ(tsync_salvage_open(&salvage, "dump"), 0);
		tsync_for_each(remains, &salvage.remains)
			ASSERT_EQ(tsync_salvage_write(&salvage, remains, check_piece, NULL), 0);
		tsync_salvage_close(&salvage);
	}
}

TEST(a_recording_cut_at_any_byte_of_its_last_block)
{
	struct machine machine = boot("box", 1);
	struct stat status;
	long size, last = 199;

	write_marks(&machine, 1, 1000);
	synth_sweep(machine.synth, (s64)machine.counter);
	size = ftell(machine.synth->file);
	write_marks(&machine, 199, 1000);
	crash(&machine);

	ASSERT_EQ(stat("live.tsync", &status), 0);
	for (long cut = status.st_size; cut >= size; cut--) {
		struct marks marks;

		ASSERT_EQ(truncate("live.tsync", cut), 0);
		marks = read_marks("live.tsync");
		ASSERT_EQ(marks.count, marks.last + 1);
		ASSERT_TRUE(marks.last == last || marks.last == last - 1);
		last = marks.last;
	}
	EXPECT_EQ(last, 0);
}

TEST_HARNESS_MAIN
