// SPDX-License-Identifier: GPL-2.0
/*
 * The commit queue names the rings that have sealed a block, so that a reader
 * need not scan hundreds of CPUs. It is a guide and the rings are the truth: a
 * slot read too early or too late sends the reader to the wrong ring, where it
 * finds nothing new, and the next sweep makes up for it.
 */
#include <linux/atomic.h>
#include <linux/errno.h>

#include "queue.h"

#define QUEUE_SLOTS 4096

static atomic_t tail = ATOMIC_INIT(-QUEUE_SLOTS / 2);
static u16 slots[QUEUE_SLOTS];

void tsync_queue_push(unsigned int ring_id)
{
	u32 position = atomic_fetch_inc_relaxed(&tail);

	WRITE_ONCE(slots[position % QUEUE_SLOTS], ring_id);
}

u32 tsync_queue_tail(void)
{
	return atomic_read(&tail);
}

/* Returns the next ring id, -ENODATA at the tail, or -EOVERFLOW if @position was lapped. */
int tsync_queue_pop(u32 *position)
{
	u32 waiting = tsync_queue_tail() - *position;

	if (!waiting)
		return -ENODATA;
	if (waiting > QUEUE_SLOTS)
		return -EOVERFLOW;
	return READ_ONCE(slots[(*position)++ % QUEUE_SLOTS]);
}
