/* SPDX-License-Identifier: GPL-2.0 */
/* The lanes around one delay, cut into columns, each of which shows what filled most of it. */
#ifndef TSYNC_PICTURE_H
#define TSYNC_PICTURE_H

#include "why.h"

#define TSYNC_COLUMNS 760

struct tsync_column {
	enum tsync_doing doing;
	u32 id; /* a pid, or the stretch's number */
	bool is_vcpu; /* the task is a vCPU's thread */
	char comm[TSYNC_COMM_SIZE]; /* untrusted */
	s64 lead_ns; /* over all the others so far */
};

struct tsync_strip {
	struct tsync_cpu *cpu; /* one of these two */
	struct tsync_vcpu *vcpu;
	struct tsync_column columns[TSYNC_COLUMNS];
};

struct tsync_picture {
	struct tsync_activity activity;
	s64 from_ns, column_ns, drawn_ns;
	TSYNC_VEC(struct tsync_strip)
	strips; /* from the hardware up; a vCPU before its guest's CPU */
};

/* After tsync_timeline_open(). Then comes tsync_activity_walk(). Free it even on failure. */
int tsync_picture_begin(struct tsync_picture *picture, struct tsync_trace *trace,
			const struct tsync_delay *delay);
int tsync_picture_end(struct tsync_picture *picture);
void tsync_picture_free(struct tsync_picture *picture);

#endif
