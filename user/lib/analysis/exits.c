// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "exits.h"

#define REASON_BITS 11 /* enough for every architecture's */
#define TASK_BITS 24 /* the lowest of a key, since a map spreads runs of those best */
#define REASON_MASK ((1U << REASON_BITS) - 1)

static u32 reason_of(const struct tsync_exit *exit)
{
	return exit->reason <= REASON_MASK ? exit->reason : 0;
}

static u64 key_of(const struct tsync_exit *exit, const struct tsync_task *task, u32 reason)
{
	return (u64)exit->vm->serial << 40 | (u64)reason << TASK_BITS | (task ? task->serial : 0);
}

static noinline struct tsync_exits *add_row(struct tsync_exit_counter *counter,
					    const struct tsync_exit *exit,
					    const struct tsync_task *task, u32 reason)
{
	struct tsync_exits_table *table = task ? &exit->vm->by_task : &exit->vm->by_reason;
	struct tsync_exits *row = tsync_push_new(table, &counter->pool);

	if (!row || tsync_map_set(task ? &counter->tasks : &counter->reasons,
				  key_of(exit, task, reason), row))
		return NULL;
	row->task = task;
	row->reason = reason_of(exit);
	return row;
}

/* Each exit's rows are several cache misses away, so many are fetched together. */
static noinline int file_ended(struct tsync_exit_counter *counter)
{
	struct tsync_exits *rows[2 * TSYNC_EXIT_BATCH];
	s64 ns[2 * TSYNC_EXIT_BATCH];
	const struct tsync_exit *end = counter->ended + counter->nr_ended;
	size_t n = 0;
	int err = 0;

	counter->nr_ended = 0;
	for (const struct tsync_exit *exit = counter->ended; exit < end; exit++) {
		u32 reason = reason_of(exit);

		ns[n] = exit->ns;
		rows[n++] = tsync_map_get(&counter->reasons, key_of(exit, NULL, reason)) ?:
				    add_row(counter, exit, NULL, reason);
		if (!exit->task)
			continue;
		ns[n] = exit->ns;
		rows[n++] = tsync_map_get(&counter->tasks, key_of(exit, exit->task, 0)) ?:
				    add_row(counter, exit, exit->task, 0);
		__builtin_prefetch(rows[n - 1]);
		tsync_map_prefetch(&counter->spent, key_of(exit, exit->task, reason));
	}
	for (size_t i = 0; i < n; i++) {
		if (!rows[i])
			return -1;
		tsync_histogram_prefetch(&rows[i]->times, ns[i]);
	}
	for (const struct tsync_exit *exit = counter->ended; exit < end; exit++) {
		if (exit->task)
			err |= tsync_map_add(&counter->spent,
					     key_of(exit, exit->task, reason_of(exit)), exit->ns);
	}
	for (size_t i = 0; i < n; i++)
		err |= tsync_histogram_add(&rows[i]->times, ns[i]);
	return err;
}

int tsync_exits_add(struct tsync_exit_counter *counter, const struct tsync_exit *exit)
{
	/* Field by field, since a wider load would wait for the caller's stores. */
	counter->ended[counter->nr_ended] = (struct tsync_exit){ exit->vm, exit->task, exit->ns,
								 exit->reason };
	counter->nr_ended += exit->counts;
	return unlikely(counter->nr_ended == TSYNC_EXIT_BATCH) ? file_ended(counter) : 0;
}

int tsync_exits_finish(struct tsync_exit_counter *counter)
{
	if (file_ended(counter))
		return -1;
	tsync_for_each_slot(slot, &counter->spent) {
		u32 reason = slot->key >> TASK_BITS & REASON_MASK;
		u64 key = slot->key - ((u64)reason << TASK_BITS);
		struct tsync_exits *row = tsync_map_get(&counter->tasks, key);
		u64 most = tsync_map_number(&counter->spent, key | (u64)row->reason << TASK_BITS);

		if (slot->number > most || (slot->number == most && reason < row->reason))
			row->reason = reason;
	}
	return 0;
}

static int compare_rows(const void *left, const void *right)
{
	const struct tsync_exits *a = *(struct tsync_exits *const *)left;
	const struct tsync_exits *b = *(struct tsync_exits *const *)right;

	return tsync_compare(b->times.total_ns, a->times.total_ns) ?:
		       tsync_compare(a->reason, b->reason);
}

void tsync_exits_sort(struct tsync_vm_exits *vm)
{
	tsync_sort(&vm->by_reason, compare_rows);
	tsync_sort(&vm->by_task, compare_rows);
}

static void free_rows(struct tsync_map *rows)
{
	tsync_for_each_slot(slot, rows)
		tsync_histogram_free(&((struct tsync_exits *)slot->value)->times);
	free(rows->slots);
}

void tsync_exits_free(struct tsync_exit_counter *counter)
{
	free_rows(&counter->reasons);
	free_rows(&counter->tasks);
	free(counter->spent.slots);
	tsync_pool_free(&counter->pool);
}
