/* SPDX-License-Identifier: GPL-2.0 */
#ifndef TSYNC_ARCH_ARM_H
#define TSYNC_ARCH_ARM_H

#include <linux/types.h>

/*
 * A beacon is the vendor-UID call, whose arguments KVM ignores: r1 is this magic
 * and the flags, r2 the token's low half and r3 the rest. A 64-bit guest repeats
 * the low half above the function id, the one register that KVM's tracepoint shows.
 */
#define TSYNC_BEACON_MAGIC 0x74737900U

/* The architected counter as the kernel reads it, errata and all, or else raw nanoseconds. */
extern u64 (*tsync_read_counter)(void);

static __always_inline u64 tsync_counter(void)
{
	return tsync_read_counter();
}

/* Either way of reading starts with a barrier. */
static __always_inline u64 tsync_counter_ordered(void)
{
	return tsync_counter();
}

struct tsync_user_stack tsync_arch_user_stack(struct pt_regs *regs);

#endif
