// SPDX-License-Identifier: GPL-2.0
#include "delays.h"

/* For delays that began longer ago than the lanes remember. */
static int explain_again(struct tsync_why *why, struct tsync_trace *trace)
{
	struct tsync_timeline *timeline = tsync_timeline_open(trace, TSYNC_WALK_LOOSE);
	int err = !timeline || tsync_why_begin_again(why, trace) ||
		  tsync_activity_walk(&why->activity, timeline) || tsync_why_end_again(why);

	tsync_timeline_close(timeline);
	return err;
}

bool cli_find_delays(struct tsync_why *why, struct tsync_trace *trace,
		     const struct tsync_why_options *options, const struct cli_args *args,
		     int *status)
{
	struct tsync_timeline *timeline = tsync_timeline_open(trace, TSYNC_WALK_LOOSE);
	int err = timeline ? tsync_why_begin(why, trace, options) : -1;
	bool may_show;

	err = err ?: tsync_why_walk(why, timeline);
	may_show = !err && cli_may_show(timeline, args, status);
	tsync_timeline_close(timeline);
	if (may_show)
		err = tsync_why_end(why);
	if (err > 0)
		err = explain_again(why, trace);
	if (err)
		*status = cli_fail();
	return may_show && !err;
}
