/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a CPU has said about tasks in this generation of its ring. An entry holds
 * the name itself, so a rename or a reused pid on another CPU needs no message.
 */
#ifndef TSYNC_NAMES_H
#define TSYNC_NAMES_H

#include <linux/sched.h>

#include "compat.h"
#include "ring.h"

#define TSYNC_NAME_SLOTS 512
#define TSYNC_NAME_ROOM TSYNC_RECORD_ROOM(3, TSYNC_COMM_SIZE)

struct tsync_name {
	u64 tag; /* generation and pid */
	u64 comm[TSYNC_COMM_SIZE / sizeof(u64)];
	int prio;
};

struct tsync_names {
	struct tsync_name slots[TSYNC_NAME_SLOTS];
};

struct tsync_cpu;

void tsync_write_task(struct tsync_cpu *cpu, u8 type, const struct task_struct *task);
void tsync_state_task(struct tsync_cpu *cpu, const struct task_struct *task);

/* Priority is compared only where it matters: when the task is about to run. */
static __always_inline bool tsync_names_hold(const struct tsync_names *names, u64 generation,
					     const struct task_struct *task, bool with_prio)
{
	u32 pid = task->pid;
	const struct tsync_name *name = &names->slots[pid % TSYNC_NAME_SLOTS];

	OPTIMIZER_HIDE_VAR(name); /* or GCC works the address out again for each member */
	return name->tag == generation + pid &&
	       name->comm[0] == get_unaligned((const u64 *)task->comm) &&
	       name->comm[1] == get_unaligned((const u64 *)task->comm + 1) &&
	       (!with_prio || name->prio == task->prio);
}

#endif
