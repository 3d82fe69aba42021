/* SPDX-License-Identifier: GPL-2.0 */
/* The stages of tsync_trace_open() that place loaded machines, in order. Each returns 0 or -1. */
#ifndef TSYNC_STAGES_H
#define TSYNC_STAGES_H

#include "../recording/trace.h"

/* clocks.c: gives every CPU spans from its own samples. Only some methods need a @root. */
int tsync_place_by_clock(struct tsync_machine *machine, enum tsync_method method,
			 const struct tsync_machine *root);
int tsync_add_suspends(struct tsync_cpu *cpu);

/* match.c: finds each beacon's sighting, and so each machine's host. */
int tsync_match_beacons(struct tsync_trace *trace);

/* segments.c: follows the mapping of each vCPU of a host that has its final spans. */
int tsync_collect_segments(struct tsync_machine *host);

/* exact.c and bracket.c: give a guest CPU spans on its host's clock. */
int tsync_place_exact(struct tsync_cpu *cpu);
int tsync_place_bracket(struct tsync_cpu *cpu);

/* guest.c: picks among those, for each CPU. */
int tsync_place_guest(struct tsync_machine *guest, unsigned int methods);

#endif
