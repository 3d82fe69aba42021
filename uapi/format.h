/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * The containers of the tsync format: blocks in memory, pieces in a stream.
 * Everything is little-endian and reads the same on every word size.
 * docs/format.md explains how the parts fit together.
 */
#ifndef TSYNC_UAPI_FORMAT_H
#define TSYNC_UAPI_FORMAT_H

#include <linux/types.h>
#include <asm/byteorder.h>

#define TSYNC_FORMAT_VERSION 1

#define TSYNC_BLOCK_SIZE 4096
#define TSYNC_BLOCK_MAGIC 0x9a4b4c42e57953d4ULL
#define TSYNC_PIECE_MAGIC 0x595354f5U /* "\xf5TSY": never valid UTF-8 */
#define TSYNC_SESSION_SIZE 16
#define TSYNC_MAX_CPUS 8192
#define TSYNC_GENERATIONS 8 /* in a turn of the main ring, unless it has fewer blocks */
#define TSYNC_GENERATION_BLOCKS(ring_blocks) ((ring_blocks) / TSYNC_GENERATIONS ?: 1)

/* Every record outside the main ring starts with a count of that CPU's main records. */
enum tsync_ring_kind {
	TSYNC_RING_MAIN,
	TSYNC_RING_SYNC, /* identity, clock samples and beacons */
	TSYNC_RING_NMI, /* counter overflows, which may interrupt the other rings' writer */
	TSYNC_NR_RINGS,
};

/* The header of a block. Records follow it, up to @committed. */
struct tsync_block {
	__le64 magic; /* TSYNC_BLOCK_MAGIC in a ring, zero inside a piece */
	__u8 session[TSYNC_SESSION_SIZE]; /* random for each load of the module */
	__u8 version;
	__u8 ring; /* enum tsync_ring_kind */
	__le16 cpu;
	__le32 seq; /* counts this ring's blocks, and wraps */
	__le64 base; /* the counter value that the first delta is added to */
	__le64 records; /* in this ring before this block */
	__le32 pid; /* the task on the CPU when the block was opened */
	__le16 epoch; /* changes wherever the counter may have been reset */
	__le16 groups; /* TSYNC_GROUP_* being recorded */
	__le32 sample_hz;
	__le32 committed; /* bytes of whole records, header included; zero in a piece */
};

enum tsync_piece_kind {
	TSYNC_PIECE_BLOCK, /* bytes of one block, from @offset */
	TSYNC_PIECE_WATERMARK, /* struct tsync_watermark */
	/* The recorder adds these. */
	TSYNC_PIECE_SYMBOLS, /* pairs of lines of /proc/kallsyms: a sampled function, and the next */
	TSYNC_PIECE_MAPPINGS, /* struct tsync_map_note, back to back, in no order */
};

/* A recorder that wants nothing from before it started can drop this piece. */
#define TSYNC_PIECE_HISTORY 0x01
/* The records tell the state in which the recording starts, but are not part of it. */
#define TSYNC_PIECE_CONTEXT 0x02

/* The header of a piece. A stream is pieces, back to back; readers skip unknown kinds. */
struct tsync_piece {
	__le32 magic;
	__le32 checksum; /* of all that follows it, payload included */
	__u8 version;
	__u8 kind;
	__u8 flags;
	__u8 ring;
	__le16 cpu;
	__le16 offset;
	__le32 seq;
	__le32 length; /* of the payload: at most TSYNC_BLOCK_SIZE */
	__u8 payload[];
} __attribute__((packed));

#define TSYNC_PIECE_MAX (sizeof(struct tsync_piece) + TSYNC_BLOCK_SIZE)

/* Whatever any ring took before this moment has been sent, or overwritten. */
struct tsync_watermark {
	__le64 raw_ns; /* CLOCK_MONOTONIC_RAW */
} __attribute__((packed));

enum tsync_map_change {
	TSYNC_MAP_ADD, /* executable memory, over whatever was there */
	TSYNC_MAP_EXEC, /* the process starts afresh */
	TSYNC_MAP_FORK, /* it starts with the mappings of @parent */
	TSYNC_MAP_LOST, /* changes were missed, so nothing is known of any process */
	TSYNC_MAP_UNSEEN, /* it may have started afresh at any time up to @start, unheard */
};

#define TSYNC_BUILD_ID_MAX 20

/* A change to the executable mappings of a process. */
struct tsync_map_note {
	__le64 raw_ns; /* CLOCK_MONOTONIC_RAW */
	__le64 start;
	__le64 size;
	__le64 offset; /* in the file */
	__le32 tgid;
	__le32 parent;
	__le16 path_size;
	__u8 change; /* enum tsync_map_change */
	__u8 build_id_size;
	__u8 build_id[TSYNC_BUILD_ID_MAX];
	char path[]; /* not terminated */
} __attribute__((packed));

_Static_assert(sizeof(struct tsync_map_note) == 64, "map note layout");
_Static_assert(sizeof(struct tsync_block) == 64, "block header layout");
_Static_assert(sizeof(struct tsync_piece) == 24, "piece header layout");

static inline __u32 tsync_piece_size(const struct tsync_piece *piece)
{
	return (__u32)sizeof(*piece) + __le32_to_cpu(piece->length);
}

/* Each round is a bijection, so damage within one word is always noticed. */
static inline __u32 tsync_checksum_round(__u32 sum, __u32 word)
{
	return ((sum << 13 | sum >> 19) ^ word) * 0x9e3779b1U;
}

#define TSYNC_CHECKED_FROM __builtin_offsetof(struct tsync_piece, version)

static inline __u32 tsync_checksum_word(__u32 sum, const void *p)
{
	__le32 word;

	__builtin_memcpy(&word, p, 4);
	return tsync_checksum_round(sum, __le32_to_cpu(word));
}

/* Goes on from byte @at of the piece, with the @sum of the words before it. */
static inline __u32 tsync_checksum_rest(const struct tsync_piece *piece, __u32 at, __u32 sum)
{
	const __u8 *p = (const __u8 *)piece + at;
	const __u8 *end = (const __u8 *)piece + tsync_piece_size(piece);
	const __u8 *words_end = end - (end - p) % 4;

	for (; p < words_end; p += 4)
		sum = tsync_checksum_word(sum, p);
	while (p < end)
		sum = tsync_checksum_round(sum, *p++);
	return sum;
}

static inline __u32 tsync_piece_checksum(const struct tsync_piece *piece)
{
	return tsync_checksum_rest(piece, TSYNC_CHECKED_FROM, TSYNC_PIECE_MAGIC);
}

/* Finishes a piece whose other fields and payload are in place. Returns its size. */
static inline __u32 tsync_piece_seal(struct tsync_piece *piece)
{
	piece->magic = __cpu_to_le32(TSYNC_PIECE_MAGIC);
	piece->version = TSYNC_FORMAT_VERSION;
	piece->checksum = __cpu_to_le32(tsync_piece_checksum(piece));
	return tsync_piece_size(piece);
}

/* Builds a piece that belongs to no ring. Returns its size. */
static inline __u32 tsync_piece_make(struct tsync_piece *piece, enum tsync_piece_kind kind,
				     const void *payload, __u32 length)
{
	__builtin_memset(piece, 0, sizeof(*piece));
	piece->kind = kind;
	piece->length = __cpu_to_le32(length);
	__builtin_memcpy(piece->payload, payload, length);
	return tsync_piece_seal(piece);
}

static inline __u32 tsync_watermark_make(struct tsync_piece *piece, __u64 raw_ns)
{
	struct tsync_watermark watermark = { __cpu_to_le64(raw_ns) };

	return tsync_piece_make(piece, TSYNC_PIECE_WATERMARK, &watermark, sizeof(watermark));
}

static inline _Bool tsync_is_watermark(const struct tsync_piece *piece)
{
	return piece->kind == TSYNC_PIECE_WATERMARK &&
	       __le32_to_cpu(piece->length) >= sizeof(struct tsync_watermark);
}

static inline __u64 tsync_watermark_ns(const struct tsync_piece *piece)
{
	struct tsync_watermark watermark;

	__builtin_memcpy(&watermark, piece->payload, sizeof(watermark));
	return __le64_to_cpu(watermark.raw_ns);
}

#endif
