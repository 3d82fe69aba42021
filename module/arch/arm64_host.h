/* SPDX-License-Identifier: GPL-2.0 */
/* An arm64 KVM host, with or without VHE. See host.h. */
#ifndef TSYNC_ARCH_ARM64_HOST_H
#define TSYNC_ARCH_ARM64_HOST_H

#include <linux/arm-smccc.h>

#define TSYNC_KVM_ENTRY_ARGS unsigned long pc
#define TSYNC_KVM_EXIT_ARGS int exception, unsigned int class, unsigned long pc
#define TSYNC_KVM_EXIT_REASON(vcpu, control) exit_reason(exception, class)

#define TSYNC_KVM_BEACON_TRACEPOINT "kvm_hvc_arm64"
#define TSYNC_KVM_BEACON_ARGS unsigned long pc, unsigned long r0, unsigned long immediate
#define TSYNC_KVM_BEACON(vcpu, token, flags) parse_beacon(vcpu, r0, token, flags)

static __always_inline struct tsync_mapping tsync_arch_mapping(struct kvm_vcpu *vcpu)
{
	return (struct tsync_mapping){ .offset = -tsync_counter_offset(vcpu), .ratio = 1 };
}

static inline const void *tsync_arch_describe_vcpu(struct kvm_vcpu *vcpu, u64 *fields)
{
	fields[TSYNC_VCPU_ISA] = TSYNC_ISA_ARM64;
	return NULL;
}

static __always_inline u32 exit_reason(int exception, unsigned int class)
{
	u8 code = ARM_EXCEPTION_CODE(exception);

	return 1 + (code == ARM_EXCEPTION_TRAP ? (u8) class : TSYNC_ARM64_NOT_TRAP + code);
}

static __always_inline bool parse_beacon(const struct kvm_vcpu *vcpu, u64 r0, u64 *token,
					 u32 *flags)
{
	const u64 *regs;

	if ((u32)r0 != ARM_SMCCC_VENDOR_HYP_CALL_UID_FUNC_ID)
		return false;
	if (!vcpu) {
		*token = r0 >> 32;
		*flags = TSYNC_BEACON_SHORT;
		return *token;
	}
	regs = vcpu->arch.ctxt.regs.regs;
	*token = (u64)(u16)regs[3] << 32 | (u32)regs[2];
	*flags = regs[1] & TSYNC_BEACON_FLAGS;
	return ((u32)regs[1] & ~TSYNC_BEACON_FLAGS) == TSYNC_BEACON_MAGIC;
}

#endif
