// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../../../uapi/format.h"
#include "image.h"

/* Where the fields after makedumpfile's struct timeval start, by the dumping machine's word size. */
#define KDUMP_FIELDS_64 424
#define KDUMP_FIELDS_32 412
#define KDUMP_COMPRESSED 0x27 /* zlib, LZO, snappy or zstd */
#define KDUMP_INCOMPLETE 0x08

struct kdump_fields {
	__le32 status, page_size, sub_header_pages, bitmap_pages;
};

int tsync_image_read(const struct tsync_image *image, void *to, size_t size, u64 offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = pread(image->fd, (u8 *)to + done, size - done,
				    (off_t)(offset + done));

		if (got <= 0)
			return tsync_fail("%s: at byte %llu: %s", image->path, offset + done,
					  got ? strerror(errno) : "the file ends too soon");
		done += got;
	}
	return 0;
}

/* @size bytes at @offset hold the memory from @address on. */
static int add_extent(struct tsync_image *image, u64 offset, u64 size, u64 address)
{
	u64 held = MIN(size, image->file_size - MIN(offset, image->file_size));
	u64 skip = -address % TSYNC_BLOCK_SIZE;
	struct tsync_extent extent = { offset + skip };

	image->cut |= held < size;
	if (held < skip + TSYNC_BLOCK_SIZE)
		return 0;
	extent.size = (held - skip) / TSYNC_BLOCK_SIZE * TSYNC_BLOCK_SIZE;
	image->size += extent.size;
	/* A dump made with paging names some memory several times, but not without end. */
	if (image->size / 8 > image->file_size)
		return tsync_fail("%s: is damaged: its segments overlap many times", image->path);
	return tsync_push(&image->extents, extent);
}

static int add_segments(struct tsync_image *image, Elf *elf)
{
	GElf_Ehdr header;
	GElf_Phdr segment;
	size_t count;

	if (!gelf_getehdr(elf, &header) || elf_getphdrnum(elf, &count))
		return tsync_fail("%s: its ELF header is damaged: %s", image->path, elf_errmsg(-1));
	if (header.e_type != ET_CORE)
		return tsync_fail("%s: is an ELF file, but not a memory dump", image->path);
	for (size_t i = 0; i < count; i++) {
		if (!gelf_getphdr(elf, (int)i, &segment))
			return tsync_fail("%s: segment %zu is damaged: %s", image->path, i,
					  elf_errmsg(-1));
		if (segment.p_type == PT_LOAD &&
		    add_extent(image, segment.p_offset, segment.p_filesz, segment.p_paddr))
			return -1;
	}
	return 0;
}

static int open_elf(struct tsync_image *image)
{
	Elf *elf;
	int err;

	elf_version(EV_CURRENT);
	elf = elf_begin(image->fd, ELF_C_READ, NULL);
	err = add_segments(image, elf);
	elf_end(elf);
	return err;
}

static int refuse(const struct tsync_image *image, const char *what, const char *command)
{
	return tsync_fail("%s: is %s. Convert it with: %s", image->path, what, command);
}

static bool is_page_size(u32 size)
{
	return size >= TSYNC_BLOCK_SIZE && size <= 64 * TSYNC_BLOCK_SIZE && powerof2(size);
}

/* After the bitmaps comes a table with each page's offset, and then the pages, back to back. */
static int open_kdump(struct tsync_image *image)
{
	struct kdump_fields fields;
	u64 table, pages;
	__le64 first_page;

	if (tsync_image_read(image, &fields, sizeof(fields), KDUMP_FIELDS_32) ||
	    (!is_page_size(__le32_to_cpu(fields.page_size)) &&
	     tsync_image_read(image, &fields, sizeof(fields), KDUMP_FIELDS_64)))
		return -1;
	if (!is_page_size(__le32_to_cpu(fields.page_size)))
		return tsync_fail("%s: its kdump header is damaged", image->path);
	if (__le32_to_cpu(fields.status) & KDUMP_COMPRESSED)
		return refuse(image, "a compressed kdump file", "makedumpfile -d 0 DUMP NEW");

	image->cut = __le32_to_cpu(fields.status) & KDUMP_INCOMPLETE;
	pages = 1ULL + __le32_to_cpu(fields.sub_header_pages) + __le32_to_cpu(fields.bitmap_pages);
	table = pages * __le32_to_cpu(fields.page_size);
	if (tsync_image_read(image, &first_page, sizeof(first_page), table))
		return -1;
	return add_extent(image, table, image->file_size - table,
			  table - __le64_to_cpu(first_page));
}

static const struct format {
	const char *magic;
	int (*open)(struct tsync_image *image);
	const char *what, *command; /* for one that has to be converted */
} formats[] = {
	{ ELFMAG, open_elf },
	{ "KDUMP   ", open_kdump },
	{ "makedumpfile", NULL, "a flattened kdump file", "makedumpfile -R NEW <DUMP" },
	{ "\x1f\x8b\x08", NULL, "compressed with gzip", "gzip -dc DUMP >NEW" },
	{ "\3757zXZ", NULL, "compressed with xz", "xz -dc DUMP >NEW" },
	{ "\x28\xb5\x2f\xfd", NULL, "compressed with zstd", "zstd -dc DUMP >NEW" },
	{ "BZh", NULL, "compressed with bzip2", "bzip2 -dc DUMP >NEW" },
	{ "\x04\x22\x4d\x18", NULL, "compressed with LZ4", "lz4 -dc DUMP >NEW" },
	{ "\x89LZO", NULL, "compressed with lzop", "lzop -dc DUMP >NEW" },
	{ "LibvirtQemud", NULL, "a VM's saved state",
	  "virsh restore --paused DUMP; virsh dump --memory-only DOMAIN NEW" },
	{ "QEVM", NULL, "a VM's saved state",
	  "qemu -S -incoming 'exec:cat DUMP' ..., and in its monitor dump-guest-memory NEW" },
};

static int open_by_magic(struct tsync_image *image)
{
	char start[16];
	__le32 word;

	if (tsync_image_read(image, start, sizeof(start), 0))
		return -1;
	memcpy(&word, start, sizeof(word));
	if (__le32_to_cpu(word) == TSYNC_PIECE_MAGIC)
		return tsync_fail("%s: is a recording already: try 'tsync check'", image->path);
	for (const struct format *format = formats; format < formats + ARRAY_SIZE(formats);
	     format++) {
		if (memcmp(start, format->magic, strlen(format->magic)) != 0)
			continue;
		return format->open ? format->open(image) :
				      refuse(image, format->what, format->command);
	}
	return add_extent(image, 0, image->file_size, 0);
}

int tsync_image_open(struct tsync_image *image, const char *path)
{
	struct stat status;

	*image = (struct tsync_image){ path, open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) };
	if (image->fd < 0 || fstat(image->fd, &status))
		return tsync_fail("%s: %m", path);
	if (!S_ISREG(status.st_mode) && !S_ISBLK(status.st_mode))
		return tsync_fail("%s: a dump must be a file or a disk, not a pipe or a directory",
				  path);
	image->file_size = S_ISREG(status.st_mode) ? status.st_size :
						     MAX(lseek(image->fd, 0, SEEK_END), 0);
	posix_fadvise(image->fd, 0, 0, POSIX_FADV_SEQUENTIAL);
	return open_by_magic(image);
}

void tsync_image_close(struct tsync_image *image)
{
	if (image->fd >= 0)
		close(image->fd);
	free(image->extents.at);
}
