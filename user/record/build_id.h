/* SPDX-License-Identifier: GPL-2.0 */
#ifndef TSYNC_BUILD_ID_H
#define TSYNC_BUILD_ID_H

#include "../../uapi/format.h"

/* Fills in the note's build id, if @path is a regular file with that inode and has one. */
void tsync_read_build_id(const char *path, __u64 inode, struct tsync_map_note *note);

#endif
