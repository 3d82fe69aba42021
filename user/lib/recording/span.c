// SPDX-License-Identifier: GPL-2.0
/* A CPU's spans: adding to them, and looking times up in them. */
#include <stdlib.h>

#include "trace.h"

static bool same_times(const struct tsync_span *a, const struct tsync_span *b)
{
	return tsync_line_equal(&a->line, &b->line) && a->limit_ns == b->limit_ns &&
	       a->error_ns == b->error_ns && a->vcpu == b->vcpu && a->epoch == b->epoch &&
	       a->placed == b->placed && a->misfit == b->misfit && a->ambiguous == b->ambiguous;
}

/* Leaves every record unplaced, and forgets the steps too. */
int tsync_clear_spans(struct tsync_cpu *cpu)
{
	cpu->spans.n = 0;
	cpu->steps.n = 0;
	return tsync_push(&cpu->spans, (struct tsync_span){ 0 });
}

/* Spans come in order. One that starts where the last did replaces it. */
int tsync_add_span(struct tsync_cpu *cpu, const struct tsync_span *span)
{
	while (cpu->spans.n && tsync_last(&cpu->spans)->first >= span->first)
		cpu->spans.n--;
	if (!cpu->spans.n && span->first && tsync_push(&cpu->spans, (struct tsync_span){ 0 }))
		return -1;
	if (cpu->spans.n && same_times(tsync_last(&cpu->spans), span))
		return 0;
	return tsync_push(&cpu->spans, *span);
}

const struct tsync_span *tsync_span_at(const struct tsync_cpu *cpu, u64 index)
{
	return &cpu->spans.at[tsync_partition(&cpu->spans, span, span->first <= index) - 1];
}

bool tsync_sync_time(const struct tsync_cpu *cpu, const struct tsync_sync_record *at, u64 counter,
		     s64 *ns)
{
	const struct tsync_span *span = tsync_span_at(cpu, at->index);

	/* The last sync of an epoch has the index at which the next one starts. */
	if (span->epoch >= 0 && span->epoch != at->epoch && span > cpu->spans.at)
		span--;
	*ns = tsync_line_at(&span->line, counter);
	return span->placed && (span->epoch < 0 || span->epoch == at->epoch);
}

bool tsync_raw_time(const struct tsync_machine *machine, s64 raw_ns, s64 *ns)
{
	s64 nearest = INT64_MAX, at_ns;

	if (machine->method == TSYNC_OWN_CLOCK) {
		*ns = raw_ns;
		return true;
	}
	tsync_for_each_ptr(cpu, &machine->cpus) {
		size_t n = tsync_partition(&cpu->samples, sample, sample->raw_ns <= raw_ns);
		const struct tsync_clock_sample *sample;

		if (!cpu->samples.n)
			continue;
		sample = &cpu->samples.at[n ? n - 1 : 0];
		if (llabs(raw_ns - sample->raw_ns) < nearest &&
		    tsync_sync_time(cpu, &sample->at, sample->at.counter, &at_ns)) {
			nearest = llabs(raw_ns - sample->raw_ns);
			*ns = tsync_clamp_ns(at_ns + (raw_ns - sample->raw_ns));
		}
	}
	return nearest != INT64_MAX;
}
