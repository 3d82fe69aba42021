// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "../../uapi/format.h"
#include "dat.h"

#define BATCH_PAGES 8

/* Pages that are only measured all share this one, which stays in the cache. */
static u8 scratch_page[DAT_PAGE_SIZE];

static int open_blob(struct dat_blob *blob)
{
	blob->file = open_memstream(&blob->data, &blob->size);
	return blob->file ? 0 : tsync_fail("out of memory");
}

static int flush_blob(struct dat_blob *blob)
{
	return fflush(blob->file) || ferror(blob->file) ? tsync_fail("out of memory") : 0;
}

static void free_blob(struct dat_blob *blob)
{
	if (blob->file)
		fclose(blob->file);
	free(blob->data);
}

int dat_file_init(struct dat_file *file)
{
	*file = (struct dat_file){ 0 };
	if (open_blob(&file->metadata) || open_blob(&file->options) || !dat_add_instance(file))
		return -1;
	dat_add_option(file, DAT_OPTION_CPUSTAT, DAT_HOST_TIME_NOTE, sizeof(DAT_HOST_TIME_NOTE));
	return 0;
}

void dat_file_free(struct dat_file *file)
{
	free_blob(&file->metadata);
	free_blob(&file->options);
	tsync_for_each(instance, &file->instances)
		free(instance->extents);
	free(file->instances.at);
}

struct dat_instance *dat_add_instance(struct dat_file *file)
{
	struct dat_extent *extents = tsync_alloc(TSYNC_MAX_CPUS, sizeof(*extents));
	struct dat_instance instance = { .extents = extents };

	if (extents && !tsync_push(&file->instances, instance))
		return tsync_last(&file->instances);
	free(extents);
	return NULL;
}

void dat_put_number(FILE *to, u64 value, size_t size)
{
	u8 bytes[8];

	fwrite(bytes, put_le(bytes, value, size) - bytes, 1, to);
}

static void put_string(FILE *to, const char *text)
{
	fwrite(text, strlen(text) + 1, 1, to);
}

static void put_option_head(FILE *to, enum dat_option id, size_t size)
{
	dat_put_number(to, id, 2);
	dat_put_number(to, size, 4);
}

void dat_add_option(struct dat_file *file, enum dat_option id, const void *data, size_t size)
{
	put_option_head(file->options.file, id, size);
	fwrite(data, 1, size, file->options.file);
}

static size_t table_size(const struct dat_file *file, const struct dat_instance *instance)
{
	return sizeof("flyrecord") + file->cpus * sizeof(struct dat_extent) + 8 + strlen("[]") +
	       strlen(instance->clock);
}

static void put_table(FILE *to, const struct dat_file *file, const struct dat_instance *instance)
{
	put_string(to, "flyrecord");
	for (u32 cpu = 0; cpu < file->cpus; cpu++) {
		dat_put_number(to, instance->extents[cpu].offset, 8);
		dat_put_number(to, instance->extents[cpu].size, 8);
	}
	dat_put_number(to, strlen(instance->clock) + strlen("[]"), 8);
	fprintf(to, "[%s]", instance->clock);
}

/* The tables follow the options, and an option points to each but the first. */
static void put_instances(FILE *to, const struct dat_file *file)
{
	const struct dat_instance *instances = file->instances.at;
	u64 table = ftello(to) + 2;

	for (size_t i = 1; i < file->instances.n; i++)
		table += 6 + 8 + strlen(instances[i].name) + 1;
	for (size_t i = 1; i < file->instances.n; i++) {
		table += table_size(file, &instances[i - 1]);
		put_option_head(to, DAT_OPTION_BUFFER, 8 + strlen(instances[i].name) + 1);
		dat_put_number(to, table, 8);
		put_string(to, instances[i].name);
	}
	dat_put_number(to, DAT_OPTION_DONE, 2);
	tsync_for_each(instance, &file->instances)
		put_table(to, file, instance);
}

s64 dat_write_header(struct dat_file *file, struct tsync_sink *sink)
{
	struct dat_blob header = { 0 };
	s64 size = -1;
	FILE *to;

	if (flush_blob(&file->metadata) || flush_blob(&file->options) || open_blob(&header))
		return -1;
	to = header.file;
	put_string(to, DAT_MAGIC "6");
	dat_put_number(to, 0, 1); /* little-endian */
	dat_put_number(to, file->long_size, 1);
	dat_put_number(to, file->page_size, 4);
	fwrite(file->metadata.data, 1, file->metadata.size, to);
	dat_put_number(to, file->cpus, 4);
	put_string(to, "options  ");
	fwrite(file->options.data, 1, file->options.size, to);
	put_option_head(to, DAT_OPTION_TRACECLOCK, 0);
	put_instances(to, file);
	if (!flush_blob(&header)) {
		tsync_sink_write_at(sink, 0, header.data, header.size);
		size = (s64)roundup(header.size, file->page_size);
	}
	free_blob(&header);
	return size;
}

int dat_pages_open(struct dat_pages *pages, const struct dat_file *file, struct tsync_sink *sink,
		   struct dat_extent *extent)
{
	u8 *batch = sink ? tsync_alloc(BATCH_PAGES, file->page_size) : scratch_page;

	*pages = (struct dat_pages){ .p = batch,
				     .limit = batch,
				     .page = batch,
				     .batch = batch,
				     .file = file,
				     .sink = sink,
				     .extent = extent };
	extent->size = 0;
	return batch ? 0 : -1;
}

static void write_batch(struct dat_pages *pages)
{
	struct dat_extent *extent = pages->extent;
	size_t size = pages->page - pages->batch;

	if (pages->sink)
		tsync_sink_write_at(pages->sink, extent->offset + extent->size, pages->batch, size);
	extent->size += size;
	pages->page = pages->batch;
}

static void seal_page(struct dat_pages *pages)
{
	size_t word = pages->file->commit_size;
	u8 *end = pages->page + pages->file->page_size;
	u64 commit;

	if (pages->p == pages->page)
		return;
	commit = pages->p - (pages->page + 8 + word);
	memset(pages->p, 0, end - pages->p);
	if (pages->lost && pages->p + word <= end) {
		put_le(pages->p, pages->lost, word);
		commit |= DAT_PAGE_LOST_COUNT;
	}
	put_le(pages->page + 8, commit | (pages->has_lost ? DAT_PAGE_LOST : 0), word);
	pages->has_lost = false;
	pages->lost = 0;
	pages->page = end;
	if (!pages->sink || end == pages->batch + (size_t)BATCH_PAGES * pages->file->page_size)
		write_batch(pages);
	pages->p = pages->page;
	pages->limit = pages->page;
}

void dat_pages_note_loss(struct dat_pages *pages, u64 events)
{
	seal_page(pages);
	pages->has_lost = true;
	pages->lost += events;
}

u8 *dat_reserve_slow(struct dat_pages *pages, u64 time, size_t size)
{
	bool sized = size / 4 > DAT_TYPE_MAX_WORDS;
	size_t word = pages->file->commit_size;
	u64 delta = time - pages->time;
	u8 *p = pages->p;

	if (delta >> DAT_TIME_BITS || p + 16 + size > pages->limit) {
		seal_page(pages);
		pages->limit = pages->page + pages->file->page_size - (pages->lost ? word : 0);
		p = put_le(pages->page, time, 8) + word;
		delta = 0;
	} else if (delta >> DAT_DELTA_BITS) {
		p = put_le(p, delta << DAT_TYPE_BITS | DAT_TYPE_EXTEND, 8);
		delta = 0;
	}
	p = put_le(p, delta << DAT_TYPE_BITS | (sized ? DAT_TYPE_SIZED : size / 4), 4);
	if (sized)
		p = put_le(p, size + 4, 4);
	pages->time = time;
	pages->p = p + size;
	return p;
}

void dat_pages_close(struct dat_pages *pages)
{
	if (!pages->batch)
		return;
	seal_page(pages);
	write_batch(pages);
	if (pages->sink)
		free(pages->batch);
	pages->batch = NULL;
}
