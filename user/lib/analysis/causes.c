// SPDX-License-Identifier: GPL-2.0
/*
 * A blame's table of causes. There can be hundreds of tables, each out of the cache by its next
 * turn, so shares of time wait in a row and are filed together.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../recording/reasons.h"
#include "../recording/tasks.h"
#include "causes.h"

static void name_interrupt(struct tsync_cause *cause)
{
	u8 type = TSYNC_EV_IRQ_ENTRY + 2 * (cause->doing - TSYNC_DO_IRQ);
	const char *prefix = cause->doing == TSYNC_DO_SOFTIRQ ? "softirq " : "", *name;
	size_t size = tsync_value_name(tsync_type_info(type)->fields, cause->id, &name);

	if (cause->doing == TSYNC_DO_IRQ)
		snprintf(cause->name, sizeof(cause->name), "%s (irq %u)",
			 tsync_irq_name(cause->machine, cause->id) ?: "handler", cause->id);
	else if (size)
		snprintf(cause->name, sizeof(cause->name), "%s%.*s", prefix, (int)size, name);
	else
		snprintf(cause->name, sizeof(cause->name), "%s%u", prefix, cause->id);
}

static void name(struct tsync_cause *cause, enum tsync_isa isa)
{
	char buffer[TSYNC_REASON_SIZE];
	const char *text = "";

	if (tsync_is_interrupt(cause->doing)) {
		name_interrupt(cause);
		return;
	}
	if (cause->kind == TSYNC_CAUSE_EXIT)
		text = tsync_exit_name(isa, cause->id, buffer);
	else if (cause->kind == TSYNC_CAUSE_VMM)
		text = tsync_user_exit_name(cause->id, buffer);
	snprintf(cause->name, sizeof(cause->name), "%s", text);
}

/* Returns 1 + its index, or 0. tsync_blame_name() completes that of a task. */
static noinline size_t add_cause(struct tsync_blame *blame, const struct tsync_share *share,
				 const struct tsync_task *task, u64 key)
{
	struct tsync_cause cause = { .task = task };

	if (task) {
		cause.kind = share->inside ? TSYNC_CAUSE_OTHER_GUEST : TSYNC_CAUSE_HOST_TASK;
		cause.doing = TSYNC_DO_TASK;
		cause.machine = task->machine;
		cause.id = task->pid;
	} else {
		cause.kind = share->kind;
		cause.doing = share->doing;
		cause.machine = share->machine;
		cause.id = share->id;
		cause.culprit = share->culprit;
		name(&cause, share->isa);
	}
	if (tsync_push(&blame->causes, cause) ||
	    tsync_map_set_number(&blame->places, key, blame->causes.n))
		return 0;
	return blame->causes.n;
}

/* Adds @ns to the cause that is @task, or with NULL to the share's other. Returns its index, or -1. */
static long file(struct tsync_blame *blame, const struct tsync_share *share,
		 const struct tsync_task *task, s64 ns)
{
	u64 key = task ? (u64)TSYNC_DO_TASK << 46 | (u64)share->inside << 32 | task->serial :
			 (u64)share->machine->index << 54 | (u64)share->kind << 50 |
				  (u64)share->doing << 46 | share->id;
	size_t place = tsync_map_number(&blame->places, key) ?: add_cause(blame, share, task, key);

	if (likely(place))
		blame->causes.at[place - 1].ns += ns;
	return (long)place - 1;
}

static int file_share(struct tsync_blame *blame, const struct tsync_share *share)
{
	bool overhead = share->task && share->machine;
	s64 ns = overhead ? 0 : share->ns;
	long holder = share->task ? file(blame, share, share->task, ns) : 0;
	long cause = share->machine ? file(blame, share, NULL, ns) : 0;

	if (holder < 0 || cause < 0)
		return -1;
	if (!overhead)
		return 0;
	return tsync_map_add(&blame->overheads, (u64)holder << 32 | cause, share->ns);
}

static __always_inline void prefetch(const void *start, size_t size)
{
	for (size_t i = 0; i < MIN(size, 128 * TSYNC_LINE); i += TSYNC_LINE)
		__builtin_prefetch((const char *)start + i);
}

__attribute__((flatten)) void tsync_blame_file(struct tsync_blame *blame)
{
	if (blame->shares.n == TSYNC_MAX_SHARES) {
		prefetch(blame->places.slots, blame->places.mask * sizeof(*blame->places.slots));
		prefetch(blame->causes.at, blame->causes.n * sizeof(*blame->causes.at));
		tsync_for_each(share, &blame->shares)
			__builtin_prefetch(share->task);
		prefetch(blame->overheads.slots,
			 blame->overheads.mask * sizeof(*blame->overheads.slots));
	}
	tsync_for_each(share, &blame->shares)
		blame->failed |= file_share(blame, share);
	blame->shares.n = 0;
}

void tsync_blame_name(struct tsync_blame *blame)
{
	tsync_blame_file(blame);
	tsync_for_each(cause, &blame->causes) {
		const struct tsync_task *task = cause->task;

		if (!task)
			continue;
		memcpy(cause->name, task->comm, sizeof(task->comm));
		cause->culprit = task->tgid;
		if (cause->kind == TSYNC_CAUSE_OTHER_GUEST)
			continue;
		if (tsync_vcpu_of(task)) {
			cause->kind = TSYNC_CAUSE_OTHER_GUEST;
			cause->doing = TSYNC_DO_GUEST;
		} else if (tsync_is_own_guest(blame, task->machine)) {
			cause->kind = TSYNC_CAUSE_GUEST_TASK;
		}
	}
}

static int compare_causes(const void *left, const void *right)
{
	const struct tsync_cause *a = left, *b = right;

	return tsync_compare(b->ns, a->ns)	       ?:
		       tsync_compare(a->kind, b->kind) ?:
							 tsync_compare(a->id, b->id);
}

/*
 * A task that keeps the CPU takes ticks and exits, and the victim would not have run in their
 * place. They count as that task's, unless they rival its own time.
 */
static void fold_overheads(struct tsync_blame *blame)
{
	tsync_for_each_slot(slot, &blame->overheads) {
		struct tsync_cause *holder = &blame->causes.at[slot->key >> 32];
		s64 ns = (s64)slot->number;

		if (ns < (holder->ns - holder->overhead_ns) / 2) {
			holder->ns += ns;
			holder->overhead_ns += ns;
		} else {
			blame->causes.at[(u32)slot->key].ns += ns;
		}
	}
}

void tsync_blame_sort(struct tsync_blame *blame)
{
	fold_overheads(blame);
	free(blame->places.slots);
	free(blame->overheads.slots);
	blame->places = blame->overheads = (struct tsync_map){ 0 };
	tsync_sort(&blame->causes, compare_causes);
	blame->causes.n = tsync_partition(&blame->causes, cause, cause->ns > 0);
}

void tsync_blame_clear(struct tsync_blame *blame)
{
	free(blame->shares.at);
	free(blame->causes.at);
	free(blame->places.slots);
	free(blame->overheads.slots);
	if (blame->scenes)
		memset(blame->scenes, 0, TSYNC_MAX_SCENES * sizeof(*blame->scenes));
	*blame = (struct tsync_blame){ blame->victim, blame->brief_ns, .scenes = blame->scenes };
}
