/* SPDX-License-Identifier: GPL-2.0 */
/* What an event means for one vCPU. A reader gets each vCPU's notes in order of time. */
#ifndef TSYNC_NOTE_H
#define TSYNC_NOTE_H

#include "../recording/event.h"

enum tsync_news {
	TSYNC_NEWS_ENTRY,
	TSYNC_NEWS_EXIT, /* @value is the reason */
	TSYNC_NEWS_LEFT, /* a record other than an exit ended its run */
	TSYNC_NEWS_LATE_EXIT, /* the exit after that */

	/* A reader makes these itself. */
	TSYNC_NEWS_HALTED, /* until now, for @value nanoseconds */
	TSYNC_NEWS_TO_VMM, /* @value is KVM's reason */
	TSYNC_NEWS_SWITCH_OUT, /* @value is the state of its thread */
	TSYNC_NEWS_SWITCH_IN,
	TSYNC_NEWS_WAKING, /* by a timer, if @value */
	TSYNC_NEWS_MIGRATE, /* @value is from tsync_move_of() */
};

struct tsync_note {
	s64 ns;
	struct tsync_cpu *cpu; /* that recorded it */
	struct tsync_vcpu *vcpu;
	u64 value;
	const struct tsync_note *next; /* internal to the timeline */
	enum tsync_news news;
	bool ahead; /* like its event */
};

typedef void tsync_note_reader(void *data, const struct tsync_note *note);

/* Both CPUs of a migration in one number. */
static inline u64 tsync_move_of(const struct tsync_event *event)
{
	return MIN(event->field[TSYNC_MIGRATE_FROM], UINT32_MAX) << 32 |
	       MIN(event->field[TSYNC_MIGRATE_TO], UINT32_MAX);
}

/* These two give NULL for a CPU that is not in the recording. */
static inline struct tsync_cpu *tsync_moved_from(const struct tsync_machine *machine, u64 move)
{
	return tsync_map_get(&machine->cpu_map, move >> 32);
}

static inline struct tsync_cpu *tsync_moved_to(const struct tsync_machine *machine, u64 move)
{
	return tsync_map_get(&machine->cpu_map, (u32)move);
}

#endif
