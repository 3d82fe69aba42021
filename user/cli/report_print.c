// SPDX-License-Identifier: GPL-2.0
/* An account as tables. Names come last in a row, so that none can push the figures about. */
#include "../lib/recording/reasons.h"
#include "report.h"

#define MAX_PREEMPTERS 3

const struct report_share report_cpu_shares[] = {
	[TSYNC_CPU_TASKS] = { "task_ns", "tasks" },
	[TSYNC_CPU_GUESTS] = { "guest_ns", "guests" },
	[TSYNC_CPU_INTERRUPTS] = { "irq_ns", "irqs" },
	[TSYNC_CPU_STOLEN] = { "stolen_ns", "stolen" },
	[TSYNC_CPU_IDLE] = { "idle_ns", "idle" },
	[TSYNC_CPU_UNKNOWN] = { "unknown_ns", "unknown" },
};

const struct report_share report_vcpu_shares[] = {
	[TSYNC_VCPU_GUEST] = { "guest_ns", "guest" },
	[TSYNC_VCPU_EXITS] = { "exit_ns", "exits" },
	[TSYNC_VCPU_VMM] = { "vmm_ns", "VMM" },
	[TSYNC_VCPU_HALTED] = { "halted_ns", "halted" },
	[TSYNC_VCPU_PREEMPTED] = { "preempted_ns", "preempted" },
	[TSYNC_VCPU_STOPPED] = { "stopped_ns", "stopped" },
	[TSYNC_VCPU_UNKNOWN] = { "unknown_ns", "unknown" },
};

struct page {
	FILE *to;
	u64 rows;
	s64 window_ns;
};

/* Is row @i of @n past the limit? The first that is says how many are. */
static bool is_cut(const struct page *page, size_t i, size_t n)
{
	if (i == page->rows)
		fprintf(page->to, "  ... and %zu more\n", n - i);
	return i >= page->rows;
}

static void print_headings(const struct page *page, const char *first,
			   const struct report_share *shares, size_t n)
{
	fprintf(page->to, "  %6s", first);
	for (size_t i = 0; i < n; i++)
		fprintf(page->to, " %9s", shares[i].heading);
	fputc('\n', page->to);
}

static void print_shares(const struct page *page, const s64 *ns, size_t n, s64 whole_ns)
{
	for (size_t i = 0; i < n; i++) {
		if (ns[i])
			fprintf(page->to, " %8.1f%%", cli_percent(ns[i], whole_ns));
		else
			fprintf(page->to, " %9s", "-");
	}
	fputc('\n', page->to);
}

static void print_cpus(const struct page *page, const struct tsync_machine_usage *usage)
{
	size_t n = usage->machine->cpus.n;

	print_headings(page, "CPU", report_cpu_shares, TSYNC_NR_CPU_SHARES);
	fprintf(page->to, "  %6s", "all");
	print_shares(page, usage->ns, TSYNC_NR_CPU_SHARES, page->window_ns * (s64)n);
	for (size_t i = 0; n > 1 && i < n && !is_cut(page, i, n); i++) {
		fprintf(page->to, "  %6u", usage->cpus[i].cpu->id);
		print_shares(page, usage->cpus[i].ns, TSYNC_NR_CPU_SHARES, page->window_ns);
	}
}

static void print_power(const struct page *page, const struct tsync_cpu_usage *usage)
{
	const struct tsync_power *power = &usage->power;

	for (unsigned int i = 0; i < TSYNC_IDLE_STATES; i++) {
		if (power->states[i].count || power->states[i].ns)
			fprintf(page->to, "  CPU %u was in idle state %u for %.1f%%, %llu times\n",
				usage->cpu->id, i,
				cli_percent(power->states[i].ns, page->window_ns),
				power->states[i].count);
	}
	if (power->khz_known_ns)
		fprintf(page->to,
			"  CPU %u ran at %u to %u MHz, %u on average (known for %.1f%%)\n",
			usage->cpu->id, power->min_khz / 1000, power->max_khz / 1000,
			tsync_power_mean_khz(power) / 1000,
			cli_percent(power->khz_known_ns, page->window_ns));
}

static void print_tasks(const struct page *page, const struct tsync_machine_usage *machine)
{
	size_t n = tsync_partition(&machine->tasks, task, (*task)->cpu_ns > 0);

	if (n)
		fprintf(page->to, "\n  %6s %9s %9s %9s  %s\n", "%CPU", "time", "stolen", "pid",
			"task");
	for (size_t i = 0; i < n && !is_cut(page, i, n); i++) {
		const struct tsync_task *task = machine->tasks.at[i];

		fprintf(page->to, "  %6.1f %9s %9s %9u  %s\n",
			cli_percent(task->cpu_ns, page->window_ns), cli_duration(task->cpu_ns),
			task->stolen_ns ? cli_duration(task->stolen_ns) : "-", task->pid,
			tsync_safe(task->comm));
	}
}

static void print_machine_cpus(const struct page *page, const struct tsync_machine_usage *usage)
{
	const struct tsync_machine *machine = usage->machine;

	fprintf(page->to, "\nMachine %s", tsync_safe(machine->name));
	if (machine->host)
		fprintf(page->to, ", a guest of %s", tsync_safe(machine->host->name));
	fputc('\n', page->to);
	print_cpus(page, usage);
	for (size_t i = 0; i < MIN(machine->cpus.n, page->rows); i++)
		print_power(page, &usage->cpus[i]);
	if (machine->is_guest && !machine->cpus.at[0]->vcpu)
		fputs("  Without its host's recording, stolen time counts as its own.\n", page->to);
	if (usage->lacks_sched)
		fputs("  Without the sched group, time preempted counts as exits.\n", page->to);
}

static void print_exits(const struct page *page, const struct tsync_exits_table *table,
			enum tsync_isa isa, const char *heading)
{
	char buffer[TSYNC_REASON_SIZE];

	if (table->n)
		fprintf(page->to, "\n%8s %9s %9s %9s %9s  %s\n", "exits", "total", "median", "p99",
			"max", heading);
	for (size_t i = 0; i < table->n && !is_cut(page, i, table->n); i++) {
		const struct tsync_exits *row = table->at[i];

		fprintf(page->to, "%8llu %9s %9s %9s %9s  ", row->times.count,
			cli_duration(row->times.total_ns),
			cli_duration(tsync_histogram_percentile(&row->times, 50)),
			cli_duration(tsync_histogram_percentile(&row->times, 99)),
			cli_duration(row->times.max_ns));
		if (row->task)
			fprintf(page->to, "%s (pid %u): ", tsync_safe(row->task->comm),
				row->task->pid);
		fprintf(page->to, "%s\n", tsync_exit_name(isa, row->reason, buffer));
	}
}

static void print_preempters(const struct page *page, const struct tsync_vm_usage *vm)
{
	bool first = true;

	for (size_t i = 0; i < MIN(vm->vcpus.n, page->rows); i++) {
		const struct tsync_vcpu_usage *usage = vm->vcpus.at[i];

		for (size_t j = 0; j < MIN(usage->preempted_by.causes.n, MAX_PREEMPTERS); j++) {
			const struct tsync_cause *cause = &usage->preempted_by.causes.at[j];

			if (cause->ns < usage->ns[TSYNC_VCPU_PREEMPTED] / 20)
				break;
			if (first)
				fprintf(page->to, "\n  %6s %9s  %s\n", "vCPU", "preempted", "by");
			first = false;
			fprintf(page->to, "  %6u %9s  %s\n", usage->vcpu->id,
				cli_duration(cause->ns), cli_cause_label(cause));
		}
	}
}

static void print_vm(const struct page *page, const struct tsync_vm_usage *vm)
{
	const struct tsync_machine *guest = tsync_vm_guest(vm);
	const struct tsync_vcpu *first = vm->vcpus.at[0]->vcpu;

	fprintf(page->to, "\nVM of process %u on %s%s%s\n", first->tgid,
		tsync_safe(first->host->name), guest ? ", running " : "",
		guest ? tsync_safe(guest->name) : "");
	print_headings(page, "vCPU", report_vcpu_shares, TSYNC_NR_VCPU_SHARES);
	for (size_t i = 0; i < vm->vcpus.n && !is_cut(page, i, vm->vcpus.n); i++) {
		fprintf(page->to, "  %6u", vm->vcpus.at[i]->vcpu->id);
		print_shares(page, vm->vcpus.at[i]->ns, TSYNC_NR_VCPU_SHARES, page->window_ns);
	}
	print_preempters(page, vm);
	print_exits(page, &vm->exits.by_reason, first->isa, "reason");
	print_exits(page, &vm->exits.by_task, first->isa, "guest task: its costliest reason");
}

void report_print(FILE *to, const struct tsync_account *account, u64 rows)
{
	struct page page = { to, rows, account->to_ns - account->from_ns };

	tsync_for_each(machine, &account->machines) {
		print_machine_cpus(&page, machine);
		print_tasks(&page, machine);
	}
	tsync_for_each_ptr(vm, &account->vms)
		print_vm(&page, vm);
}
