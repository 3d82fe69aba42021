/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Writing a trace in another tool's format. Nothing is written until an earlier walk of the
 * timeline has given its verdict: the format's survey, or else the search for delays.
 */
#ifndef TSYNC_EXPORT_H
#define TSYNC_EXPORT_H

#include "../lib/recording/tasks.h"
#include "../lib/symbols/symbols.h"
#include "sink.h"

#define TSYNC_TOLD_CAUSES 12
#define TSYNC_TOLD_SIZE 1024

/* A delay in words, which are safe to show. */
struct tsync_told_delay {
	s64 from_ns, to_ns;
	char title[2 * TSYNC_TOLD_SIZE];
	size_t nr_causes;
	struct {
		char label[TSYNC_TOLD_SIZE];
		s64 ns;
	} causes[TSYNC_TOLD_CAUSES];
};

struct tsync_export {
	struct tsync_trace *trace;
	const char *path;
	s64 from_ns, to_ns;
	struct tsync_symbols *symbols;
	TSYNC_VEC(struct tsync_told_delay) delays;
	TSYNC_VEC(struct tsync_sink *) sinks; /* which the caller commits and closes */
	void *state; /* the format's own */
};

/* Both walks pass every event, in the window or not. A format may use the `user` pointers. */
struct tsync_format {
	const char *name;
	int (*begin_survey)(struct tsync_export *export); /* these three may be NULL */
	int (*survey)(struct tsync_export *export, const struct tsync_event *event);
	int (*end_survey)(struct tsync_export *export);
	int (*begin)(struct tsync_export *export);
	int (*write)(struct tsync_export *export, const struct tsync_event *event);
	int (*end)(struct tsync_export *export);
	void (*free)(struct tsync_export *export);
};

extern const struct tsync_format tsync_perfetto_format, tsync_dat_format;

static inline struct tsync_sink *tsync_export_open(struct tsync_export *export, const char *path)
{
	struct tsync_sink *sink = tsync_sink_open(path);

	if (!sink || !tsync_push(&export->sinks, sink))
		return sink;
	tsync_sink_close(sink);
	return NULL;
}

/* What `tsync dump` lists. The other gaps follow a `state` event, or are the end. */
static inline bool tsync_is_listed(const struct tsync_event *event)
{
	u64 cause = event->field[TSYNC_GAP_CAUSE];

	if (event->type != TSYNC_EV_GAP)
		return event->type != TSYNC_EV_COVER;
	return cause == TSYNC_GAP_LOST || cause == TSYNC_GAP_UNCOVERED;
}

/* A switch's state as the kernel's tracepoint reports it. */
static inline u64 tsync_state_bit(const struct tsync_event *event)
{
	return 1ULL << event->field[TSYNC_SWITCH_STATE] >> 1;
}

#endif
