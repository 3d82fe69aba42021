// SPDX-License-Identifier: GPL-2.0
/* The sched group. A switch names only the next task: the reader knows the previous one. */
#include <linux/mm_types.h>
#include <linux/sched.h>
#include <trace/events/sched.h>
#include <trace/events/task.h>

#include "../probe.h"

/* Writes a record whose first field is the pid of @task, naming the task if need be. */
static void emit_named(struct tsync_cpu *cpu, u8 type, const struct task_struct *task,
		       const u64 *fields, unsigned int nr_fields)
{
	if (!tsync_begin(cpu, TSYNC_NAME_ROOM + TSYNC_RECORD_ROOM(nr_fields, 0)))
		return;
	tsync_state_task(cpu, task);
	tsync_write(cpu, type, fields, nr_fields, NULL, 0);
}

static noinline void emit_task_slow(struct tsync_cpu *cpu, u8 type, const struct task_struct *task)
{
	u64 pid = task->pid;

	emit_named(cpu, type, task, &pid, 1);
}

static __always_inline bool try_task(struct tsync_cpu *cpu, u8 type, const struct task_struct *task,
				     bool with_prio)
{
	return likely(tsync_names_hold(&cpu->names, cpu->generation, task, with_prio)) &&
	       tsync_try(cpu, type, true, task->pid);
}

static noinline void switch_slow(struct tsync_cpu *cpu, unsigned int type,
				 const struct task_struct *next)
{
	emit_task_slow(cpu, type, next);
	if (cpu->on && cpu->isolated && is_idle_task(next))
		tsync_going_idle(cpu);
}

static_assert(TASK_RUNNING == TSYNC_TASK_RUNNING && TASK_INTERRUPTIBLE == TSYNC_TASK_SLEEPING &&
	      TASK_UNINTERRUPTIBLE == TSYNC_TASK_BLOCKED);
static_assert(ilog2(TASK_REPORT_IDLE) + 1 == TSYNC_TASK_IDLE);

static void on_switch(void *data, bool preempt, struct task_struct *prev, struct task_struct *next,
		      unsigned int state)
{
	struct tsync_cpu *cpu = tsync_this_cpu(data);

	if (preempt)
		state = TSYNC_TASK_PREEMPTED;
	else if (unlikely(state > TASK_UNINTERRUPTIBLE))
		state = __task_state_index(state, prev->exit_state);
	if (unlikely(!try_task(cpu, TSYNC_EV_SWITCH + state, next, true)))
		switch_slow(cpu, TSYNC_EV_SWITCH + state, next);
}

/* Interrupts are on when a task wakes itself. */
static __always_inline void emit_task(void *data, u8 type, const struct task_struct *task)
{
	struct tsync_cpu *cpu;
	unsigned long flags;

	local_irq_save(flags);
	cpu = tsync_this_cpu(data);
	if (unlikely(!try_task(cpu, type, task, false)))
		emit_task_slow(cpu, type, task);
	local_irq_restore(flags);
}

static void on_waking(void *data, struct task_struct *task)
{
	emit_task(data, TSYNC_EV_WAKING, task);
}

static void on_wakeup_new(void *data, struct task_struct *task)
{
	emit_task(data, TSYNC_EV_WAKEUP_NEW, task);
}

static void on_migrate(void *data, struct task_struct *task, int to)
{
	u64 fields[] = { task->pid, task_cpu(task), to };
	unsigned long flags;

	local_irq_save(flags);
	emit_named(tsync_this_cpu(data), TSYNC_EV_MIGRATE, task, fields, ARRAY_SIZE(fields));
	local_irq_restore(flags);
}

static void on_exit(void *data, TSYNC_PROCESS_EXIT_ARGS(task))
{
	unsigned long flags;

	local_irq_save(flags);
	emit_task_slow(tsync_this_cpu(data), TSYNC_EV_TASK_EXIT, task);
	local_irq_restore(flags);
}

static void on_new_task(void *data, struct task_struct *task, tsync_clone_flags_t clone_flags)
{
	struct tsync_cpu *cpu;
	unsigned long flags;

	local_irq_save(flags);
	cpu = tsync_this_cpu(data);
	if (tsync_begin(cpu, TSYNC_NAME_ROOM))
		tsync_write_task(cpu, TSYNC_EV_NEW_TASK, task);
	local_irq_restore(flags);
}

static void on_rename(void *data, struct task_struct *task, const char *comm)
{
	struct tsync_cpu *cpu;
	unsigned long flags;
	u64 pid = task->pid;

	local_irq_save(flags);
	cpu = tsync_this_cpu(data);
	if (tsync_begin(cpu, TSYNC_RECORD_ROOM(1, TASK_COMM_LEN)))
		tsync_write(cpu, TSYNC_EV_RENAME, &pid, 1, comm, strnlen(comm, TASK_COMM_LEN - 1));
	local_irq_restore(flags);
}

struct tsync_probe tsync_sched_probes[] = {
	TSYNC_PROBE(sched_switch, on_switch, TSYNC_GROUP_SCHED),
	TSYNC_PROBE(sched_waking, on_waking, TSYNC_GROUP_SCHED),
	TSYNC_PROBE(sched_wakeup_new, on_wakeup_new, TSYNC_GROUP_SCHED),
	TSYNC_PROBE(sched_migrate_task, on_migrate, TSYNC_GROUP_SCHED),
	TSYNC_PROBE(sched_process_exit, on_exit, TSYNC_GROUP_SCHED),
	TSYNC_PROBE(task_newtask, on_new_task, TSYNC_GROUP_SCHED),
	TSYNC_PROBE(task_rename, on_rename, TSYNC_GROUP_SCHED),
	{}
};
