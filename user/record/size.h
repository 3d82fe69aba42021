/* SPDX-License-Identifier: GPL-2.0 */
#ifndef TSYNC_SIZE_H
#define TSYNC_SIZE_H

/* Bytes, or a number with K, M, G or T, which are powers of 1024. Returns 0, or -1 unless > 0. */
int tsync_parse_size(const char *text, unsigned long long *bytes);

#endif
