// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tasks.h"

#define IRQ_NAME_SIZE 64

/* An earlier task with that pid lives on for those who point to it. */
struct tsync_task *tsync_task_create(struct tsync_cpu *cpu, u32 pid)
{
	struct tsync_machine *machine = cpu->machine;
	struct tsync_task *task = tsync_alloc(1, sizeof(*task));

	if (!task || tsync_push(&machine->tasks, task)) {
		free(task);
		return NULL;
	}
	*task = (struct tsync_task){ .machine = machine, .pid = pid, .tgid = pid, .comm = "<...>" };
	if (pid)
		return tsync_map_set(&machine->task_map, pid, task) ? NULL : task;
	snprintf(task->comm, sizeof(task->comm), "swapper/%u", cpu->id % TSYNC_MAX_CPUS);
	cpu->idle = task;
	return task;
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
		name = tsync_alloc(1, IRQ_NAME_SIZE);
		if (!name || tsync_map_set(&machine->irq_names, event->field[0], name)) {
			free(name);
			return -1;
		}
	}
	copy_text(name, IRQ_NAME_SIZE, event);
	return 0;
}

void tsync_tasks_clear(struct tsync_machine *machine)
{
	tsync_for_each_ptr(task, &machine->tasks)
		free(task);
	for (size_t i = 0; machine->irq_names.slots && i <= machine->irq_names.mask; i++)
		free(machine->irq_names.slots[i].value);
	free(machine->tasks.at);
	free(machine->task_map.slots);
	free(machine->irq_names.slots);
	memset(&machine->tasks, 0, sizeof(machine->tasks));
	machine->task_map = (struct tsync_map){ 0 };
	machine->irq_names = (struct tsync_map){ 0 };
}
