// SPDX-License-Identifier: GPL-2.0
/* The tables of an account, once its walk is over. */
#include <stdlib.h>

#include "account.h"

#define SORT(vec, compare) \
	((vec)->n ? qsort((vec)->at, (vec)->n, sizeof((vec)->at[0]), compare) : (void)0)

static int compare_tasks(const void *left, const void *right)
{
	const struct tsync_task_usage *a = *(struct tsync_task_usage *const *)left;
	const struct tsync_task_usage *b = *(struct tsync_task_usage *const *)right;

	return tsync_compare(b->cpu_ns, a->cpu_ns) ?: tsync_compare(a->task->pid, b->task->pid);
}

static int compare_vcpus(const void *left, const void *right)
{
	return tsync_compare((*(struct tsync_vcpu_usage *const *)left)->vcpu->id,
			     (*(struct tsync_vcpu_usage *const *)right)->vcpu->id);
}

static int compare_vms(const void *left, const void *right)
{
	const struct tsync_vcpu *a = (*(struct tsync_vm_usage *const *)left)->vcpus.at[0]->vcpu;
	const struct tsync_vcpu *b = (*(struct tsync_vm_usage *const *)right)->vcpus.at[0]->vcpu;

	return tsync_compare(a->host->index, b->host->index) ?: tsync_compare(a->tgid, b->tgid);
}

static int compare_exits(const void *left, const void *right)
{
	const struct tsync_exits *a = left, *b = right;

	return tsync_compare(b->times.total_ns, a->times.total_ns) ?:
		       tsync_compare(a->reason, b->reason);
}

static int add_by_reason(const struct tsync_exits *exits)
{
	struct tsync_exits_table *table = &exits->vm->by_reason;

	tsync_for_each(row, table) {
		if (row->reason == exits->reason)
			return tsync_histogram_merge(&row->times, &exits->times);
	}
	return tsync_push(table, (struct tsync_exits){ .reason = exits->reason }) ?:
		       tsync_histogram_merge(&tsync_last(table)->times, &exits->times);
}

/* A task's row names the reason that it spent most time on. */
static int add_by_task(const struct tsync_task_usage *task)
{
	s64 most_ns = 0;

	for (const struct tsync_exits *exits = task->exits; exits; exits = exits->next) {
		struct tsync_exits_table *table = &exits->vm->by_task;
		struct tsync_exits *row = tsync_last(table);

		if (!row || row->task != task->task) {
			if (tsync_push(table, (struct tsync_exits){ 0 }))
				return -1;
			row = tsync_last(table);
			row->task = task->task;
			most_ns = 0;
		}
		if (exits->times.total_ns >= most_ns) {
			most_ns = exits->times.total_ns;
			row->reason = exits->reason;
		}
		if (tsync_histogram_merge(&row->times, &exits->times))
			return -1;
	}
	return 0;
}

int tsync_account_total(struct tsync_account *account)
{
	int err = 0;

	tsync_for_each(machine, &account->machines) {
		for (size_t i = 0; i < machine->machine->cpus.n; i++) {
			for (unsigned int share = 0; share < TSYNC_NR_CPU_SHARES; share++)
				machine->ns[share] += machine->cpus[i].ns[share];
		}
		SORT(&machine->tasks, compare_tasks);
		tsync_for_each_ptr(task, &machine->tasks)
			err |= add_by_task(task);
	}
	tsync_for_each_ptr(exits, &account->exits)
		err |= add_by_reason(exits);
	tsync_for_each_ptr(vm, &account->vms) {
		SORT(&vm->vcpus, compare_vcpus);
		SORT(&vm->by_reason, compare_exits);
		SORT(&vm->by_task, compare_exits);
		tsync_for_each_ptr(vcpu, &vm->vcpus) {
			tsync_blame_sort(&vcpu->preempted_by);
			err |= -vcpu->preempted_by.failed;
		}
	}
	SORT(&account->vms, compare_vms);
	return err;
}

const struct tsync_machine *tsync_vm_guest(const struct tsync_vm_usage *vm)
{
	tsync_for_each_ptr(vcpu, &vm->vcpus) {
		if (vcpu->vcpu->guest_cpu)
			return vcpu->vcpu->guest_cpu->machine;
	}
	return NULL;
}

static void free_table(struct tsync_exits_table *table)
{
	tsync_for_each(row, table)
		free(row->times.buckets);
	free(table->at);
}

void tsync_account_free(struct tsync_account *account)
{
	tsync_for_each(machine, &account->machines) {
		tsync_for_each_ptr(task, &machine->tasks)
			free(task);
		free(machine->tasks.at);
		free(machine->cpus);
	}
	tsync_for_each_ptr(vm, &account->vms) {
		tsync_for_each_ptr(vcpu, &vm->vcpus) {
			tsync_blame_clear(&vcpu->preempted_by);
			free(vcpu);
		}
		free(vm->vcpus.at);
		free_table(&vm->by_reason);
		free_table(&vm->by_task);
		free(vm);
	}
	tsync_for_each_ptr(exits, &account->exits) {
		free(exits->times.buckets);
		free(exits);
	}
	free(account->machines.at);
	free(account->vms.at);
	free(account->vm_map.slots);
	free(account->exits.at);
	free(account->exits_map.slots);
	tsync_activity_free(&account->activity);
	*account = (struct tsync_account){ 0 };
}
