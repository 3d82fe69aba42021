// SPDX-License-Identifier: GPL-2.0
/*
 * A block lies on a 4 KiB boundary and says whose it is, so finding one takes no debug
 * info or page table. A recording in the page cache has no block magic, and is passed over.
 */
#include <stdlib.h>
#include <string.h>

#include "salvage.h"

/* Small enough to stay in the cache between being copied and being looked at. */
#define SCAN_SIZE (32 * (size_t)TSYNC_BLOCK_SIZE)

static int note_block(struct tsync_salvage *salvage, const struct tsync_block *header, u64 offset)
{
	struct tsync_found found = {
		.offset = offset,
		.records = __le64_to_cpu(header->records),
		.seq = __le32_to_cpu(header->seq),
		.cpu = __le16_to_cpu(header->cpu),
		.ring = header->ring,
	};

	salvage->foreign += header->version != TSYNC_FORMAT_VERSION;
	if (header->version != TSYNC_FORMAT_VERSION || found.ring >= TSYNC_NR_RINGS ||
	    found.cpu >= TSYNC_MAX_CPUS || found.records >= INT64_MAX)
		return 0;
	if (salvage->blocks.n == TSYNC_MAX_FOUND)
		return tsync_fail("%s: over the limit of %u blocks", salvage->image.path,
				  TSYNC_MAX_FOUND);
	memcpy(found.session, header->session, sizeof(found.session));
	return tsync_push(&salvage->blocks, found);
}

static int scan(struct tsync_salvage *salvage, u8 *buffer)
{
	u64 done = 0;

	tsync_for_each(extent, &salvage->image.extents) {
		for (u64 at = 0; at < extent->size; at += SCAN_SIZE) {
			size_t size = MIN(extent->size - at, SCAN_SIZE);

			if (tsync_image_read(&salvage->image, buffer, size, extent->offset + at))
				return -1;
			for (size_t i = 0; i < size; i += TSYNC_BLOCK_SIZE) {
				const struct tsync_block *header = (const void *)(buffer + i);

				if (__le64_to_cpu(header->magic) == TSYNC_BLOCK_MAGIC &&
				    note_block(salvage, header, extent->offset + at + i))
					return -1;
			}
			done += size;
			tsync_progress("scanning", done, salvage->image.size);
		}
	}
	return 0;
}

/* Main rings last, so that a file that a full disk cuts short still opens. */
static int compare_blocks(const void *left, const void *right)
{
	const struct tsync_found *a = left, *b = right;
	int order = memcmp(a->session, b->session, sizeof(a->session));

	order = order ?: tsync_compare(b->ring, a->ring);
	order = order ?: tsync_compare(a->cpu, b->cpu);
	order = order ?: tsync_compare(a->records, b->records);
	return order ?: tsync_compare((s32)(a->seq - b->seq), 0);
}

static int group(struct tsync_salvage *salvage)
{
	if (salvage->blocks.n)
		qsort(salvage->blocks.at, salvage->blocks.n, sizeof(*salvage->blocks.at),
		      compare_blocks);
	tsync_for_each(block, &salvage->blocks) {
		struct tsync_remains remains = { .blocks = block };
		bool first = block == salvage->blocks.at ||
			     memcmp(block[-1].session, block->session, sizeof(block->session)) != 0;

		if (first && tsync_push(&salvage->remains, remains))
			return -1;
		salvage->remains.at[salvage->remains.n - 1].nr_blocks++;
	}
	tsync_for_each(remains, &salvage->remains) {
		if (tsync_examine_remains(&salvage->image, remains))
			return -1;
	}
	return 0;
}

int tsync_salvage_open(struct tsync_salvage *salvage, const char *path)
{
	u8 *buffer;
	int err;

	*salvage = (struct tsync_salvage){ 0 };
	if (tsync_image_open(&salvage->image, path))
		return -1;
	buffer = tsync_alloc(1, SCAN_SIZE);
	err = buffer ? scan(salvage, buffer) : -1;
	tsync_progress_end();
	free(buffer);
	return err ?: group(salvage);
}

void tsync_salvage_close(struct tsync_salvage *salvage)
{
	tsync_image_close(&salvage->image);
	free(salvage->blocks.at);
	free(salvage->remains.at);
}

static int make_piece(const struct tsync_image *image, const struct tsync_found *block,
		      struct tsync_piece *piece)
{
	struct tsync_block header;

	if (tsync_image_read(image, piece->payload, TSYNC_BLOCK_SIZE, block->offset))
		return -1;
	memcpy(&header, piece->payload, sizeof(header));
	if (__le32_to_cpu(header.seq) != block->seq ||
	    __le32_to_cpu(header.committed) > TSYNC_BLOCK_SIZE)
		return tsync_fail("%s: changed while it was being read", image->path);
	*piece = (struct tsync_piece){ .kind = TSYNC_PIECE_BLOCK,
				       .ring = header.ring,
				       .cpu = header.cpu,
				       .seq = header.seq,
				       .length = header.committed };
	header.magic = 0;
	header.committed = 0;
	memcpy(piece->payload, &header, sizeof(header));
	tsync_piece_seal(piece);
	return 0;
}

int tsync_salvage_write(const struct tsync_salvage *salvage, const struct tsync_remains *remains,
			int (*write)(void *to, const struct tsync_piece *piece), void *to)
{
	u8 bytes[TSYNC_PIECE_MAX];
	struct tsync_piece *piece = (void *)bytes;
	int err = 0;

	for (size_t i = 0; !err && i < remains->nr_blocks; i++) {
		if (remains->blocks[i].sound)
			err = make_piece(&salvage->image, &remains->blocks[i], piece) ?:
				      write(to, piece);
	}
	/* A CPU that wrote nothing until the end was idle or stuck, unless its blocks are gone. */
	if (err || remains->damaged || remains->missing || salvage->image.cut)
		return err;
	tsync_watermark_make(piece, remains->end_raw_ns);
	return write(to, piece);
}
