// SPDX-License-Identifier: GPL-2.0
#include "delays.h"

/* The whole path of an event is inlined here; what is rare is marked noinline. */
static __attribute__((flatten)) void walk(struct tsync_timeline *timeline, struct tsync_why *why)
{
	const struct tsync_event *event;

	while (!why->activity.failed && (event = tsync_timeline_next(timeline)))
		tsync_why_take(why, event);
}

int cli_fill_lanes(struct tsync_timeline *timeline, struct tsync_activity *activity)
{
	const struct tsync_event *event;

	while ((event = tsync_timeline_next(timeline)))
		tsync_activity_take(activity, event);
	return tsync_timeline_failed(timeline) ? -1 : 0;
}

/* For delays that began longer ago than the lanes remember. */
static int explain_again(struct tsync_why *why, struct tsync_trace *trace)
{
	struct tsync_timeline *timeline = tsync_timeline_open(trace, false);
	int err = !timeline || tsync_why_begin_again(why, trace) ||
		  cli_fill_lanes(timeline, &why->activity) || tsync_why_end_again(why);

	tsync_timeline_close(timeline);
	return err;
}

bool cli_find_delays(struct tsync_why *why, struct tsync_trace *trace,
		     const struct tsync_why_options *options, const struct cli_args *args,
		     int *status)
{
	struct tsync_timeline *timeline = tsync_timeline_open(trace, false);
	int err = timeline ? tsync_why_begin(why, trace, options) : -1;
	bool may_show;

	if (!err)
		walk(timeline, why);
	err |= why->activity.failed ? -1 : 0;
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
