// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "history.h"
#include "recorder.h"
#include "records.h"

#define WATERMARK_SIZE (sizeof(struct tsync_piece) + sizeof(struct tsync_watermark))

/* In a generation, each piece follows the watermark that was the latest when it came. */
struct entry {
	long long since_ns;
	unsigned char piece[];
} __attribute__((packed));

struct tsync_generation {
	struct tsync_generation *newer;
	struct tsync_generation *newest; /* valid in a ring's oldest */
	long long since_ns;
	unsigned long long lost; /* just before it */
	size_t last_block; /* where that starts in @bytes */
	size_t size, room;
	unsigned char *bytes;
};

static struct tsync_piece *piece_of(const struct entry *entry)
{
	return (struct tsync_piece *)entry->piece;
}

static struct entry *entry_at(const struct tsync_generation *generation, size_t offset)
{
	return offset < generation->size ? (struct entry *)(generation->bytes + offset) : NULL;
}

static struct entry *entry_after(const struct tsync_generation *generation,
				 const struct entry *entry)
{
	return entry_at(generation,
			entry->piece + tsync_piece_size(piece_of(entry)) - generation->bytes);
}

#define for_each_entry(entry, generation, offset)                             \
	for (const struct entry *entry = entry_at(generation, offset); entry; \
	     entry = entry_after(generation, entry))

static __u64 records_before(const struct tsync_piece *first_of_block)
{
	struct tsync_block header;

	memcpy(&header, first_of_block->payload, sizeof(header));
	return __le64_to_cpu(header.records);
}

/* A lapped reader resumes at a generation, so only the block before one needs counting. */
static unsigned long long count_lost(const struct tsync_generation *generation,
				     const struct tsync_piece *next)
{
	__u64 seen = records_before(piece_of((void *)(generation->bytes + generation->last_block)));
	struct tsync_records records;

	for_each_entry(entry, generation, generation->last_block) {
		for (tsync_records_start(&records, piece_of(entry)); tsync_records_next(&records);)
			seen++;
	}
	return records_before(next) - MIN(seen, records_before(next));
}

static void drop_oldest(struct tsync_history *history, struct tsync_generation **ring)
{
	struct tsync_generation *oldest = *ring;

	*ring = oldest->newer;
	if (*ring)
		(*ring)->newest = oldest->newest;
	history->size -= sizeof(*oldest) + oldest->room;
	free(oldest->bytes);
	free(oldest);
}

/* The newest generation may have only just begun, with no name or clock sample yet. */
static bool can_spare_one(const struct tsync_generation *oldest)
{
	return oldest && oldest->newer && oldest->newer->newer;
}

/* Drops what ended first, so that all CPUs reach back equally far, however busy each is. */
static void trim(struct tsync_history *history)
{
	while (history->size > history->limit) {
		struct tsync_generation **victim = NULL;

		for (unsigned int id = 0; id < history->nr_cpus * TSYNC_NR_RINGS; id++) {
			struct tsync_generation **ring =
				&history->rings[id / TSYNC_NR_RINGS][id % TSYNC_NR_RINGS];

			if (can_spare_one(*ring) &&
			    (!victim || (*ring)->newer->since_ns < (*victim)->newer->since_ns))
				victim = ring;
		}
		if (!victim)
			return;
		drop_oldest(history, victim);
		history->kept_since_ns = MAX(history->kept_since_ns, (*victim)->since_ns);
	}
}

static int start_generation(struct tsync_history *history, struct tsync_generation **ring,
			    const struct tsync_piece *piece)
{
	struct tsync_generation *generation = calloc(1, sizeof(*generation));

	if (!generation)
		return -1;
	generation->since_ns = history->now_ns;
	if (*ring) {
		generation->lost = count_lost((*ring)->newest, piece);
		(*ring)->newest->newer = generation;
	} else {
		*ring = generation;
	}
	(*ring)->newest = generation;
	history->lost += generation->lost;
	history->size += sizeof(*generation);
	return 0;
}

static const struct tsync_piece *append(struct tsync_history *history,
					struct tsync_generation *generation,
					const struct tsync_piece *piece)
{
	size_t end = generation->size + sizeof(struct entry) + tsync_piece_size(piece);
	struct entry *entry;

	if (end + TSYNC_RECORDS_SLACK > generation->room) {
		size_t room = end + end / 8 + TSYNC_RECORDS_SLACK;
		unsigned char *bytes = realloc(generation->bytes, room);

		if (!bytes)
			return NULL;
		history->size += room - generation->room;
		generation->bytes = bytes;
		generation->room = room;
	}
	if (!piece->offset)
		generation->last_block = generation->size;
	entry = (struct entry *)(generation->bytes + generation->size);
	entry->since_ns = history->now_ns;
	generation->size = end;
	return memcpy(entry->piece, piece, tsync_piece_size(piece));
}

const struct tsync_piece *tsync_history_add(struct tsync_history *history,
					    const struct tsync_piece *piece)
{
	unsigned int blocks = piece->ring == TSYNC_RING_MAIN ? history->generation_blocks : 1;
	unsigned int cpu = __le16_to_cpu(piece->cpu);
	const struct tsync_piece *copy = NULL;
	struct tsync_generation **ring;
	bool starts;

	if (cpu >= TSYNC_MAX_CPUS || piece->ring >= TSYNC_NR_RINGS) {
		tsync_complain("the module has rings that this tsync does not know: upgrade it");
		return NULL;
	}
	history->nr_cpus = MAX(history->nr_cpus, cpu + 1);
	ring = &history->rings[cpu][piece->ring];
	starts = !*ring || (!piece->offset && __le32_to_cpu(piece->seq) % blocks == 0);
	if (!starts || !start_generation(history, ring, piece))
		copy = append(history, (*ring)->newest, piece);
	if (!copy)
		tsync_complain("out of memory for the history: lower --memory");
	else if (starts)
		trim(history);
	return copy;
}

struct walk {
	struct tsync_window window;
	long long from_ns;
	int (*write)(void *to, const struct tsync_piece *piece);
	void *to;
	bool context; /* which pieces to write */
};

/* Visits what a window that starts at @from_ns needs of a ring: two generations before it, too. */
static int walk_ring(struct walk *walk, const struct tsync_generation *generation,
		     int (*visit)(struct walk *walk, const struct entry *entry))
{
	while (can_spare_one(generation) && generation->newer->newer->since_ns < walk->from_ns)
		generation = generation->newer;
	for (; generation; generation = generation->newer) {
		if (generation->since_ns >= walk->from_ns)
			walk->window.lost += generation->lost;
		for_each_entry(entry, generation, 0) {
			if (visit(walk, entry))
				return -1;
		}
	}
	return 0;
}

/* Main rings last, so that a file that a full disk cuts short still opens. */
static int walk_rings(struct walk *walk, const struct tsync_history *history,
		      int (*visit)(struct walk *walk, const struct entry *entry))
{
	for (unsigned int kind = TSYNC_NR_RINGS; kind--;) {
		for (unsigned int cpu = 0; cpu < history->nr_cpus; cpu++) {
			if (walk_ring(walk, history->rings[cpu][kind], visit))
				return -1;
		}
	}
	return 0;
}

static int find_start(struct walk *walk, const struct entry *entry)
{
	if (entry->since_ns <= walk->from_ns)
		walk->window.start_ns = MAX(walk->window.start_ns, entry->since_ns);
	return 0;
}

static int add_size(struct walk *walk, const struct entry *entry)
{
	walk->window.size += tsync_piece_size(piece_of(entry));
	return 0;
}

struct tsync_window tsync_history_window(const struct tsync_history *history, long long from_ns)
{
	struct walk walk = { .from_ns = from_ns };

	walk_rings(&walk, history, find_start);
	walk.from_ns = walk.window.start_ns;
	walk.window = (struct tsync_window){ walk.from_ns,
					     (walk.from_ns ? 2 : 1) * WATERMARK_SIZE };
	walk_rings(&walk, history, add_size);
	return walk.window;
}

static int write_entry(struct walk *walk, const struct entry *entry)
{
	struct tsync_piece *piece = piece_of(entry);

	if ((entry->since_ns < walk->from_ns) != walk->context)
		return 0;
	piece->flags = walk->context ? TSYNC_PIECE_CONTEXT : 0;
	tsync_piece_seal(piece);
	return walk->write(walk->to, piece);
}

/* The pieces on one side of the window's start, and the watermark that ends them. */
static int write_part(struct walk *walk, const struct tsync_history *history, bool context)
{
	unsigned char piece[WATERMARK_SIZE];

	walk->context = context;
	tsync_watermark_make((void *)piece, context ? walk->from_ns : history->now_ns);
	return walk_rings(walk, history, write_entry) ?: walk->write(walk->to, (void *)piece);
}

int tsync_history_write(const struct tsync_history *history, const struct tsync_window *window,
			int (*write)(void *to, const struct tsync_piece *piece), void *to)
{
	struct walk walk = { .from_ns = window->start_ns, .write = write, .to = to };

	if (window->start_ns && write_part(&walk, history, true))
		return -1;
	return write_part(&walk, history, false);
}

void tsync_history_free(struct tsync_history *history)
{
	for (unsigned int cpu = 0; cpu < history->nr_cpus; cpu++) {
		for (unsigned int kind = 0; kind < TSYNC_NR_RINGS; kind++) {
			while (history->rings[cpu][kind])
				drop_oldest(history, &history->rings[cpu][kind]);
		}
	}
}
