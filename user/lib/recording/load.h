/* SPDX-License-Identifier: GPL-2.0 */
/* From files to machines with records, before any has a time. Each returns 0 or -1. */
#ifndef TSYNC_LOAD_H
#define TSYNC_LOAD_H

#include "trace.h"

/* Maps a file and indexes its pieces, as one machine or more. */
int tsync_load(struct tsync_trace *trace, const char *path);

/* facts.c: reads a machine's sync rings; hides what it shares with an earlier life or clone. */
int tsync_read_facts(struct tsync_machine *machine);
bool tsync_hide_shared(const struct tsync_machine *first, struct tsync_machine *second);

#endif
