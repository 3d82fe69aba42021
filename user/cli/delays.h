/* SPDX-License-Identifier: GPL-2.0 */
#ifndef TSYNC_CLI_DELAYS_H
#define TSYNC_CLI_DELAYS_H

#include "../lib/analysis/why.h"
#include "cli.h"

/* Ranks and explains the delays, in one walk or two. Returns whether they may be shown. */
bool cli_find_delays(struct tsync_why *why, struct tsync_trace *trace,
		     const struct tsync_why_options *options, const struct cli_args *args,
		     int *status);

#endif
