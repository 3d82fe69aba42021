/* SPDX-License-Identifier: GPL-2.0 */
#ifndef TSYNC_MARK_H
#define TSYNC_MARK_H

#include <linux/types.h>

int tsync_mark(const char *text, size_t size);

#endif
