/* SPDX-License-Identifier: GPL-2.0 */
/* Between blame.c, which splits time into shares, and causes.c, which sums those. */
#ifndef TSYNC_CAUSES_H
#define TSYNC_CAUSES_H

#include "blame.h"

#define TSYNC_MAX_SHARES 128 /* that wait to be filed */

/* Time of a @task; or of a cause on @machine; or, with both, of that cause in that task's time. */
struct tsync_share {
	s64 ns;
	const struct tsync_task *task;
	const struct tsync_machine *machine;
	u32 id, culprit;
	enum tsync_cause_kind kind : 8;
	enum tsync_doing doing : 8;
	enum tsync_isa isa : 8;
	bool inside; /* @task is another guest's, whose vCPU had the CPU */
};

/* Adds the shares to their causes. */
void tsync_blame_file(struct tsync_blame *blame);

static inline bool tsync_is_own_guest(const struct tsync_blame *blame,
				      const struct tsync_machine *machine)
{
	return machine == blame->victim &&
	       (machine->host || (machine->is_guest && !machine->vcpus.n));
}

#endif
