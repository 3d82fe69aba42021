// SPDX-License-Identifier: GPL-2.0
/* Making lanes, and room in them. cpus.c and vcpus.c fill them. */
#include <stdlib.h>

#include "vcpus.h"

#define MANY_CPUS 64
#define MIN_LANE_SIZE 64
#define MAX_LANE_SIZE (256 * 1024)
#define MAX_GROWTH (16 << 20)
#define MAX_FORCED_GROWTH (20 << 20)

/* A reader may lag by a quarter of a lane more, and a calm slice may add nearly half. */
static void set_due(const struct tsync_activity *activity, struct tsync_lane *lane)
{
	if (activity->catch_up)
		lane->due = lane->head + lane->mask / 4;
}

static int add_lane(struct tsync_activity *activity, struct tsync_lane *lane)
{
	/* vCPUs turn up unannounced, so lanes get smaller as the memory for them runs out. */
	while (activity->lane_size > MIN_LANE_SIZE &&
	       activity->lane_size * sizeof(*lane->ring) > activity->spare / 4)
		activity->lane_size /= 2;
	activity->spare -= MIN(activity->spare, activity->lane_size * sizeof(*lane->ring));
	if (tsync_lane_init(lane, &activity->rings, activity->lane_size))
		return -1;
	set_due(activity, lane);
	return 0;
}

static struct tsync_vcpu_activity *add_vcpu(struct tsync_activity *activity,
					    struct tsync_vcpu *vcpu)
{
	struct tsync_vcpu_activity *state = tsync_push_new(&activity->vcpus, &activity->pool);

	if (!state)
		return NULL;
	if (add_lane(activity, &state->lane)) {
		activity->vcpus.n--;
		return NULL;
	}
	state->vcpu = vcpu;
	state->left_ns = INT64_MAX;
	vcpu->user = state;
	return state;
}

noinline struct tsync_vcpu_activity *tsync_activity_stir(struct tsync_activity *activity,
							 struct tsync_vcpu *vcpu)
{
	struct tsync_vcpu_activity *state = vcpu->user ?: add_vcpu(activity, vcpu);

	if (!state || tsync_push(&tsync_machine_activity(vcpu->host)->stirred, state)) {
		activity->failed = true;
		return NULL;
	}
	state->stirred = true;
	return state;
}

static noinline void link_guest(struct tsync_activity *activity, struct tsync_cpu_activity *guest)
{
	struct tsync_vcpu *vcpu = guest->cpu->vcpu;
	struct tsync_vcpu_activity *state = tsync_vcpu_activity(activity, vcpu);

	if (!state)
		return;
	if (guest->vcpu)
		((struct tsync_vcpu_activity *)guest->vcpu->user)->guest_cpu = NULL;
	if (state->guest_cpu)
		tsync_cpu_activity(state->guest_cpu)->vcpu = NULL;
	guest->vcpu = vcpu;
	state->guest_cpu = guest->cpu;
}

static int add_machine(struct tsync_activity *activity, struct tsync_machine *machine)
{
	struct tsync_machine_activity *state = &activity->machines.at[activity->machines.n++];

	machine->user = state;
	state->whole_since_ns = INT64_MAX;
	state->unknown_cpus = machine->online_cpus > machine->cpus.n;
	tsync_for_each_ptr(cpu, &machine->cpus) {
		struct tsync_cpu_activity *own = &activity->cpus.at[activity->cpus.n++];

		cpu->user = own;
		own->cpu = cpu;
		own->online_ns = cpu->coverage == TSYNC_OFFLINE ? INT64_MAX : INT64_MIN;
		state->offline_cpus += cpu->coverage == TSYNC_OFFLINE;
		own->unknown = tsync_cpu_is_unknown(cpu);
		state->unknown_cpus += own->unknown;
		if (add_lane(activity, &own->lane))
			return -1;
		if (!own->unknown)
			own->lane.ring[0].doing = TSYNC_DO_NOTHING;
		if (cpu->vcpu && cpu->vcpu->guest_cpu == cpu)
			link_guest(activity, own);
	}
	state->online_ns = state->offline_cpus ? INT64_MAX : INT64_MIN;
	return activity->failed ? -1 : 0;
}

int tsync_activity_init(struct tsync_activity *activity, struct tsync_trace *trace, size_t memory,
			void (*catch_up)(struct tsync_activity *activity))
{
	size_t cpus = 0, vcpus = 0, size;

	tsync_for_each_ptr(machine, &trace->machines) {
		cpus += machine->cpus.n;
		vcpus += machine->vcpus.n;
	}
	*activity = (struct tsync_activity){
		.trace = trace,
		.machines.at = tsync_alloc(trace->machines.n, sizeof(*activity->machines.at)),
		.lane_size = MAX_LANE_SIZE,
		.spare = memory,
		.ns = TSYNC_MIN_NS,
		.catch_up = catch_up,
	};
	activity->cpus.at = tsync_pool_alloc(&activity->pool, cpus * sizeof(*activity->cpus.at));
	if (!activity->machines.at || !activity->cpus.at)
		return -1;
	while (activity->lane_size > MIN_LANE_SIZE &&
	       activity->lane_size * sizeof(struct tsync_stretch) > memory / (cpus + vcpus + 4))
		activity->lane_size /= 2;
	size = (cpus + vcpus) * activity->lane_size * sizeof(struct tsync_stretch);
	if (cpus >= MANY_CPUS && tsync_pool_reserve(&activity->rings, size))
		return -1;
	tsync_for_each_ptr(machine, &trace->machines) {
		if (add_machine(activity, machine))
			return -1;
	}
	return 0;
}

void tsync_activity_free(struct tsync_activity *activity)
{
	tsync_pool_free(&activity->rings);
	tsync_pool_free(&activity->pool);
	free(activity->vcpus.at);
	tsync_for_each(machine, &activity->machines)
		free(machine->stirred.at);
	free(activity->machines.at);
	*activity = (struct tsync_activity){ 0 };
}

static noinline void catch_up(struct tsync_activity *activity)
{
	activity->due = NULL;
	activity->caught_up_at = activity->events;
	if (!activity->catch_up)
		return;
	activity->catch_up(activity);
	tsync_for_each(cpu, &activity->cpus)
		set_due(activity, &cpu->lane);
	tsync_for_each_ptr(vcpu, &activity->vcpus)
		set_due(activity, &vcpu->lane);
}

static size_t double_size(const struct tsync_lane *lane)
{
	return 2 * (lane->mask + 1UL) * sizeof(*lane->ring);
}

static noinline void grow(struct tsync_activity *activity, struct tsync_lane *lane)
{
	activity->growth += double_size(lane);
	if (activity->catch_up)
		lane->due += lane->mask / 4;
	activity->failed |= tsync_lane_double(lane, &activity->rings);
}

static bool may_grow(const struct tsync_activity *activity, const struct tsync_lane *lane)
{
	return !activity->failed && activity->growth + double_size(lane) <= MAX_GROWTH;
}

/* Catching up visits every lane, so a busy lane among many quiet ones grows instead. */
static noinline void make_room(struct tsync_activity *activity, struct tsync_lane *lane)
{
	size_t lanes = activity->cpus.n + activity->vcpus.n;

	activity->due = NULL;
	if (activity->events - activity->caught_up_at < 8 * lanes && may_grow(activity, lane))
		grow(activity, lane);
	else
		catch_up(activity);
}

void tsync_activity_tend(struct tsync_activity *activity, struct tsync_cpu *cpu)
{
	if (unlikely(activity->due))
		make_room(activity, activity->due);
	if (unlikely(cpu->vcpu != tsync_cpu_activity(cpu)->vcpu) && cpu->vcpu->guest_cpu == cpu) {
		catch_up(activity);
		link_guest(activity, tsync_cpu_activity(cpu));
	}
}

/* Nobody can catch up within a slice, so each lane must have room for all of it. */
bool tsync_activity_prepare(void *data, struct tsync_cpu *cpu, size_t nr_events, s64 from_ns)
{
	struct tsync_lane *lane = &tsync_cpu_activity(cpu)->lane;
	struct tsync_activity *activity = data;

	activity->ns = MAX(activity->ns, from_ns);
	tsync_activity_tend(activity, cpu);
	while (lane->head >= lane->due)
		make_room(activity, lane);
	while (nr_events > lane->mask / 2 && may_grow(activity, lane))
		grow(activity, lane);
	activity->events += nr_events;
	return nr_events <= lane->mask / 2 && activity->growth <= MAX_FORCED_GROWTH;
}

void tsync_activity_take_note(void *data, const struct tsync_note *note)
{
	struct tsync_activity *activity = data;
	struct tsync_vcpu_activity *vcpu = tsync_vcpu_activity(activity, note->vcpu);

	if (unlikely(!vcpu))
		return;
	/* How many notes a slice has for a vCPU is not known in time to refuse it. */
	if (unlikely(vcpu->lane.head >= vcpu->lane.due) &&
	    vcpu->lane.head - vcpu->lane.due > vcpu->lane.mask / 4)
		grow(activity, &vcpu->lane);
	activity->ns = note->ns;
	tsync_vcpu_take(activity, vcpu, note);
}
