/* SPDX-License-Identifier: GPL-2.0 */
/* Hearing from perf of each fork, exec and executable mapping, however short a process lives. */
#ifndef TSYNC_CHANGES_H
#define TSYNC_CHANGES_H

#include <stdbool.h>

#include "../../uapi/format.h"

struct tsync_change {
	const char *path; /* valid until the next change */
	__u64 inode; /* if the build id is still to be read */
	struct tsync_map_note note; /* all but its path */
};

/* Returns 0, or -1 with errno set. */
int tsync_changes_start(void);
bool tsync_changes_hears(unsigned int cpu);
/* False once it has caught up. A TSYNC_MAP_LOST is dated when the loss began. */
bool tsync_changes_next(struct tsync_change *change);

#endif
