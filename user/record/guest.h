/* SPDX-License-Identifier: GPL-2.0 */
/* Recording guests through commands that give a shell there. Each has a process of its own. */
#ifndef TSYNC_GUEST_H
#define TSYNC_GUEST_H

#include <stdbool.h>
#include <sys/types.h>

#define TSYNC_MAX_GUESTS 256

struct tsync_guests {
	unsigned int n, running;
	const char *commands[TSYNC_MAX_GUESTS];
	char options[512]; /* for their recorders, each after a space */
	pid_t pids[TSYNC_MAX_GUESTS];
	int starting; /* a pipe that is open for as long as any guest is starting */
	bool failed; /* one has, and has said why */
};

/* Guest N of host.tsync goes to host.guestN.tsync. */
void tsync_guests_start(struct tsync_guests *guests, const char *host_path,
			unsigned long long max_size);
/* Is each either recording or gone? */
bool tsync_guests_started(const struct tsync_guests *guests);
/* Asks them to end, which takes a moment. */
void tsync_guests_stop(const struct tsync_guests *guests);
void tsync_guests_reap(struct tsync_guests *guests, bool wait);

#endif
