/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a KVM host's architecture provides. KVM's tracepoints share names across
 * architectures but not prototypes, so each header gives the arguments of a
 * probe as a macro, and another macro that makes sense of them:
 *
 *   TSYNC_KVM_ENTRY_ARGS
 *   TSYNC_KVM_EXIT_ARGS	TSYNC_KVM_EXIT_REASON(vcpu, control)
 *   TSYNC_KVM_BEACON_ARGS	TSYNC_KVM_BEACON(vcpu, &token, &flags): is it a beacon?
 *
 * There @vcpu is NULL if KVM's structures must not be read. Also:
 *
 *   tsync_arch_mapping(vcpu)
 *   tsync_arch_describe_vcpu(vcpu, fields): fills in ISA, FRACTION_BITS and LEFT_AT,
 *	and returns the @control that lets exit reasons be read, or NULL.
 */
#ifndef TSYNC_ARCH_HOST_H
#define TSYNC_ARCH_HOST_H

#include <linux/kvm_host.h>

#include "../../uapi/events.h"
#include "../compat.h"
#include "arch.h"

struct tsync_mapping {
	u64 offset;
	u64 ratio;
};

#ifdef CONFIG_X86_64
#include "x86_host.h"
#else
#include "arm64_host.h"
#endif

#endif
