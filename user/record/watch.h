/* SPDX-License-Identifier: GPL-2.0 */
/* tsync snapshot --on-trigger: follows the stream, and saves the time around each trigger. */
#ifndef TSYNC_WATCH_H
#define TSYNC_WATCH_H

#include "history.h"
#include "input.h"
#include "output.h"
#include "series.h"
#include "trust.h"

struct tsync_watch {
	long long before_ns, after_ns;
	struct tsync_series series;
	struct tsync_trust trust;
	struct tsync_history history;
	struct tsync_output output;

	/* The snapshot that is being waited for. Triggers that come meanwhile are in it anyway. */
	bool pending;
	char cause[64];
	long long from_ns, trigger_ns;
	long long due_ns; /* 0 until the sweep that has the trigger ends */

	unsigned long long lost_said;
	long long lost_said_ns;
};

/* Runs until a cap is reached, the stream ends, or a signal says so. Returns an exit status. */
int tsync_watch_run(struct tsync_watch *watch, struct tsync_input *input);

#endif
