// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <unistd.h>

#include "../export/dat.h"
#include "correlate.h"

int tsync_foreign_read(const struct tsync_foreign *foreign, u64 offset, void *to, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t n = offset > foreign->size ? 0 :
						     pread(foreign->fd, (u8 *)to + done,
							   size - done, (off_t)(offset + done));

		if (n <= 0)
			return n ? tsync_fail("%m") : tsync_fail("is cut short");
		done += n;
	}
	return 0;
}

static int copy(struct tsync_foreign *foreign)
{
	char magic[sizeof(DAT_MAGIC)] = "";

	if (tsync_foreign_read(foreign, 0, magic, MIN(foreign->size, sizeof(magic) - 1)))
		return -1;
	if (!strcmp(magic, DAT_MAGIC))
		return tsync_correlate_dat(foreign);
	if (!strncmp(magic, "PERFILE2", 8))
		return tsync_correlate_perf(foreign);
	if (!strncmp(magic, "2ELIFREP", 8))
		return tsync_fail("is big-endian, which cannot be rewritten");
	return tsync_fail("is neither a perf.data nor a trace.dat");
}

int tsync_correlate(struct tsync_foreign *foreign)
{
	int err = copy(foreign);

	if (!err)
		tsync_retime_end(foreign->retimer);
	return err;
}
