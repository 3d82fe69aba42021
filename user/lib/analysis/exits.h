/* SPDX-License-Identifier: GPL-2.0 */
/* The exits of VMs, counted by reason and by the guest task that caused them. */
#ifndef TSYNC_EXITS_H
#define TSYNC_EXITS_H

#include "../recording/trace.h"
#include "histogram.h"

#define TSYNC_EXIT_BATCH 64

struct tsync_exits {
	struct tsync_histogram times;
	const struct tsync_task *task; /* NULL in a row for a reason */
	u32 reason; /* in a row for a task, the one that took most time */
};

struct tsync_exits_table {
	struct tsync_exits **at; /* in the end, most time first */
	size_t n, room;
};

struct tsync_vm_exits {
	u32 serial; /* set it, to a number of its own below 2^20 */
	struct tsync_exits_table by_reason, by_task;
};

/* It lasts while KVM or the VMM handles it: not while it is halted, preempted or paused. */
struct tsync_exit {
	struct tsync_vm_exits *vm;
	const struct tsync_task *task; /* in the guest; NULL if unknown */
	s64 ns;
	u64 reason;
	bool counts;
};

/* All zeros is empty. */
struct tsync_exit_counter {
	struct tsync_map reasons, tasks; /* rows, by VM and reason or task */
	struct tsync_map spent; /* time, by VM, task and reason */
	struct tsync_pool pool; /* holds the rows */
	size_t nr_ended;
	struct tsync_exit ended[TSYNC_EXIT_BATCH]; /* and not yet in any row */
};

int tsync_exits_add(struct tsync_exit_counter *counter, const struct tsync_exit *exit);
/* After the last exit: the first once, then the second for each VM. */
int tsync_exits_finish(struct tsync_exit_counter *counter);
void tsync_exits_sort(struct tsync_vm_exits *vm);
/* All but the arrays of the VMs' tables. */
void tsync_exits_free(struct tsync_exit_counter *counter);

#endif
