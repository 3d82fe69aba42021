/* SPDX-License-Identifier: GPL-2.0 */
#ifndef TSYNC_ARCH_X86_H
#define TSYNC_ARCH_X86_H

#include <linux/timex.h>
#include <asm/msr.h>

/* A beacon is CPUID: EAX is this leaf, 4 flag bits and the token's top 16; ECX is the rest. */
#define TSYNC_BEACON_LEAF 0x4f500000U
#define TSYNC_BEACON_LEAF_MASK 0xfff00000U

/* VM entry and exit serialise, so even these reads stay on their own side of them. */
static __always_inline u64 tsync_counter(void)
{
	return rdtsc();
}

static __always_inline u64 tsync_counter_ordered(void)
{
	return rdtsc_ordered();
}

static __always_inline struct tsync_user_stack tsync_arch_user_stack(struct pt_regs *regs)
{
	bool wide = user_64bit_mode(regs);

	return (struct tsync_user_stack){
		.frame_pointer = wide ? regs->bp : (u32)regs->bp,
		.address_mask = ULONG_MAX,
		.word_size = wide ? sizeof(u64) : sizeof(u32),
	};
}

#endif
