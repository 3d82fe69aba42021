/* SPDX-License-Identifier: GPL-2.0 */
#ifndef TSYNC_QUEUE_H
#define TSYNC_QUEUE_H

#include <linux/types.h>

void tsync_queue_push(unsigned int ring_id);
u32 tsync_queue_tail(void);
int tsync_queue_pop(u32 *position);

#endif
