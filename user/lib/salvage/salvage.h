/* SPDX-License-Identifier: GPL-2.0 */
/* From a memory dump to recordings: finds the blocks, and keeps those that prove to be whole. */
#ifndef TSYNC_SALVAGE_H
#define TSYNC_SALVAGE_H

#include "../recording/trace.h"
#include "image.h"

/* 16 GiB of rings. Each block found costs 40 bytes, and nothing else grows with the dump. */
#define TSYNC_MAX_FOUND (1U << 22)

struct tsync_found {
	u64 offset; /* in the dump */
	u64 records; /* before it in its ring: unlike seq, this does not wrap */
	u8 session[TSYNC_SESSION_SIZE];
	u32 seq;
	u16 cpu;
	u8 ring;
	bool sound;
};

/* What is left of one load of the module. */
struct tsync_remains {
	struct tsync_found *blocks; /* by ring, CPU and age */
	size_t nr_blocks;

	char name[TSYNC_NAME_SIZE]; /* untrusted */
	u64 counter_hz;
	u64 records;
	u64 damaged; /* blocks, which are left out */
	u64 missing; /* records, between or after those found */
	bool cloned; /* it has several futures, so none can be told from the others */
	bool has_clock; /* without a clock sample it would not open */
	s64 end_raw_ns, end_real_ns; /* of its last record */
};

struct tsync_salvage {
	struct tsync_image image;
	TSYNC_VEC(struct tsync_found) blocks;
	TSYNC_VEC(struct tsync_remains) remains;
	u64 foreign; /* blocks of another format version */
};

/* Close it even if this fails. */
int tsync_salvage_open(struct tsync_salvage *salvage, const char *path);
void tsync_salvage_close(struct tsync_salvage *salvage);

/* Gives the pieces of a recording to @write. Returns -1, or what that returned if not 0. */
int tsync_salvage_write(const struct tsync_salvage *salvage, const struct tsync_remains *remains,
			int (*write)(void *to, const struct tsync_piece *piece), void *to);

/* Between salvage.c and remains.c: fills in all after @nr_blocks, and each block's @sound. */
int tsync_examine_remains(const struct tsync_image *image, struct tsync_remains *remains);

#endif
