/* SPDX-License-Identifier: GPL-2.0 */
/* Reading samples, overflows and counters. */
#ifndef TSYNC_SAMPLE_H
#define TSYNC_SAMPLE_H

#include "../../../uapi/frames.h"
#include "event.h"

static inline bool tsync_has_stack(const struct tsync_event *event)
{
	return event->type == TSYNC_EV_SAMPLE || event->type == TSYNC_EV_OVERFLOW;
}

/* Fills in up to TSYNC_MAX_FRAMES, innermost first, and returns how many: 0 in a guest. */
static inline unsigned int tsync_sample_frames(const struct tsync_event *event,
					       struct tsync_frame *frames)
{
	return tsync_get_frames(event->field, event->text, event->text_size, frames);
}

/* Known even if the task has not been named. */
static inline u32 tsync_sample_tgid(const struct tsync_event *event)
{
	return event->task->pid - tsync_unzigzag(event->field[TSYNC_SAMPLE_THREAD]);
}

/* The name of an enum tsync_counter, not terminated, and its size; 0 if it has none. */
static inline size_t tsync_counter_name(u64 counter, const char **name)
{
	return tsync_value_name(tsync_type_info(TSYNC_EV_COUNTER)->fields, counter, name);
}

/* The other counters are totals that only rise, and are best shown as rates. */
static inline bool tsync_counter_is_level(u64 counter)
{
	return counter == TSYNC_COUNTER_MEMORY;
}

#endif
