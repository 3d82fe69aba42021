// SPDX-License-Identifier: GPL-2.0
/*
 * A guest's CPU does what its lane says only while its vCPU is in the guest, and the host
 * CPU under that may be a guest's in turn. So each question about a CPU first goes down
 * through the vCPUs beneath it, and is answered only for the time that they let through.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../recording/reasons.h"
#include "../recording/tasks.h"
#include "blame.h"

/* A busy CPU ticks at 100 Hz or more, so a guest that is silent for longer may not be running. */
#define MAX_SILENCE_NS (12 * NSEC_PER_MSEC)

/* Who had @cpu? */
struct question {
	struct tsync_cpu *cpu;
	struct tsync_cpu *wanted; /* that the victim, or its vCPU, is queued on; or NULL */
	u32 tgid; /* of the thread that is queued */
	/* If set, only an interrupt is news: otherwise this stretch of @vcpu is the cause. */
	const struct tsync_stretch *stretch;
	const struct tsync_vcpu *vcpu;
	unsigned int depth;
};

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

/* Finds or adds the cause that is like @like, and adds its time. NULL when out of memory. */
static inline struct tsync_cause *add(struct tsync_blame *blame, const struct tsync_cause *like,
				      enum tsync_isa isa)
{
	u64 key = (u64)like->machine->index << 54 | (u64)like->kind << 50 | (u64)like->doing << 46 |
		  like->id;
	size_t place = tsync_map_number(&blame->places, key);

	blame->steps++;
	if (likely(place)) {
		blame->causes.at[place - 1].ns += like->ns;
		return &blame->causes.at[place - 1];
	}
	if (tsync_push(&blame->causes, *like) ||
	    tsync_map_add(&blame->places, key, blame->causes.n)) {
		blame->failed = true;
		return NULL;
	}
	name(tsync_last(&blame->causes), isa);
	return tsync_last(&blame->causes);
}

static void add_unknown(struct tsync_blame *blame, const struct tsync_stretch *stretch, s64 ns)
{
	if (stretch->doing == TSYNC_DO_FORGOTTEN)
		blame->forgotten_ns += ns;
	else
		add(blame, &(struct tsync_cause){ ns, .machine = blame->victim }, 0);
}

static bool is_own_guest(const struct tsync_blame *blame, const struct tsync_machine *machine)
{
	return machine == blame->victim &&
	       (machine->host || (machine->is_guest && !machine->vcpus.n));
}

/* @inside: the task is another guest's, whose vCPU had the CPU. */
static struct tsync_cause *add_task(struct tsync_blame *blame, const struct tsync_task *task,
				    bool inside, s64 ns)
{
	struct tsync_cause like = { ns, TSYNC_CAUSE_HOST_TASK, TSYNC_DO_TASK, task->machine,
				    task->pid };
	struct tsync_cause *cause;

	if (!inside && tsync_vcpu_of(task))
		like.doing = TSYNC_DO_GUEST;
	if (inside || tsync_vcpu_of(task))
		like.kind = TSYNC_CAUSE_OTHER_GUEST;
	else if (is_own_guest(blame, task->machine))
		like.kind = TSYNC_CAUSE_GUEST_TASK;
	cause = add(blame, &like, 0);
	/* Tasks change their names. */
	if (cause) {
		memcpy(cause->name, task->comm, sizeof(task->comm));
		cause->culprit = task->tgid;
	}
	return cause;
}

/* The CPU of the recorded guest that @task runs, or NULL. */
static struct tsync_cpu *cpu_inside(const struct tsync_task *task)
{
	const struct tsync_vcpu_activity *vcpu = tsync_vcpu_of(task) ? task->vcpu->user : NULL;

	return vcpu ? vcpu->guest_cpu : NULL;
}

static const struct tsync_task *task_at(const struct tsync_cpu *cpu, s64 ns)
{
	return tsync_lane_find(&tsync_cpu_activity(cpu)->lane, ns).stretch->task;
}

/* Adds an interrupt or an exit. If it is brief, notes which task was in the victim's way. */
static void add_overhead(struct tsync_blame *blame, struct tsync_cause *like, enum tsync_isa isa,
			 const struct question *question, const struct tsync_part *part)
{
	bool brief = part->to_ns - part->stretch->ns <= blame->brief_ns;
	const struct tsync_task *task = brief && question->wanted ?
						task_at(question->wanted, part->from_ns) :
						NULL;
	const struct tsync_cpu *inside = cpu_inside(task);
	const struct tsync_cause *cause;
	s64 ns = part->to_ns - part->from_ns;
	u64 holder;

	task = inside ? task_at(inside, part->from_ns) : task;
	cause = task && task->pid ? add_task(blame, task, inside, 0) : NULL;
	like->ns = cause ? 0 : ns;
	if (!cause) {
		add(blame, like, isa);
		return;
	}
	holder = cause - blame->causes.at;
	cause = add(blame, like, isa);
	if (cause &&
	    tsync_map_add(&blame->overheads, holder << 32 | (cause - blame->causes.at), ns))
		blame->failed = true;
}

/* The cause is what the question's own vCPU was doing. */
static void add_vcpu(struct tsync_blame *blame, const struct question *question,
		     const struct tsync_part *part)
{
	static const enum tsync_cause_kind kinds[TSYNC_NR_DOINGS] = {
		[TSYNC_DO_EXIT] = TSYNC_CAUSE_EXIT,	 [TSYNC_DO_VMM] = TSYNC_CAUSE_VMM,
		[TSYNC_DO_HALTED] = TSYNC_CAUSE_HALT,	 [TSYNC_DO_STOPPED] = TSYNC_CAUSE_STOPPED,
		[TSYNC_DO_PAUSED] = TSYNC_CAUSE_STOPPED,
	};
	const struct tsync_stretch *stretch = question->stretch;
	const struct tsync_vcpu *vcpu = question->vcpu;
	struct tsync_cause like = { part->to_ns - part->from_ns, .doing = stretch->doing,
				    .machine = vcpu->host, .culprit = vcpu->tgid };

	if (like.doing == TSYNC_DO_EXIT && tsync_exit_is_halt(vcpu->isa, stretch->number))
		like.doing = TSYNC_DO_HALTED;
	like.kind = kinds[like.doing];
	if (like.kind == TSYNC_CAUSE_UNKNOWN) {
		add_unknown(blame, stretch, like.ns);
	} else if (like.kind == TSYNC_CAUSE_EXIT || like.kind == TSYNC_CAUSE_VMM) {
		like.id = stretch->number;
		add_overhead(blame, &like, vcpu->isa, question, part);
	} else {
		add(blame, &like, vcpu->isa);
	}
}

static void note_scene(struct tsync_blame *blame, struct tsync_cpu *cpu, struct tsync_vcpu *vcpu,
		       s64 ns)
{
	for (size_t i = 0; blame->scenes && i < TSYNC_MAX_SCENES; i++) {
		struct tsync_scene *scene = &blame->scenes[i];

		if (!scene->ns || (scene->cpu == cpu && scene->vcpu == vcpu)) {
			*scene = (struct tsync_scene){ cpu, vcpu, scene->ns + ns };
			return;
		}
	}
}

/* Another guest's vCPU had the CPU: name the tasks inside. */
static void add_inside(struct tsync_blame *blame, struct tsync_cpu *cpu, s64 from_ns, s64 to_ns)
{
	struct tsync_cpu_activity *state = tsync_cpu_activity(cpu);

	note_scene(blame, NULL, state->vcpu, to_ns - from_ns);
	note_scene(blame, cpu, NULL, to_ns - from_ns);
	tsync_for_each_part(part, &state->lane, from_ns, to_ns) {
		s64 ns = part.to_ns - from_ns;

		blame->steps++;
		/* A task's interrupts split its time into many stretches. */
		if (part.to_ns < to_ns && part.stretch->task &&
		    tsync_lane_at(&state->lane, part.next)->task == part.stretch->task)
			continue;
		from_ns = part.to_ns;
		if (part.stretch->task)
			add_task(blame, part.stretch->task, true, ns);
		else if (part.stretch->doing == TSYNC_DO_FORGOTTEN)
			blame->forgotten_ns += ns;
		else
			add(blame,
			    &(struct tsync_cause){ ns, TSYNC_CAUSE_OTHER_GUEST, TSYNC_DO_UNKNOWN,
						   cpu->machine },
			    0);
	}
}

/* With no host to ask, a guest's word holds only while its events show that it runs. */
static bool may_be_absent(const struct tsync_cpu *cpu, const struct tsync_part *part)
{
	return !tsync_cpu_activity(cpu)->vcpu && (part->stretch->doing == TSYNC_DO_IDLE ||
						  part->to_ns - part->stretch->ns > MAX_SILENCE_NS);
}

static void add_occupant(struct tsync_blame *blame, const struct question *question,
			 const struct tsync_part *part)
{
	const struct tsync_stretch *stretch = part->stretch;
	struct tsync_cause like = { part->to_ns - part->from_ns, .doing = stretch->doing,
				    .machine = question->cpu->machine };
	bool guest = is_own_guest(blame, like.machine);

	if (stretch->doing < TSYNC_DO_IDLE || (guest && may_be_absent(question->cpu, part))) {
		add_unknown(blame, stretch, like.ns);
	} else if (tsync_is_interrupt(stretch->doing)) {
		like.kind = guest ? TSYNC_CAUSE_GUEST_IRQ : TSYNC_CAUSE_HOST_IRQ;
		like.id = stretch->number;
		like.culprit = stretch->number;
		add_overhead(blame, &like, 0, question, part);
	} else if (question->stretch) {
		add_vcpu(blame, question, part);
	} else if (stretch->doing == TSYNC_DO_IDLE) {
		like.kind = guest ? TSYNC_CAUSE_GUEST_IDLE : TSYNC_CAUSE_HOST_IDLE;
		like.id = question->cpu->id;
		like.culprit = question->tgid;
		add(blame, &like, 0);
	} else if (cpu_inside(stretch->task)) {
		add_inside(blame, cpu_inside(stretch->task), part->from_ns, part->to_ns);
	} else {
		add_task(blame, stretch->task, false, like.ns);
	}
}

static void answer(struct tsync_blame *blame, const struct question *question, s64 from_ns,
		   s64 to_ns)
{
	if (!question->cpu) {
		add(blame, &(struct tsync_cause){ to_ns - from_ns, .machine = blame->victim }, 0);
		return;
	}
	note_scene(blame, question->cpu, NULL, to_ns - from_ns);
	tsync_for_each_part(part, &tsync_cpu_activity(question->cpu)->lane, from_ns, to_ns)
		add_occupant(blame, question, &part);
}

/* Answers @question for the time that @vcpu lets through, and blames the rest. NULL lets all. */
static void descend(struct tsync_blame *blame, struct tsync_vcpu *vcpu,
		    const struct question *question, s64 from_ns, s64 to_ns)
{
	struct tsync_vcpu_activity *state = vcpu ? vcpu->user : NULL;

	if (!state || question->depth > TSYNC_MAX_NESTING) {
		answer(blame, question, from_ns, to_ns);
		return;
	}
	note_scene(blame, NULL, vcpu, to_ns - from_ns);
	tsync_for_each_part(part, &state->lane, from_ns, to_ns) {
		const struct tsync_stretch *stretch = part.stretch;
		struct question below = { stretch->cpu, question->wanted, vcpu->tgid, stretch,
					  vcpu };

		if (part.to_ns == part.from_ns)
			continue;
		if (stretch->doing < TSYNC_DO_GUEST || !stretch->cpu) {
			add_vcpu(blame, &below, &part);
			continue;
		}
		if (stretch->doing == TSYNC_DO_GUEST)
			below = *question;
		else if (stretch->doing == TSYNC_DO_WAITING)
			below = (struct question){ stretch->cpu, stretch->cpu, vcpu->tgid };
		below.depth = question->depth + 1;
		descend(blame, tsync_cpu_activity(stretch->cpu)->vcpu, &below, part.from_ns,
			part.to_ns);
	}
}

void tsync_blame_cpu(struct tsync_blame *blame, struct tsync_cpu *cpu, u32 tgid, s64 from_ns,
		     s64 to_ns)
{
	struct tsync_vcpu *vcpu = cpu ? tsync_cpu_activity(cpu)->vcpu : NULL;

	if (from_ns >= to_ns)
		return;
	if (vcpu)
		note_scene(blame, cpu, NULL, to_ns - from_ns);
	descend(blame, vcpu, &(struct question){ cpu, cpu, tgid }, from_ns, to_ns);
}

void tsync_blame_vcpu(struct tsync_blame *blame, struct tsync_vcpu *vcpu, s64 from_ns, s64 to_ns)
{
	if (from_ns < to_ns)
		descend(blame, vcpu, &(struct question){ 0 }, from_ns, to_ns);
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
	if (blame->causes.n)
		qsort(blame->causes.at, blame->causes.n, sizeof(*blame->causes.at), compare_causes);
	blame->causes.n = tsync_partition(&blame->causes, cause, cause->ns > 0);
}

void tsync_blame_clear(struct tsync_blame *blame)
{
	free(blame->causes.at);
	free(blame->places.slots);
	free(blame->overheads.slots);
	if (blame->scenes)
		memset(blame->scenes, 0, TSYNC_MAX_SCENES * sizeof(*blame->scenes));
	*blame = (struct tsync_blame){ blame->victim, blame->brief_ns, .scenes = blame->scenes };
}
