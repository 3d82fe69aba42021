/* SPDX-License-Identifier: GPL-2.0 */
/* tsync's events as ftrace events. An event's id is its type. */
#ifndef TSYNC_DAT_EVENTS_H
#define TSYNC_DAT_EVENTS_H

#include "../lib/recording/event.h"
#include "dat.h"

#define DAT_EVENT_TYPES 256

/* Writes the metadata up to the task names. KernelShark goes by what is declared: only @used. */
int dat_describe_events(FILE *to, const bool *used);

/* False if this release does not know the event's type. */
bool dat_put_event(struct dat_pages *pages, const struct tsync_event *event);

/* A task's name as trace-cmd may print it, which it does byte for byte. */
void dat_put_comm(void *to, const struct tsync_task *task);

#endif
