/* SPDX-License-Identifier: GPL-2.0 */
#ifndef TSYNC_SYNC_H
#define TSYNC_SYNC_H

#include "writer.h"

void tsync_sync_init(void);
void tsync_sync(struct tsync_cpu *cpu, bool new_epoch);
void tsync_sync_module(const char *name);
bool tsync_trigger(struct tsync_cpu *cpu, u64 late_ns);
void tsync_sync_write(struct tsync_cpu *cpu, u64 now, u8 type, u64 *fields, unsigned int nr_fields);

#endif
