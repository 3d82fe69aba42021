// SPDX-License-Identifier: GPL-2.0
/*
 * Saying what was interrupted, and who called it. This may run in an NMI, and a user
 * stack may hold anything: nothing here locks, faults a page in, or loops without a bound.
 */
#include <linux/nospec.h>
#include <linux/sched/task_stack.h>
#include <linux/uaccess.h>

#include "arch/arch.h"
#include "compat.h"
#include "stack.h"

unsigned int tsync_stack_depth __read_mostly;

struct chain {
	u8 *end;
	unsigned long last;
	unsigned int room; /* in frames */
};

static __always_inline void add(struct chain *chain, unsigned long address)
{
	chain->end = tsync_put_caller(chain->end, chain->last, address);
	chain->last = address;
	chain->room--;
}

static __always_inline void follow(struct chain *chain, const struct tsync_user_stack *stack,
				   unsigned long floor, bool wide)
{
	const unsigned int word_size = wide ? sizeof(long) : sizeof(u32);
	const unsigned long limit = TASK_SIZE_MAX - 2 * word_size;
	unsigned long pair = stack->frame_pointer - stack->bias, next, caller;

	if (!user_read_access_begin((void __user *)pair, 2 * word_size))
		return;
	/* Pairs must rise, so a loop ends the walk. */
	while (chain->room && pair >= floor && pair < limit && IS_ALIGNED(pair, word_size)) {
		pair &= array_index_mask_nospec(pair, limit);
		if (wide) {
			unsafe_get_user(next, (unsigned long __user *)pair, out);
			unsafe_get_user(caller, (unsigned long __user *)pair + 1, out);
		} else {
			unsafe_get_user(next, (u32 __user *)pair, out);
			unsafe_get_user(caller, (u32 __user *)pair + 1, out);
		}
		if (!caller)
			break;
		add(chain, caller & stack->address_mask);
		floor = pair + 1;
		pair = next - stack->bias;
	}
out:
	user_read_access_end();
}

/* An NMI can come in the middle of a switch of address spaces. Only the kernel's copy knows. */
static bool may_read(struct pt_regs *regs)
{
	u8 byte;

	return !in_nmi() ||
	       !copy_from_user_nofault(&byte, (void __user *)user_stack_pointer(regs), 1);
}

/* The chain comes by value, so that it stays in registers. Returns its new end. */
static __always_inline u8 *add_user_callers(struct chain chain, struct pt_regs *regs)
{
	struct tsync_user_stack stack = tsync_arch_user_stack(regs);

	if (!stack.frame_pointer || !may_read(regs))
		return chain.end;
	if (stack.leaf_caller && chain.room)
		add(&chain, stack.leaf_caller);
	pagefault_disable();
	if (stack.word_size == sizeof(long))
		follow(&chain, &stack, user_stack_pointer(regs), true);
	else
		follow(&chain, &stack, user_stack_pointer(regs), false);
	pagefault_enable();
	return chain.end;
}

/* In execve() the saved registers are of one program and the memory is of another. */
static bool has_user_side(void)
{
	return !(current->flags & (PF_KTHREAD | PF_USER_WORKER)) && current->mm &&
	       !current->in_execve && user_mode(task_pt_regs(current));
}

static noinline unsigned int add_kernel_callers(struct chain *chain, struct pt_regs *regs)
{
	unsigned long callers[TSYNC_MAX_FRAMES + TSYNC_UNWIND_SLACK];
	unsigned int i, n = tsync_arch_kernel_callers(regs, callers, chain->room);

	/* Some unwinders go on to the user's PC. */
	for (i = 0; i < n && callers[i] >= TASK_SIZE_MAX; i++)
		add(chain, callers[i]);
	return i;
}

static enum tsync_mode mode_of(struct pt_regs *regs)
{
	if (user_mode(regs))
		return TSYNC_MODE_USER;
	if (in_serving_softirq() || hardirq_count() > HARDIRQ_OFFSET)
		return TSYNC_MODE_KERNEL;
	if (current->flags & PF_VCPU)
		return TSYNC_MODE_GUEST;
	return current->pid ? TSYNC_MODE_KERNEL : TSYNC_MODE_IDLE;
}

/* Fills in the fields from MODE to KERNEL_CALLERS. Returns the size of what it put in @callers. */
unsigned int tsync_stack_take(struct pt_regs *regs, u64 *fields, u8 *callers)
{
	unsigned int depth = READ_ONCE(tsync_stack_depth);
	enum tsync_mode mode = mode_of(regs);
	/* When a guest was interrupted, the registers are KVM's and say nothing of it. */
	unsigned long pc = mode == TSYNC_MODE_GUEST ? 0 : instruction_pointer(regs);
	struct chain chain = { callers, pc, depth - 1 };

	fields[TSYNC_SAMPLE_MODE] = mode;
	fields[TSYNC_SAMPLE_PC] = tsync_zigzag(pc);
	fields[TSYNC_SAMPLE_THREAD] = tsync_zigzag(current->pid - current->tgid);
	fields[TSYNC_SAMPLE_KERNEL_CALLERS] = 0;
	if (depth <= 1 || mode >= TSYNC_MODE_GUEST)
		return 0;
	if (mode == TSYNC_MODE_KERNEL) {
		fields[TSYNC_SAMPLE_KERNEL_CALLERS] = add_kernel_callers(&chain, regs);
		if (!chain.room || !has_user_side())
			return chain.end - callers;
		regs = task_pt_regs(current);
		add(&chain, instruction_pointer(regs));
	}
	return add_user_callers(chain, regs) - callers;
}
