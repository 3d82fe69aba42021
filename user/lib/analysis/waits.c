// SPDX-License-Identifier: GPL-2.0
/*
 * Finding delays. A task's wait can begin on one CPU and end on another, so an event only makes
 * a step, and the steps of a calm slice are taken after it, in order of time.
 */
#include <stdlib.h>

#include "../timeline/walk.h"
#include "waits.h"

#define MAX_LEGS 256
#define STEPS_AHEAD 16

enum status {
	UNSEEN,
	RUNNING,
	ASLEEP,
	WAITING
};

/* A task's progress towards running again. */
struct wait {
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

enum step_kind {
	SWITCH,
	WAKING,
	TIMER_WAKING,
	MIGRATION,
	INTERRUPTION,
	THEFT,
	THREAD_THEFT, /* from a vCPU whose guest was not recorded */
	COVERAGE, /* never in a calm slice */
};

struct step {
	s64 ns;
	struct tsync_cpu *cpu;
	s64 error_ns;
	union {
		struct wait *wait; /* NULL in a switch to an idle task */
		struct tsync_task *task; /* of an interruption or a theft */
		struct tsync_vcpu *vcpu;
	};
	union {
		struct wait *previous; /* of a switch, or NULL */
		s64 start_ns;
		u64 move;
	};
	enum step_kind kind;
	bool runnable; /* @previous is */
};

struct tsync_waits {
	TSYNC_VEC(struct wait *) * stirred; /* by machine: those begun since it was last broken */
	TSYNC_VEC(struct tsync_legs *) moves;
	struct tsync_pool pool;
	struct step *steps; /* at most one for each event of a slice */
	u64 *keys;
	size_t nr_steps;
	s64 base_ns; /* of the slice */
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
static struct tsync_victim victim_of(const struct step *step, struct tsync_cpu *cpu,
				     enum tsync_delay_kind kind, s64 start_ns)
{
	return (struct tsync_victim){ .cpu = cpu,
				      .kind = kind,
				      .start_ns = start_ns,
				      .error_ns = step->cpu->machine->host ? step->error_ns : 0 };
}

static noinline void rank_wait(struct tsync_why *why, const struct step *step,
			       const struct wait *wait, bool unfinished)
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
static noinline void rank_loss(struct tsync_why *why, const struct step *step)
{
	const struct tsync_task *task = step->kind == THREAD_THEFT ? step->vcpu->thread :
								     step->task;
	enum tsync_delay_kind kind = step->kind == INTERRUPTION ? TSYNC_DELAY_INTERRUPTED :
								  TSYNC_DELAY_STOLEN;
	struct tsync_delay *delay;

	if (!task || !task->pid || !may_rank(why, task, step->start_ns))
		return;
	delay = tsync_why_new_delay(why, task, victim_of(step, step->cpu, kind, step->start_ns));
	if (!delay)
		return;
	delay->vcpu = step->kind == THREAD_THEFT ? step->vcpu : NULL;
	tsync_why_rank(why, delay);
}

static noinline struct wait *add_wait(struct tsync_why *why, struct tsync_task *task)
{
	struct wait *wait = tsync_pool_alloc(&why->waits->pool, sizeof(*wait));

	why->activity.failed |= !wait;
	if (wait)
		*wait = (struct wait){ .since_ns = TSYNC_MIN_NS,
				       .task = task,
				       tsync_machine_activity(task->machine) };
	task->user = wait;
	return wait;
}

/* NULL for an idle or unknown task. */
static inline struct wait *wait_of(struct tsync_why *why, struct tsync_task *task)
{
	if (!task || !task->pid)
		return NULL;
	return likely(task->user) ? task->user : add_wait(why, task);
}

static noinline void stir(struct tsync_why *why, struct wait *wait)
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
static inline bool is_unbroken(const struct wait *wait, const struct tsync_cpu *cpu)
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

static inline void begin_wait(struct tsync_why *why, struct wait *wait, enum tsync_delay_kind kind,
			      s64 ns)
{
	if (unlikely(!wait->stirred))
		stir(why, wait);
	wait->kind = kind;
	wait->since_ns = ns;
	wait->start_ns = ns;
	wait->moved = false;
}

static inline void wake(struct tsync_why *why, struct wait *wait, const struct step *step)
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
	begin_wait(why, wait, step->kind == TIMER_WAKING ? TSYNC_DELAY_TIMER : TSYNC_DELAY_WAKEUP,
		   step->ns);
	wait->timer_cpu = step->cpu;
	wait->start_ns = MIN(MAX(step->start_ns, slept_ns), step->ns);
}

static noinline void migrate(struct tsync_why *why, struct wait *wait, const struct step *step)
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

static inline void switch_in(struct tsync_why *why, struct wait *wait, const struct step *step)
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

static inline void switch_out(struct tsync_why *why, struct wait *wait, const struct step *step)
{
	wait->status = step->runnable ? WAITING : ASLEEP;
	wait->cpu = step->cpu;
	begin_wait(why, wait, step->runnable ? TSYNC_DELAY_PREEMPTED : TSYNC_DELAY_WAKEUP,
		   step->ns);
}

static inline void take_step(struct tsync_why *why, const struct step *step)
{
	why->activity.ns = step->ns;
	if (step->kind == SWITCH) {
		if (step->previous)
			switch_out(why, step->previous, step);
		if (step->wait)
			switch_in(why, step->wait, step);
	} else if (likely(step->kind <= TIMER_WAKING)) {
		wake(why, step->wait, step);
	} else if (step->kind == MIGRATION) {
		migrate(why, step->wait, step);
	} else {
		rank_loss(why, step);
	}
}

/* Fill it in, and add it. It is made in place, since a copy would wait for each of its stores. */
static inline struct step *next_step(struct tsync_why *why, s64 ns, struct tsync_cpu *cpu,
				     s64 error_ns, enum step_kind kind)
{
	struct step *step = &why->waits->steps[why->waits->nr_steps];

	step->ns = ns;
	step->cpu = cpu;
	step->error_ns = error_ns;
	step->kind = kind;
	return step;
}

static inline void add_step(struct tsync_why *why, const struct step *step, bool ahead)
{
	struct tsync_waits *waits = why->waits;
	size_t n = waits->nr_steps;

	if (!ahead) {
		take_step(why, step);
		return;
	}
	waits->keys[n] = tsync_key(step->ns - waits->base_ns, n);
	waits->nr_steps = n + 1;
}

static bool prepare(void *data, struct tsync_cpu *cpu, size_t nr_events, s64 from_ns)
{
	struct tsync_why *why = data;

	why->waits->base_ns = from_ns;
	return tsync_activity_prepare(&why->activity, cpu, nr_events, from_ns);
}

/* To prefetch what is no address would take a walk of the page tables. */
static __always_inline void prefetch_waits(const struct step *step)
{
	const void *previous = (void *)((uintptr_t)step->previous &
					-(uintptr_t)(step->kind == SWITCH));

	__builtin_prefetch(step->wait ?: (const void *)step);
	__builtin_prefetch(previous ?: step);
}

static noinline __attribute__((flatten)) void finish(void *data, struct tsync_slice *slice)
{
	struct tsync_why *why = data;
	const struct step *steps = why->waits->steps;
	size_t n = why->waits->nr_steps;
	u64 *keys = why->waits->keys;

	why->waits->nr_steps = 0;
	tsync_sort_keys(keys, slice->spare_keys, n, slice->merge->width_ns);
	for (size_t i = 0; i < n; i++) {
		const struct step *step = &steps[tsync_key_index(keys[i])];

		if (i + 2 * STEPS_AHEAD < n) {
			__builtin_prefetch(&steps[tsync_key_index(keys[i + 2 * STEPS_AHEAD])].wait);
			prefetch_waits(&steps[tsync_key_index(keys[i + STEPS_AHEAD])]);
		}
		while (unlikely(slice->late_ns <= step->ns))
			tsync_slice_late(slice, step->ns);
		take_step(why, step);
	}
}

/* A vCPU enters its guest. */
static inline void end_theft(struct tsync_why *why, const struct tsync_note *note)
{
	const struct tsync_vcpu_activity *vcpu = note->vcpu->user;
	const struct tsync_stretch *inside;
	struct tsync_cpu *cpu;
	struct step *step;

	if (!vcpu || likely(vcpu->left_ns >= note->ns - why->ranking.floor_ns))
		return;
	cpu = vcpu->guest_cpu;
	if (cpu && !tsync_cpu_activity(cpu)->unknown) {
		inside = tsync_lane_last(&tsync_cpu_activity(cpu)->lane);
		step = next_step(why, note->ns, cpu, cpu->tally.error_ns, THEFT);
		step->task = inside->task;
		step->start_ns = MAX(vcpu->left_ns, inside->ns);
	} else {
		step = next_step(why, note->ns, note->cpu, note->cpu->tally.error_ns, THREAD_THEFT);
		step->vcpu = note->vcpu;
		step->start_ns = vcpu->left_ns;
	}
	add_step(why, step, note->ahead);
}

static noinline __attribute__((flatten)) void take_note(void *data, const struct tsync_note *note)
{
	struct tsync_why *why = data;

	if (note->news == TSYNC_NEWS_ENTRY)
		end_theft(why, note);
	tsync_activity_take_note(&why->activity, note);
}

/* Where a machine stops being whole, whoever waits has waited at least until then. */
static noinline void change_coverage(struct tsync_why *why, const struct step *step)
{
	struct tsync_cpu *cpu = step->cpu;
	struct tsync_lane *lane = &tsync_cpu_activity(cpu)->lane;
	__auto_type stirred = &why->waits->stirred[cpu->machine->index];
	struct wait *wait = wait_of(why, tsync_lane_last(lane)->task);

	why->activity.ns = step->ns;
	if (wait && wait->status == RUNNING && wait->cpu == cpu)
		wait->status = UNSEEN;
	wait = wait_of(why, cpu->current);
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

static inline struct step *step_of(struct tsync_why *why, const struct tsync_event *event,
				   enum step_kind kind)
{
	return next_step(why, event->ns, event->cpu, event->span->error_ns, kind);
}

/* NULL if @event makes none. */
static inline struct step *make_step(struct tsync_why *why, const struct tsync_event *event)
{
	const struct tsync_cpu_activity *cpu = tsync_cpu_activity(event->cpu);
	struct step *step;

	switch (event->type) {
	case TSYNC_EV_SWITCH:
		step = step_of(why, event, SWITCH);
		step->previous = wait_of(why, event->task);
		step->runnable = tsync_state_is_runnable(event->field[TSYNC_SWITCH_STATE]);
		step->wait = wait_of(why, event->target);
		return step;
	case TSYNC_EV_WAKING:
	case TSYNC_EV_WAKEUP_NEW:
		step = step_of(why, event, tsync_in_timer(cpu) ? TIMER_WAKING : WAKING);
		step->start_ns = tsync_in_timer(cpu) ? cpu->timer_due_ns : event->ns;
		step->wait = wait_of(why, event->target);
		return step->wait ? step : NULL;
	case TSYNC_EV_MIGRATE:
		step = step_of(why, event, MIGRATION);
		step->move = tsync_move_of(event);
		step->wait = wait_of(why, event->target);
		return step->wait ? step : NULL;
	case TSYNC_EV_IRQ_EXIT:
	case TSYNC_EV_SOFTIRQ_EXIT:
	case TSYNC_EV_VECTOR_EXIT:
		if (likely(cpu->interrupted_ns >= event->ns - why->ranking.floor_ns) ||
		    cpu->depth != 1 || cpu->stack[0].doing != TSYNC_DO_TASK)
			return NULL;
		step = step_of(why, event, INTERRUPTION);
		step->start_ns = cpu->interrupted_ns;
		step->task = event->task;
		return step;
	default:
		return NULL;
	}
}

/* Before the activity takes the event, while that still shows an interrupt under way. */
static inline void take(void *data, const struct tsync_event *event)
{
	struct tsync_why *why = data;
	const struct step *step = make_step(why, event);

	if (step)
		add_step(why, step, event->ahead);
	if (event->type == TSYNC_EV_STATE || event->type >= TSYNC_EV_COVER)
		change_coverage(why, step_of(why, event, COVERAGE));
	tsync_activity_take(&why->activity, event);
}

__attribute__((flatten)) int tsync_why_walk(struct tsync_why *why, struct tsync_timeline *timeline)
{
	const struct tsync_reader reader = { prepare, take, take_note, finish };

	tsync_walk(timeline, reader, why, &why->activity.failed);
	return why->activity.failed ? -1 : 0;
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
