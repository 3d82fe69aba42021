// SPDX-License-Identifier: GPL-2.0
/* Each task's wait for a CPU, step by step. */
#include <stdlib.h>

#include "waits.h"

#define MAX_LEGS 256

enum status {
	UNSEEN,
	RUNNING,
	ASLEEP,
	WAITING
};

/* A task's progress towards running again. */
struct tsync_wait {
	enum status status : 8;
	enum tsync_delay_kind kind : 8;
	bool woken; /* while on its CPU, so its next sleep may end with no other waking */
	bool stirred; /* it is among its machine's */
	bool moved; /* if not, @moves are those of an earlier wait */
	s64 since_ns; /* of its status */
	s64 start_ns; /* of its delay: earlier, if a late timer woke it */
	struct tsync_cpu *cpu, *timer_cpu;
	struct tsync_task *task;
	const struct tsync_machine_activity *machine;
	struct tsync_legs *moves;
};

static inline bool counts(const struct tsync_why *why, const struct tsync_task *task, s64 start_ns)
{
	return why->activity.ns >= why->options.from_ns && start_ns <= why->options.to_ns &&
	       ((!why->options.task.name && !why->options.machine) ||
		tsync_why_selects(&why->options, task));
}

static inline bool may_rank(const struct tsync_why *why, const struct tsync_task *task,
			    s64 start_ns)
{
	return unlikely(start_ns < why->activity.ns - why->ranking.floor_ns) &&
	       counts(why, task, start_ns);
}

/* Only the error between a guest and its host can move time from one cause to another. */
static struct tsync_victim victim_of(const struct tsync_wait_step *step, struct tsync_cpu *cpu,
				     enum tsync_delay_kind kind, s64 start_ns)
{
	return (struct tsync_victim){ .cpu = cpu,
				      .kind = kind,
				      .start_ns = start_ns,
				      .error_ns = step->cpu->machine->host ? step->error_ns : 0 };
}

static noinline void rank_wait(struct tsync_why *why, const struct tsync_wait_step *step,
			       const struct tsync_wait *wait, bool unfinished)
{
	struct tsync_delay *delay =
		tsync_why_new_delay(why, wait->task,
				    victim_of(step, wait->cpu, wait->kind, wait->start_ns));
	struct tsync_leg timer = { wait->timer_cpu, wait->since_ns };

	if (!delay)
		return;
	delay->victim.unfinished = unfinished;
	if (wait->kind == TSYNC_DELAY_TIMER)
		why->activity.failed |= tsync_push(&delay->legs, timer);
	for (size_t i = 0; wait->moved && i < wait->moves->n; i++)
		why->activity.failed |= tsync_push(&delay->legs, wait->moves->at[i]);
	tsync_why_rank(why, delay);
}

/* A delay of a task that never left its CPU. */
static noinline void rank_loss(struct tsync_why *why, const struct tsync_wait_step *step)
{
	const struct tsync_task *task = step->kind == STEP_THREAD_THEFT ? step->vcpu->thread :
									  step->task;
	enum tsync_delay_kind kind = step->kind == STEP_INTERRUPTION ? TSYNC_DELAY_INTERRUPTED :
								       TSYNC_DELAY_STOLEN;
	struct tsync_delay *delay;

	if (!task || !task->pid || !may_rank(why, task, step->start_ns))
		return;
	delay = tsync_why_new_delay(why, task, victim_of(step, step->cpu, kind, step->start_ns));
	if (!delay)
		return;
	delay->vcpu = step->kind == STEP_THREAD_THEFT ? step->vcpu : NULL;
	tsync_why_rank(why, delay);
}

static noinline struct tsync_wait *add_wait(struct tsync_why *why, struct tsync_task *task)
{
	struct tsync_wait *wait = tsync_pool_alloc(&why->waits->pool, sizeof(*wait));

	why->activity.failed |= !wait;
	if (wait)
		*wait = (struct tsync_wait){ .since_ns = TSYNC_MIN_NS,
					     .task = task,
					     tsync_machine_activity(task->machine) };
	task->user = wait;
	return wait;
}

struct tsync_wait *tsync_wait_of(struct tsync_why *why, struct tsync_task *task)
{
	if (!task || !task->pid)
		return NULL;
	return likely(task->user) ? task->user : add_wait(why, task);
}

static noinline void stir(struct tsync_why *why, struct tsync_wait *wait)
{
	why->activity.failed |= tsync_push(&why->waits->stirred[wait->task->machine->index], wait);
	wait->stirred = true;
}

static inline bool was_online(const struct tsync_cpu *cpu, s64 since_ns)
{
	return !cpu || tsync_cpu_activity(cpu)->online_ns <= since_ns;
}

/*
 * Would the records show it, had the task run since? A CPU that goes offline or comes online runs
 * some tasks unrecorded. @cpu is where the wait ends, if that is known.
 */
static inline bool is_unbroken(const struct tsync_wait *wait, const struct tsync_cpu *cpu)
{
	if (unlikely(wait->since_ns < wait->machine->whole_since_ns))
		return false;
	if (likely(wait->since_ns >= wait->machine->online_ns))
		return true;
	/* A CPU's own threads are bound to it with no record of a migration. */
	if (!cpu && wait->kind != TSYNC_DELAY_PREEMPTED)
		return false;
	return was_online(cpu, wait->since_ns) && was_online(wait->cpu, wait->since_ns);
}

static inline void begin_wait(struct tsync_why *why, struct tsync_wait *wait,
			      enum tsync_delay_kind kind, s64 ns)
{
	if (unlikely(!wait->stirred))
		stir(why, wait);
	wait->kind = kind;
	wait->since_ns = ns;
	wait->start_ns = ns;
	wait->moved = false;
}

static inline void wake(struct tsync_why *why, struct tsync_wait *wait,
			const struct tsync_wait_step *step)
{
	s64 whole_ns = wait->machine->whole_since_ns, slept_ns = MAX(wait->since_ns, whole_ns);

	if (wait->status == RUNNING) {
		/* Within the error, this may be the waking that put it there. */
		wait->woken = step->ns - wait->since_ns > 2 * step->error_ns;
		return;
	}
	if (wait->status == WAITING && is_unbroken(wait, NULL))
		return;
	if (unlikely(wait->since_ns < whole_ns))
		wait->cpu = NULL;
	wait->status = WAITING;
	begin_wait(why, wait,
		   step->kind == STEP_TIMER_WAKING ? TSYNC_DELAY_TIMER : TSYNC_DELAY_WAKEUP,
		   step->ns);
	wait->timer_cpu = step->cpu;
	wait->start_ns = MIN(MAX(step->start_ns, slept_ns), step->ns);
}

static noinline void migrate(struct tsync_why *why, struct tsync_wait *wait,
			     const struct tsync_wait_step *step)
{
	struct tsync_leg move = { tsync_moved_from(step->cpu->machine, step->move), step->ns };

	if (wait->status == RUNNING)
		return;
	wait->cpu = tsync_moved_to(step->cpu->machine, step->move);
	wait->moves = wait->moves ?: tsync_push_new(&why->waits->moves, &why->waits->pool);
	why->activity.failed |= !wait->moves;
	if (!wait->moves)
		return;
	if (!wait->moved)
		wait->moves->n = 0;
	wait->moved = true;
	if (wait->moves->n < MAX_LEGS)
		why->activity.failed |= tsync_push(wait->moves, move);
	else
		*tsync_last(wait->moves) = (struct tsync_leg){ NULL, step->ns };
}

static inline unsigned int decade_of(s64 ns)
{
	static const s64 ends[] = { 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, INT64_MAX };
	/* Three tenths of its bits are its digits, or one too few. */
	unsigned int decade = MIN(3 * (64 - __builtin_clzll(ns | 512)) / 10 - 3, TSYNC_DECADES - 1);

	return decade + (ns >= ends[decade]);
}

static inline void switch_in(struct tsync_why *why, struct tsync_wait *wait,
			     const struct tsync_wait_step *step)
{
	bool waited = wait->status == WAITING || (wait->status == ASLEEP && wait->woken);
	bool unbroken = is_unbroken(wait, step->cpu);

	wait->cpu = step->cpu;
	if (unlikely(!unbroken)) {
		why->unpaired += waited && counts(why, wait->task, wait->start_ns);
	} else if (likely(waited)) {
		why->decades[decade_of(step->ns - wait->start_ns)] +=
			(wait->kind != TSYNC_DELAY_PREEMPTED) &
			counts(why, wait->task, wait->start_ns);
		if (may_rank(why, wait->task, wait->start_ns))
			rank_wait(why, step, wait, false);
	}
	wait->status = RUNNING;
	wait->since_ns = step->ns;
	wait->woken = false;
}

static inline void switch_out(struct tsync_why *why, struct tsync_wait *wait,
			      const struct tsync_wait_step *step)
{
	wait->status = step->runnable ? WAITING : ASLEEP;
	wait->cpu = step->cpu;
	begin_wait(why, wait, step->runnable ? TSYNC_DELAY_PREEMPTED : TSYNC_DELAY_WAKEUP,
		   step->ns);
}

void tsync_waits_take(struct tsync_why *why, const struct tsync_wait_step *step)
{
	why->activity.ns = step->ns;
	if (step->kind == STEP_SWITCH) {
		if (step->previous)
			switch_out(why, step->previous, step);
		if (step->wait)
			switch_in(why, step->wait, step);
	} else if (likely(step->kind <= STEP_TIMER_WAKING)) {
		wake(why, step->wait, step);
	} else if (step->kind == STEP_MIGRATION) {
		migrate(why, step->wait, step);
	} else {
		rank_loss(why, step);
	}
}

noinline void tsync_waits_change_coverage(struct tsync_why *why, const struct tsync_wait_step *step)
{
	struct tsync_cpu *cpu = step->cpu;
	struct tsync_lane *lane = &tsync_cpu_activity(cpu)->lane;
	__auto_type stirred = &why->waits->stirred[cpu->machine->index];
	struct tsync_wait *wait = tsync_wait_of(why, tsync_lane_last(lane)->task);

	why->activity.ns = step->ns;
	if (wait && wait->status == RUNNING && wait->cpu == cpu)
		wait->status = UNSEEN;
	wait = tsync_wait_of(why, cpu->current);
	if (wait && cpu->coverage == TSYNC_KNOWN) {
		wait->status = RUNNING;
		wait->cpu = cpu;
		wait->since_ns = step->ns;
	}
	if (!tsync_cpu_is_unknown(cpu) ||
	    tsync_machine_activity(cpu->machine)->whole_since_ns == INT64_MAX)
		return;
	tsync_for_each_ptr(each, stirred) {
		each->stirred = false;
		if (each->status == WAITING && is_unbroken(each, NULL) &&
		    may_rank(why, each->task, each->start_ns))
			rank_wait(why, step, each, true);
	}
	stirred->n = 0;
}

int tsync_waits_init(struct tsync_why *why, const struct tsync_trace *trace)
{
	struct tsync_waits *waits = tsync_alloc(1, sizeof(*waits));

	why->waits = waits;
	if (!waits)
		return -1;
	waits->stirred = tsync_alloc(trace->machines.n, sizeof(*waits->stirred));
	waits->steps = tsync_alloc(TSYNC_MAX_BATCH, sizeof(*waits->steps));
	waits->keys = tsync_alloc(TSYNC_MAX_BATCH, sizeof(*waits->keys));
	return waits->stirred && waits->steps && waits->keys ? 0 : -1;
}

void tsync_waits_free(struct tsync_why *why)
{
	struct tsync_waits *waits = why->waits;

	if (!waits)
		return;
	tsync_for_each_ptr(moves, &waits->moves)
		free(moves->at);
	for (size_t i = 0; waits->stirred && i < why->activity.machines.n; i++)
		free(waits->stirred[i].at);
	tsync_pool_free(&waits->pool);
	free(waits->stirred);
	free(waits->moves.at);
	free(waits->steps);
	free(waits->keys);
	free(waits);
	why->waits = NULL;
}
