/* SPDX-License-Identifier: GPL-2.0 */
/* Where time went: per CPU, task, vCPU and exit. Its tasks last until the next timeline opens. */
#ifndef TSYNC_ACCOUNT_H
#define TSYNC_ACCOUNT_H

#include "blame.h"
#include "exits.h"
#include "power.h"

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

struct tsync_cpu_usage {
	s64 ns[TSYNC_NR_CPU_SHARES];
	struct tsync_cpu *cpu;
	struct tsync_power power;
};

struct tsync_vcpu_usage {
	s64 settled_ns; /* @ns is complete up to here */
	s64 joined_ns; /* likewise the shares of CPUs */
	s64 blamed_ns; /* and @preempted_by */
	u64 settled_head;
	struct tsync_exit exit; /* under way */
	s64 ns[TSYNC_NR_VCPU_SHARES];
	u64 exits;
	struct tsync_blame preempted_by;
	struct tsync_vcpu *vcpu;
};

struct tsync_vm_usage {
	TSYNC_VEC(struct tsync_vcpu_usage *) vcpus; /* by id; never empty */
	struct tsync_vm_exits exits;
};

struct tsync_machine_usage {
	struct tsync_machine *machine;
	s64 ns[TSYNC_NR_CPU_SHARES];
	struct tsync_cpu_usage *cpus; /* as many as the machine has */
	TSYNC_VEC(struct tsync_task *) tasks; /* those that ran, most time first */
	TSYNC_VEC(struct tsync_power *) clocked; /* all whose frequency may be known */
	bool lacks_sched; /* somewhere it recorded vCPUs and not switches */
};

struct tsync_account {
	struct tsync_activity activity;
	s64 from_ns, to_ns; /* the window; in the end, what the trace has of it */
	s64 joined_ns; /* the least of the vCPUs', and where a new one starts */
	bool started;
	TSYNC_VEC(struct tsync_machine_usage) machines;
	TSYNC_VEC(struct tsync_vm_usage *) vms;
	struct tsync_map vm_map;
	struct tsync_exit_counter exits;
	u64 blame_steps; /* of all vCPUs together */
	size_t nr_causes; /* likewise */
	struct tsync_pool pool; /* holds the usages of vCPUs and VMs */
};

/* After tsync_timeline_open(). Free it even if this fails. */
int tsync_account_begin(struct tsync_account *account, struct tsync_trace *trace, s64 from_ns,
			s64 to_ns);
int tsync_account_walk(struct tsync_account *account, struct tsync_timeline *timeline);
int tsync_account_end(struct tsync_account *account);
void tsync_account_free(struct tsync_account *account);

/* totals.c: sums and sorts what was collected. */
int tsync_account_total(struct tsync_account *account);

/* The guest that a VM ran last, or NULL. */
const struct tsync_machine *tsync_vm_guest(const struct tsync_vm_usage *vm);

#endif
