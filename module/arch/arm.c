// SPDX-License-Identifier: GPL-2.0
/* arm64 and 32-bit ARM: the counter, and being a KVM guest. */
#include <clocksource/arm_arch_timer.h>
#include <linux/arm-smccc.h>
#include <linux/ptp_kvm.h>
#include <linux/ktime.h>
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
