/* SPDX-License-Identifier: GPL-2.0 */
/* Reading a trace.dat of version 6 or 7, as trace-cmd.dat.v6(5) and v7(5) describe them. */
#ifndef TSYNC_DAT_READ_H
#define TSYNC_DAT_READ_H

#include "../export/dat.h"
#include "correlate.h"

#define DAT_MAX_INSTANCES 256

struct dat_reader {
	struct tsync_foreign *foreign;
	struct dat_file file; /* ready to write, but that its extents are the input's */
	bool compressed[DAT_MAX_INSTANCES];
	bool has_tsc2nsec;
	int (*inflate)(void *to, size_t size, const void *from, size_t from_size);
	u64 offset; /* of what is read next */
	u64 sections[DAT_OPTION_CMDLINES - DAT_OPTION_HEADER_INFO + 1];
	u8 version;
	bool has_clocks; /* version 6 names one after each table of CPUs */
	u64 tables[DAT_MAX_INSTANCES];
};

/* All but the pages. Also notes the host name in the retimer. */
int dat_read_header(struct dat_reader *reader);

int dat_read_number(struct dat_reader *reader, size_t size, u64 *value);
/* Two sizes and compressed bytes. Free the result. */
u8 *dat_read_compressed(struct dat_reader *reader, size_t *size);

/* Notes what an option says, and keeps it for the output if it still holds there. */
int dat_take_option(struct dat_reader *reader, u64 id, const u8 *data, size_t size);

#endif
