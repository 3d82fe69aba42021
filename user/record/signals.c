// SPDX-License-Identifier: GPL-2.0
#include "recorder.h"

void tsync_ending_signals(sigset_t *signals)
{
	sigemptyset(signals);
	sigaddset(signals, SIGINT);
	sigaddset(signals, SIGTERM);
	sigaddset(signals, SIGHUP);
	sigaddset(signals, SIGALRM);
}

void tsync_catch_signals(const sigset_t *signals, void (*handler)(int), int flags)
{
	struct sigaction action = { .sa_handler = handler, .sa_mask = *signals, .sa_flags = flags };

	for (int number = 1; number < SIGRTMIN; number++) {
		if (sigismember(signals, number))
			sigaction(number, &action, NULL);
	}
}
