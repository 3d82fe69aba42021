// SPDX-License-Identifier: GPL-2.0
/* Placing a guest whose host is known: choosing each CPU's method, and naming its steps. */
#include <stdlib.h>

#include "stages.h"

/* Follows the hosts that saw this CPU's beacons. Sets @readable if all knew its mapping. */
static int prepare_hosts(const struct tsync_cpu *cpu, bool *readable)
{
	*readable = true;
	tsync_for_each(beacon, &cpu->beacons) {
		const struct tsync_vcpu *vcpu = beacon->seen ? beacon->seen->vcpu : NULL;

		if (vcpu && !vcpu->host->has_segments && tsync_collect_segments(vcpu->host))
			return -1;
		*readable &= !vcpu || !vcpu->unmapped;
	}
	return 0;
}

static bool paused_between(const struct tsync_vcpu *vcpu, s64 from_ns, s64 to_ns)
{
	size_t i = tsync_partition(&vcpu->pauses, pause, pause->ns < from_ns);

	return i < vcpu->pauses.n && vcpu->pauses.at[i].ns < to_ns;
}

/* A change of mapping from @a to @b, if the guest lived through it. */
static int add_step(struct tsync_cpu *cpu, const struct tsync_segment *a,
		    const struct tsync_segment *b)
{
	/* Where each line puts the guest's counter as it was when @b began. */
	double cycles = (double)(b->start_ns - b->line.ns) * TSYNC_SLOPE_ONE /
			(double)b->line.slope;
	u64 counter = b->line.counter + (cycles > -0x1p62 && cycles < 0x1p62 ? (s64)cycles : 0);
	s64 old_ns = tsync_line_at(&a->line, counter);
	struct tsync_step step = { TSYNC_STEP, b->start_ns,
				   old_ns - tsync_line_at(&b->line, counter) };

	if (a->vcpu != b->vcpu || tsync_mapping_equal(&a->mapping, &b->mapping))
		return 0;
	if (old_ns < a->last_entry_ns && paused_between(a->vcpu, a->last_entry_ns, b->start_ns))
		step.kind = TSYNC_RESTORE;
	return tsync_push(&cpu->steps, step);
}

/* The time from the first to the last of this CPU's beacons that one vCPU was seen with. */
struct stay {
	const struct tsync_vcpu *vcpu;
	s64 first_ns, last_ns;
};

static int add_stay(struct tsync_cpu *cpu, const struct stay *stay)
{
	tsync_for_each(pause, &stay->vcpu->pauses) {
		if (pause->ns >= stay->first_ns && pause->ns <= stay->last_ns &&
		    tsync_push(&cpu->steps, *pause))
			return -1;
	}
	if (cpu->method != TSYNC_EXACT)
		return 0;
	tsync_for_each(segment, &stay->vcpu->segments) {
		if (segment > stay->vcpu->segments.at && segment->start_ns >= stay->first_ns &&
		    segment->start_ns <= stay->last_ns && add_step(cpu, segment - 1, segment))
			return -1;
	}
	return 0;
}

/* From the old vCPU's last run to the new one's first, or else between their beacons. */
static struct tsync_step migration(const struct stay *from, const struct stay *to)
{
	const struct tsync_segment *old = tsync_last(&from->vcpu->segments);
	s64 arrived_ns = to->vcpu->segments.n ? to->vcpu->segments.at->start_ns : to->first_ns;
	s64 left_ns = old && old->end_ns < arrived_ns ? old->end_ns : from->last_ns;

	return (struct tsync_step){ TSYNC_MIGRATION, left_ns, arrived_ns - left_ns };
}

static int add_steps(struct tsync_cpu *cpu)
{
	struct stay stay = { 0 }, next;

	tsync_for_each(beacon, &cpu->beacons) {
		const struct tsync_sighting *seen = beacon->seen;

		if (!seen ||
		    !tsync_sync_time(seen->cpu, &seen->at, seen->at.counter, &next.first_ns))
			continue;
		next.vcpu = seen->vcpu;
		next.last_ns = next.first_ns;
		if (stay.vcpu == next.vcpu) {
			stay.last_ns = next.last_ns;
			continue;
		}
		if (stay.vcpu &&
		    (add_stay(cpu, &stay) || tsync_push(&cpu->steps, migration(&stay, &next))))
			return -1;
		stay = next;
	}
	return stay.vcpu ? add_stay(cpu, &stay) : 0;
}

int tsync_place_guest(struct tsync_machine *guest, unsigned int methods)
{
	bool readable;

	guest->method = TSYNC_EXACT;
	tsync_for_each_ptr(cpu, &guest->cpus) {
		if (prepare_hosts(cpu, &readable))
			return -1;
		if (readable && methods & 1U << TSYNC_EXACT) {
			if (tsync_place_exact(cpu))
				return -1;
		} else if (!(methods & 1U << TSYNC_BRACKET)) {
			return tsync_fail(
				"%s: exact is not possible: the module on %s could not read KVM's clock offsets; use --sync bracket",
				guest->file->path, guest->host->name);
		} else if (tsync_place_bracket(cpu)) {
			return -1;
		}
		if (add_steps(cpu))
			return -1;
		guest->method = MAX(guest->method, cpu->method);
	}
	return 0;
}
