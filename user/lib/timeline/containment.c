// SPDX-License-Identifier: GPL-2.0
#include "containment.h"

void tsync_settle_early(struct tsync_vcpu *vcpu, s64 ns)
{
	if (ns > vcpu->early_until_ns)
		vcpu->guest_cpu->tally.outside += vcpu->early;
	vcpu->early = 0;
}

bool tsync_contain(struct tsync_vcpu *vcpu, s64 ns, s64 error_ns)
{
	if (likely(vcpu->running_on))
		return vcpu->running_on->coverage == TSYNC_KNOWN;
	if (vcpu->host->blind_cpus)
		return false;
	if (ns - vcpu->left_ns <= error_ns)
		return true;
	if (vcpu->early && ns > vcpu->early_until_ns)
		tsync_settle_early(vcpu, ns);
	if (!vcpu->early++)
		vcpu->early_until_ns = ns + error_ns;
	return true;
}

static int judge(const struct tsync_machine *machine)
{
	u64 shown = 0, left_out = 0;

	tsync_for_each_ptr(cpu, &machine->cpus) {
		if (cpu->tally.outside)
			return tsync_fail(
				"the timeline cannot be trusted: %llu events of %s CPU %u lie outside the runs of their vCPU",
				cpu->tally.outside, machine->name, cpu->id);
		if (cpu->beacons_wrong)
			return tsync_fail(
				"the timeline cannot be trusted: %llu beacons of %s CPU %u contradict the host's clock offset",
				cpu->beacons_wrong, machine->name, cpu->id);
		shown += cpu->tally.shown;
		left_out += cpu->tally.left_out;
	}
	if (machine->host && left_out && !shown)
		return tsync_fail(
			"%s and %s do not overlap: the host's recording covers no event of %s",
			machine->host->file->path, machine->file->path, machine->name);
	return 0;
}

int tsync_judge(const struct tsync_trace *trace)
{
	tsync_for_each_ptr(machine, &trace->machines) {
		tsync_for_each_ptr(vcpu, &machine->vcpus) {
			if (vcpu->early)
				tsync_settle_early(vcpu, INT64_MAX);
		}
	}
	tsync_for_each_ptr(machine, &trace->machines) {
		if (judge(machine))
			return -1;
	}
	return 0;
}
