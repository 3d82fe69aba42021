/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A calm slice: a batch of the merge in which no CPU becomes known or unknown, and each vCPU
 * keeps its thread and its guest. Most of its events then concern only their own CPU, so it can
 * be walked a CPU at a time. That keeps state in the cache, and types in a predictable order.
 *
 *   1. Each CPU that is no guest's, through the whole slice. Notes for vCPUs wait.
 *   2. Each vCPU's notes in order of time, among the events of the CPU that it runs.
 *   3. What concerns a whole machine, in order of time: new pids, names and frequencies.
 */
#ifndef TSYNC_SLICE_H
#define TSYNC_SLICE_H

#include "../recording/merge.h"
#include "note.h"

struct tsync_slice {
	const struct tsync_merge *merge;
	struct tsync_trace *trace;
	struct tsync_note *notes;
	u64 *note_keys, *spare_keys;
	size_t nr_notes;
	TSYNC_VEC(struct tsync_vcpu *) noted;
	u64 *late_keys, *end_late; /* of the events for the third pass */
	const u64 *next_late;
	s64 late_ns; /* of @next_late, or INT64_MAX */
	bool failed;
};

/* Can the reader take @nr_events of @cpu from @from_ns on, before any of another CPU? */
typedef bool tsync_prepare(void *data, struct tsync_cpu *cpu, size_t nr_events, s64 from_ns);

/* Free it even if this fails. */
int tsync_slice_init(struct tsync_slice *slice, struct tsync_trace *trace,
		     const struct tsync_merge *merge);
void tsync_slice_free(struct tsync_slice *slice);

/* Returns whether the merge's new batch is calm. If so, close it after the second pass. */
bool tsync_slice_open(struct tsync_slice *slice, tsync_prepare *prepare, void *data);
void tsync_slice_close(struct tsync_slice *slice);

/* Between the first two passes: fills in @noted, and the `notes` of each. */
void tsync_slice_deal(struct tsync_slice *slice);

/* The third pass: the next such event, with the state brought up to it. NULL after @until_ns. */
const struct tsync_event *tsync_slice_late(struct tsync_slice *slice, s64 until_ns);

static inline bool tsync_is_late(u8 type)
{
	return type == TSYNC_EV_TASK || type == TSYNC_EV_NEW_TASK || type == TSYNC_EV_RENAME ||
	       type == TSYNC_EV_IRQ_NAME || type == TSYNC_EV_FREQUENCY;
}

/* Gives @take a note from @event: now, or in the second pass. */
static __always_inline void tsync_tell(tsync_note_reader *take, void *data,
				       const struct tsync_event *event, struct tsync_vcpu *vcpu,
				       enum tsync_news news, u64 value)
{
	struct tsync_note now, *note = &now;

	if (event->ahead) {
		struct tsync_slice *slice = event->slice;
		size_t n = slice->nr_notes++;

		slice->note_keys[n] = tsync_key(event->ns - slice->merge->base_ns, n);
		note = &slice->notes[n];
	}
	note->ns = event->ns;
	note->cpu = event->cpu;
	note->vcpu = vcpu;
	note->value = value;
	note->news = news;
	note->ahead = event->ahead;
	if (!event->ahead)
		take(data, note);
}

#endif
