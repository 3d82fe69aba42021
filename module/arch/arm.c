// SPDX-License-Identifier: GPL-2.0
/* arm64 and 32-bit ARM: the counter, stacks, and being a KVM guest. */
#include <clocksource/arm_arch_timer.h>
#include <linux/arm-smccc.h>
#include <linux/ptp_kvm.h>
#include <linux/ktime.h>
#include <linux/sizes.h>
#include <linux/stacktrace.h>
#include <linux/uaccess.h>
#include <asm/arch_timer.h>
#include <asm/hypervisor.h>

#include "../compat.h"
#include "arch.h"

u64 (*tsync_read_counter)(void) __read_mostly = ktime_get_raw_fast_ns;
static u64 counter_hz = NSEC_PER_SEC;
static bool architected;

u64 tsync_counter_hz(void)
{
	return counter_hz;
}

/* Unwinding from registers is not exported: start here, and drop all up to the interrupted PC. */
unsigned int tsync_arch_kernel_callers(struct pt_regs *regs, unsigned long *callers,
				       unsigned int room)
{
	unsigned int n = 0, own = 0;

	if (IS_ENABLED(CONFIG_STACKTRACE))
		n = stack_trace_save(callers, room + TSYNC_UNWIND_SLACK, 0);
	while (own < n && callers[own++] != instruction_pointer(regs))
		;
	n = min(n - own, room);
	memmove(callers, callers + own, n * sizeof(*callers));
	return n;
}

/*
 * GCC points the frame pointer at the saved return address. A leaf saves none, so there it
 * points at the next frame pointer, which is a little further up the same stack.
 */
static struct tsync_user_stack a32_stack(u32 fp, u32 lr, bool thumb)
{
	struct tsync_user_stack stack = {
		.address_mask = ULONG_MAX,
		.word_size = sizeof(u32),
		.bias = sizeof(u32),
	};
	u32 word;

	/* Thumb code keeps no chain. */
	if (thumb || !IS_ALIGNED(fp, sizeof(word)) ||
	    copy_from_user_nofault(&word, (void __user *)(unsigned long)fp, sizeof(word)))
		return stack;
	stack.frame_pointer = fp;
	if (word != lr && word - fp < SZ_64K) {
		stack.frame_pointer = word;
		stack.leaf_caller = lr;
	}
	return stack;
}

struct tsync_user_stack tsync_arch_user_stack(struct pt_regs *regs)
{
#ifdef CONFIG_ARM64
	if (compat_user_mode(regs))
		return a32_stack(regs->compat_fp, regs->compat_lr, compat_thumb_mode(regs));
	return (struct tsync_user_stack){
		.frame_pointer = regs->regs[29],
		.address_mask = TASK_SIZE_64 - 1,
		.word_size = sizeof(u64),
	};
#else
	return a32_stack(regs->ARM_fp, regs->ARM_lr, thumb_mode(regs));
#endif
}

bool tsync_arch_is_kvm_guest(void)
{
	return IS_ENABLED(CONFIG_HAVE_ARM_SMCCC_DISCOVERY) && architected &&
	       arm_smccc_1_1_get_conduit() == SMCCC_CONDUIT_HVC &&
	       kvm_arm_hyp_service_available(ARM_SMCCC_KVM_FUNC_FEATURES);
}

void tsync_arch_beacon(u64 token, unsigned int flags)
{
	unsigned long function = ARM_SMCCC_VENDOR_HYP_CALL_UID_FUNC_ID | token << 32;
	struct arm_smccc_res result;

	if (IS_ENABLED(CONFIG_HAVE_ARM_SMCCC_DISCOVERY))
		arm_smccc_hvc(function, TSYNC_BEACON_MAGIC | flags, lower_32_bits(token),
			      upper_32_bits(token), 0, 0, 0, 0, &result);
}

bool tsync_arch_pairing(u64 *counter, u64 *host_real_ns)
{
	struct timespec64 real;

	if (!IS_ENABLED(CONFIG_HAVE_ARM_SMCCC_DISCOVERY) || !IS_ENABLED(CONFIG_ARM_ARCH_TIMER) ||
	    !kvm_arm_hyp_service_available(ARM_SMCCC_KVM_FUNC_PTP) ||
	    kvm_arch_ptp_get_crosststamp(counter, &real, NULL))
		return false;
	*host_real_ns = timespec64_to_ns(&real);
	return true;
}

int tsync_arch_init(void)
{
#ifdef CONFIG_ARM_ARCH_TIMER
	/*
	 * On a 32-bit board without the timer, reading it is an undefined instruction.
	 * Firmware that leaves the frequency unset also gets raw nanoseconds.
	 */
	if (!IS_ENABLED(CONFIG_ARM64) && tsync_clocksource_id() != CSID_ARM_ARCH_COUNTER)
		return 0;
	if (!arch_timer_get_cntfrq())
		return 0;
	architected = true;
	counter_hz = arch_timer_get_cntfrq();
	tsync_read_counter = arch_timer_read_counter;
#endif
	return 0;
}

void tsync_arch_exit(void)
{
}
