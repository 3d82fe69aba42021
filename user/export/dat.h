/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Writing trace-cmd's trace.dat, in version 6, which every trace-cmd and KernelShark
 * reads. trace-cmd.dat.v6(5) describes the file, and the kernel's ring_buffer.h its pages.
 */
#ifndef TSYNC_DAT_H
#define TSYNC_DAT_H

#include <stdio.h>

#include "bytes.h"
#include "sink.h"

#define DAT_MAGIC "\x17\x08\x44tracing"
#define DAT_NAME_SIZE 256
#define DAT_PAGE_SIZE 4096 /* of an export */
/* In the CPU statistics of each file that tsync writes. */
#define DAT_HOST_TIME_NOTE "tsync: timestamps are host time\n"

enum dat_option {
	DAT_OPTION_DONE,
	DAT_OPTION_DATE,
	DAT_OPTION_CPUSTAT,
	DAT_OPTION_BUFFER,
	DAT_OPTION_TRACECLOCK,
	DAT_OPTION_UNAME,
	DAT_OPTION_OFFSET = 7,
	DAT_OPTION_CPUCOUNT,
	DAT_OPTION_TRACEID = 11,
	DAT_OPTION_TIME_SHIFT,
	DAT_OPTION_GUEST,
	DAT_OPTION_TSC2NSEC,
	DAT_OPTION_HEADER_INFO = 16, /* up to CMDLINES: the parts of the metadata, in order */
	DAT_OPTION_CMDLINES = 21,
	DAT_OPTION_BUFFER_TEXT,
};

/* An event's first word is a time delta above a type, which for most is a length in words. */
#define DAT_TYPE_BITS 5
#define DAT_DELTA_BITS 27
#define DAT_TIME_BITS 59

enum {
	DAT_TYPE_SIZED,
	DAT_TYPE_MAX_WORDS = 28,
	DAT_TYPE_PADDING,
	DAT_TYPE_EXTEND,
	DAT_TYPE_STAMP,
};

/* Flags in a page's length. */
#define DAT_PAGE_LOST (1U << 31)
#define DAT_PAGE_LOST_COUNT (1U << 30)

struct dat_extent {
	u64 offset, size;
};

struct dat_instance {
	char name[DAT_NAME_SIZE], clock[DAT_NAME_SIZE];
	struct dat_extent *extents; /* by CPU */
	u32 page_size; /* in a file being read, if it has one of its own */
};

/* Bytes that grow through stdio. */
struct dat_blob {
	FILE *file;
	char *data;
	size_t size;
};

struct dat_file {
	u8 long_size, commit_size; /* in user space; in a page's header */
	u32 page_size, cpus;
	struct dat_blob metadata; /* from header_page to the task names */
	struct dat_blob options; /* but for those about instances and clocks */
	TSYNC_VEC(struct dat_instance) instances; /* the first is the top one */
};

int dat_file_init(struct dat_file *file);
void dat_file_free(struct dat_file *file);
struct dat_instance *dat_add_instance(struct dat_file *file);
void dat_put_number(FILE *to, u64 value, size_t size);
void dat_add_option(struct dat_file *file, enum dat_option id, const void *data, size_t size);
/* Gives the offset at which pages may start, which the extents do not affect; or -1. */
s64 dat_write_header(struct dat_file *file, struct tsync_sink *sink);

/* The pages of one CPU. */
struct dat_pages {
	u8 *p, *limit; /* the room in the open page */
	u64 time; /* of its last event */
	u8 *page, *batch;
	u64 lost; /* before the open page, if @has_lost; 0 if not counted */
	bool has_lost;
	const struct dat_file *file;
	struct tsync_sink *sink; /* NULL only to measure them, if they are of DAT_PAGE_SIZE */
	struct dat_extent *extent; /* grows as they are written */
};

int dat_pages_open(struct dat_pages *pages, const struct dat_file *file, struct tsync_sink *sink,
		   struct dat_extent *extent);
void dat_pages_close(struct dat_pages *pages);
void dat_pages_note_loss(struct dat_pages *pages, u64 events);
u8 *dat_reserve_slow(struct dat_pages *pages, u64 time, size_t size);

/* Room for an event. @size is a multiple of 4, not 0, and fits an empty page. */
static inline u8 *dat_reserve(struct dat_pages *pages, u64 time, size_t size)
{
	u64 delta = time - pages->time;
	u8 *p = pages->p;

	if (unlikely(delta >> DAT_DELTA_BITS || size / 4 > DAT_TYPE_MAX_WORDS ||
		     p + 4 + size > pages->limit))
		return dat_reserve_slow(pages, time, size);
	/* With many CPUs, the next line is not in the cache by the time that it is needed. */
	__builtin_prefetch(p + 128, 1);
	pages->time = time;
	pages->p = p + 4 + size;
	return put_le(p, delta << DAT_TYPE_BITS | size / 4, 4);
}

#endif
