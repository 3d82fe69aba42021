/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Saying what was interrupted, and who called it, in two steps. Kernel frames are taken before
 * a record is started, since an unwinder may print, and so fire a probe. User frames go
 * straight into the record.
 */
#ifndef TSYNC_STACK_H
#define TSYNC_STACK_H

#include <linux/sched.h>

#include "../uapi/frames.h"
#include "arch/arch.h"
#include "ring.h"

struct tsync_stack {
	struct pt_regs *regs;
	enum tsync_mode mode;
	unsigned int room; /* for callers */
	unsigned int nr_kernel;
	unsigned long kernel[TSYNC_MAX_FRAMES + TSYNC_UNWIND_SLACK];
};

extern unsigned int tsync_stack_depth;

void tsync_stack_take_kernel(struct tsync_stack *stack);
u8 *tsync_stack_put(u8 *p, const struct tsync_stack *stack, u64 first, const u64 *last,
		    unsigned int nr_last);

static __always_inline void tsync_stack_take(struct tsync_stack *stack, struct pt_regs *regs)
{
	stack->regs = regs;
	stack->mode = TSYNC_MODE_USER;
	stack->room = max(READ_ONCE(tsync_stack_depth), 1U) - 1;
	stack->nr_kernel = 0;
	if (!user_mode(regs))
		tsync_stack_take_kernel(stack);
}

static inline unsigned int tsync_stack_room(const struct tsync_stack *stack)
{
	return TSYNC_RECORD_ROOM(TSYNC_OVERFLOW_FIELDS + stack->room, 0);
}

#endif
