/* SPDX-License-Identifier: GPL-2.0 */
/* Between why.c, which explains and ranks delays, and waits.c, which finds them. */
#ifndef TSYNC_WAITS_H
#define TSYNC_WAITS_H

#include "why.h"

/* Free them even if this fails. */
int tsync_waits_init(struct tsync_why *why, const struct tsync_trace *trace);
void tsync_waits_free(struct tsync_why *why);

/* A delay of @task that ends now. @victim gives its CPU, kind, start and error. NULL on failure. */
struct tsync_delay *tsync_why_new_delay(struct tsync_why *why, const struct tsync_task *task,
					struct tsync_victim victim);
/* Takes over @delay, and adds its last leg. */
void tsync_why_rank(struct tsync_why *why, struct tsync_delay *delay);

#endif
