// SPDX-License-Identifier: GPL-2.0
/* From a file to machines: finds the sound pieces and files them by CPU and ring. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cursor.h"
#include "load.h"

/* A file with no sound piece in this much is not a damaged recording but something else. */
#define MAX_LEADING_DAMAGE (64 * 1024)
#define ABREAST 4
#define MAX_LIVES 64
#define PROGRESS_BYTES (4 << 20)

struct loader {
	struct tsync_trace *trace;
	struct tsync_file *file;
	struct tsync_machine *machine;
	unsigned int lives;
	bool has_session;
};

static int map_file(struct tsync_file *file)
{
	int fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct stat status;
	void *data;
	int err = 0;

	if (fd < 0)
		return tsync_fail("%s: %m", file->path);
	if (fstat(fd, &status) || !S_ISREG(status.st_mode) || !status.st_size) {
		close(fd);
		return tsync_fail("%s: not a tsync recording: it is empty or not a regular file",
				  file->path);
	}
	file->size = status.st_size;
	file->mapped = file->size + TSYNC_READ_SLACK;
	errno = EFBIG;
	/* Zeros beneath and after the file, so that the decoder may read past its end. */
	data = (u64)status.st_size > SIZE_MAX / 2 ?
		       MAP_FAILED :
		       mmap(NULL, file->mapped, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (data != MAP_FAILED)
		file->data = data;
	if (data == MAP_FAILED ||
	    mmap(data, file->size, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0) == MAP_FAILED)
		err = tsync_fail("%s: cannot map it: %m", file->path);
	close(fd);
	return err;
}

static struct tsync_machine *add_machine(struct loader *loader)
{
	struct tsync_machine *machine;

	if (loader->trace->machines.n == TSYNC_MAX_MACHINES || loader->lives++ == MAX_LIVES) {
		tsync_fail("%s: over the limit of %d machines, or of %d restores of one",
			   loader->file->path, TSYNC_MAX_MACHINES, MAX_LIVES - 1);
		return NULL;
	}
	machine = tsync_alloc(1, sizeof(*machine));
	if (!machine || tsync_push(&loader->trace->machines, machine)) {
		free(machine);
		return NULL;
	}
	machine->trace = loader->trace;
	machine->file = loader->file;
	return machine;
}

static struct tsync_cpu *cpu_get(struct loader *loader, unsigned int id)
{
	struct tsync_machine *machine = loader->machine;
	struct tsync_cpu *cpu = tsync_map_get(&machine->cpu_map, id);

	if (cpu)
		return cpu;
	if (id >= TSYNC_MAX_CPUS || loader->trace->nr_cpus++ == TSYNC_MAX_ALL_CPUS) {
		tsync_fail("%s: over the limit of %d CPUs in a machine, or %d in all",
			   loader->file->path, TSYNC_MAX_CPUS, TSYNC_MAX_ALL_CPUS);
		return NULL;
	}
	cpu = tsync_push_new(&machine->cpus, &loader->trace->pool);
	if (!cpu)
		return NULL;
	cpu->machine = machine;
	cpu->id = id;
	return tsync_map_set(&machine->cpu_map, id, cpu) ? NULL : cpu;
}

/*
 * The stream has gone back: the machine was restored from a snapshot while it was
 * being read from outside. What follows is a new life that shares the past so far.
 */
static int start_life(struct loader *loader)
{
	const struct tsync_machine *past = loader->machine;

	loader->machine = add_machine(loader);
	if (!loader->machine)
		return -1;
	memcpy(loader->machine->session, past->session, sizeof(past->session));
	tsync_for_each_ptr(old, &past->cpus) {
		struct tsync_cpu *cpu = cpu_get(loader, old->id);

		if (!cpu)
			return -1;
		for (unsigned int kind = 0; kind < TSYNC_NR_RINGS; kind++) {
			cpu->rings[kind].inherited = true;
			cpu->rings[kind].context_chunks = old->rings[kind].context_chunks;
			tsync_for_each(chunk, &old->rings[kind].chunks) {
				if (tsync_push(&cpu->rings[kind].chunks, *chunk))
					return -1;
			}
		}
	}
	return 0;
}

static bool overlaps(const struct tsync_chunk *last, const struct tsync_chunk *chunk)
{
	return last && ((s32)(chunk->seq - last->seq) < 0 ||
			(chunk->seq == last->seq && chunk->offset < last->offset + last->length));
}

static int check_session(struct loader *loader, const u8 *header)
{
	const u8 *session = header + offsetof(struct tsync_block, session);

	if (!loader->has_session)
		memcpy(loader->machine->session, session, TSYNC_SESSION_SIZE);
	loader->has_session = true;
	if (memcmp(loader->machine->session, session, TSYNC_SESSION_SIZE) != 0)
		return tsync_fail("%s: holds more than one recording; give each as its own file",
				  loader->file->path);
	return 0;
}

static int add_chunk(struct loader *loader, const struct tsync_piece *piece, u32 length)
{
	struct tsync_chunk chunk = { piece->payload, __le32_to_cpu(piece->seq),
				     __le16_to_cpu(piece->offset), length };
	struct tsync_ring_data *ring;
	struct tsync_chunk *last;
	struct tsync_cpu *cpu;

	if (piece->ring >= TSYNC_NR_RINGS || (!chunk.offset && length < sizeof(struct tsync_block)))
		return 0;
	if (!chunk.offset && check_session(loader, chunk.data))
		return -1;
	cpu = cpu_get(loader, __le16_to_cpu(piece->cpu));
	if (!cpu)
		return -1;

	ring = &cpu->rings[piece->ring];
	if (!ring->inherited && overlaps(tsync_last(&ring->chunks), &chunk)) {
		if (start_life(loader))
			return -1;
		ring = &cpu_get(loader, cpu->id)->rings[piece->ring];
	}
	while (overlaps(tsync_last(&ring->chunks), &chunk))
		ring->chunks.n--;
	ring->context_chunks = MIN(ring->context_chunks, ring->chunks.n);
	ring->inherited = false;

	/* Deltas mean nothing without all that precedes them in their block. */
	last = tsync_last(&ring->chunks);
	if (chunk.offset &&
	    (!last || last->seq != chunk.seq || last->offset + last->length != chunk.offset))
		return 0;
	ring->maybe_cut = false;
	if (piece->flags & TSYNC_PIECE_CONTEXT)
		ring->context_chunks = ring->chunks.n + 1;
	return tsync_push(&ring->chunks, chunk);
}

static int add_piece(struct loader *loader, const struct tsync_piece *piece)
{
	struct tsync_machine *machine = loader->machine;
	u32 length = __le32_to_cpu(piece->length);

	if (piece->version != TSYNC_FORMAT_VERSION)
		return tsync_fail("%s: has format version %u, and this tsync reads %u: upgrade it",
				  loader->file->path, piece->version, TSYNC_FORMAT_VERSION);
	if (piece->kind == TSYNC_PIECE_BLOCK)
		return add_chunk(loader, piece, length);
	if (!tsync_is_watermark(piece))
		return tsync_push(&loader->file->notes, piece);

	machine->last_watermark_ns = tsync_clamp_ns(tsync_watermark_ns(piece));
	if (!machine->has_watermark)
		machine->first_watermark_ns = machine->last_watermark_ns;
	machine->has_watermark = true;
	return 0;
}

static bool has_header(const struct tsync_file *file, size_t at)
{
	const struct tsync_piece *piece = (const void *)(file->data + at);

	return file->size - at >= sizeof(*piece) &&
	       __le32_to_cpu(piece->magic) == TSYNC_PIECE_MAGIC &&
	       __le32_to_cpu(piece->length) <= TSYNC_BLOCK_SIZE;
}

static bool is_whole(const struct tsync_file *file, size_t at)
{
	return has_header(file, at) &&
	       tsync_piece_size((const void *)(file->data + at)) <= file->size - at;
}

static bool is_sound(const struct tsync_file *file, size_t at)
{
	const struct tsync_piece *piece = (const void *)(file->data + at);

	return is_whole(file, at) && __le32_to_cpu(piece->checksum) == tsync_piece_checksum(piece);
}

/*
 * The end of the next few pieces if all are sound, or else @at. Each round of a checksum waits
 * for the last, so several side by side take no longer than one.
 */
static size_t check_abreast(const struct tsync_file *file, size_t at)
{
	const struct tsync_piece *pieces[ABREAST];
	u32 sums[ABREAST], shortest = UINT32_MAX, done;
	size_t end = at;

	for (size_t i = 0; i < ABREAST; end += tsync_piece_size(pieces[i++])) {
		if (!is_whole(file, end))
			return at;
		pieces[i] = (const void *)(file->data + end);
		sums[i] = TSYNC_PIECE_MAGIC;
		shortest = MIN(shortest, tsync_piece_size(pieces[i]));
	}
	for (done = TSYNC_CHECKED_FROM; done + 4 <= shortest; done += 4) {
#pragma GCC unroll 4
		for (size_t i = 0; i < ABREAST; i++)
			sums[i] = tsync_checksum_word(sums[i], (const u8 *)pieces[i] + done);
	}
	for (size_t i = 0; i < ABREAST; i++) {
		if (__le32_to_cpu(pieces[i]->checksum) !=
		    tsync_checksum_rest(pieces[i], done, sums[i]))
			return at;
	}
	return end;
}

/* The first sound piece from @at and before @limit; or else @limit. */
static size_t find_sound(const struct tsync_file *file, size_t at, size_t limit)
{
	while (at < limit && !is_sound(file, at)) {
		const u8 *next = memchr(file->data + at + 1, (u8)TSYNC_PIECE_MAGIC, limit - at - 1);

		at = next ? (size_t)(next - file->data) : limit;
	}
	return at;
}

/* The rest of the file is the start of a piece. It has no checksum to go by. */
static bool is_cut(const struct tsync_file *file, size_t at)
{
	return file->size - at < sizeof(struct tsync_piece) ||
	       (has_header(file, at) &&
		tsync_piece_size((const void *)(file->data + at)) > file->size - at);
}

static int add_cut_piece(struct loader *loader, size_t at)
{
	const struct tsync_piece *piece = (const void *)(loader->file->data + at);

	loader->file->cut = true;
	if (!has_header(loader->file, at) || piece->kind != TSYNC_PIECE_BLOCK ||
	    piece->version != TSYNC_FORMAT_VERSION)
		return 0;
	return add_chunk(loader, piece, loader->file->size - at - sizeof(*piece));
}

static void note_damage(struct loader *loader, size_t size)
{
	loader->file->damaged_bytes += size;
	tsync_for_each_ptr(cpu, &loader->machine->cpus) {
		for (unsigned int kind = 0; kind < TSYNC_NR_RINGS; kind++)
			cpu->rings[kind].maybe_cut = true;
	}
}

static int add_pieces(struct loader *loader)
{
	const struct tsync_file *file = loader->file;
	size_t limit = MIN(file->size, MAX_LEADING_DAMAGE);
	size_t at = 0, reported = 0, checked = 0, sound;

	if (!has_header(file, 0) && find_sound(file, 0, limit) == limit)
		return tsync_fail("%s: not a tsync recording", file->path);
	while (at < file->size) {
		if (at - reported > PROGRESS_BYTES) {
			tsync_progress("checking", at, file->size);
			reported = at;
		}
		if (at >= checked)
			checked = check_abreast(file, at);
		sound = at < checked ? at : find_sound(file, at, file->size);
		if (sound == file->size && is_cut(file, at))
			return add_cut_piece(loader, at);
		if (sound != at)
			note_damage(loader, sound - at);
		if (sound == file->size)
			break;
		if (add_piece(loader, (const void *)(file->data + sound)))
			return -1;
		at = sound + tsync_piece_size((const void *)(file->data + sound));
	}
	return 0;
}

int tsync_load(struct tsync_trace *trace, const char *path)
{
	struct loader loader = { .trace = trace, .file = tsync_alloc(1, sizeof(*loader.file)) };
	int err;

	if (!loader.file || tsync_push(&trace->files, loader.file)) {
		free(loader.file);
		return -1;
	}
	loader.file->path = path;
	if (map_file(loader.file))
		return -1;
	trace->size += loader.file->size;
	loader.machine = add_machine(&loader);
	err = loader.machine ? add_pieces(&loader) : -1;
	tsync_progress_end();
	return err;
}
