// SPDX-License-Identifier: GPL-2.0
/* The state that events imply: who runs where, what is known, and whether guests fit their runs. */
#include <stdlib.h>

#include "tasks.h"
#include "timeline.h"
#include "warm.h"

struct tsync_timeline {
	struct tsync_trace *trace;
	struct tsync_merge merge;
	const u64 *warm_end; /* where in the batch the fast path stops */
	struct tsync_event *held; /* comes after @added */
	struct tsync_event added;
	bool gap_follows; /* @added is due before the next event */
	bool failed;
};

static bool is_blind(const struct tsync_cpu *cpu)
{
	return cpu->coverage == TSYNC_UNKNOWN ||
	       (cpu->coverage == TSYNC_KNOWN && !(cpu->groups & TSYNC_GROUP_KVM));
}

static void set_state(struct tsync_cpu *cpu, enum tsync_coverage coverage, unsigned int groups)
{
	cpu->machine->blind_cpus -= is_blind(cpu);
	cpu->coverage = coverage;
	cpu->groups = groups;
	cpu->machine->blind_cpus += is_blind(cpu);
}

static struct tsync_task *task_of(struct tsync_timeline *timeline, struct tsync_cpu *cpu, u64 pid)
{
	struct tsync_task *task = tsync_task_get(cpu, pid);

	timeline->failed |= !task;
	return task;
}

static const struct tsync_event *add(struct tsync_timeline *timeline, const struct tsync_event *at,
				     u8 type, u64 cause, u64 records)
{
	struct tsync_cpu *cpu = at->cpu;

	timeline->added = (struct tsync_event){
		.ns = at->ns,
		.cpu = cpu,
		.span = at->span,
		.task = cpu->current,
		.ended_run = type == TSYNC_EV_GAP && at->type == type ? at->ended_run : NULL,
		.type = type,
		.field = { cause, records },
	};
	if (type == TSYNC_EV_COVER && cpu->tally.first_ns == TSYNC_MAX_NS)
		cpu->tally.first_ns = at->ns;
	if (cpu->coverage == TSYNC_KNOWN)
		cpu->tally.last_ns = at->ns;
	if (type == TSYNC_EV_COVER)
		set_state(cpu, TSYNC_KNOWN, cpu->groups);
	else
		set_state(cpu, cause == TSYNC_GAP_OFFLINE ? TSYNC_OFFLINE : TSYNC_UNKNOWN,
			  cpu->groups);
	return &timeline->added;
}

/* Guest events that came before their run count as outside it, unless within their error. */
static void settle_early(struct tsync_vcpu *vcpu, s64 ns)
{
	if (ns > vcpu->early_until_ns)
		vcpu->guest_cpu->tally.outside += vcpu->early;
	vcpu->early = 0;
}

/* Returns false if the host's recording does not cover the moment. */
static bool contain(const struct tsync_event *event, struct tsync_vcpu *vcpu)
{
	if (likely(vcpu->running_on))
		return vcpu->running_on->coverage == TSYNC_KNOWN;
	if (vcpu->host->blind_cpus)
		return false;
	if (event->ns - vcpu->left_ns <= event->span->error_ns || event->type == TSYNC_EV_COVER)
		return true;
	if (vcpu->early && event->ns > vcpu->early_until_ns)
		settle_early(vcpu, event->ns);
	if (!vcpu->early++)
		vcpu->early_until_ns = event->ns + event->span->error_ns;
	return true;
}

static bool is_shown(const struct tsync_event *event)
{
	struct tsync_vcpu *vcpu = event->span->vcpu;

	if (unlikely(event->hidden))
		return false;
	if (!vcpu)
		return true;
	event->cpu->vcpu = vcpu;
	vcpu->guest_cpu = event->cpu;
	return contain(event, vcpu);
}

static void restate(struct tsync_timeline *timeline, struct tsync_cpu *cpu, const u64 *field)
{
	set_state(cpu, cpu->coverage, field[TSYNC_STATE_GROUPS]);
	cpu->sample_hz = field[TSYNC_STATE_SAMPLE_HZ];
	cpu->current = cpu->groups & TSYNC_GROUP_SCHED ?
			       task_of(timeline, cpu, field[TSYNC_STATE_PID]) :
			       NULL;
}

static void change_state(struct tsync_timeline *timeline, struct tsync_event *event)
{
	u64 cause = MIN(event->field[TSYNC_STATE_CAUSE], TSYNC_CPU_SUSPEND);
	struct tsync_cpu *cpu = event->cpu;

	restate(timeline, cpu, event->field);
	event->task = cpu->current;
	cpu->recording = cause < TSYNC_CPU_STOP;
	if (cpu->recording)
		return;
	timeline->gap_follows = cpu->coverage == TSYNC_KNOWN;
	add(timeline, event, TSYNC_EV_GAP, cause - TSYNC_CPU_STOP + TSYNC_GAP_STOP, 0);
}

static void describe_task(struct tsync_timeline *timeline, struct tsync_event *event)
{
	struct tsync_task *task;

	task = event->type == TSYNC_EV_NEW_TASK && (u32)event->field[TSYNC_TASK_PID] ?
		       tsync_task_create(event->cpu, event->field[TSYNC_TASK_PID]) :
		       tsync_task_get(event->cpu, event->field[TSYNC_TASK_PID]);
	event->target = task;
	if (!task) {
		timeline->failed = true;
		return;
	}
	tsync_task_rename(task, event);
	if (event->type == TSYNC_EV_RENAME)
		return;
	task->named = true;
	task->tgid = event->field[TSYNC_TASK_TGID];
	task->prio = (int)tsync_unzigzag(event->field[TSYNC_TASK_PRIO]);
}

static void state_vcpu(struct tsync_timeline *timeline, struct tsync_event *event)
{
	struct tsync_vcpu *vcpu = tsync_vcpu_get(event->cpu->machine, event->field);

	event->task = task_of(timeline, event->cpu, event->field[TSYNC_VCPU_PID]);
	if (!vcpu || !event->task) {
		timeline->failed = true;
		return;
	}
	vcpu->isa = event->field[TSYNC_VCPU_ISA];
	vcpu->thread = event->task;
	event->task->vcpu = vcpu;
	event->cpu->stated = vcpu;
	event->vcpu = vcpu;
}

static noinline void apply_rare(struct tsync_timeline *timeline, struct tsync_event *event)
{
	switch (event->type) {
	case TSYNC_EV_STATE:
		change_state(timeline, event);
		break;
	case TSYNC_EV_TASK:
	case TSYNC_EV_NEW_TASK:
	case TSYNC_EV_RENAME:
		describe_task(timeline, event);
		break;
	case TSYNC_EV_TASK_EXIT:
		event->target = task_of(timeline, event->cpu, event->field[0]);
		break;
	case TSYNC_EV_IRQ_NAME:
		timeline->failed |= tsync_irq_rename(event->cpu->machine, event);
		break;
	case TSYNC_EV_VCPU:
		state_vcpu(timeline, event);
		break;
	case TSYNC_EV_KVM_WAKEUP:
	case TSYNC_EV_KVM_USER:
	case TSYNC_EV_SAMPLE:
	case TSYNC_EV_MARK:
		/* These name their task, so that they need no sched group. */
		event->task = task_of(timeline, event->cpu, event->field[0]);
		event->vcpu = event->task ? event->task->vcpu : NULL;
		break;
	default:
		break;
	}
}

static inline void apply(struct tsync_timeline *timeline, struct tsync_event *event)
{
	const u32 with_target = 1U << TSYNC_EV_SWITCH | 1U << TSYNC_EV_WAKING |
				1U << TSYNC_EV_WAKEUP_NEW | 1U << TSYNC_EV_MIGRATE;
	struct tsync_cpu *cpu = event->cpu;

	event->task = cpu->current;
	event->target = NULL;
	event->vcpu = NULL;
	if (unlikely(event->type >= TSYNC_FIRST_SIZED)) {
		apply_rare(timeline, event);
	} else if (with_target >> event->type & 1) {
		event->target = task_of(timeline, cpu, event->field[0]);
		cpu->current = event->type == TSYNC_EV_SWITCH ? event->target : cpu->current;
	} else if ((event->type == TSYNC_EV_KVM_ENTRY || event->type == TSYNC_EV_KVM_EXIT) &&
		   cpu->stated) {
		event->vcpu = cpu->stated;
		event->task = cpu->stated->thread;
		if (event->type == TSYNC_EV_KVM_EXIT)
			return;
		cpu->running = cpu->stated;
		cpu->stated->running_on = cpu;
		if (unlikely(cpu->stated->early))
			settle_early(cpu->stated, event->ns);
	}
}

/* kvm_exit can fire late or not at all, so any record on the host's CPU ends a run. */
static inline void end_run(struct tsync_event *event)
{
	struct tsync_vcpu *vcpu = event->cpu->running;

	event->ended_run = vcpu;
	if (!vcpu)
		return;
	event->cpu->running = NULL;
	if (likely(vcpu->running_on == event->cpu)) {
		vcpu->running_on = NULL;
		vcpu->left_ns = event->ns;
	}
}

static const struct tsync_event *take_side(struct tsync_timeline *timeline,
					   struct tsync_event *event)
{
	const struct tsync_vcpu *vcpu = event->span->vcpu;

	if (event->hidden || event->type < TSYNC_FIRST_SIZED ||
	    (vcpu && (!vcpu->running_on || vcpu->running_on->coverage != TSYNC_KNOWN)))
		return NULL;
	/* A CPU syncs just before its first event and just after its last. */
	if (event->cpu->coverage != TSYNC_KNOWN && event->ring != TSYNC_RING_SYNC)
		return NULL;
	event->task = event->cpu->current;
	if (event->type == TSYNC_EV_OVERFLOW)
		event->task = task_of(timeline, event->cpu, event->field[TSYNC_OVERFLOW_PID]);
	return event;
}

static const struct tsync_event *take_gap(struct tsync_timeline *timeline,
					  struct tsync_event *event)
{
	struct tsync_cpu *cpu = event->cpu;
	u64 lost = event->field[TSYNC_GAP_RECORDS];

	end_run(event);
	cpu->stated = NULL;
	if (cpu->coverage != TSYNC_KNOWN && (!lost || !event->span->placed))
		return NULL;
	return add(timeline, event, TSYNC_EV_GAP, event->field[TSYNC_GAP_CAUSE], lost);
}

static const struct tsync_event *take_cover(struct tsync_timeline *timeline,
					    struct tsync_event *event)
{
	struct tsync_cpu *cpu = event->cpu;

	if (event->field[TSYNC_STATE_CAUSE] == TSYNC_COVER_RESTATES) {
		restate(timeline, cpu, event->field);
		cpu->recording = true;
	}
	if (!cpu->recording || cpu->coverage == TSYNC_KNOWN || !is_shown(event))
		return NULL;
	return add(timeline, event, TSYNC_EV_COVER, 0, 0);
}

static const struct tsync_event *take_hidden(struct tsync_timeline *timeline,
					     struct tsync_event *event)
{
	struct tsync_cpu *cpu = event->cpu;
	bool known = cpu->coverage == TSYNC_KNOWN;

	if (!tsync_merged_is_context(event)) {
		if (event->span->misfit && !cpu->machine->host->has_holes)
			cpu->tally.outside++;
		else
			cpu->tally.left_out++;
	}
	if (known)
		add(timeline, event, TSYNC_EV_GAP, TSYNC_GAP_UNCOVERED, 0);
	end_run(event);
	apply(timeline, event);
	return known ? &timeline->added : NULL;
}

/* A CPU that starts again names its task first, and then says that it has started. */
static const struct tsync_event *take_first(struct tsync_timeline *timeline,
					    struct tsync_event *event)
{
	if (event->type == TSYNC_EV_STATE) {
		restate(timeline, event->cpu, event->field);
	} else if (!event->cpu->recording) {
		apply(timeline, event);
		return NULL;
	}
	timeline->held = event;
	return add(timeline, event, TSYNC_EV_COVER, 0, 0);
}

static inline const struct tsync_event *show(struct tsync_timeline *timeline,
					     struct tsync_event *event)
{
	struct tsync_tally *tally = &event->cpu->tally;

	tally->shown++;
	if (unlikely(event->span->error_ns)) {
		tally->ambiguous += event->span->ambiguous;
		if (!event->span->ambiguous)
			tally->error_ns = MAX(tally->error_ns, event->span->error_ns);
	}
	end_run(event);
	apply(timeline, event);
	return unlikely(timeline->failed) ? NULL : event;
}

static const struct tsync_event *take_added(struct tsync_timeline *timeline)
{
	struct tsync_event *held = timeline->held;

	timeline->held = NULL;
	timeline->gap_follows = false;
	return held ? show(timeline, held) : &timeline->added;
}

static const struct tsync_event *take(struct tsync_timeline *timeline, struct tsync_event *event)
{
	if (event->ring != TSYNC_RING_MAIN)
		return take_side(timeline, event);
	if (event->type >= TSYNC_EV_COVER)
		return event->type == TSYNC_EV_GAP ? take_gap(timeline, event) :
						     take_cover(timeline, event);
	if (!is_shown(event))
		return take_hidden(timeline, event);
	if (event->cpu->coverage != TSYNC_KNOWN)
		return take_first(timeline, event);
	return show(timeline, event);
}

/* @event, if any, has been taken from the merge already. */
static noinline const struct tsync_event *next_slow(struct tsync_timeline *timeline,
						    struct tsync_event *event)
{
	struct tsync_merge *merge = &timeline->merge;
	const struct tsync_event *taken = NULL;
	bool cold = !event;

	if (timeline->held || timeline->gap_follows)
		taken = take_added(timeline);
	for (; !taken && !timeline->failed; event = NULL) {
		cold |= !event;
		event = event ?: tsync_merge_next(merge);
		if (!event)
			break;
		taken = take(timeline, event);
	}
	if (timeline->held || timeline->gap_follows || timeline->failed)
		timeline->warm_end = merge->next;
	else if (cold)
		timeline->warm_end = tsync_warm(merge);
	return timeline->failed ? NULL : taken;
}

/* Is it a short record of a known CPU, within a run if that is a guest's? */
static inline bool is_plain(const struct tsync_timeline *timeline, const struct tsync_event *event)
{
	const struct tsync_vcpu *vcpu = event->span->vcpu;

	return event == &timeline->merge.unpacked.event && event->cpu->coverage == TSYNC_KNOWN &&
	       (!vcpu || (vcpu == event->cpu->vcpu && vcpu->guest_cpu == event->cpu &&
			  vcpu->running_on && vcpu->running_on->coverage == TSYNC_KNOWN));
}

const struct tsync_event *tsync_timeline_next(struct tsync_timeline *timeline)
{
	struct tsync_event *event = NULL;

	if (likely(timeline->merge.next != timeline->warm_end)) {
		event = tsync_merge_take(&timeline->merge);
		if (likely(is_plain(timeline, event)))
			return show(timeline, event);
	}
	return next_slow(timeline, event);
}

static void reset(struct tsync_machine *machine)
{
	tsync_tasks_clear(machine);
	machine->user = NULL;
	/* A file that was cut in its first sweep lacks whole CPUs. */
	machine->blind_cpus = machine->online_cpus > machine->cpus.n;
	tsync_for_each_ptr(vcpu, &machine->vcpus) {
		vcpu->guest_cpu = vcpu->running_on = NULL;
		vcpu->thread = vcpu->user = NULL;
		vcpu->left_ns = TSYNC_MIN_NS;
		vcpu->early = 0;
	}
	tsync_for_each_ptr(cpu, &machine->cpus) {
		cpu->coverage = cpu->starts_offline ? TSYNC_OFFLINE : TSYNC_UNKNOWN;
		machine->blind_cpus += is_blind(cpu);
		cpu->current = cpu->idle = cpu->user = NULL;
		cpu->vcpu = cpu->stated = cpu->running = NULL;
		cpu->tally.first_ns = TSYNC_MAX_NS;
		cpu->tally.last_ns = TSYNC_MIN_NS;
		/* Hosts were reset first. A vCPU starts with the first guest that it ran. */
		tsync_for_each(span, &cpu->spans) {
			cpu->vcpu = cpu->vcpu ?: span->vcpu;
			if (span->vcpu && !span->vcpu->guest_cpu)
				span->vcpu->guest_cpu = cpu;
		}
	}
}

struct tsync_timeline *tsync_timeline_open(struct tsync_trace *trace, bool with_sync_rings)
{
	struct tsync_timeline *timeline = tsync_alloc(1, sizeof(*timeline));

	if (!timeline || tsync_merge_init(&timeline->merge, trace->machines.at, trace->machines.n,
					  with_sync_rings ? TSYNC_MERGE_SYNC : 0)) {
		tsync_timeline_close(timeline);
		return NULL;
	}
	timeline->trace = trace;
	tsync_for_each_ptr(machine, &trace->machines)
		reset(machine);
	return timeline;
}

void tsync_timeline_close(struct tsync_timeline *timeline)
{
	if (timeline)
		tsync_merge_free(&timeline->merge);
	free(timeline);
}

bool tsync_timeline_failed(const struct tsync_timeline *timeline)
{
	return timeline->failed;
}

bool tsync_timeline_order_is_uncertain(struct tsync_timeline *timeline,
				       const struct tsync_event *event)
{
	return event->span->error_ns &&
	       tsync_merge_next_elsewhere(&timeline->merge, event->cpu) - event->span->error_ns <=
		       event->ns;
}

double tsync_timeline_progress(const struct tsync_timeline *timeline)
{
	double left = 0, all = 1;

	for (size_t i = 0; i < timeline->merge.n; i++) {
		const struct tsync_source *source = &timeline->merge.sources[i];

		left += (double)(source->cursor.last - source->cursor.next);
		all += (double)source->event.cpu->rings[source->event.ring].chunks.n;
	}
	return 1 - left / all;
}

static int judge(const struct tsync_machine *machine)
{
	u64 shown = 0, left_out = 0;

	tsync_for_each_ptr(cpu, &machine->cpus) {
		if (cpu->tally.outside)
			return tsync_fail(
				"the timeline cannot be trusted: %llu events of %s CPU %u lie outside the runs of their vCPU",
				cpu->tally.outside, machine->name, cpu->id);
		if (cpu->beacons_wrong)
			return tsync_fail(
				"the timeline cannot be trusted: %llu beacons of %s CPU %u contradict the host's clock offset",
				cpu->beacons_wrong, machine->name, cpu->id);
		shown += cpu->tally.shown;
		left_out += cpu->tally.left_out;
	}
	if (machine->host && left_out && !shown)
		return tsync_fail(
			"%s and %s do not overlap: the host's recording covers no event of %s",
			machine->host->file->path, machine->file->path, machine->name);
	return 0;
}

int tsync_timeline_verdict(struct tsync_timeline *timeline)
{
	if (timeline->failed)
		return -1;
	tsync_for_each_ptr(machine, &timeline->trace->machines) {
		tsync_for_each_ptr(vcpu, &machine->vcpus) {
			if (vcpu->early)
				settle_early(vcpu, INT64_MAX);
		}
	}
	tsync_for_each_ptr(machine, &timeline->trace->machines) {
		if (judge(machine))
			return -1;
	}
	return 0;
}
