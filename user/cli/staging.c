// SPDX-License-Identifier: GPL-2.0
#include <signal.h>

#include "../export/sink.h"
#include "staging.h"

static void abandon_and_die(int number)
{
	tsync_sinks_abandon();
	raise(number);
}

/* A signal that is ignored, as under nohup, stays so. */
void cli_clean_up_on_signal(void)
{
	static const int fatal[] = { SIGHUP, SIGINT, SIGTERM, SIGPIPE, SIGXFSZ };
	struct sigaction action = { .sa_handler = abandon_and_die, .sa_flags = SA_RESETHAND }, old;

	for (size_t i = 0; i < ARRAY_SIZE(fatal); i++) {
		if (!sigaction(fatal[i], NULL, &old) && old.sa_handler != SIG_IGN)
			sigaction(fatal[i], &action, NULL);
	}
}
