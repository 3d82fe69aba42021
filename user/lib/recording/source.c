// SPDX-License-Identifier: GPL-2.0
#include "source.h"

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
		event->ns = tsync_stamp(span, event->counter, event->ns);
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

void tsync_source_advance(struct tsync_source *source)
{
	struct tsync_event *event = &source->event;
	bool main = event->ring == TSYNC_RING_MAIN;
	bool shown;

	source->plain_until = 0;
	if (source->ended) {
		event->ns = INT64_MAX;
		return;
	}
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

bool tsync_source_advance_plain(struct tsync_source *source, struct tsync_event *event, s64 end_ns)
{
	struct tsync_cursor *cursor = &source->cursor;
	struct tsync_cursor ahead = { cursor->p, cursor->end, cursor->counter };

	if (cursor->index >= source->plain_until || !tsync_decode(&ahead, event))
		return false;
	event->ns = tsync_stamp(source->event.span, ahead.counter, source->event.ns);
	event->cpu = source->event.cpu;
	event->span = source->event.span;
	event->ring = TSYNC_RING_MAIN;
	event->hidden = event->ahead = false;
	if (event->ns <= end_ns) {
		source->event.ns = event->ns;
		cursor->p = ahead.p;
		cursor->counter = ahead.counter;
		cursor->index++;
	}
	return true;
}

void tsync_source_init(struct tsync_source *source, struct tsync_cpu *cpu, unsigned int ring,
		       s64 end_ns)
{
	*source = (struct tsync_source){
		.event = { .ns = TSYNC_MIN_NS, .cpu = cpu, .span = cpu->spans.at, .ring = ring },
		.end_ns = end_ns,
		.pending = true,
	};
	tsync_cursor_init(&source->cursor, &cpu->rings[ring]);
	tsync_source_advance(source);
}
