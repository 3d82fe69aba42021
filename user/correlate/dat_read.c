// SPDX-License-Identifier: GPL-2.0
/* Version 6 has its metadata in a row. Version 7 has the same bytes, in sections. */
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>

#include "dat_read.h"

#define MAX_PART (256 << 20)
#define MIN_PAGE_SIZE 4096
#define MAX_PAGE_SIZE (1 << 20)
#define SECTION_COMPRESSED 1
#define OPTION_HEAD 6

static int inflate_zstd(void *to, size_t size, const void *from, size_t from_size)
{
	return ZSTD_decompress(to, size, from, from_size) == size ? 0 : -1;
}

static int inflate_zlib(void *to, size_t size, const void *from, size_t from_size)
{
	uLongf got = size;

	return uncompress(to, &got, from, from_size) == Z_OK && got == size ? 0 : -1;
}

static int read_bytes(struct dat_reader *reader, void *to, size_t size)
{
	reader->offset += size;
	return tsync_foreign_read(reader->foreign, reader->offset - size, to, size);
}

int dat_read_number(struct dat_reader *reader, size_t size, u64 *value)
{
	u8 bytes[8] = { 0 };
	int err = read_bytes(reader, bytes, size);

	*value = get_le(bytes, size);
	return err;
}

static int read_name(struct dat_reader *reader, char *name)
{
	for (size_t i = 0; i < DAT_NAME_SIZE; i++) {
		if (read_bytes(reader, name + i, 1))
			return -1;
		if (!name[i])
			return 0;
	}
	return tsync_foreign_damaged("name");
}

static u8 *allocate_part(u64 size)
{
	if (size <= MAX_PART)
		return tsync_alloc(1, size);
	tsync_fail("is damaged, or has a part of more than %d MiB", MAX_PART >> 20);
	return NULL;
}

static u8 *read_part(struct dat_reader *reader, u64 size)
{
	u8 *data = allocate_part(size);

	if (data && !read_bytes(reader, data, size))
		return data;
	free(data);
	return NULL;
}

u8 *dat_read_compressed(struct dat_reader *reader, size_t *size)
{
	u64 packed_size, plain_size;
	u8 *packed, *plain;

	if (dat_read_number(reader, 4, &packed_size) || dat_read_number(reader, 4, &plain_size))
		return NULL;
	packed = read_part(reader, packed_size);
	plain = packed ? allocate_part(plain_size) : NULL;
	if (plain &&
	    (!reader->inflate || reader->inflate(plain, plain_size, packed, packed_size))) {
		tsync_foreign_damaged("compressed data");
		free(plain);
		plain = NULL;
	}
	free(packed);
	*size = plain_size;
	return plain;
}

/* Moves to the body of the section at @offset. */
static int enter_section(struct dat_reader *reader, u64 offset, u64 id, bool *compressed, u64 *size)
{
	u8 head[16];

	reader->offset = offset;
	if (read_bytes(reader, head, sizeof(head)))
		return -1;
	*compressed = get_le(head + 2, 2) & SECTION_COMPRESSED;
	*size = get_le(head + 8, 8);
	return get_le(head, 2) == id ? 0 : tsync_foreign_damaged("section");
}

static u8 *read_section(struct dat_reader *reader, u64 offset, u64 id, size_t *size)
{
	bool compressed;
	u64 stored;

	if (enter_section(reader, offset, id, &compressed, &stored))
		return NULL;
	*size = stored;
	return compressed ? dat_read_compressed(reader, size) : read_part(reader, stored);
}

/* Gives the offset of the next section of options in @offset. */
static int read_options_7(struct dat_reader *reader, u64 *offset)
{
	size_t size, at = 0;
	u8 *data = read_section(reader, *offset, DAT_OPTION_DONE, &size);
	int err = data ? 0 : -1;

	for (u64 id = UINT64_MAX, length; !err && id != DAT_OPTION_DONE;
	     at += OPTION_HEAD + length) {
		const u8 *head = data + at;

		length = size - at >= OPTION_HEAD ? get_le(head + 2, 4) : size;
		if (OPTION_HEAD + length > size - at ||
		    ftello(reader->file.options.file) > MAX_PART) {
			err = tsync_foreign_damaged("option");
			break;
		}
		id = get_le(head, 2);
		if (id == DAT_OPTION_DONE)
			*offset = get_le(head + OPTION_HEAD, MIN(length, 8));
		else
			err = dat_take_option(reader, id, head + OPTION_HEAD, length);
	}
	free(data);
	return err;
}

static int read_metadata_7(struct dat_reader *reader)
{
	FILE *to = reader->file.metadata.file;

	for (size_t i = 0; i < ARRAY_SIZE(reader->sections); i++) {
		u64 id = DAT_OPTION_HEADER_INFO + i;
		size_t size;
		u8 *data;

		/* All but the first may be left out, and an empty one is just a zero count. */
		if (i && !reader->sections[i]) {
			dat_put_number(to, 0, id == DAT_OPTION_CMDLINES ? 8 : 4);
			continue;
		}
		data = read_section(reader, reader->sections[i], id, &size);
		if (!data)
			return -1;
		fwrite(data, 1, size, to);
		free(data);
	}
	return 0;
}

static int read_version_7(struct dat_reader *reader)
{
	char method[DAT_NAME_SIZE], release[DAT_NAME_SIZE];
	u64 offset, size;

	if (read_name(reader, method) || read_name(reader, release) ||
	    dat_read_number(reader, 8, &offset))
		return -1;
	if (!strcmp(method, "zstd") || !strcmp(method, "zlib"))
		reader->inflate = strcmp(method, "zstd") ? inflate_zlib : inflate_zstd;
	else if (strcmp(method, "none") != 0)
		return tsync_fail("is compressed with %s, which tsync cannot read", method);
	while (offset) {
		/* They are only ever appended, so they cannot loop. */
		if (offset < reader->offset)
			return tsync_foreign_damaged("chain of options");
		if (read_options_7(reader, &offset))
			return -1;
	}
	for (size_t i = 0; i < reader->file.instances.n; i++) {
		if (reader->tables[i] && enter_section(reader, reader->tables[i], DAT_OPTION_BUFFER,
						       &reader->compressed[i], &size))
			return -1;
	}
	return read_metadata_7(reader);
}

/* Skips @count parts that each start with their size, of @width bytes. */
static int skip_parts(struct dat_reader *reader, u64 count, size_t width)
{
	for (u64 size; count; count--) {
		if (dat_read_number(reader, width, &size))
			return -1;
		if (size > reader->foreign->size)
			return tsync_fail("is cut short");
		reader->offset += size;
	}
	return 0;
}

static int skip_formats(struct dat_reader *reader)
{
	u64 count;

	return dat_read_number(reader, 4, &count) ?: skip_parts(reader, count, 8);
}

static int read_metadata_6(struct dat_reader *reader)
{
	u64 start = reader->offset, systems, size;
	char name[DAT_NAME_SIZE];
	u8 *data;

	if (read_name(reader, name) || skip_parts(reader, 1, 8) || read_name(reader, name) ||
	    skip_parts(reader, 1, 8) || skip_formats(reader) ||
	    dat_read_number(reader, 4, &systems))
		return -1;
	for (; systems; systems--) {
		if (read_name(reader, name) || skip_formats(reader))
			return -1;
	}
	if (skip_parts(reader, 2, 4) || skip_parts(reader, 1, 8))
		return -1;
	size = reader->offset - start;
	reader->offset = start;
	data = read_part(reader, size);
	if (!data)
		return -1;
	fwrite(data, 1, size, reader->file.metadata.file);
	free(data);
	return 0;
}

static int read_options_6(struct dat_reader *reader)
{
	u64 id, size;
	int err;

	while (!(err = dat_read_number(reader, 2, &id)) && id != DAT_OPTION_DONE) {
		u8 *data = dat_read_number(reader, 4, &size) ? NULL : read_part(reader, size);

		err = data ? dat_take_option(reader, id, data, size) : -1;
		free(data);
		if (err)
			break;
	}
	return err;
}

/* The clock is the one in brackets. Old files name none for an instance, or none at all. */
static int read_table_6(struct dat_reader *reader, struct dat_instance *instance, u64 cpus)
{
	char text[DAT_NAME_SIZE] = "";
	u64 size = 0;

	if (read_name(reader, text))
		return -1;
	if (!strcmp(text, "latency  "))
		return dat_take_option(reader, DAT_OPTION_BUFFER_TEXT, (u8 *)text, 0);
	if (strcmp(text, "flyrecord") != 0)
		return tsync_foreign_damaged("table of CPUs");
	for (struct dat_extent *extent = instance->extents; cpus; cpus--, extent++) {
		if (dat_read_number(reader, 8, &extent->offset) ||
		    dat_read_number(reader, 8, &extent->size))
			return -1;
	}
	if (reader->has_clocks && dat_read_number(reader, 8, &size))
		return -1;
	memset(text, 0, sizeof(text));
	if (size < sizeof(text) && read_bytes(reader, text, size))
		return -1;
	if (sscanf(strchrnul(text, '['), "[%255[^]]", instance->clock) != 1)
		strcpy(instance->clock, instance == reader->file.instances.at ?
						"local" :
						reader->file.instances.at->clock);
	return 0;
}

static int read_version_6(struct dat_reader *reader)
{
	struct dat_file *file = &reader->file;
	char label[DAT_NAME_SIZE];
	u64 cpus, start;

	if (read_metadata_6(reader) || dat_read_number(reader, 4, &cpus))
		return -1;
	if (cpus > TSYNC_MAX_CPUS)
		return tsync_foreign_damaged("count of CPUs");
	file->cpus = cpus;
	start = reader->offset;
	if (read_name(reader, label))
		return -1;
	if (strcmp(label, "options  ") != 0)
		reader->offset = start;
	else if (read_options_6(reader))
		return -1;
	reader->tables[0] = reader->offset;
	for (size_t i = 0; i < file->instances.n; i++) {
		reader->offset = reader->tables[i];
		if (read_table_6(reader, &file->instances.at[i], cpus))
			return -1;
	}
	return 0;
}

/* The kernel's word may not be that of user space; header_page, at the start, gives it. */
static int find_commit_size(struct dat_file *file)
{
	char text[512] = "";
	size_t skip = sizeof("header_page") + 8;
	const char *field;

	if (fflush(file->metadata.file))
		return tsync_fail("out of memory");
	if (file->metadata.size > skip)
		memcpy(text, file->metadata.data + skip,
		       MIN(file->metadata.size - skip, sizeof(text) - 1));
	field = strstr(strstr(text, " commit;") ?: "", "size:");
	if (!field || (field[5] != '4' && field[5] != '8'))
		return tsync_foreign_damaged("description of pages");
	file->commit_size = field[5] - '0';
	return 0;
}

/* The output has one size of page: the largest. */
static int find_page_size(struct dat_file *file, u32 common_size)
{
	tsync_for_each(instance, &file->instances) {
		instance->page_size = instance->page_size ?: common_size;
		if (instance->page_size < MIN_PAGE_SIZE || instance->page_size > MAX_PAGE_SIZE ||
		    !powerof2(instance->page_size))
			return tsync_foreign_damaged("page size");
		file->page_size = MAX(file->page_size, instance->page_size);
	}
	return 0;
}

int dat_read_header(struct dat_reader *reader)
{
	char version[DAT_NAME_SIZE];
	u8 layout[6];

	reader->offset = strlen(DAT_MAGIC);
	if (dat_file_init(&reader->file) || read_name(reader, version) ||
	    read_bytes(reader, layout, sizeof(layout)))
		return -1;
	if (strcmp(version, "6") != 0 && strcmp(version, "7") != 0)
		return tsync_fail("is a trace.dat of version %s; tsync knows 6 and 7", version);
	if (layout[0])
		return tsync_fail("is big-endian, which cannot be rewritten");
	reader->version = *version - '0';
	reader->file.long_size = layout[1];
	return (reader->version == 6 ? read_version_6 : read_version_7)(reader) ?:
		       find_commit_size(&reader->file)				?:
		       find_page_size(&reader->file, get_le(layout + 2, 4));
}
