/* SPDX-License-Identifier: GPL-2.0 */
#ifndef TSYNC_STAGING_H
#define TSYNC_STAGING_H

#include <signal.h>

#include "../export/sink.h"

static inline void cli_abandon_and_die(int number)
{
	tsync_sinks_abandon();
	signal(number, SIG_DFL);
	raise(number);
}

/* From here on, a signal that ends the command leaves no staged file behind. */
static inline void cli_clean_up_on_signal(void)
{
	static const int fatal[] = { SIGHUP, SIGINT, SIGTERM, SIGPIPE, SIGXFSZ };

	for (size_t i = 0; i < ARRAY_SIZE(fatal); i++) {
		if (signal(fatal[i], cli_abandon_and_die) == SIG_IGN)
			signal(fatal[i], SIG_IGN);
	}
}

#endif
