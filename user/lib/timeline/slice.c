// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "../recording/tasks.h"
#include "slice.h"
#include "state.h"

int tsync_slice_init(struct tsync_slice *slice, struct tsync_trace *trace,
		     const struct tsync_merge *merge)
{
	/* A switch makes two notes. An entry makes one, and so does the end of its run. */
	size_t most = 2 * merge->room + MIN(trace->nr_cpus, merge->room);

	*slice = (struct tsync_slice){
		.merge = merge,
		.trace = trace,
		.notes = tsync_alloc(most, sizeof(*slice->notes)),
		.note_keys = tsync_alloc(most, sizeof(*slice->note_keys)),
		.spare_keys = tsync_alloc(most, sizeof(*slice->spare_keys)),
		.noted.at = tsync_alloc(MIN(most, TSYNC_MAX_VCPUS), sizeof(struct tsync_vcpu *)),
		.late_keys = tsync_alloc(merge->wholes_room, sizeof(*slice->late_keys)),
	};
	if (!slice->notes || !slice->note_keys || !slice->spare_keys || !slice->noted.at ||
	    !slice->late_keys)
		return -1;
	return 0;
}

void tsync_slice_free(struct tsync_slice *slice)
{
	free(slice->notes);
	free(slice->note_keys);
	free(slice->spare_keys);
	free(slice->noted.at);
	free(slice->late_keys);
}

/* A blind host hides its guest's events, and a guest that runs guests would need a pass more. */
static bool is_calm_cpu(const struct tsync_cpu *cpu, struct tsync_vcpu *vcpu)
{
	if (cpu->coverage != TSYNC_KNOWN || cpu->vcpu != vcpu)
		return false;
	return (!cpu->machine->host || !cpu->machine->vcpus.n) &&
	       (!vcpu || (vcpu->guest_cpu == cpu && !vcpu->host->blind_cpus));
}

static bool is_restatement(const struct tsync_event *event)
{
	const struct tsync_vcpu *vcpu = tsync_vcpu_find(event->cpu->machine, event->field);

	return vcpu && vcpu->thread && vcpu->thread->vcpu == vcpu &&
	       vcpu->thread == tsync_task_find(event->cpu, event->field[TSYNC_VCPU_PID]) &&
	       vcpu->isa == event->field[TSYNC_VCPU_ISA];
}

static bool is_calm_event(struct tsync_event *event)
{
	if (event->hidden || event->type == TSYNC_EV_STATE || event->type >= TSYNC_EV_COVER)
		return false;
	if (event->type == TSYNC_EV_VCPU)
		return is_restatement(event);
	return event->type != TSYNC_EV_NEW_TASK || tsync_task_foresee(event);
}

/* Without the sched group, a switch makes its CPU known. */
static bool is_calm_run(const struct tsync_merge *merge, const struct tsync_run *run,
			struct tsync_event *whole)
{
	if (!is_calm_cpu(run->cpu, run->span->vcpu))
		return false;
	if (whole)
		return is_calm_event(whole) &&
		       (run->cpu->current || whole->type != TSYNC_EV_SWITCH);
	for (u32 i = run->first; !run->cpu->current && i < run->end; i++) {
		if (merge->items[i].type >= TSYNC_EV_SWITCH)
			return false;
	}
	return true;
}

/* Also lists the late events. */
static bool is_calm(struct tsync_slice *slice, tsync_prepare *prepare, void *data)
{
	const struct tsync_merge *merge = slice->merge;
	const struct tsync_run *end = merge->runs + merge->nr_runs;
	size_t n = 0;

	slice->end_late = slice->late_keys;
	for (const struct tsync_run *run = merge->runs; run < end; run++) {
		const struct tsync_item *item = &merge->items[run->first];
		struct tsync_event *whole = tsync_merge_whole(merge, run);

		if (!whole || whole->ring == TSYNC_RING_MAIN) {
			if (!is_calm_run(merge, run, whole))
				return false;
			n += run->end - run->first;
			if (whole && tsync_is_late(whole->type))
				*slice->end_late++ = tsync_key(item->ns, item->field);
		}
		if (!n || (run + 1 < end && run[1].cpu == run->cpu))
			continue;
		if (!prepare(data, run->cpu, n, merge->base_ns))
			return false;
		n = 0;
	}
	return true;
}

static void aim_late(struct tsync_slice *slice, const u64 *key)
{
	slice->next_late = key;
	slice->late_ns = key == slice->end_late ? INT64_MAX :
						  slice->merge->base_ns + tsync_key_ns(*key);
}

bool tsync_slice_open(struct tsync_slice *slice, tsync_prepare *prepare, void *data)
{
	if (!is_calm(slice, prepare, data)) {
		tsync_tasks_forget_foreseen(slice->trace);
		return false;
	}
	tsync_sort_keys(slice->late_keys, slice->spare_keys, slice->end_late - slice->late_keys,
			slice->merge->width_ns);
	aim_late(slice, slice->late_keys);
	slice->nr_notes = slice->noted.n = 0;
	return true;
}

noinline void tsync_slice_deal(struct tsync_slice *slice)
{
	tsync_sort_keys(slice->note_keys, slice->spare_keys, slice->nr_notes,
			slice->merge->width_ns);
	for (size_t i = slice->nr_notes; i--;) {
		struct tsync_note *note = &slice->notes[tsync_key_index(slice->note_keys[i])];

		note->next = note->vcpu->notes;
		if (unlikely(!note->next))
			slice->noted.at[slice->noted.n++] = note->vcpu;
		note->vcpu->notes = note;
	}
}

noinline const struct tsync_event *tsync_slice_late(struct tsync_slice *slice, s64 until_ns)
{
	struct tsync_event *event;

	if (slice->late_ns > until_ns)
		return NULL;
	event = &slice->merge->wholes[tsync_key_index(*slice->next_late)].event;
	aim_late(slice, slice->next_late + 1);
	slice->failed |= tsync_state_apply_late(event);
	return event;
}

void tsync_slice_close(struct tsync_slice *slice)
{
	while (tsync_slice_late(slice, TSYNC_MAX_NS))
		;
	tsync_tasks_forget_foreseen(slice->trace);
}
