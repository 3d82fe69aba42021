// SPDX-License-Identifier: GPL-2.0
/* An account as JSON, with every row. */
#include "../lib/recording/reasons.h"
#include "report.h"

static json_t *with_shares(json_t *object, const struct report_share *shares, const s64 *ns,
			   size_t n)
{
	for (size_t i = 0; i < n; i++)
		json_object_set_new(object, shares[i].key, json_integer(ns[i]));
	return object;
}

static json_t *cpu_json(const struct tsync_cpu_usage *usage)
{
	const struct tsync_power *power = &usage->power;
	json_t *states = json_array(), *frequency = json_null();

	for (int i = 0; i < TSYNC_IDLE_STATES; i++) {
		if (power->states[i].count || power->states[i].ns)
			json_array_append_new(states, json_pack("{si sI sI}", "state", i, "count",
								(json_int_t)power->states[i].count,
								"ns", power->states[i].ns));
	}
	if (power->khz_known_ns)
		frequency = json_pack("{sI sI sI sI}", "min_khz", (json_int_t)power->min_khz,
				      "mean_khz", (json_int_t)tsync_power_mean_khz(power),
				      "max_khz", (json_int_t)power->max_khz, "known_ns",
				      power->khz_known_ns);
	return with_shares(json_pack("{si so so}", "cpu", usage->cpu->id, "idle_states", states,
				     "frequency", frequency),
			   report_cpu_shares, usage->ns, TSYNC_NR_CPU_SHARES);
}

static json_t *machine_json(const struct tsync_machine_usage *usage)
{
	json_t *cpus = json_array(), *tasks = json_array();

	for (size_t i = 0; i < usage->machine->cpus.n; i++)
		json_array_append_new(cpus, cpu_json(&usage->cpus[i]));
	tsync_for_each_ptr(task, &usage->tasks) {
		json_array_append_new(tasks,
				      json_pack("{so sI sI sI}", "task", cli_json_text(task->comm),
						"pid", (json_int_t)task->pid, "cpu_ns",
						task->cpu_ns, "stolen_ns", task->stolen_ns));
	}
	return with_shares(json_pack("{so so so}", "machine", cli_json_text(usage->machine->name),
				     "cpus", cpus, "tasks", tasks),
			   report_cpu_shares, usage->ns, TSYNC_NR_CPU_SHARES);
}

static json_t *vcpu_json(const struct tsync_vcpu_usage *usage)
{
	const struct tsync_vcpu *vcpu = usage->vcpu;
	json_t *causes = json_array();

	tsync_for_each(cause, &usage->preempted_by.causes)
		json_array_append_new(causes, cli_cause_json(cause));
	return with_shares(json_pack("{sI sI so sI so}", "vcpu", (json_int_t)vcpu->id, "thread",
				     (json_int_t)vcpu->pid, "guest_cpu",
				     vcpu->guest_cpu ? json_integer(vcpu->guest_cpu->id) :
						       json_null(),
				     "exits", (json_int_t)usage->exits, "preempted_by", causes),
			   report_vcpu_shares, usage->ns, TSYNC_NR_VCPU_SHARES);
}

static json_t *exits_json(const struct tsync_exits_table *table, enum tsync_isa isa)
{
	char buffer[TSYNC_REASON_SIZE];
	json_t *rows = json_array();

	tsync_for_each_ptr(row, table) {
		json_t *object =
			json_pack("{ss sI sI sI sI sI}", row->task ? "main_reason" : "reason",
				  tsync_exit_name(isa, row->reason, buffer), "count",
				  (json_int_t)row->times.count, "total_ns", row->times.total_ns,
				  "median_ns", tsync_histogram_percentile(&row->times, 50),
				  "p99_ns", tsync_histogram_percentile(&row->times, 99), "max_ns",
				  row->times.max_ns);

		if (row->task) {
			json_object_set_new(object, "task", cli_json_text(row->task->comm));
			json_object_set_new(object, "pid", json_integer(row->task->pid));
		}
		json_array_append_new(rows, object);
	}
	return rows;
}

static json_t *vm_json(const struct tsync_vm_usage *vm)
{
	const struct tsync_machine *guest = tsync_vm_guest(vm);
	const struct tsync_vcpu *first = vm->vcpus.at[0]->vcpu;
	json_t *vcpus = json_array();

	tsync_for_each_ptr(vcpu, &vm->vcpus)
		json_array_append_new(vcpus, vcpu_json(vcpu));
	return json_pack("{so sI so so so so}", "host", cli_json_text(first->host->name), "pid",
			 (json_int_t)first->tgid, "machine",
			 guest ? cli_json_text(guest->name) : json_null(), "vcpus", vcpus,
			 "exits_by_reason", exits_json(&vm->exits.by_reason, first->isa),
			 "exits_by_task", exits_json(&vm->exits.by_task, first->isa));
}

int report_print_json(const struct tsync_account *account)
{
	json_t *machines = json_array(), *vms = json_array();

	tsync_for_each(machine, &account->machines)
		json_array_append_new(machines, machine_json(machine));
	tsync_for_each_ptr(vm, &account->vms)
		json_array_append_new(vms, vm_json(vm));
	return cli_print_json(json_pack("{sI sI so so}", "from", account->from_ns, "to",
					account->to_ns, "machines", machines, "vms", vms));
}
