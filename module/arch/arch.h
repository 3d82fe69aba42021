/* SPDX-License-Identifier: GPL-2.0 */
/* What each architecture provides: its counter, its stacks, and both ends of KVM. */
#ifndef TSYNC_ARCH_H
#define TSYNC_ARCH_H

#include <linux/ptrace.h>
#include <linux/types.h>

/* A user stack is a chain of pairs of words: the next frame pointer, and a return address. */
struct tsync_user_stack {
	unsigned long frame_pointer; /* 0 if there is none */
	unsigned long leaf_caller; /* a return address that is in no pair, or 0 */
	unsigned long address_mask; /* takes a signature off a return address */
	unsigned int word_size;
	unsigned int bias; /* how far below its frame pointer a pair lies */
};

/*
 * Each defines tsync_counter(), tsync_counter_ordered() for clock samples and beacons,
 * and tsync_arch_user_stack().
 */
#if defined(CONFIG_X86_64)
#include "x86.h"
#elif defined(CONFIG_ARM64) || defined(CONFIG_ARM)
#include "arm.h"
#else
#error "tsync runs on x86-64, arm64 and 32-bit ARM"
#endif

int tsync_arch_init(void);
void tsync_arch_exit(void);
u64 tsync_counter_hz(void);

/* How many frames of the sampler's own an unwinder may have to store before it drops them. */
#define TSYNC_UNWIND_SLACK 24

/* @callers has TSYNC_UNWIND_SLACK entries more than @room. Returns how many it found. */
unsigned int tsync_arch_kernel_callers(struct pt_regs *regs, unsigned long *callers,
				       unsigned int room);

/* As a guest. The last two run with interrupts off, and only under KVM. */
bool tsync_arch_is_kvm_guest(void);
void tsync_arch_beacon(u64 token, unsigned int flags);
bool tsync_arch_pairing(u64 *counter, u64 *host_real_ns);

#endif
