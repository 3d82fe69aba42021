/* SPDX-License-Identifier: GPL-2.0 */
/* An x86 KVM host. See host.h. */
#ifndef TSYNC_ARCH_X86_HOST_H
#define TSYNC_ARCH_X86_HOST_H

#include <linux/uaccess.h>
#include <asm/hypervisor.h>
#include <asm/svm.h>
#include <asm/vmx.h>

#define TSYNC_KVM_ENTRY_ARGS struct kvm_vcpu *entered, bool force_immediate_exit
#define TSYNC_KVM_EXIT_ARGS struct kvm_vcpu *exited, u32 isa
#define TSYNC_KVM_EXIT_REASON(vcpu, control) exit_reason(vcpu, control, isa)

#define TSYNC_KVM_BEACON_TRACEPOINT "kvm_cpuid"
#define TSYNC_KVM_BEACON_ARGS                                                        \
	unsigned int leaf, unsigned int index, unsigned long rax, unsigned long rbx, \
		unsigned long rcx, unsigned long rdx, bool found, bool used_max_basic
#define TSYNC_KVM_BEACON(vcpu, token, flags) parse_beacon(leaf, index, token, flags)

/* The l1_ fields stay the guest's own while it runs a guest in turn. */
static __always_inline struct tsync_mapping tsync_arch_mapping(struct kvm_vcpu *vcpu)
{
	return (struct tsync_mapping){
		.offset = vcpu->arch.l1_tsc_offset,
		.ratio = tsync_tsc_is_protected(vcpu) ? 0 : vcpu->arch.l1_tsc_scaling_ratio,
	};
}

/* kvm-amd's private structure starts with the vCPU, and the pointer to its VMCB comes next. */
static __always_inline const struct vmcb *vmcb_of(const struct kvm_vcpu *vcpu)
{
	return *(const struct vmcb *const *)(vcpu + 1);
}

static inline const void *tsync_arch_describe_vcpu(struct kvm_vcpu *vcpu, u64 *fields)
{
	bool svm = boot_cpu_has(X86_FEATURE_SVM);
	u64 offset;

	fields[TSYNC_VCPU_ISA] = svm ? TSYNC_ISA_SVM : TSYNC_ISA_VMX;
	fields[TSYNC_VCPU_FRACTION_BITS] = svm ? 32 : 48;
	fields[TSYNC_VCPU_LEFT_AT] = vcpu->arch.last_guest_tsc;

	/* VMREAD does not see an enlightened VMCS, or that of a protected guest. */
	if (!svm)
		return hypervisor_is_type(X86_HYPER_MS_HYPERV) || tsync_tsc_is_protected(vcpu) ?
			       NULL :
			       vcpu;

	/* That layout is private, so believe it only if it leads to a value that we know. */
	if (copy_from_kernel_nofault(&offset, &vmcb_of(vcpu)->control.tsc_offset, sizeof(offset)) ||
	    offset != vcpu->arch.tsc_offset)
		return NULL;
	return vmcb_of(vcpu);
}

static __always_inline u32 vmx_exit_reason(void)
{
	unsigned long reason = ULONG_MAX;

	/* On failure or a fault the output keeps its value. */
	asm volatile("1: vmread %1, %0\n2:\n" _ASM_EXTABLE(1b, 2b)
		     : "+r"(reason)
		     : "r"((unsigned long)VM_EXIT_REASON)
		     : "cc");
	return (u16)(reason + 1);
}

static __always_inline u32 exit_reason(const struct kvm_vcpu *vcpu, const void *control, u32 isa)
{
	if (unlikely(!control))
		return 0;
	if (isa == TSYNC_ISA_VMX)
		return vmx_exit_reason();
	/* A nested guest has a VMCB of its own, which kvm-amd keeps in the same place. */
	return (u16)(vmcb_of(vcpu)->control.exit_code + 1);
}

static __always_inline bool parse_beacon(u32 leaf, u32 index, u64 *token, u32 *flags)
{
	*token = (u64)(u16)leaf << 32 | index;
	*flags = leaf >> 16 & TSYNC_BEACON_FLAGS;
	return (leaf & TSYNC_BEACON_LEAF_MASK) == TSYNC_BEACON_LEAF;
}

#endif
