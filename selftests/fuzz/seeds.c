// SPDX-License-Identifier: GPL-2.0
/* Writes small inputs for the fuzzer to start from, into the directories that run.sh made. */
#include <elf.h>
#include <err.h>
#include <time.h>

#include "../native/support/profiled.h"

#define PAGE TSYNC_BLOCK_SIZE
#define DUMPED_BLOCKS 3

/* @head, then the first blocks of a board's rings: one of the sync ring, and two of the main. */
static void write_dump(const char *path, const void *head, size_t pages)
{
	struct synth *board = synth_open("/dev/null", "board", 1, NSEC_PER_SEC, false, 1);
	const struct tsync_ring *rings = board->cpus->rings;
	FILE *dump = fopen(path, "w");
	const void *first;

	synth_start(board, 0, 1000, 1000);
	first = rings[TSYNC_RING_MAIN].open;
	for (u64 counter = 2000; rings[TSYNC_RING_MAIN].open == first; counter++)
		synth_emit_text(board, 0, counter, TSYNC_EV_MARK, "the board's very last words", 1);
	if (!dump)
		err(1, "%s", path);
	fwrite(head, PAGE, pages, dump);
	fwrite(rings[TSYNC_RING_SYNC].open, PAGE, 1, dump);
	fwrite(first, PAGE, 1, dump);
	fwrite(rings[TSYNC_RING_MAIN].open, PAGE, 1, dump);
	if (fclose(dump))
		err(1, "%s", path);
}

static void write_dumps(void)
{
	static const struct {
		Elf64_Ehdr file;
		Elf64_Phdr segment;
		u8 rest[PAGE];
	} elf = {
		{ { 0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
		  ET_CORE,
		  .e_phoff = sizeof(Elf64_Ehdr),
		  .e_phentsize = sizeof(Elf64_Phdr),
		  .e_phnum = 1 },
		{ PT_LOAD, .p_offset = PAGE, .p_filesz = DUMPED_BLOCKS * PAGE },
	};
	/* A header with the page size, and a table whose first entry is the first page's offset. */
	static u32 kdump[2 * PAGE / 4] = { [428 / 4] = PAGE, [PAGE / 4] = 2 * PAGE };

	memcpy(kdump, "KDUMP   ", 8);
	write_dump("dump/raw", "", 0);
	write_dump("dump/elf", &elf, 1);
	write_dump("dump/kdump", kdump, 2);
}

int main(void)
{
	struct profiled world = { .seed = 1 };

	profiled_start(&world);
	profiled_live(&world, 20 * NSEC_PER_MSEC);
	profiled_end(&world);
	profiled_save(&world, "perf/file.data", false, PROFILED_PLAIN, -1);
	profiled_save(&world, "perf/pipe.data", true, PROFILED_ZSTD, CLOCK_MONOTONIC_RAW);
	write_dumps();
	return 0;
}
