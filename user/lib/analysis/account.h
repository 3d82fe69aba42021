/* SPDX-License-Identifier: GPL-2.0 */
/* Where time went: per CPU, task, vCPU and exit. Its tasks last until the next timeline opens. */
#ifndef TSYNC_ACCOUNT_H
#define TSYNC_ACCOUNT_H

#include "blame.h"
#include "histogram.h"
#include "power.h"

#define TSYNC_EXIT_BATCH 64

/* The shares of a CPU's time. A guest's tasks and interrupts have only what they really got. */
enum tsync_cpu_share {
	TSYNC_CPU_TASKS,
	TSYNC_CPU_GUESTS, /* in the guests that it runs, and not among its tasks' share */
	TSYNC_CPU_INTERRUPTS,
	TSYNC_CPU_STOLEN, /* it had work, and its vCPU was out of the guest */
	TSYNC_CPU_IDLE,
	TSYNC_CPU_UNKNOWN,
	TSYNC_NR_CPU_SHARES,
};

enum tsync_vcpu_share {
	TSYNC_VCPU_GUEST,
	TSYNC_VCPU_EXITS,
	TSYNC_VCPU_VMM,
	TSYNC_VCPU_HALTED, /* polling included */
	TSYNC_VCPU_PREEMPTED, /* runnable, after a preemption or a waking */
	TSYNC_VCPU_STOPPED, /* or paused */
	TSYNC_VCPU_UNKNOWN,
	TSYNC_NR_VCPU_SHARES,
};

/* Exits of one VM. Each lasts while KVM or the VMM handles it: not halted, preempted or paused. */
struct tsync_exits {
	struct tsync_exits *next; /* of the same task, while they are collected */
	struct tsync_vm_usage *vm;
	u32 reason;
	struct tsync_histogram times;
	struct tsync_task *task; /* in the guest; NULL if unknown, or for any */
};

struct tsync_task_usage {
	s64 cpu_ns, stolen_ns;
	u32 serial; /* from 1 */
	struct tsync_exits *exits;
	struct tsync_task *task;
};

struct tsync_exit {
	u64 key; /* of its VM, task and reason; 0 if it does not count */
	s64 ns;
	struct tsync_vm_usage *vm;
	struct tsync_task_usage *owner;
	u32 reason;
};

struct tsync_cpu_usage {
	s64 ns[TSYNC_NR_CPU_SHARES];
	struct tsync_cpu *cpu;
	struct tsync_power power;
};

struct tsync_vcpu_usage {
	s64 settled_ns; /* @ns is complete up to here */
	u64 settled_head;
	struct tsync_exit exit; /* under way */
	u32 vm_serial;
	s64 ns[TSYNC_NR_VCPU_SHARES];
	u64 exits;
	struct tsync_blame preempted_by;
	struct tsync_vcpu *vcpu;
};

struct tsync_exits_table {
	struct tsync_exits *at;
	size_t n, room;
};

struct tsync_vm_usage {
	TSYNC_VEC(struct tsync_vcpu_usage *) vcpus; /* by id; never empty */
	u32 serial; /* from 1 */
	struct tsync_exits_table by_reason, by_task; /* most time first */
};

struct tsync_machine_usage {
	struct tsync_machine *machine;
	s64 ns[TSYNC_NR_CPU_SHARES];
	struct tsync_cpu_usage *cpus; /* as many as the machine has */
	TSYNC_VEC(struct tsync_task_usage *) tasks; /* most time first */
	bool lacks_sched; /* somewhere it recorded vCPUs and not switches */
};

struct tsync_account {
	struct tsync_activity activity;
	s64 from_ns, to_ns; /* the window; in the end, what the trace has of it */
	s64 joined_ns; /* CPUs' shares are complete up to here */
	bool started, has_frequency;
	TSYNC_VEC(struct tsync_machine_usage) machines;
	TSYNC_VEC(struct tsync_vm_usage *) vms;
	struct tsync_map vm_map;
	TSYNC_VEC(struct tsync_exits *) exits;
	struct tsync_map exits_map;
	u32 nr_tasks, nr_ended;
	struct tsync_exit ended[TSYNC_EXIT_BATCH]; /* and not yet in @exits */
};

/* After tsync_timeline_open(). Free it even if this fails. */
int tsync_account_begin(struct tsync_account *account, struct tsync_trace *trace, s64 from_ns,
			s64 to_ns);
void tsync_account_take(struct tsync_account *account, const struct tsync_event *event);
int tsync_account_end(struct tsync_account *account);
void tsync_account_free(struct tsync_account *account);

/* totals.c: sums and sorts what was collected. */
int tsync_account_total(struct tsync_account *account);

/* The guest that a VM ran last, or NULL. */
const struct tsync_machine *tsync_vm_guest(const struct tsync_vm_usage *vm);

#endif
