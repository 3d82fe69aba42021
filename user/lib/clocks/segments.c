// SPDX-License-Identifier: GPL-2.0
/* A host's view of its vCPUs' clocks: when each mapping held, and when the VMM held a vCPU. */
#include <stdlib.h>

#include "../recording/merge.h"
#include "stages.h"

#define MIN_PAUSE_NS (100 * NSEC_PER_MSEC)
/* A scaled line rounds at its origin and again at each event. */
#define SCALING_ERROR_NS 2

/* What a host CPU has stated. */
struct statement {
	struct tsync_vcpu *vcpu;
	struct tsync_mapping mapping;
	u64 left_at;
	size_t running; /* 1 + the segment of the run in progress, or 0 */
	bool has_vcpu; /* as of the last record picked */
	bool was_entered; /* by that record, or may have been */
	bool sees_switches; /* likewise */
	bool ended; /* its records stopped; more would mean a hole */
};

static int leave_vmm(struct tsync_vcpu *vcpu, s64 ns)
{
	struct tsync_step pause = { TSYNC_PAUSE, vcpu->in_vmm_since_ns,
				    ns - vcpu->in_vmm_since_ns };
	bool paused = vcpu->in_vmm && pause.size_ns >= MIN_PAUSE_NS;

	vcpu->in_vmm = false;
	return paused ? tsync_push(&vcpu->pauses, pause) : 0;
}

static int enter(struct statement *stated, const struct tsync_event *event)
{
	const struct tsync_span *host = event->span;
	struct tsync_vcpu *vcpu = stated->vcpu;
	struct tsync_segment *last = tsync_last(&vcpu->segments);

	if (!last || !tsync_mapping_equal(&last->mapping, &stated->mapping) ||
	    !tsync_line_equal(&last->host_line, &host->line)) {
		struct tsync_segment next = {
			.vcpu = vcpu,
			.mapping = stated->mapping,
			.host_line = host->line,
			.line = tsync_guest_line(&host->line, &stated->mapping,
						 tsync_counter_near(&host->line, event->ns)),
			.start_ns = event->ns,
		};

		/* The record that ends a run can come late; KVM's own reading cannot. */
		if (last) {
			s64 left_ns = tsync_line_at(&last->line, stated->left_at);

			if (left_ns >= last->last_entry_ns)
				last->end_ns = MIN(last->end_ns, left_ns);
		}
		if (tsync_push(&vcpu->segments, next))
			return -1;
		last = tsync_last(&vcpu->segments);
	}
	last->error_ns =
		MAX(last->error_ns,
		    host->error_ns + (tsync_is_scaled(&last->mapping) ? SCALING_ERROR_NS : 0));
	last->last_entry_ns = event->ns;
	last->end_ns = event->ns;
	stated->running = vcpu->segments.n;
	return 0;
}

static int state(struct statement *stated, struct tsync_map *threads,
		 const struct tsync_event *event)
{
	const u64 *field = event->field;

	stated->vcpu = tsync_vcpu_get(event->cpu->machine, field);
	if (!stated->vcpu)
		return -1;
	stated->vcpu->isa = field[TSYNC_VCPU_ISA];
	stated->mapping = tsync_stated_mapping(event);
	stated->left_at = field[TSYNC_VCPU_LEFT_AT];
	return tsync_map_set(threads, field[TSYNC_VCPU_PID], stated->vcpu);
}

static int follow(struct statement *stated, struct tsync_map *threads,
		  const struct tsync_event *event)
{
	struct tsync_vcpu *vcpu;

	if (stated->running && event->type != TSYNC_EV_COVER) {
		stated->vcpu->segments.at[stated->running - 1].end_ns = event->ns;
		stated->running = 0;
	}
	switch (event->type) {
	case TSYNC_EV_VCPU:
		return state(stated, threads, event);
	case TSYNC_EV_KVM_ENTRY:
		if (!stated->vcpu || !event->span->placed)
			return 0;
		stated->vcpu->unmapped |= !stated->mapping.ratio;
		if (leave_vmm(stated->vcpu, event->ns))
			return -1;
		return stated->mapping.ratio ? enter(stated, event) : 0;
	case TSYNC_EV_KVM_USER:
		vcpu = tsync_map_get(threads, event->field[TSYNC_KVM_USER_PID]);
		if (vcpu && !vcpu->in_vmm) {
			vcpu->in_vmm = true;
			vcpu->in_vmm_since_ns = event->ns;
		}
		return 0;
	case TSYNC_EV_KVM_WAKEUP:
		/* It came back into KVM when the halt began. */
		vcpu = tsync_map_get(threads, event->field[TSYNC_KVM_WAKEUP_PID]);
		return vcpu ? leave_vmm(vcpu, event->ns - (event->field[TSYNC_KVM_WAKEUP_NS] &
							   TSYNC_MAX_NS)) :
			      0;
	case TSYNC_EV_GAP:
		event->cpu->machine->has_holes |= event->field[TSYNC_GAP_CAUSE] == TSYNC_GAP_LOST;
		return 0;
	case TSYNC_EV_STATE:
		event->cpu->machine->has_holes |= stated->ended;
		stated->ended = event->field[TSYNC_STATE_CAUSE] == TSYNC_CPU_STOP ||
				event->field[TSYNC_STATE_CAUSE] == TSYNC_CPU_SUSPEND ||
				!(event->field[TSYNC_STATE_GROUPS] & TSYNC_GROUP_KVM);
		return 0;
	default:
		return 0;
	}
}

/* Any record after an entry ends the run. */
static void pick_whole(struct tsync_merge *merge, const struct tsync_run *run,
		       const struct tsync_event *event)
{
	struct statement *stated = run->cpu->user;
	u8 type = event->type;

	if (event->ring != TSYNC_RING_MAIN)
		return;
	if (stated->was_entered || type == TSYNC_EV_KVM_ENTRY || type == TSYNC_EV_VCPU ||
	    type == TSYNC_EV_KVM_USER || type == TSYNC_EV_KVM_WAKEUP || type == TSYNC_EV_STATE ||
	    type >= TSYNC_EV_COVER)
		tsync_merge_pick(merge, run, run->first);
	stated->has_vcpu |= type == TSYNC_EV_VCPU;
	stated->was_entered = type == TSYNC_EV_KVM_ENTRY || type == TSYNC_EV_COVER;
	if (type == TSYNC_EV_STATE ||
	    (type == TSYNC_EV_COVER && event->field[TSYNC_STATE_CAUSE] == TSYNC_COVER_RESTATES))
		stated->sees_switches = event->field[TSYNC_STATE_GROUPS] & TSYNC_GROUP_SCHED;
}

/*
 * Until its thread may have left the CPU, only a vCPU's first entry and last run are news. The
 * module records every switch for as long as its state names the sched group.
 */
static void pick_runs(struct tsync_merge *merge, const struct tsync_run *run)
{
	const struct tsync_item *items = merge->items;
	struct statement *stated = run->cpu->user;
	u32 i = run->first, end = run->end, first, last;
	u8 leaving = stated->sees_switches ? TSYNC_EV_SWITCH : 0;

	for (;;) {
		if (stated->was_entered && i < end && items[i].type != TSYNC_EV_KVM_ENTRY)
			tsync_merge_pick(merge, run, i);
		stated->was_entered &= i == end;
		while (i < end && items[i].type != TSYNC_EV_KVM_ENTRY)
			i++;
		if (i == end)
			return;
		for (first = last = i++; i < end && items[i].type < leaving; i++)
			last = items[i].type == TSYNC_EV_KVM_ENTRY ? i : last;
		tsync_merge_pick(merge, run, first);
		if (last != first)
			tsync_merge_pick(merge, run, last);
		stated->was_entered = true;
		i = last + 1;
	}
}

static int follow_batch(struct tsync_merge *merge, struct tsync_map *threads)
{
	int err = 0;

	for (const struct tsync_run *run = merge->runs; run < merge->runs + merge->nr_runs; run++) {
		const struct tsync_event *whole = tsync_merge_whole(merge, run);

		if (whole)
			pick_whole(merge, run, whole);
		else if (((struct statement *)run->cpu->user)->has_vcpu)
			pick_runs(merge, run);
	}
	tsync_merge_sort(merge);
	while (!err && merge->next != merge->end) {
		const struct tsync_event *event = tsync_merge_take(merge);

		err = follow(event->cpu->user, threads, event);
	}
	return err;
}

int tsync_collect_segments(struct tsync_machine *host)
{
	struct statement *statements = tsync_alloc(host->cpus.n, sizeof(*statements));
	struct tsync_map threads = { 0 };
	struct tsync_merge merge = { 0 };
	int err;

	host->has_segments = true;
	err = statements ?
		      tsync_merge_init(&merge, &host, 1, TSYNC_MERGE_LOOSE, "following vCPUs") :
		      -1;
	for (size_t i = 0; !err && i < host->cpus.n; i++)
		host->cpus.at[i]->user = &statements[i];
	while (!err && tsync_merge_refill(&merge))
		err = follow_batch(&merge, &threads);
	tsync_merge_free(&merge);
	free(threads.slots);
	free(statements);
	return err;
}
