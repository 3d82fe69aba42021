/* SPDX-License-Identifier: GPL-2.0 */
/* A memory dump, as the stretches of its file that hold pages. */
#ifndef TSYNC_IMAGE_H
#define TSYNC_IMAGE_H

#include "../base.h"

/* It starts at a 4 KiB boundary of memory, which may be anywhere in the file. */
struct tsync_extent {
	u64 offset, size;
};

struct tsync_image {
	const char *path;
	int fd;
	u64 file_size;
	TSYNC_VEC(struct tsync_extent) extents;
	u64 size; /* of them all */
	bool cut; /* the file ends before its headers say that it does */
};

/* Takes an ELF core, an uncompressed kdump file, or raw memory. Close it even if this fails. */
int tsync_image_open(struct tsync_image *image, const char *path);
void tsync_image_close(struct tsync_image *image);
int tsync_image_read(const struct tsync_image *image, void *to, size_t size, u64 offset);

#endif
