// SPDX-License-Identifier: GPL-2.0
/* A line of progress on a terminal, for a command that takes a while. */
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "cli.h"

#define INTERVAL_MS 100

static s64 due_ms;
static bool enabled, shown;

static s64 now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000LL + now.tv_nsec / NSEC_PER_MSEC;
}

static void show_progress(const char *job, u64 done, u64 all)
{
	if (done >= all) {
		if (shown)
			fputs("\r\033[K", stderr);
		shown = false;
	} else if (enabled && now_ms() >= due_ms) {
		fprintf(stderr, "\rtsync: %s, %llu%%\033[K", job, 100 * done / all);
		due_ms = now_ms() + INTERVAL_MS;
		shown = true;
	}
}

void cli_show_progress(bool show)
{
	enabled = show && isatty(STDERR_FILENO);
	tsync_progress = show_progress;
}
