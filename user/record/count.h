/* SPDX-License-Identifier: GPL-2.0 */
#ifndef TSYNC_COUNT_H
#define TSYNC_COUNT_H

/* A decimal number above 0, with any space around it. Returns 0 or -1. */
int tsync_parse_count(const char *text, unsigned long long *count);

#endif
