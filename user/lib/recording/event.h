/* SPDX-License-Identifier: GPL-2.0 */
#ifndef TSYNC_EVENT_H
#define TSYNC_EVENT_H

#include "trace.h"

/* Events that the timeline adds. Pair no interval across a gap. */
enum {
	TSYNC_EV_COVER = TSYNC_FIRST_RESERVED, /* the CPU is known from here on */
	TSYNC_EV_GAP, /* and unknown, or offline, from here on */
};

enum {
	TSYNC_GAP_CAUSE,
	TSYNC_GAP_RECORDS
};

enum tsync_gap_cause {
	TSYNC_GAP_LOST, /* overwritten before they were read, or damaged */
	TSYNC_GAP_END,
	TSYNC_GAP_UNCOVERED, /* by the host's recording, or by any clock sample */
	TSYNC_GAP_STOP, /* these three follow enum tsync_cpu_state */
	TSYNC_GAP_OFFLINE,
	TSYNC_GAP_SUSPEND,
};

struct tsync_event {
	s64 ns;
	struct tsync_cpu *cpu;
	const struct tsync_span *span; /* gives its error */
	struct tsync_task *task; /* on the CPU, before a switch; NULL if unknown */
	struct tsync_task *target; /* switched to, woken, moved, new, renamed or exiting */
	struct tsync_vcpu *vcpu; /* that a kvm event is about; may be NULL */
	struct tsync_vcpu *ended_run; /* the first record after an entry ends that run */
	struct tsync_slice *slice;

	u64 counter;
	u8 type;
	u8 ring;
	bool ahead; /* of earlier events on other CPUs, as part of @slice */
	bool hidden; /* internal to the timeline */
	u16 text_size;
	const char *text; /* untrusted, and not terminated */
	u64 field[TSYNC_MAX_FIELDS]; /* as recorded: signed ones are still zigzag-coded */
};

/* Of a TSYNC_EV_VCPU. */
struct tsync_mapping tsync_stated_mapping(const struct tsync_event *event);

/* NULL for a type that this release does not know. */
const struct tsync_type_info *tsync_type_info(u8 type);
/* The name of an enumerated field's value, and its size; 0 if it has none. */
size_t tsync_value_name(const struct tsync_field *field, u64 value, const char **name);

#endif
