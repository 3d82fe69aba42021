/* SPDX-License-Identifier: GPL-2.0 */
#ifndef TSYNC_STACK_H
#define TSYNC_STACK_H

#include <linux/ptrace.h>

#include "../uapi/frames.h"

#define TSYNC_CALLERS_SIZE (TSYNC_MAX_FRAMES * TSYNC_VARINT_MAX)

extern unsigned int tsync_stack_depth;

unsigned int tsync_stack_take(struct pt_regs *regs, u64 *fields, u8 *callers);

#endif
