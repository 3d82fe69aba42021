// SPDX-License-Identifier: GPL-2.0
/*
 * A guest's CPU does what its lane says only while its vCPU is in the guest, and the host
 * CPU under that may be a guest's in turn. So each question about a CPU first goes down
 * through the vCPUs beneath it, and is answered only for the time that they let through.
 */
#include "../recording/reasons.h"
#include "causes.h"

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

/* The caller fills in the rest. */
static inline struct tsync_share *add(struct tsync_blame *blame, s64 ns,
				      const struct tsync_machine *machine,
				      enum tsync_cause_kind kind, enum tsync_doing doing)
{
	static struct tsync_share lost;
	struct tsync_share *share;

	blame->steps++;
	if (unlikely(blame->shares.n == TSYNC_MAX_SHARES))
		tsync_blame_file(blame);
	if (tsync_push(&blame->shares, (struct tsync_share){ 0 })) {
		blame->failed = true;
		return &lost;
	}
	share = tsync_last(&blame->shares);
	share->ns = ns;
	share->machine = machine;
	share->kind = kind;
	share->doing = doing;
	return share;
}

static void add_unknown(struct tsync_blame *blame, const struct tsync_stretch *stretch, s64 ns)
{
	if (stretch && stretch->doing == TSYNC_DO_FORGOTTEN)
		blame->forgotten_ns += ns;
	else
		add(blame, ns, blame->victim, TSYNC_CAUSE_UNKNOWN, TSYNC_DO_UNKNOWN);
}

static void add_task(struct tsync_blame *blame, const struct tsync_task *task, bool inside, s64 ns)
{
	struct tsync_share *share = add(blame, ns, NULL, 0, 0);

	share->task = task;
	share->inside = inside;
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

/* If an interrupt or an exit is brief, notes which task was in the victim's way. */
static void add_holder(const struct tsync_blame *blame, struct tsync_share *share,
		       const struct question *question, const struct tsync_part *part)
{
	const struct tsync_cpu *inside;
	const struct tsync_task *task;

	if (!question->wanted || part->to_ns - part->stretch->ns > blame->brief_ns)
		return;
	/* An empty part is not the stretch that its time finds. */
	if (question->wanted == question->cpu && !question->stretch && share->ns)
		task = part->stretch->task;
	else
		task = task_at(question->wanted, part->from_ns);
	inside = cpu_inside(task);
	task = inside ? task_at(inside, part->from_ns) : task;
	share->task = task && task->pid ? task : NULL;
	share->inside = inside;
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
	enum tsync_doing doing = stretch->doing;
	s64 ns = part->to_ns - part->from_ns;
	struct tsync_share *share;

	if (doing == TSYNC_DO_EXIT && tsync_exit_is_halt(vcpu->isa, stretch->number))
		doing = TSYNC_DO_HALTED;
	if (kinds[doing] == TSYNC_CAUSE_UNKNOWN) {
		add_unknown(blame, stretch, ns);
		return;
	}
	share = add(blame, ns, vcpu->host, kinds[doing], doing);
	share->culprit = vcpu->tgid;
	share->isa = vcpu->isa;
	if (doing == TSYNC_DO_EXIT || doing == TSYNC_DO_VMM) {
		share->id = stretch->number;
		add_holder(blame, share, question, part);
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
			add(blame, ns, cpu->machine, TSYNC_CAUSE_OTHER_GUEST, TSYNC_DO_UNKNOWN);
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
	const struct tsync_machine *machine = question->cpu->machine;
	bool guest = tsync_is_own_guest(blame, machine);
	s64 ns = part->to_ns - part->from_ns;
	struct tsync_share *share;

	if (stretch->doing < TSYNC_DO_IDLE || (guest && may_be_absent(question->cpu, part))) {
		add_unknown(blame, stretch, ns);
	} else if (tsync_is_interrupt(stretch->doing)) {
		share = add(blame, ns, machine,
			    guest ? TSYNC_CAUSE_GUEST_IRQ : TSYNC_CAUSE_HOST_IRQ, stretch->doing);
		share->id = stretch->number;
		share->culprit = stretch->number;
		add_holder(blame, share, question, part);
	} else if (question->stretch) {
		add_vcpu(blame, question, part);
	} else if (stretch->doing == TSYNC_DO_IDLE) {
		share = add(blame, ns, machine,
			    guest ? TSYNC_CAUSE_GUEST_IDLE : TSYNC_CAUSE_HOST_IDLE, TSYNC_DO_IDLE);
		share->id = question->cpu->id;
		share->culprit = question->tgid;
	} else if (cpu_inside(stretch->task)) {
		add_inside(blame, cpu_inside(stretch->task), part->from_ns, part->to_ns);
	} else {
		add_task(blame, stretch->task, false, ns);
	}
}

static void answer(struct tsync_blame *blame, const struct question *question, s64 from_ns,
		   s64 to_ns)
{
	if (!question->cpu) {
		add_unknown(blame, NULL, to_ns - from_ns);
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
