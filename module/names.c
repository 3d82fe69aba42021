// SPDX-License-Identifier: GPL-2.0
/* Telling the ring who a task is. Both functions need TSYNC_NAME_ROOM from tsync_begin(). */
#include "names.h"
#include "writer.h"

static_assert(TASK_COMM_LEN == TSYNC_COMM_SIZE);

void tsync_write_task(struct tsync_cpu *cpu, u8 type, const struct task_struct *task)
{
	struct tsync_name *name = &cpu->names.slots[(u32)task->pid % TSYNC_NAME_SLOTS];
	u64 fields[] = { task->pid, task->tgid, 0 };

	/* A copy torn by a rename fails the next comparison, and is stated again. */
	memcpy(name->comm, task->comm, sizeof(name->comm));
	name->tag = cpu->generation + (u32)task->pid;
	name->prio = READ_ONCE(task->prio);
	fields[TSYNC_TASK_PRIO] = tsync_zigzag(name->prio);
	tsync_write(cpu, type, fields, ARRAY_SIZE(fields), name->comm,
		    strnlen((const char *)name->comm, sizeof(name->comm)));
}

void tsync_state_task(struct tsync_cpu *cpu, const struct task_struct *task)
{
	if (!tsync_names_hold(&cpu->names, cpu->generation, task, true))
		tsync_write_task(cpu, TSYNC_EV_TASK, task);
}
