/* SPDX-License-Identifier: GPL-2.0 */
/* What each architecture provides: its counter, and both ends of KVM. */
#ifndef TSYNC_ARCH_H
#define TSYNC_ARCH_H

#include <linux/types.h>

/* Each defines tsync_counter(), and tsync_counter_ordered() for clock samples and beacons. */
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

/* As a guest. The last two run with interrupts off, and only under KVM. */
bool tsync_arch_is_kvm_guest(void);
void tsync_arch_beacon(u64 token, unsigned int flags);
bool tsync_arch_pairing(u64 *counter, u64 *host_real_ns);

#endif
