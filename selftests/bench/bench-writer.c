// SPDX-License-Identifier: GPL-2.0
/* Usage: bench-writer. Prints the nanoseconds that the module's ring takes per record, natively. */
#include <stdio.h>
#include <time.h>

#include "../native/support/random.h"
#include "../native/support/ring.c"

#define RECORDS 50000000
#define BLOCKS 256
#define PIDS 4096

static u8 blocks[BLOCKS * TSYNC_BLOCK_SIZE] ____cacheline_aligned;
static struct tsync_ring ring;

static u64 counter(void)
{
#ifdef __x86_64__
	return __builtin_ia32_rdtsc();
#else
	return ring.last + 100;
#endif
}

static void write_slowly(u64 now, u64 pid)
{
	static const struct tsync_block header;

	if (!tsync_ring_fits(&ring, now, TSYNC_RECORD_ROOM(1, 0)))
		tsync_ring_open(&ring, &header, now);
	tsync_ring_write(&ring, now, TSYNC_EV_WAKING, &pid, 1, NULL, 0);
	ring.deadline = now + TSYNC_VARINT_SMALL;
}

int main(void)
{
	static u32 pids[PIDS];
	u64 seed = 1;
	clock_t start;

	/* Of every length, in an order that no branch predictor learns. */
	for (int i = 0; i < PIDS; i++)
		pids[i] = random_next(&seed) >> random_between(&seed, 42, 60);
	tsync_ring_init(&ring, blocks, BLOCKS, BLOCKS / 8);

	start = clock();
	for (int i = 0; i < RECORDS; i++) {
		u64 now = counter();

		if (!tsync_ring_try(&ring, now, TSYNC_EV_WAKING, true, pids[i % PIDS]))
			write_slowly(now, pids[i % PIDS]);
	}
	printf("%.2f\n", (double)(clock() - start) / CLOCKS_PER_SEC * 1e9 / RECORDS);
	return tsync_ring_records(&ring) != RECORDS;
}
