/* SPDX-License-Identifier: GPL-2.0 */
/* The state that events imply: who runs where, and under which name. Failures return -1. */
#ifndef TSYNC_STATE_H
#define TSYNC_STATE_H

#include "note.h"

/* For a new walk. Hosts come before their guests. */
void tsync_state_reset(struct tsync_machine *machine);
void tsync_state_cover(struct tsync_cpu *cpu, enum tsync_coverage coverage);
/* From now on @vcpu runs this CPU of its guest. */
void tsync_state_link(struct tsync_cpu *cpu, struct tsync_vcpu *vcpu);
/* Takes the CPU's task and settings from an event with the fields of TSYNC_EV_STATE. */
int tsync_state_restate(const struct tsync_event *event);

/* These two follow a record of the main ring, in this order, and fill in its pointers. */
void tsync_state_end_run(struct tsync_event *event);
int tsync_state_apply(struct tsync_event *event);
/* Instead of the second, for a short type. */
int tsync_state_apply_short(struct tsync_event *event);

/* What those leave to the later passes over a calm slice. */
void tsync_state_take_note(const struct tsync_note *note);
int tsync_state_apply_late(struct tsync_event *event);

#endif
