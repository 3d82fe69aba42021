// SPDX-License-Identifier: GPL-2.0
/* The tables of an account, once its walk is over. */
#include <stdlib.h>

#include "account.h"

static int compare_tasks(const void *left, const void *right)
{
	const struct tsync_task *a = *(struct tsync_task *const *)left;
	const struct tsync_task *b = *(struct tsync_task *const *)right;

	return tsync_compare(b->cpu_ns, a->cpu_ns) ?: tsync_compare(a->pid, b->pid);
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

int tsync_account_total(struct tsync_account *account)
{
	int err = tsync_exits_finish(&account->exits);

	tsync_for_each(machine, &account->machines) {
		for (size_t i = 0; i < machine->machine->cpus.n; i++) {
			for (unsigned int share = 0; share < TSYNC_NR_CPU_SHARES; share++)
				machine->ns[share] += machine->cpus[i].ns[share];
		}
		tsync_for_each_ptr(task, &machine->machine->tasks) {
			if (task->cpu_ns || task->stolen_ns)
				err |= tsync_push(&machine->tasks, task);
		}
		tsync_sort(&machine->tasks, compare_tasks);
	}
	tsync_for_each_ptr(vm, &account->vms) {
		tsync_sort(&vm->vcpus, compare_vcpus);
		tsync_exits_sort(&vm->exits);
		tsync_for_each_ptr(vcpu, &vm->vcpus) {
			tsync_blame_name(&vcpu->preempted_by);
			tsync_blame_sort(&vcpu->preempted_by);
			err |= -vcpu->preempted_by.failed;
		}
	}
	tsync_sort(&account->vms, compare_vms);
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

void tsync_account_free(struct tsync_account *account)
{
	tsync_for_each(machine, &account->machines) {
		free(machine->tasks.at);
		free(machine->clocked.at);
		free(machine->cpus);
	}
	tsync_for_each_ptr(vm, &account->vms) {
		tsync_for_each_ptr(vcpu, &vm->vcpus)
			tsync_blame_clear(&vcpu->preempted_by);
		free(vm->vcpus.at);
		free(vm->exits.by_reason.at);
		free(vm->exits.by_task.at);
	}
	free(account->machines.at);
	free(account->vms.at);
	free(account->vm_map.slots);
	tsync_exits_free(&account->exits);
	tsync_pool_free(&account->pool);
	tsync_activity_free(&account->activity);
	*account = (struct tsync_account){ 0 };
}
