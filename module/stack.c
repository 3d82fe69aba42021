// SPDX-License-Identifier: GPL-2.0
/*
 * This may run in an NMI, and a user stack may hold anything: nothing here locks,
 * faults a page in, or loops without a bound.
 */
#include <linux/nospec.h>
#include <linux/sched/task_stack.h>
#include <linux/uaccess.h>

#include "compat.h"
#include "stack.h"

#define ONE_BYTE_SIZES 128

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

/* Gives 0 for what is not in user space, also to a CPU that is speculating. */
static __always_inline unsigned long confine(unsigned long pair, unsigned long limit,
					     unsigned long word_size)
{
	return pair & array_index_mask_nospec(pair, limit) & -word_size;
}

static __always_inline void follow(struct chain *chain, const struct tsync_user_stack *stack,
				   unsigned long floor, unsigned int word_size)
{
	const unsigned long limit = TASK_SIZE_MAX - 2 * word_size;
	unsigned long pair = confine(stack->frame_pointer - stack->bias, limit, word_size);
	unsigned long next, caller;

	if (!chain->room || pair < floor ||
	    !user_read_access_begin((void __user *)pair, 2 * word_size))
		return;
	/* Pairs must rise, so a loop ends the walk. */
	do {
		if (word_size == sizeof(long)) {
			unsafe_get_user(next, (unsigned long __user *)pair, out);
			unsafe_get_user(caller, (unsigned long __user *)pair + 1, out);
		} else {
			unsafe_get_user(next, (u32 __user *)pair, out);
			unsafe_get_user(caller, (u32 __user *)pair + 1, out);
		}
		add(chain, caller & stack->address_mask);
		if (!chain->room)
			break;
		floor = pair;
		pair = confine(next - stack->bias, limit, word_size);
	} while (pair > floor);
out:
	user_read_access_end();
}

/* An NMI can come in the middle of a switch of address spaces. Only the kernel's copy knows. */
static noinline bool nmi_may_read(struct pt_regs *regs)
{
	u8 byte;

	return !copy_from_user_nofault(&byte, (void __user *)user_stack_pointer(regs), 1);
}

static __always_inline void add_user_callers(struct chain *chain, struct pt_regs *regs)
{
	struct tsync_user_stack stack;

	if (!chain->room || (in_nmi() && !nmi_may_read(regs)))
		return;
	stack = tsync_arch_user_stack(regs);
	if (stack.leaf_caller)
		add(chain, stack.leaf_caller);
	pagefault_disable();
	if (stack.word_size == sizeof(long))
		follow(chain, &stack, user_stack_pointer(regs), sizeof(long));
	else
		follow(chain, &stack, user_stack_pointer(regs), sizeof(u32));
	pagefault_enable();
}

/* In execve() the saved registers are of one program and the memory is of another. */
static bool has_user_side(void)
{
	return !(current->flags & (PF_KTHREAD | PF_USER_WORKER)) && current->mm &&
	       !current->in_execve && user_mode(task_pt_regs(current));
}

/* Goes on to the user's PC, or else leaves no room. */
static __always_inline void add_kernel_callers(struct chain *chain, const struct tsync_stack *stack)
{
	unsigned int i;

	for (i = 0; i < stack->nr_kernel; i++)
		add(chain, stack->kernel[i]);
	if (chain->room && has_user_side())
		add(chain, instruction_pointer(task_pt_regs(current)));
	else
		chain->room = 0;
}

void tsync_stack_take_kernel(struct tsync_stack *stack)
{
	unsigned int n;

	stack->mode = TSYNC_MODE_KERNEL;
	if (!in_serving_softirq() && hardirq_count() <= HARDIRQ_OFFSET &&
	    (current->flags & PF_VCPU || !current->pid)) {
		stack->mode = current->pid ? TSYNC_MODE_GUEST : TSYNC_MODE_IDLE;
		stack->room = 0;
	}
	n = stack->room ? tsync_arch_kernel_callers(stack->regs, stack->kernel, stack->room) : 0;
	/* Some unwinders go on to the user's PC. */
	while (stack->nr_kernel < n && stack->kernel[stack->nr_kernel] >= TASK_SIZE_MAX)
		stack->nr_kernel++;
}

/*
 * Writes a sized record from its size on: the field @first, those from MODE to KERNEL_CALLERS,
 * the @last ones, and the callers. Returns its end.
 */
u8 *tsync_stack_put(u8 *p, const struct tsync_stack *stack, u64 first, const u64 *last,
		    unsigned int nr_last)
{
	struct pt_regs *regs = stack->regs;
	/* When a guest was interrupted, the registers are KVM's and say nothing of it. */
	unsigned long pc = stack->mode == TSYNC_MODE_GUEST ? 0 : instruction_pointer(regs);
	int thread = current->pid - current->tgid;
	u8 *body = p + 1;
	struct chain chain __uninitialized;
	unsigned int size;

	*body = TSYNC_SAMPLE_THREAD;
	p = tsync_put_varint(body + 1, first);
	tsync_put_padded(p++, stack->mode, 1);
	p = tsync_put_varint(p, tsync_zigzag(pc));
	if (thread | stack->nr_kernel | nr_last) {
		*body = TSYNC_SAMPLE_KERNEL_CALLERS + 1 + nr_last;
		p = tsync_put_small(p, tsync_zigzag(thread));
		p = tsync_put_small(p, stack->nr_kernel);
		while (nr_last--)
			p = tsync_put_varint(p, *last++);
	}

	chain = (struct chain){ p, pc, stack->room };
	if (stack->mode != TSYNC_MODE_USER) {
		add_kernel_callers(&chain, stack);
		regs = task_pt_regs(current);
	}
	add_user_callers(&chain, regs);

	size = chain.end - body;
	if (likely(size < ONE_BYTE_SIZES)) {
		tsync_put_padded(body - 1, size, 1);
		return chain.end;
	}
	memmove(body + 1, body, size);
	tsync_put_padded(body - 1, size, 2);
	return chain.end + 1;
}
