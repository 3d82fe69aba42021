// SPDX-License-Identifier: GPL-2.0
/*
 * The first walk of why. A task's wait can begin on one CPU and end on another, so an event only
 * makes a step, and the steps of a calm slice are taken after it, in order of time.
 */
#include "../timeline/walk.h"
#include "waits.h"

#define STEPS_AHEAD 16

/* Fill it in, and add it. It is made in place, since a copy would wait for each of its stores. */
static inline struct tsync_wait_step *next_step(struct tsync_why *why, s64 ns,
						struct tsync_cpu *cpu, s64 error_ns,
						enum tsync_wait_step_kind kind)
{
	struct tsync_wait_step *step = &why->waits->steps[why->waits->nr_steps];

	step->ns = ns;
	step->cpu = cpu;
	step->error_ns = error_ns;
	step->kind = kind;
	return step;
}

static inline void add_step(struct tsync_why *why, const struct tsync_wait_step *step, bool ahead)
{
	struct tsync_waits *waits = why->waits;
	size_t n = waits->nr_steps;

	if (!ahead) {
		tsync_waits_take(why, step);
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
static __always_inline void prefetch_waits(const struct tsync_wait_step *step)
{
	const void *previous = (void *)((uintptr_t)step->previous &
					-(uintptr_t)(step->kind == STEP_SWITCH));

	__builtin_prefetch(step->wait ?: (const void *)step);
	__builtin_prefetch(previous ?: step);
}

static noinline __attribute__((flatten)) void finish(void *data, struct tsync_slice *slice)
{
	struct tsync_why *why = data;
	const struct tsync_wait_step *steps = why->waits->steps;
	size_t n = why->waits->nr_steps;
	u64 *keys = why->waits->keys;

	why->waits->nr_steps = 0;
	tsync_sort_keys(keys, slice->spare_keys, n, slice->merge->width_ns);
	for (size_t i = 0; i < n; i++) {
		const struct tsync_wait_step *step = &steps[tsync_key_index(keys[i])];

		if (i + 2 * STEPS_AHEAD < n) {
			__builtin_prefetch(&steps[tsync_key_index(keys[i + 2 * STEPS_AHEAD])].wait);
			prefetch_waits(&steps[tsync_key_index(keys[i + STEPS_AHEAD])]);
		}
		while (unlikely(slice->late_ns <= step->ns))
			tsync_slice_late(slice, step->ns);
		tsync_waits_take(why, step);
	}
}

/* A vCPU enters its guest. */
static inline void end_theft(struct tsync_why *why, const struct tsync_note *note)
{
	const struct tsync_vcpu_activity *vcpu = note->vcpu->user;
	const struct tsync_stretch *inside;
	struct tsync_cpu *cpu;
	struct tsync_wait_step *step;

	if (!vcpu || likely(vcpu->left_ns >= note->ns - why->ranking.floor_ns))
		return;
	cpu = vcpu->guest_cpu;
	if (cpu && !tsync_cpu_activity(cpu)->unknown) {
		inside = tsync_lane_last(&tsync_cpu_activity(cpu)->lane);
		step = next_step(why, note->ns, cpu, cpu->tally.error_ns, STEP_THEFT);
		step->task = inside->task;
		step->start_ns = MAX(vcpu->left_ns, inside->ns);
	} else {
		step = next_step(why, note->ns, note->cpu, note->cpu->tally.error_ns,
				 STEP_THREAD_THEFT);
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

static inline struct tsync_wait_step *step_of(struct tsync_why *why,
					      const struct tsync_event *event,
					      enum tsync_wait_step_kind kind)
{
	return next_step(why, event->ns, event->cpu, event->span->error_ns, kind);
}

/* NULL if @event makes none. */
static inline struct tsync_wait_step *make_step(struct tsync_why *why,
						const struct tsync_event *event)
{
	const struct tsync_cpu_activity *cpu = tsync_cpu_activity(event->cpu);
	struct tsync_wait_step *step;

	switch (event->type) {
	case TSYNC_EV_SWITCH:
		step = step_of(why, event, STEP_SWITCH);
		step->previous = tsync_wait_of(why, event->task);
		step->runnable = tsync_state_is_runnable(event->field[TSYNC_SWITCH_STATE]);
		step->wait = tsync_wait_of(why, event->target);
		return step;
	case TSYNC_EV_WAKING:
	case TSYNC_EV_WAKEUP_NEW:
		step = step_of(why, event, tsync_in_timer(cpu) ? STEP_TIMER_WAKING : STEP_WAKING);
		step->start_ns = tsync_in_timer(cpu) ? cpu->timer_due_ns : event->ns;
		step->wait = tsync_wait_of(why, event->target);
		return step->wait ? step : NULL;
	case TSYNC_EV_MIGRATE:
		step = step_of(why, event, STEP_MIGRATION);
		step->move = tsync_move_of(event);
		step->wait = tsync_wait_of(why, event->target);
		return step->wait ? step : NULL;
	case TSYNC_EV_IRQ_EXIT:
	case TSYNC_EV_SOFTIRQ_EXIT:
	case TSYNC_EV_VECTOR_EXIT:
		if (likely(cpu->interrupted_ns >= event->ns - why->ranking.floor_ns) ||
		    cpu->depth != 1 || cpu->stack[0].doing != TSYNC_DO_TASK)
			return NULL;
		step = step_of(why, event, STEP_INTERRUPTION);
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
	const struct tsync_wait_step *step = make_step(why, event);

	if (step)
		add_step(why, step, event->ahead);
	if (event->type == TSYNC_EV_STATE || event->type >= TSYNC_EV_COVER)
		tsync_waits_change_coverage(why, step_of(why, event, STEP_COVERAGE));
	tsync_activity_take(&why->activity, event);
}

__attribute__((flatten)) int tsync_why_walk(struct tsync_why *why, struct tsync_timeline *timeline)
{
	const struct tsync_reader reader = { prepare, take, take_note, finish };

	tsync_walk(timeline, reader, why, &why->activity.failed);
	return why->activity.failed ? -1 : 0;
}
