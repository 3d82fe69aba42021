// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tasks.h"

#define IRQ_NAME_SIZE 64

/* In each empty place of a cache. Its pid is 0, which is never looked up there. */
static struct tsync_task nobody;

bool tsync_task_is_chosen(const struct tsync_task_choice *choice, const struct tsync_task *task)
{
	/* The kernel keeps only the start of a name. */
	return !choice->name || !strncasecmp(task->comm, choice->name, TSYNC_COMM_SIZE - 1) ||
	       (choice->pid && (task->pid == choice->pid || task->tgid == choice->pid));
}

int tsync_count(const struct tsync_machine *machine, size_t *count, size_t limit, const char *what)
{
	if (*count >= limit)
		return tsync_fail(
			"%s: over the limit of %zu %s in all: give fewer or shorter recordings",
			machine->file->path, limit, what);
	++*count;
	return 0;
}

static struct tsync_task *new_task(struct tsync_machine *machine, u32 pid)
{
	struct tsync_task *task;

	if (tsync_count(machine, &machine->trace->nr_tasks, TSYNC_MAX_TASKS, "tasks"))
		return NULL;
	task = tsync_push_new(&machine->tasks, &machine->pool);
	if (task)
		*task = (struct tsync_task){ machine, machine->trace->nr_tasks, pid, pid,
					     .comm = "<...>" };
	return task;
}

/* An earlier task with that pid lives on for those who point to it. */
noinline struct tsync_task *tsync_task_create(struct tsync_cpu *cpu, u32 pid,
					      struct tsync_task *foreseen)
{
	struct tsync_task *task = foreseen ?: new_task(cpu->machine, pid);

	if (!task)
		return NULL;
	if (pid) {
		*tsync_recent(cpu->machine, pid) = &nobody;
		return tsync_map_set(&cpu->machine->task_map, pid, task) ? NULL : task;
	}
	snprintf(task->comm, sizeof(task->comm), "swapper/%u", cpu->id % TSYNC_MAX_CPUS);
	cpu->idle = task;
	return task;
}

static u64 foreseen_key(const struct tsync_machine *machine, u32 pid)
{
	return (u64)machine->index << 32 | pid;
}

bool tsync_task_foresee(struct tsync_event *event)
{
	u32 pid = event->field[TSYNC_TASK_PID];
	struct tsync_task *old = tsync_task_find(event->cpu, pid);
	struct tsync_map *foreseen = &event->cpu->machine->trace->foreseen;
	u64 key = foreseen_key(event->cpu->machine, pid);

	if (!pid || (old && old->vcpu) || tsync_map_get(foreseen, key))
		return false;
	*tsync_recent(event->cpu->machine, pid) = &nobody;
	event->target = NULL;
	return !tsync_map_set(foreseen, key, event);
}

static void free_recent(struct tsync_machine *machine)
{
	static struct tsync_task *none = &nobody;

	if (machine->recent_mask)
		free(machine->recent);
	machine->recent = &none;
	machine->recent_mask = 0;
}

static int grow_recent(struct tsync_machine *machine)
{
	size_t size = machine->task_map.mask + 1;
	struct tsync_task **recent = tsync_alloc(size, sizeof(struct tsync_task *));

	if (!recent)
		return -1;
	free_recent(machine);
	machine->recent = recent;
	machine->recent_mask = size - 1;
	while (size)
		recent[--size] = &nobody;
	return 0;
}

noinline struct tsync_task *tsync_task_settle(struct tsync_cpu *cpu, u32 pid, s64 ns)
{
	struct tsync_machine *machine = cpu->machine;
	struct tsync_event *birth = tsync_map_get(&machine->trace->foreseen,
						  foreseen_key(machine, pid));
	struct tsync_task *task;

	if (birth && ns >= birth->ns) {
		birth->target = birth->target ?: new_task(machine, pid);
		return birth->target;
	}
	task = tsync_task_get(cpu, pid);
	if (!task || !pid || birth)
		return task;
	if (machine->recent_mask < machine->task_map.mask && grow_recent(machine))
		return NULL;
	*tsync_recent(machine, pid) = task;
	return task;
}

void tsync_tasks_forget_foreseen(struct tsync_trace *trace)
{
	free(trace->foreseen.slots);
	trace->foreseen = (struct tsync_map){ 0 };
}

static void copy_text(char *to, size_t room, const struct tsync_event *event)
{
	size_t size = MIN(event->text_size, room - 1);

	memcpy(to, event->text, size);
	memset(to + size, 0, room - size);
}

void tsync_task_rename(struct tsync_task *task, const struct tsync_event *event)
{
	copy_text(task->comm, sizeof(task->comm), event);
}

int tsync_irq_rename(struct tsync_machine *machine, const struct tsync_event *event)
{
	char *name = tsync_map_get(&machine->irq_names, event->field[0]);

	if (!name) {
		if (tsync_count(machine, &machine->trace->nr_irqs, TSYNC_MAX_IRQS, "interrupts"))
			return -1;
		name = tsync_pool_alloc(&machine->pool, IRQ_NAME_SIZE);
		if (!name || tsync_map_set(&machine->irq_names, event->field[0], name))
			return -1;
	}
	copy_text(name, IRQ_NAME_SIZE, event);
	return 0;
}

void tsync_tasks_clear(struct tsync_machine *machine)
{
	machine->trace->nr_tasks -= machine->tasks.n;
	machine->trace->nr_irqs -= machine->irq_names.n;
	tsync_pool_free(&machine->pool);
	free_recent(machine);
	free(machine->tasks.at);
	free(machine->task_map.slots);
	free(machine->irq_names.slots);
	memset(&machine->tasks, 0, sizeof(machine->tasks));
	machine->task_map = (struct tsync_map){ 0 };
	machine->irq_names = (struct tsync_map){ 0 };
}
