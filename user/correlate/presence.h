/* SPDX-License-Identifier: GPL-2.0 */
/* When each CPU of a guest really ran, and which task it ran: where its events can lie. */
#ifndef TSYNC_PRESENCE_H
#define TSYNC_PRESENCE_H

#include "../lib/recording/event.h"

#define TSYNC_NO_PID UINT32_MAX

struct tsync_run {
	s64 start_ns;
	u64 length_ns : 48;
	u64 host_cpu : 16;
};

struct tsync_stint {
	s64 start_ns;
	u32 pid; /* or TSYNC_NO_PID */
};

struct tsync_presence {
	TSYNC_VEC(struct tsync_run) runs;
	TSYNC_VEC(struct tsync_stint) stints;
	size_t run_cursor, stint_cursor;
	s64 entered_ns, covered_ns; /* while collecting: as a host, and as a guest */
};

/* Gives each CPU's `user` pointer its presence. The timeline must be newly opened. */
int tsync_presence_begin(struct tsync_trace *trace);
int tsync_presence_take(const struct tsync_event *event);
void tsync_presence_free(struct tsync_trace *trace);

/* The machine whose tools a guest's data is meant to join; NULL if it is no guest. */
struct tsync_machine *tsync_host_of(const struct tsync_trace *trace,
				    const struct tsync_machine *machine);

/* The run nearest to @ns, and in @inside_ns its nearest moment; NULL if there are none. */
const struct tsync_run *tsync_nearest_run(struct tsync_presence *presence, s64 ns, s64 *inside_ns);
/* False only if another task is known to have had the CPU throughout the error. */
bool tsync_may_have_run(struct tsync_presence *presence, u32 pid, s64 ns, s64 error_ns);

#endif
