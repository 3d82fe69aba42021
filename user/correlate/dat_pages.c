// SPDX-License-Identifier: GPL-2.0
/*
 * The events of a trace.dat, each written anew with its own time. trace-cmd's option for
 * shifting time would be less work, but cannot follow a clock that goes back.
 */
#include <math.h>
#include <stdlib.h>

#include "dat_read.h"

#define LENGTH_MASK ((1U << 27) - 1)
#define READ_PAGES 32

static const struct {
	const char *name;
	enum tsync_clock clock;
} clocks[] = {
	{ "local", TSYNC_CLK_SCHED },	  { "global", TSYNC_CLK_LOCAL },
	{ "perf", TSYNC_CLK_LOCAL },	  { "mono", TSYNC_CLK_MONO },
	{ "mono_raw", TSYNC_CLK_RAW },	  { "boot", TSYNC_CLK_BOOT },
	{ "x86-tsc", TSYNC_CLK_COUNTER }, { "tsc2nsec", TSYNC_CLK_COUNTER },
};

/* One CPU of one instance. */
struct job {
	struct dat_reader *reader;
	struct tsync_clock_map *map;
	u32 cpu, page_size;
	struct dat_pages pages;

	/* The events of a page. */
	struct tsync_reading *readings;
	struct payload {
		const u8 *data;
		u32 size;
		bool after_setback;
	} * payloads;
	size_t n;
};

static void add_event(struct job *job, u64 time, const u8 *data, size_t size, bool after_setback)
{
	u32 pid = size >= 8 ? get_le(data + 4, 4) : TSYNC_NO_PID;

	job->readings[job->n] = (struct tsync_reading){ time, pid };
	job->payloads[job->n++] = (struct payload){ data, size, after_setback };
}

/* An absolute time lacks the top bits, which it takes from the time before it. */
static u64 absolute_time(u64 before, u64 stamp)
{
	u64 top = before >> DAT_TIME_BITS << DAT_TIME_BITS;

	return (top | stamp) + (top && (top | stamp) < before ? 1ULL << DAT_TIME_BITS : 0);
}

static int decode(struct job *job, u64 time, const u8 *p, const u8 *end)
{
	bool setback = false;

	for (size_t size; end - p >= 4; p += size) {
		u32 type = *p % (1 << DAT_TYPE_BITS);
		u64 first = get_le(p, MIN(end - p, 8)), length = first >> 32;
		u32 delta = (u32)first >> DAT_TYPE_BITS;

		if (type == DAT_TYPE_PADDING && !delta)
			break;
		if (type == DAT_TYPE_SIZED || type == DAT_TYPE_PADDING)
			size = 4 + roundup(MIN(length, LENGTH_MASK), 4);
		else
			size = type > DAT_TYPE_PADDING ? 8 : 4 + 4 * type;
		if (size > (size_t)(end - p) || (type == DAT_TYPE_SIZED && size <= 8))
			return tsync_foreign_damaged("event");
		if (type == DAT_TYPE_STAMP) {
			time = absolute_time(time, first >> DAT_TYPE_BITS);
		} else if (type == DAT_TYPE_EXTEND) {
			time += first >> DAT_TYPE_BITS;
			setback = !(first >> DAT_TYPE_BITS) && job->n;
		} else {
			size_t head = type == DAT_TYPE_SIZED ? 8 : 4;

			time += delta;
			if (type != DAT_TYPE_PADDING)
				add_event(job, time, p + head, size - head, setback);
			setback &= type == DAT_TYPE_PADDING;
		}
	}
	return 0;
}

/*
 * When its clock goes back, ftrace writes a time extension of zero and counts on, so the
 * rest of that page is late by an amount that it does not record.
 */
static void undo_setback(struct job *job, size_t first)
{
	size_t end = first + 1;
	u64 setback;

	while (end < job->n && !job->payloads[end].after_setback)
		end++;
	setback = tsync_find_setback(job->map, job->cpu, job->readings + first, end - first);
	for (size_t i = first; setback && i < job->n; i++)
		job->readings[i].value -= setback;
}

static int copy_page(struct job *job, const u8 *page)
{
	size_t word = job->reader->file.commit_size, room = job->page_size - 8 - word;
	u64 commit = get_le(page + 8, word), length = commit & LENGTH_MASK;
	const u8 *data = page + 8 + word;

	job->n = 0;
	if (length > room)
		return tsync_foreign_damaged("page");
	if (decode(job, get_le(page, 8), data, data + length))
		return -1;
	if (commit & DAT_PAGE_LOST)
		dat_pages_note_loss(&job->pages,
				    commit & DAT_PAGE_LOST_COUNT && length + word <= room ?
					    get_le(data + length, word) :
					    0);
	for (size_t i = 0; i < job->n; i++) {
		const struct payload *payload = &job->payloads[i];
		u64 time;

		if (unlikely(payload->after_setback))
			undo_setback(job, i);
		time = tsync_retime(job->map, job->cpu, job->readings[i].pid,
				    job->readings[i].value);
		memcpy(dat_reserve(&job->pages, time, payload->size), payload->data, payload->size);
	}
	return 0;
}

static int copy_pages(struct job *job, const u8 *data, size_t size)
{
	if (size % job->page_size)
		return tsync_foreign_damaged("size of a CPU's data");
	for (size_t done = 0; done < size; done += job->page_size) {
		if (copy_page(job, data + done))
			return -1;
	}
	return 0;
}

static int copy_plain(struct job *job, struct dat_extent from)
{
	u8 *data = tsync_alloc(READ_PAGES, job->page_size);
	int err = data ? 0 : -1;

	for (u64 done = 0, n; !err && done < from.size; done += n) {
		n = MIN(from.size - done, (u64)READ_PAGES * job->page_size);
		err = tsync_foreign_read(job->reader->foreign, from.offset + done, data, n) ?:
			      copy_pages(job, data, n);
	}
	free(data);
	return err;
}

/* A count of chunks, which the extent's size leaves out, and the chunks. */
static int copy_compressed(struct job *job, struct dat_extent from)
{
	u64 chunks;
	int err;

	job->reader->offset = from.offset;
	for (err = dat_read_number(job->reader, 4, &chunks); !err && chunks; chunks--) {
		size_t size;
		u8 *data = dat_read_compressed(job->reader, &size);

		err = data ? copy_pages(job, data, size) : -1;
		free(data);
		if (!err && job->reader->offset - from.offset - 4 > from.size)
			err = tsync_foreign_damaged("size of a CPU's data");
	}
	return err;
}

static struct tsync_clock_map *find_map(struct dat_reader *reader, const char *name)
{
	struct tsync_retimer *retimer = reader->foreign->retimer;

	for (size_t i = 0; i < ARRAY_SIZE(clocks); i++) {
		struct tsync_clock_map *map;

		if (strcmp(name, clocks[i].name) != 0)
			continue;
		map = tsync_clock_map(retimer, clocks[i].clock);
		if (!map || !reader->has_tsc2nsec ||
		    fabs((double)retimer->guest->counter_hz / (double)retimer->host->counter_hz -
			 1) < 1e-3)
			return map;
		tsync_fail("converts cycles at the guest's rate, which is not the host's");
		return NULL;
	}
	tsync_fail("is timed by the clock \"%s\", which tsync does not sample", name);
	return NULL;
}

/* Turns the instance's extents into those of the output, from @offset on. */
static int copy_instance(struct job *job, struct dat_instance *instance, bool compressed,
			 u64 *offset)
{
	struct dat_reader *reader = job->reader;
	int err = 0;

	job->page_size = instance->page_size;
	for (job->cpu = 0; !err && job->cpu < reader->file.cpus; job->cpu++) {
		struct dat_extent *extent = &instance->extents[job->cpu], from = *extent;

		extent->offset = *offset;
		if (!from.size)
			continue;
		job->map = find_map(reader, instance->clock);
		if (!job->map ||
		    dat_pages_open(&job->pages, &reader->file, reader->foreign->sink, extent))
			return -1;
		tsync_retime_rewind(job->map, job->cpu);
		err = (compressed ? copy_compressed : copy_plain)(job, from);
		dat_pages_close(&job->pages);
		*offset += extent->size;
	}
	return err;
}

/* Extents that overlap could make a small file endless. */
static int check_extents(const struct dat_reader *reader)
{
	u64 left = reader->foreign->size;

	tsync_for_each(instance, &reader->file.instances) {
		for (u32 cpu = 0; cpu < reader->file.cpus; cpu++) {
			if (instance->extents[cpu].size > left)
				return tsync_fail("is cut short");
			left -= instance->extents[cpu].size;
		}
	}
	return 0;
}

static int copy(struct job *job)
{
	struct dat_reader *reader = job->reader;
	struct dat_file *file = &reader->file;
	s64 start = dat_write_header(file, reader->foreign->sink);
	u64 offset = start;

	/* The smallest event is two words. */
	job->readings = tsync_alloc(file->page_size / 8, sizeof(*job->readings));
	job->payloads = tsync_alloc(file->page_size / 8, sizeof(*job->payloads));
	if (start < 0 || !job->readings || !job->payloads)
		return -1;
	for (size_t i = 0; i < file->instances.n; i++) {
		if (copy_instance(job, &file->instances.at[i], reader->compressed[i], &offset))
			return -1;
	}
	return dat_write_header(file, reader->foreign->sink) < 0 ? -1 : 0;
}

int tsync_correlate_dat(struct tsync_foreign *foreign)
{
	struct dat_reader reader = { foreign };
	struct job job = { &reader };
	int err = dat_read_header(&reader) ?: check_extents(&reader) ?: copy(&job);

	free(job.readings);
	free(job.payloads);
	dat_file_free(&reader.file);
	return err;
}
