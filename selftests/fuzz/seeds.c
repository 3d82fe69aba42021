// SPDX-License-Identifier: GPL-2.0
/* Writes small inputs for the fuzzer to start from, into the directories that run.sh made. */
#include <time.h>

#include "../native/support/profiled.h"

int main(void)
{
	struct profiled world = { .seed = 1 };
	FILE *dump = fopen("dump/rings", "w");
	struct synth *board = synth_open("/dev/null", "board", 1, NSEC_PER_SEC, false, 1);

	profiled_start(&world);
	profiled_live(&world, 20 * NSEC_PER_MSEC);
	profiled_end(&world);
	profiled_save(&world, "perf/file.data", false, PROFILED_PLAIN, -1);
	profiled_save(&world, "perf/pipe.data", true, PROFILED_ZSTD, CLOCK_MONOTONIC_RAW);

	synth_start(board, 0, 1000, 1000);
	synth_emit_text(board, 0, 2000, TSYNC_EV_MARK, "last words", 1);
	for (unsigned int kind = 0; dump && kind <= TSYNC_RING_SYNC; kind++)
		fwrite(board->cpus->rings[kind].open, TSYNC_BLOCK_SIZE, 1, dump);
	return !dump || fclose(dump);
}
