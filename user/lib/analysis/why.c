// SPDX-License-Identifier: GPL-2.0
/* Explaining the delays that rank: as each ends, or in a second walk. */
#include <string.h>

#include "ranking.h"
#include "waits.h"

/* More stalls are kept than are asked for, since they can merge later. */
#define SPARE_STALLS 20
#define FREE_STEPS 1000000
#define GLANCE 32 /* stretches */

noinline bool tsync_why_selects(const struct tsync_why_options *options,
				const struct tsync_task *task)
{
	return (!options->machine || task->machine->file == options->machine->file) &&
	       tsync_task_is_chosen(&options->task, task);
}

/* Adds the causes of the part of @delay that lies in a range. */
static void explain(struct tsync_delay *delay, s64 from_ns, s64 to_ns)
{
	const struct tsync_victim *victim = &delay->victim;

	from_ns = MAX(from_ns, victim->start_ns);
	to_ns = MIN(to_ns, victim->start_ns + victim->total_ns);
	if (from_ns >= to_ns)
		return;
	if (delay->vcpu)
		tsync_blame_vcpu(&delay->blame, delay->vcpu, from_ns, to_ns);
	tsync_for_each(leg, &delay->legs) {
		tsync_blame_cpu(&delay->blame, leg->cpu, victim->tgid, from_ns,
				MIN(leg->to_ns, to_ns));
		from_ns = MAX(from_ns, leg->to_ns);
	}
	tsync_blame_name(&delay->blame);
}

noinline struct tsync_delay *tsync_why_new_delay(struct tsync_why *why,
						 const struct tsync_task *task,
						 struct tsync_victim victim)
{
	struct tsync_delay *delay = tsync_alloc(1, sizeof(*delay));

	why->activity.failed |= !delay;
	if (!delay)
		return NULL;
	victim.machine = task->machine;
	victim.pid = task->pid;
	victim.tgid = task->tgid;
	victim.prio = tsync_task_prio(task);
	victim.total_ns = why->activity.ns - victim.start_ns;
	memcpy(victim.comm, task->comm, sizeof(task->comm));
	delay->victim = victim;
	delay->blame.victim = task->machine;
	delay->blame.brief_ns = victim.total_ns / 20;
	delay->blame.scenes = delay->scenes;
	return delay;
}

/* In a long queue each delay outlasts the one before, and explaining all would be quadratic. */
static s64 affordable_from(const struct tsync_why *why, const struct tsync_victim *victim)
{
	struct tsync_lane *lane = victim->cpu ? &tsync_cpu_activity(victim->cpu)->lane : NULL;
	u64 end;

	if (!lane || why->steps < FREE_STEPS + why->activity.events / 4)
		return victim->start_ns;
	end = tsync_lane_find(lane, why->activity.ns - 1).next;
	if (end - tsync_lane_oldest(lane) < GLANCE)
		return victim->start_ns;
	return MAX(tsync_lane_at(lane, end - GLANCE)->ns, victim->start_ns);
}

noinline void tsync_why_rank(struct tsync_why *why, struct tsync_delay *delay)
{
	s64 from_ns = affordable_from(why, &delay->victim);
	struct tsync_leg last = { delay->victim.cpu, why->activity.ns };

	if (!delay->vcpu)
		why->activity.failed |= tsync_push(&delay->legs, last);
	delay->blame.forgotten_ns = from_ns - delay->victim.start_ns;
	explain(delay, from_ns, TSYNC_MAX_NS);
	why->steps += delay->blame.steps;
	tsync_blame_sort(&delay->blame);
	why->activity.failed |= delay->blame.failed;
	why->activity.failed |= tsync_ranking_add(&why->ranking, delay);
}

int tsync_why_begin(struct tsync_why *why, struct tsync_trace *trace,
		    const struct tsync_why_options *options)
{
	*why = (struct tsync_why){ .options = *options,
				   .ranking.room = options->count + SPARE_STALLS };
	return tsync_waits_init(why, trace) ?:
		       tsync_activity_init(&why->activity, trace, options->memory, NULL);
}

static void end_walk(struct tsync_why *why)
{
	tsync_waits_free(why);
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
