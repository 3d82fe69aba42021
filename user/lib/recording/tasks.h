/* SPDX-License-Identifier: GPL-2.0 */
/* A machine's tasks and interrupt names, as the timeline learns of them. */
#ifndef TSYNC_TASKS_H
#define TSYNC_TASKS_H

#include "event.h"

#define TSYNC_USUAL_PRIO 120

/* A task as a user names it. */
struct tsync_task_choice {
	const char *name; /* NULL for any task */
	u32 pid; /* of a thread or a process, if the name is a number; or 0 */
};

bool tsync_task_is_chosen(const struct tsync_task_choice *choice, const struct tsync_task *task);

/* Counts one more of @what for @machine. Fails if that takes *@count past @limit. */
int tsync_count(const struct tsync_machine *machine, size_t *count, size_t limit, const char *what);

/* Gives @pid to a new task, or to the @foreseen one if that is not NULL. */
struct tsync_task *tsync_task_create(struct tsync_cpu *cpu, u32 pid, struct tsync_task *foreseen);
void tsync_task_rename(struct tsync_task *task, const struct tsync_event *event);
int tsync_irq_rename(struct tsync_machine *machine, const struct tsync_event *event);
void tsync_tasks_clear(struct tsync_machine *machine);

/* The task that has @pid now, or NULL. */
static inline struct tsync_task *tsync_task_find(const struct tsync_cpu *cpu, u32 pid)
{
	return pid ? tsync_map_get(&cpu->machine->task_map, pid) : cpu->idle;
}

/* The same, or a new one. NULL on failure. */
static inline struct tsync_task *tsync_task_get(struct tsync_cpu *cpu, u32 pid)
{
	struct tsync_task *task = tsync_task_find(cpu, pid);

	return likely(task) ? task : tsync_task_create(cpu, pid, NULL);
}

/*
 * Lets tsync_task_at() tell the task of a TSYNC_EV_NEW_TASK from the last with its pid, before
 * @event is applied. False if it cannot: the pid is new twice, or was that of a vCPU's thread.
 */
bool tsync_task_foresee(struct tsync_event *event);
void tsync_tasks_forget_foreseen(struct tsync_trace *trace);
struct tsync_task *tsync_task_settle(struct tsync_cpu *cpu, u32 pid, s64 ns);

static inline struct tsync_task **tsync_recent(const struct tsync_machine *machine, u32 pid)
{
	return &machine->recent[pid & machine->recent_mask];
}

/* The task that has @pid at the time of @event, or a new one. NULL on failure. */
static inline struct tsync_task *tsync_task_at(const struct tsync_event *event, u32 pid)
{
	struct tsync_task *task = *tsync_recent(event->cpu->machine, pid);

	task = pid ? task : event->cpu->idle;
	return likely(task && task->pid == pid) ? task :
						  tsync_task_settle(event->cpu, pid, event->ns);
}

static inline int tsync_task_prio(const struct tsync_task *task)
{
	return task->named ? task->prio : TSYNC_USUAL_PRIO;
}

/* The name of the handler that last ran for @irq, untrusted; or NULL. */
static inline const char *tsync_irq_name(const struct tsync_machine *machine, u64 irq)
{
	return tsync_map_get(&machine->irq_names, irq);
}

#endif
