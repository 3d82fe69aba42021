// SPDX-License-Identifier: GPL-2.0
/* Finding delays, and having those that rank explained. */
#include <stdlib.h>
#include <string.h>

#include "../timeline/walk.h"
#include "ranking.h"

/* More stalls are kept than are asked for, since they can merge later. */
#define SPARE_STALLS 20
#define MAX_LEGS 256
#define FREE_STEPS 1000000
#define GLANCE 32 /* stretches */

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
	bool stirred; /* its task is among its machine's */
	s64 since_ns; /* of its status */
	s64 start_ns; /* of its delay: earlier, if a late timer woke it */
	struct tsync_cpu *cpu, *timer_cpu;
	TSYNC_VEC(struct tsync_leg) moves;
};

noinline bool tsync_why_selects(const struct tsync_why_options *options,
				const struct tsync_task *task)
{
	return (!options->machine || task->machine->file == options->machine->file) &&
	       tsync_task_is_chosen(&options->task, task);
}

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

/* Adds the causes of the part of @delay that lies in a range. */
static void explain(struct tsync_delay *delay, s64 from_ns, s64 to_ns)
{
	const struct tsync_victim *victim = &delay->victim;

	from_ns = MAX(from_ns, victim->start_ns);
	to_ns = MIN(to_ns, victim->start_ns + victim->total_ns);
	if (delay->vcpu)
		tsync_blame_vcpu(&delay->blame, delay->vcpu, from_ns, to_ns);
	tsync_for_each(leg, &delay->legs) {
		tsync_blame_cpu(&delay->blame, leg->cpu, victim->tgid, from_ns,
				MIN(leg->to_ns, to_ns));
		from_ns = MAX(from_ns, leg->to_ns);
	}
}

/* Only the error between a guest and its host can move time from one cause to another. */
static s64 error_of(const struct tsync_cpu *cpu, const struct tsync_event *event)
{
	if (cpu && cpu->machine != event->cpu->machine)
		return cpu->tally.error_ns;
	return event->cpu->machine->host ? event->span->error_ns : 0;
}

static noinline struct tsync_delay *new_delay(struct tsync_why *why,
					      const struct tsync_event *event,
					      const struct tsync_task *task, struct tsync_cpu *cpu,
					      enum tsync_delay_kind kind, s64 start_ns)
{
	struct tsync_delay *delay = tsync_alloc(1, sizeof(*delay));

	why->activity.failed |= !delay;
	if (!delay)
		return NULL;
	delay->victim = (struct tsync_victim){
		.machine = task->machine,
		.cpu = cpu,
		.pid = task->pid,
		.tgid = task->tgid,
		.prio = tsync_task_prio(task),
		.kind = kind,
		.start_ns = start_ns,
		.total_ns = event->ns - start_ns,
		.error_ns = error_of(cpu, event),
	};
	memcpy(delay->victim.comm, task->comm, sizeof(task->comm));
	delay->blame.victim = task->machine;
	delay->blame.brief_ns = delay->victim.total_ns / 20;
	delay->blame.scenes = delay->scenes;
	return delay;
}

static void add_leg(struct tsync_why *why, struct tsync_delay *delay, struct tsync_leg leg)
{
	why->activity.failed |= tsync_push(&delay->legs, leg);
}

/* In a long queue each delay outlasts the one before, and explaining all would be quadratic. */
static s64 affordable_from(const struct tsync_why *why, const struct tsync_victim *victim)
{
	const struct tsync_lane *lane = victim->cpu ? &tsync_cpu_activity(victim->cpu)->lane : NULL;

	if (!lane || why->steps < FREE_STEPS + why->activity.events / 4 ||
	    lane->head - tsync_lane_oldest(lane) < GLANCE)
		return victim->start_ns;
	return MAX(tsync_lane_at(lane, lane->head - GLANCE)->ns, victim->start_ns);
}

static noinline void rank(struct tsync_why *why, struct tsync_delay *delay)
{
	s64 from_ns = affordable_from(why, &delay->victim);

	if (!delay->vcpu)
		add_leg(why, delay, (struct tsync_leg){ delay->victim.cpu, why->activity.ns });
	delay->blame.forgotten_ns = from_ns - delay->victim.start_ns;
	explain(delay, from_ns, TSYNC_MAX_NS);
	why->steps += delay->blame.steps;
	tsync_blame_sort(&delay->blame);
	why->activity.failed |= delay->blame.failed;
	why->activity.failed |= tsync_ranking_add(&why->ranking, delay);
}

static noinline void rank_wait(struct tsync_why *why, const struct tsync_event *event,
			       const struct tsync_task *task, bool unfinished)
{
	const struct tsync_wait *wait = task->user;
	struct tsync_delay *delay = new_delay(why, event, task, wait->cpu, wait->kind,
					      wait->start_ns);

	if (!delay)
		return;
	delay->victim.unfinished = unfinished;
	if (wait->kind == TSYNC_DELAY_TIMER)
		add_leg(why, delay, (struct tsync_leg){ wait->timer_cpu, wait->since_ns });
	tsync_for_each(move, &wait->moves)
		add_leg(why, delay, *move);
	rank(why, delay);
}

static struct tsync_wait *add_wait(struct tsync_why *why, struct tsync_task *task)
{
	struct tsync_wait *wait = tsync_push_new(&why->waits, &why->pool);

	if (!wait)
		return NULL;
	wait->since_ns = TSYNC_MIN_NS;
	task->user = wait;
	return wait;
}

static noinline struct tsync_wait *stir(struct tsync_why *why, struct tsync_task *task)
{
	struct tsync_wait *wait = task->user ?: add_wait(why, task);

	if (!wait || tsync_push(&why->stirred[task->machine->index], task)) {
		why->activity.failed = true;
		return NULL;
	}
	wait->stirred = true;
	return wait;
}

/* NULL for an idle or unknown task. */
static inline struct tsync_wait *wait_of(struct tsync_why *why, struct tsync_task *task)
{
	struct tsync_wait *wait;

	if (!task || !task->pid)
		return NULL;
	wait = task->user;
	return likely(wait && wait->stirred) ? wait : stir(why, task);
}

static inline s64 whole_since(const struct tsync_event *event)
{
	return tsync_machine_activity(event->cpu->machine)->whole_since_ns;
}

static inline void begin_wait(struct tsync_wait *wait, enum tsync_delay_kind kind, s64 ns)
{
	wait->kind = kind;
	wait->since_ns = ns;
	wait->start_ns = ns;
	wait->moves.n = 0;
}

static inline void wake(struct tsync_wait *wait, const struct tsync_event *event)
{
	const struct tsync_cpu_activity *cpu = tsync_cpu_activity(event->cpu);
	s64 slept_ns = MAX(wait->since_ns, whole_since(event));

	if (wait->status == RUNNING && wait->cpu->current == event->target) {
		/* Within the error, this may be the waking that put it there. */
		wait->woken = event->ns - wait->since_ns > 2 * event->span->error_ns;
		return;
	}
	if (wait->status == WAITING && wait->since_ns >= whole_since(event))
		return;
	if (unlikely(wait->since_ns < whole_since(event)))
		wait->cpu = NULL;
	wait->status = WAITING;
	begin_wait(wait, TSYNC_DELAY_WAKEUP, event->ns);
	if (tsync_in_timer(cpu)) {
		wait->kind = TSYNC_DELAY_TIMER;
		wait->timer_cpu = event->cpu;
		wait->start_ns = MIN(MAX(cpu->timer_due_ns, slept_ns), event->ns);
	}
}

static noinline void migrate(struct tsync_why *why, struct tsync_wait *wait,
			     const struct tsync_event *event)
{
	const struct tsync_map *cpus = &event->cpu->machine->cpu_map;
	struct tsync_leg move = { tsync_map_get(cpus, event->field[TSYNC_MIGRATE_FROM]),
				  event->ns };

	if (wait->status == RUNNING)
		return;
	wait->cpu = tsync_map_get(cpus, event->field[TSYNC_MIGRATE_TO]);
	if (wait->moves.n < MAX_LEGS)
		why->activity.failed |= tsync_push(&wait->moves, move);
	else
		*tsync_last(&wait->moves) = (struct tsync_leg){ NULL, event->ns };
}

static inline unsigned int decade_of(s64 ns)
{
	static const s64 ends[] = { 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, INT64_MAX };
	/* Three tenths of its bits are its digits, or one too few. */
	unsigned int decade = MIN(3 * (64 - __builtin_clzll(ns | 512)) / 10 - 3, TSYNC_DECADES - 1);

	return decade + (ns >= ends[decade]);
}

static inline void switch_in(struct tsync_why *why, struct tsync_wait *wait,
			     const struct tsync_event *event)
{
	bool waited = wait->status == WAITING || (wait->status == ASLEEP && wait->woken);

	wait->cpu = event->cpu;
	if (unlikely(wait->since_ns < whole_since(event))) {
		why->unpaired += waited && counts(why, event->target, wait->start_ns);
	} else if (likely(waited)) {
		why->decades[decade_of(event->ns - wait->start_ns)] +=
			wait->kind != TSYNC_DELAY_PREEMPTED &&
			counts(why, event->target, wait->start_ns);
		if (may_rank(why, event->target, wait->start_ns))
			rank_wait(why, tsync_spill(event), event->target, false);
	}
	wait->status = RUNNING;
	wait->since_ns = event->ns;
	wait->woken = false;
}

static inline void switch_out(struct tsync_wait *wait, const struct tsync_event *event)
{
	bool runnable = tsync_state_is_runnable(event->field[TSYNC_SWITCH_STATE]);

	wait->status = runnable ? WAITING : ASLEEP;
	wait->cpu = event->cpu;
	begin_wait(wait, runnable ? TSYNC_DELAY_PREEMPTED : TSYNC_DELAY_WAKEUP, event->ns);
}

/* A vCPU enters its guest. Without the guest's recording, the victim is its thread. */
static inline void end_theft(struct tsync_why *why, const struct tsync_event *event)
{
	const struct tsync_vcpu_activity *vcpu = event->vcpu->user;
	const struct tsync_task *task = event->task;
	const struct tsync_stretch *inside;
	struct tsync_delay *delay;
	struct tsync_cpu *cpu;
	s64 start_ns;

	if (!vcpu || likely(vcpu->left_ns >= event->ns - why->ranking.floor_ns))
		return;
	start_ns = vcpu->left_ns;
	cpu = vcpu->guest_cpu && !tsync_cpu_activity(vcpu->guest_cpu)->unknown ? vcpu->guest_cpu :
										 NULL;
	if (cpu) {
		inside = tsync_lane_last(&tsync_cpu_activity(cpu)->lane);
		task = inside->task;
		start_ns = MAX(start_ns, inside->ns);
	}
	if (!task || !task->pid || !may_rank(why, task, start_ns))
		return;
	delay = new_delay(why, tsync_spill(event), task, cpu ?: event->cpu, TSYNC_DELAY_STOLEN,
			  start_ns);
	if (!delay)
		return;
	delay->vcpu = cpu ? NULL : event->vcpu;
	rank(why, delay);
}

static inline void end_interrupt(struct tsync_why *why, const struct tsync_event *event)
{
	const struct tsync_cpu_activity *cpu = tsync_cpu_activity(event->cpu);
	struct tsync_delay *delay;

	if (likely(cpu->interrupted_ns >= event->ns - why->ranking.floor_ns) || cpu->depth != 1 ||
	    cpu->stack[0].doing != TSYNC_DO_TASK || !event->task ||
	    !may_rank(why, event->task, cpu->interrupted_ns))
		return;
	delay = new_delay(why, tsync_spill(event), event->task, event->cpu, TSYNC_DELAY_INTERRUPTED,
			  cpu->interrupted_ns);
	if (delay)
		rank(why, delay);
}

/* Where a machine stops being whole, whoever waits has waited at least until then. */
static noinline void change_coverage(struct tsync_why *why, const struct tsync_event *event)
{
	__auto_type stirred = &why->stirred[event->cpu->machine->index];
	struct tsync_wait *wait = wait_of(why, event->cpu->current);

	if (wait && !tsync_cpu_is_unknown(event->cpu)) {
		wait->status = RUNNING;
		wait->cpu = event->cpu;
		wait->since_ns = event->ns;
	}
	if (!tsync_cpu_is_unknown(event->cpu) || whole_since(event) == INT64_MAX)
		return;
	tsync_for_each_ptr(task, stirred) {
		wait = task->user;
		wait->stirred = false;
		if (wait->status == WAITING && wait->since_ns >= whole_since(event) &&
		    may_rank(why, task, wait->start_ns))
			rank_wait(why, event, task, true);
	}
	stirred->n = 0;
}

/* Delays end before the activity takes the event, while its lanes still show them under way. */
static inline void take(void *data, const struct tsync_event *event)
{
	struct tsync_why *why = data;
	struct tsync_wait *wait;

	why->activity.ns = event->ns;
	switch (event->type) {
	case TSYNC_EV_SWITCH:
		wait = wait_of(why, event->task);
		if (wait)
			switch_out(wait, event);
		wait = wait_of(why, event->target);
		if (wait)
			switch_in(why, wait, event);
		break;
	case TSYNC_EV_WAKING:
	case TSYNC_EV_WAKEUP_NEW:
		wait = wait_of(why, event->target);
		if (wait)
			wake(wait, event);
		break;
	case TSYNC_EV_MIGRATE:
		wait = wait_of(why, event->target);
		if (wait)
			migrate(why, wait, tsync_spill(event));
		break;
	case TSYNC_EV_IRQ_EXIT:
	case TSYNC_EV_SOFTIRQ_EXIT:
	case TSYNC_EV_VECTOR_EXIT:
		end_interrupt(why, event);
		break;
	case TSYNC_EV_KVM_ENTRY:
		if (event->vcpu)
			end_theft(why, event);
		break;
	case TSYNC_EV_STATE:
	case TSYNC_EV_COVER:
	case TSYNC_EV_GAP:
		change_coverage(why, tsync_spill(event));
		break;
	default:
		break;
	}
	tsync_activity_take(&why->activity, event);
}

__attribute__((flatten)) int tsync_why_walk(struct tsync_why *why, struct tsync_timeline *timeline)
{
	tsync_walk(timeline, take, why, &why->activity.failed);
	return why->activity.failed ? -1 : 0;
}

int tsync_why_begin(struct tsync_why *why, struct tsync_trace *trace,
		    const struct tsync_why_options *options)
{
	*why = (struct tsync_why){ .options = *options,
				   .ranking.room = options->count + SPARE_STALLS };
	why->stirred = tsync_alloc(trace->machines.n, sizeof(*why->stirred));
	return why->stirred ? tsync_activity_init(&why->activity, trace, options->memory, NULL) :
			      -1;
}

static void end_walk(struct tsync_why *why)
{
	tsync_for_each_ptr(wait, &why->waits)
		free(wait->moves.at);
	for (size_t i = 0; why->stirred && i < why->activity.machines.n; i++)
		free(why->stirred[i].at);
	free(why->stirred);
	why->stirred = NULL;
	tsync_pool_free(&why->pool);
	free(why->waits.at);
	memset(&why->waits, 0, sizeof(why->waits));
	tsync_activity_free(&why->activity);
}

int tsync_why_end(struct tsync_why *why)
{
	bool failed = why->activity.failed;

	end_walk(why);
	if (failed)
		return -1;
	tsync_for_each(stall, &why->ranking.stalls) {
		if (stall->delay->blame.forgotten_ns)
			return 1;
	}
	return tsync_ranking_finish(&why->ranking, why->options.count);
}

static void explain_so_far(struct tsync_activity *activity)
{
	struct tsync_why *why = (struct tsync_why *)activity;

	tsync_for_each(stall, &why->ranking.stalls)
		explain(stall->delay, why->explained_ns, activity->ns);
	why->explained_ns = activity->ns;
}

int tsync_why_begin_again(struct tsync_why *why, struct tsync_trace *trace)
{
	tsync_for_each(stall, &why->ranking.stalls)
		tsync_blame_clear(&stall->delay->blame);
	why->explained_ns = TSYNC_MIN_NS;
	return tsync_activity_init(&why->activity, trace, why->options.memory, explain_so_far);
}

int tsync_why_end_again(struct tsync_why *why)
{
	bool failed = why->activity.failed;

	explain_so_far(&why->activity);
	end_walk(why);
	tsync_for_each(stall, &why->ranking.stalls) {
		tsync_blame_sort(&stall->delay->blame);
		failed |= stall->delay->blame.failed;
	}
	return failed ? -1 : tsync_ranking_finish(&why->ranking, why->options.count);
}

void tsync_why_free(struct tsync_why *why)
{
	end_walk(why);
	tsync_ranking_free(&why->ranking);
}
