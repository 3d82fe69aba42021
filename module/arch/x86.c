// SPDX-License-Identifier: GPL-2.0
/* x86-64: the TSC, stacks, and being a KVM guest. */
#include <linux/cc_platform.h>
#include <linux/io.h>
#include <linux/kvm_para.h>
#include <linux/log2.h>
#include <linux/slab.h>
#include <asm/unwind.h>

#include "arch.h"

/* One for each CPU. The host writes to a physical address, so none may cross a page. */
static struct kvm_clock_pairing *pairings;
static_assert(PAGE_SIZE % sizeof(*pairings) == 0);

u64 tsync_counter_hz(void)
{
	return tsc_khz * 1000ULL;
}

unsigned int tsync_arch_kernel_callers(struct pt_regs *regs, unsigned long *callers,
				       unsigned int room)
{
	struct unwind_state state;
	unsigned int n = 0;

	for (unwind_start(&state, current, regs, NULL); n < room; unwind_next_frame(&state)) {
		callers[n] = unwind_get_return_address(&state);
		if (!callers[n])
			break;
		n++;
	}
	return n;
}

bool tsync_arch_is_kvm_guest(void)
{
	return kvm_para_available();
}

void tsync_arch_beacon(u64 token, unsigned int flags)
{
	u32 eax = TSYNC_BEACON_LEAF | flags << 16 | upper_32_bits(token);
	u32 ecx = lower_32_bits(token);

	asm volatile("cpuid" : "+a"(eax), "+c"(ecx) : : "ebx", "edx", "memory");
}

/* One call and no retry: a host that cannot answer now costs one exit. */
bool tsync_arch_pairing(u64 *counter, u64 *host_real_ns)
{
	struct kvm_clock_pairing *pairing = &pairings[smp_processor_id()];

	/* The host would write plain text over a page that the guest reads as cipher text. */
	if (cc_platform_has(CC_ATTR_GUEST_MEM_ENCRYPT))
		return false;
	if (kvm_hypercall2(KVM_HC_CLOCK_PAIRING, virt_to_phys(pairing),
			   KVM_CLOCK_PAIRING_WALLCLOCK))
		return false;
	*counter = pairing->tsc;
	*host_real_ns = pairing->sec * NSEC_PER_SEC + pairing->nsec;
	return true;
}

int tsync_arch_init(void)
{
	if (!tsc_khz) {
		pr_err("the kernel could not calibrate this machine's TSC\n");
		return -ENODEV;
	}
	pairings = kcalloc(roundup_pow_of_two(nr_cpu_ids), sizeof(*pairings), GFP_KERNEL);
	return pairings ? 0 : -ENOMEM;
}

void tsync_arch_exit(void)
{
	kfree(pairings);
}
