// SPDX-License-Identifier: GPL-2.0
#include "stride.h"

static s64 limit_of(const struct tsync_source *source)
{
	return MIN(source->event.span->limit_ns, TSYNC_MAX_NS);
}

bool tsync_stride_begin(struct tsync_stride *stride, const struct tsync_source *source,
			struct tsync_item *first, size_t room, s64 base_ns, s64 end_ns)
{
	const struct tsync_line *line = &source->event.span->line;
	const struct tsync_cursor *cursor = &source->cursor;
	u64 cycles = cursor->counter - line->counter;

	if (cursor->index >= source->plain_until || (s64)cycles < 0 ||
	    source->event.ns >= limit_of(source) ||
	    tsync_line_after(line, cycles) != source->event.ns)
		return false;
	stride->at = (struct tsync_stride_place){ cursor->p, cycles, first };
	/* No record is shorter than two bytes, so this one bound stands for three. */
	stride->end = cursor->p + MIN((u64)(cursor->end - cursor->p),
				      2 * MIN(source->plain_until - cursor->index, room));
	stride->line = (struct tsync_line){ line->counter, line->ns - base_ns, line->slope };
	stride->latest = MIN(end_ns, limit_of(source)) - base_ns;
	stride->too_late = -1;
	stride->first = first;
	stride->base_ns = base_ns;
	return true;
}

/* @at is the stride's own, in registers. */
static __always_inline bool step(struct tsync_stride *stride, struct tsync_stride_place *at)
{
	const u8 *next = at->p;
	u32 delta, field;
	u8 type = *next;
	s64 ns;

	if (unlikely(!tsync_decode_small(&next, stride->end, &delta, &field)))
		return false;
	ns = tsync_line_after(&stride->line, at->cycles + delta);
	if (unlikely(ns > stride->latest)) {
		stride->too_late = ns;
		return false;
	}
	__builtin_prefetch(next + TSYNC_READ_AHEAD);
	at->p = next;
	at->cycles += delta;
	at->item->ns = ns;
	at->item->field = field;
	at->item++->type = type;
	return true;
}

noinline void tsync_stride(struct tsync_stride *stride, u64 *counters)
{
	struct tsync_stride_place at = stride->at;

	while (step(stride, &at)) {
		if (counters)
			*counters++ = stride->line.counter + at.cycles;
	}
	stride->at = at;
}

noinline unsigned int tsync_stride_both(struct tsync_stride strides[2])
{
	struct tsync_stride_place a = strides[0].at, b = strides[1].at;
	unsigned int stopped = 0;

	while (step(&strides[0], &a)) {
		if (!step(&strides[1], &b)) {
			stopped = 1;
			break;
		}
	}
	strides[0].at = a;
	strides[1].at = b;
	return stopped;
}

s64 tsync_stride_end(const struct tsync_stride *stride, struct tsync_source *source)
{
	source->cursor.p = stride->at.p;
	source->cursor.counter = stride->line.counter + stride->at.cycles;
	source->cursor.index += stride->at.item - stride->first;
	source->event.ns = stride->base_ns + tsync_line_after(&stride->line, stride->at.cycles);
	return stride->too_late < 0 ? INT64_MIN :
				      MIN(stride->base_ns + stride->too_late, limit_of(source));
}
