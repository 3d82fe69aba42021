// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "merge.h"

static const struct tsync_ring_data *ring_of(const struct tsync_source *source)
{
	return &source->event.cpu->rings[source->event.ring];
}

/* Finds the span of record @index, and stamps the event if that places it. */
static bool place(const struct tsync_source *source, struct tsync_event *event, u64 index)
{
	static const struct tsync_span nowhere;
	const struct tsync_span *span = tsync_span_at(event->cpu, index);

	if (span->epoch >= 0 && span->epoch != __le16_to_cpu(source->cursor.header.epoch) &&
	    span->placed)
		span = &nowhere;
	event->span = span;
	if (span->placed)
		tsync_stamp(event);
	return span->placed;
}

static void count_up_to(struct tsync_source *source, u64 index, u64 *shown_counter)
{
	u64 hidden_end = MIN(MAX(ring_of(source)->first_shown, source->counted), index);

	source->event.cpu->tally.earlier += hidden_end - source->counted;
	*shown_counter += index - hidden_end;
	source->counted = index;
}

static void make_gap(struct tsync_source *source, enum tsync_gap_cause cause, u64 records)
{
	source->event.type = TSYNC_EV_GAP;
	source->event.field[TSYNC_GAP_CAUSE] = cause;
	source->event.field[TSYNC_GAP_RECORDS] = records;
	source->restated = false;
}

/* Moves to the next chunk. Returns true if a gap, or the end, is now the source's event. */
static bool next_chunk(struct tsync_source *source)
{
	struct tsync_tally *tally = &source->event.cpu->tally;
	bool whole = source->cursor.in_block && !ring_of(source)->maybe_cut;
	bool main = source->event.ring == TSYNC_RING_MAIN;
	u64 lost = tally->lost;

	count_up_to(source, source->cursor.index, &tally->decoded);
	if (!tsync_cursor_next_chunk(&source->cursor)) {
		source->ended = true;
		source->event.ns = main ? MAX(source->event.ns,
					      whole ? source->end_ns : TSYNC_MIN_NS) :
					  INT64_MAX;
		make_gap(source, TSYNC_GAP_END, 0);
		return true;
	}
	if (source->cursor.index == source->counted)
		return false;
	count_up_to(source, source->cursor.index, source->started ? &tally->lost : &tally->earlier);
	if (!source->started || !main)
		return false;
	make_gap(source, TSYNC_GAP_LOST, tally->lost - lost);
	return true;
}

/* Says where coverage starts: at the next record, or when a recording `from now on` began. */
static void make_cover(struct tsync_source *source, bool shown)
{
	const struct tsync_machine *machine = source->event.cpu->machine;
	const struct tsync_block *header = &source->cursor.header;
	struct tsync_event *event = &source->event, next = *event;
	struct tsync_cursor ahead = source->cursor;
	s64 start_ns = TSYNC_MAX_NS;

	if (tsync_cursor_next(&ahead, &next))
		shown &= place(source, &next, ahead.index - 1);
	else
		next.ns = MAX(next.ns, source->end_ns);
	if (source->restated && ring_of(source)->context_chunks && machine->has_watermark &&
	    event->span->placed)
		tsync_raw_time(machine, machine->first_watermark_ns, &start_ns);

	event->ns = MAX(event->ns, MIN(next.ns, start_ns));
	event->span = next.span;
	event->hidden = !shown;
	event->type = TSYNC_EV_COVER;
	event->field[TSYNC_STATE_CAUSE] = source->restated ? 0 : TSYNC_COVER_RESTATES;
	event->field[TSYNC_STATE_PID] = __le32_to_cpu(header->pid);
	event->field[TSYNC_STATE_GROUPS] = __le16_to_cpu(header->groups);
	event->field[TSYNC_STATE_SAMPLE_HZ] = __le32_to_cpu(header->sample_hz);
	source->restated = true;
}

/* Lets the fast path run for as long as the record just placed is typical. */
static void allow_plain(struct tsync_source *source)
{
	const struct tsync_cpu *cpu = source->event.cpu;
	const struct tsync_span *span = source->event.span;

	if (!source->event.hidden)
		source->plain_until = span < tsync_last(&cpu->spans) ? span[1].first : UINT64_MAX;
}

static void advance(struct tsync_source *source)
{
	struct tsync_event *event = &source->event;
	bool main = event->ring == TSYNC_RING_MAIN;
	bool shown;

	source->plain_until = 0;
	for (;;) {
		shown = source->cursor.index >= ring_of(source)->first_shown;
		if (main && source->started && (!source->restated || shown != source->announced)) {
			source->announced = shown;
			make_cover(source, shown);
			return;
		}
		if (tsync_decode(&source->cursor, event))
			break;
		if (next_chunk(source))
			return;
		source->started = true;
	}
	if (main) {
		event->hidden = !place(source, event, source->cursor.index - 1) || !shown;
		allow_plain(source);
	} else {
		event->hidden = !place(source, event, event->field[TSYNC_SYNC_INDEX]) || !shown;
	}
}

static bool bears_on_runs(u8 type)
{
	return type == TSYNC_EV_KVM_ENTRY || type == TSYNC_EV_VCPU || type == TSYNC_EV_KVM_USER ||
	       type == TSYNC_EV_KVM_WAKEUP || type == TSYNC_EV_STATE || type >= TSYNC_EV_COVER;
}

/* Skips to the next record that bears on runs, looking at no time on the way. */
static void advance_kvm(struct tsync_source *source)
{
	struct tsync_event *event = &source->event;
	bool ends_run = event->type == TSYNC_EV_KVM_ENTRY || event->type == TSYNC_EV_COVER;
	u64 plain_until = source->kvm_plain_until;

	do {
		while (source->cursor.index < plain_until && tsync_decode(&source->cursor, event)) {
			if (ends_run || bears_on_runs(event->type)) {
				tsync_stamp(event);
				return;
			}
		}
		advance(source);
		plain_until = source->plain_until;
		source->kvm_plain_until = plain_until;
		source->plain_until = 0;
	} while (!ends_run && !bears_on_runs(event->type));
}

void tsync_source_advance_slow(struct tsync_source *source, unsigned int flags)
{
	if (source->ended)
		source->event.ns = INT64_MAX;
	else if (flags & TSYNC_MERGE_KVM)
		advance_kvm(source);
	else
		advance(source);
}

static void add_sources(struct tsync_merge *merge, const struct tsync_machine *machine)
{
	s64 end_ns = TSYNC_MIN_NS;

	if (machine->has_watermark)
		tsync_raw_time(machine, machine->last_watermark_ns, &end_ns);
	tsync_for_each_ptr(cpu, &machine->cpus) {
		cpu->tally = (struct tsync_tally){ 0 };
		for (unsigned int kind = 0; kind < TSYNC_NR_RINGS; kind++) {
			struct tsync_source *source;

			if (!cpu->rings[kind].chunks.n ||
			    (kind == TSYNC_RING_SYNC && !(merge->flags & TSYNC_MERGE_SYNC)))
				continue;
			source = &merge->sources[merge->n++];
			source->event = (struct tsync_event){ .ns = TSYNC_MIN_NS,
							      .cpu = cpu,
							      .span = cpu->spans.at,
							      .ring = kind };
			source->end_ns = end_ns;
			tsync_cursor_init(&source->cursor, &cpu->rings[kind]);
			tsync_source_advance_slow(source, merge->flags);
			source->plain_until =
				0; /* the first event is ready, and must not be skipped */
		}
	}
}

/* Plays the matches below @node, and returns their winner. */
static u32 play(struct tsync_merge *merge, size_t node)
{
	u32 left, right;
	bool right_wins;

	if (node >= merge->leaves)
		return node - merge->leaves;
	left = play(merge, 2 * node);
	right = play(merge, 2 * node + 1);
	right_wins = merge->sources[right].event.ns < merge->sources[left].event.ns;
	merge->node_source[node] = right_wins ? left : right;
	merge->node_ns[node] = merge->sources[merge->node_source[node]].event.ns;
	return right_wins ? right : left;
}

/* Resets the machines' tallies. */
int tsync_merge_init(struct tsync_merge *merge, struct tsync_machine *const *machines,
		     size_t nr_machines, unsigned int flags)
{
	size_t most = 1;

	for (size_t i = 0; i < nr_machines; i++)
		most += machines[i]->cpus.n * TSYNC_NR_RINGS;
	*merge = (struct tsync_merge){
		.sources = tsync_alloc(most, sizeof(*merge->sources)),
		.node_ns = tsync_alloc(most, sizeof(*merge->node_ns)),
		.node_source = tsync_alloc(most, sizeof(*merge->node_source)),
		.flags = flags,
	};
	if (!merge->sources || !merge->node_ns || !merge->node_source)
		return -1;
	for (size_t i = 0; i < nr_machines; i++)
		add_sources(merge, machines[i]);
	if (!merge->n)
		merge->sources[0] = (struct tsync_source){ .event.ns = INT64_MAX, .ended = true };
	merge->leaves = MAX(merge->n, 1);
	merge->node_source[0] = play(merge, 1);
	return 0;
}

void tsync_merge_free(struct tsync_merge *merge)
{
	free(merge->sources);
	free(merge->node_ns);
	free(merge->node_source);
}
