/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One profile of all machines: a tree of calls, under machines and tasks. A guest hangs under
 * the thread that runs it, in place of the host's samples of that guest, so no time is
 * counted twice. Weights are nanoseconds, or for overflows the counter's events.
 */
#ifndef TSYNC_PROFILE_H
#define TSYNC_PROFILE_H

#include "../recording/tasks.h"
#include "../symbols/symbols.h"
#include "weights.h"

struct tsync_function {
	const struct tsync_machine *machine;
	const struct tsync_symbol *symbol;
	u64 self, total;
	u64 samples; /* in the function itself */
	const struct tsync_call *counted; /* a recursive function counts once in a stack */
};

struct tsync_call {
	const struct tsync_call *caller; /* NULL for a machine that runs on no other */
	const char *name; /* of a machine, task or function; untrusted */
	struct tsync_function *function; /* NULL for the first two */
	u64 self, samples;
	u32 id;
};

/* What a machine's own samples say, by the mode that they interrupted. */
struct tsync_split {
	u64 samples;
	u64 weight[TSYNC_MODE_IDLE + 1];
};

struct tsync_profile {
	/* The caller sets these, and zeroes the rest. */
	struct tsync_symbols *symbols;
	bool overflows; /* in place of timer samples */
	const struct tsync_machine *machine; /* only this one, if set */
	struct tsync_task_choice task; /* with its guests */
	s64 from_ns, to_ns;

	TSYNC_VEC(struct tsync_call *) calls; /* each after its caller */
	TSYNC_VEC(struct tsync_function *) functions; /* once finished, by falling self weight */
	struct tsync_split splits[TSYNC_MAX_MACHINES];
	u64 total, samples;
	u64 counter; /* that overflowed */
	u64 passed_over; /* samples of the other kind, or of another counter */

	struct tsync_weights weights;
	struct tsync_map call_map, function_map, comms;
};

/* Takes every event of a timeline, whose `user` pointers it uses. */
int tsync_profile_add(struct tsync_profile *profile, const struct tsync_event *event);
void tsync_profile_finish(struct tsync_profile *profile);
void tsync_profile_free(struct tsync_profile *profile);

#endif
