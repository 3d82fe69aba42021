// SPDX-License-Identifier: GPL-2.0
/* Tasks, scheduling and power, as the ftrace events from which Perfetto builds its own views. */
#include <sched.h>
#include <stdlib.h>

#include "perfetto.h"

#define IDLE_LEFT UINT32_MAX

static void describe(struct pf_writer *writer, const struct tsync_task *task, struct pf_task *own)
{
	struct pf_machine *machine = task->machine->user;
	u8 *p = proto_number(pf_begin(writer, PROTO_LARGE), PACKET_TIMESTAMP, writer->ns);
	u8 *tree = proto_begin(p, PACKET_PROCESS_TREE, PROTO_LARGE), *entry;

	p = tree;
	if (task->pid == task->tgid) {
		entry = proto_begin(p, TREE_PROCESS, PROTO_SMALL);
		p = proto_number(entry, TREE_PROCESS_PID, task->pid);
		p = proto_bytes(p, TREE_PROCESS_CMDLINE, own->comm, own->comm_size);
		proto_end(entry, p, PROTO_SMALL);
	}
	entry = proto_begin(p, TREE_THREAD, PROTO_SMALL);
	p = proto_number(entry, TREE_THREAD_TID, task->pid);
	p = proto_bytes(p, TREE_THREAD_NAME, own->comm, own->comm_size);
	p = proto_end(entry, proto_number(p, TREE_THREAD_TGID, task->tgid), PROTO_SMALL);
	pf_end(writer, &machine->events, proto_end(tree, p, PROTO_LARGE), PROTO_LARGE);
	own->described = true;
}

static void copy_name(struct pf_task *own, const struct tsync_task *task)
{
	char escaped[TSYNC_COMM_SIZE * TSYNC_ESCAPE_GROWTH];
	size_t size = tsync_escape(escaped, task->comm, strlen(task->comm)) - escaped;

	own->comm_size = MIN(size, sizeof(own->comm));
	memcpy(own->comm, escaped, own->comm_size);
}

static struct pf_task *add_task(struct pf_writer *writer, struct tsync_task *task)
{
	task->user = pf_create(writer, &writer->tasks);
	if (task->user)
		copy_name(task->user, task);
	return task->user;
}

/* Perfetto hears of a task when it is first needed. */
struct pf_task *pf_task(struct pf_writer *writer, struct tsync_task *task)
{
	struct pf_task *own = likely(task->user) ? task->user : add_task(writer, task);

	if (unlikely(own && !own->described) && task->named && task->pid && writer->open)
		describe(writer, task, own);
	return own;
}

void pf_flush_bundle(struct pf_writer *writer, struct pf_cpu *cpu)
{
	u8 *bundle = proto_begin(pf_begin(writer, PROTO_LARGE), PACKET_FTRACE, PROTO_LARGE), *p;

	if (!cpu->size)
		return;
	p = mempcpy(proto_number(bundle, BUNDLE_CPU, cpu->cpu->id), cpu->bundle, cpu->size);
	pf_end(writer, &cpu->machine->events, proto_end(bundle, p, PROTO_LARGE), PROTO_LARGE);
	cpu->size = 0;
}

/* With two names of 64 bytes, an event needs two bytes for its size. */
#define EVENT_WIDTH 2

static inline u8 *event_start(struct pf_cpu *cpu)
{
	return proto_begin(cpu->bundle + cpu->size, BUNDLE_EVENT, EVENT_WIDTH);
}

/* Returns where the event's own fields go; give that, and their end, to end_event(). */
static inline u8 *begin_event(struct pf_writer *writer, struct pf_cpu *cpu, u32 type)
{
	u8 *p = proto_number(event_start(cpu), FTRACE_TIMESTAMP, writer->ns);

	p = proto_number(p, FTRACE_PID, cpu->current ? cpu->current->pid : 0);
	return proto_begin(p, type, EVENT_WIDTH);
}

static inline void end_event(struct pf_writer *writer, struct pf_cpu *cpu, u8 *start, u8 *p)
{
	proto_end(event_start(cpu), proto_end(start, p, EVENT_WIDTH), EVENT_WIDTH);
	cpu->size = p - cpu->bundle;
	__builtin_prefetch(p + 128, 1);
	if (unlikely(cpu->size > PF_BUNDLE_SIZE))
		pf_flush_bundle(writer, cpu);
}

/* A CPU has to run something, so one whose task is unknown is shown as idle. */
static inline u8 *put_task(struct pf_writer *writer, u8 *p, u32 field, struct tsync_task *task)
{
	struct pf_task *own = task ? pf_task(writer, task) : NULL;

	if (unlikely(!own))
		return proto_number(proto_number(proto_string(p, field, "swapper"), field + 1, 0),
				    field + 2, TSYNC_USUAL_PRIO);
	/* A copy of fixed size is the faster. */
	p = proto_varint(proto_tag(p, field, PROTO_SIZED), own->comm_size);
	memcpy(p, own->comm, sizeof(own->comm));
	p = proto_number(p + own->comm_size, field + 1, task->pid);
	return proto_number(p, field + 2, tsync_task_prio(task));
}

void pf_switch(struct pf_writer *writer, struct pf_cpu *cpu, struct tsync_task *next, u64 state)
{
	u8 *start, *p;

	if (writer->open) {
		start = begin_event(writer, cpu, FTRACE_SWITCH);
		p = proto_number(put_task(writer, start, SWITCH_PREV, cpu->current), SWITCH_STATE,
				 state);
		end_event(writer, cpu, start, put_task(writer, p, SWITCH_NEXT, next));
	}
	cpu->current = next;
}

static void put_power(struct pf_writer *writer, struct pf_cpu *cpu, u32 type, u32 state, u64 id)
{
	u8 *start = begin_event(writer, cpu, type);

	if (id < PF_MAX_CPUS)
		end_event(writer, cpu, start,
			  proto_number(proto_number(start, POWER_STATE, state), POWER_CPU, id));
}

/* Perfetto takes a new thread's process from its creator, so that must be known. */
static void take_name(struct pf_writer *writer, struct pf_cpu *cpu, const struct tsync_event *event)
{
	struct tsync_task *task = event->target;
	struct pf_task *own = task->user ?: add_task(writer, task);
	u8 *start, *p;

	if (!own)
		return;
	copy_name(own, task);
	if (!writer->open || !task->pid || event->type == TSYNC_EV_TASK)
		return;
	if (event->type == TSYNC_EV_RENAME && !own->forked) {
		/* No ftrace event overrides the name in a description. */
		own->described = false;
		pf_task(writer, task);
	} else if (event->type == TSYNC_EV_RENAME) {
		start = begin_event(writer, cpu, FTRACE_RENAME);
		p = proto_number(start, RENAME_PID, task->pid);
		end_event(writer, cpu, start,
			  proto_bytes(p, RENAME_NAME, own->comm, own->comm_size));
	} else if (cpu->current) {
		start = begin_event(writer, cpu, FTRACE_NEW_TASK);
		p = proto_number(start, NEW_TASK_PID, task->pid);
		p = proto_bytes(p, NEW_TASK_NAME, own->comm, own->comm_size);
		p = proto_number(p, NEW_TASK_FLAGS, task->pid == task->tgid ? 0 : CLONE_THREAD);
		end_event(writer, cpu, start, p);
		own->described = true;
		own->forked = true;
	}
}

void pf_take_ftrace(struct pf_writer *writer, struct pf_cpu *cpu, const struct tsync_event *event)
{
	const u64 *field = event->field;
	u8 *start;

	if (event->type >= TSYNC_EV_TASK && event->type <= TSYNC_EV_RENAME) {
		take_name(writer, cpu, event);
	} else if (!writer->open) {
		return;
	} else if (event->type == TSYNC_EV_WAKING) {
		start = begin_event(writer, cpu, FTRACE_WAKING);
		end_event(writer, cpu, start, put_task(writer, start, WAKING_TASK, event->target));
	} else if (event->type == TSYNC_EV_FREQUENCY) {
		put_power(writer, cpu, FTRACE_FREQUENCY, field[TSYNC_FREQUENCY_KHZ],
			  field[TSYNC_FREQUENCY_CPU]);
	} else {
		put_power(writer, cpu, FTRACE_IDLE,
			  event->type == TSYNC_EV_IDLE_ENTRY ? field[0] : IDLE_LEFT, cpu->cpu->id);
	}
}
