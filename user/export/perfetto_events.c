// SPDX-License-Identifier: GPL-2.0
/* What each event of the timeline does to the tracks. */
#include <stdio.h>

#include "../lib/analysis/activity.h"
#include "../lib/recording/annotation.h"
#include "../lib/recording/reasons.h"
#include "../lib/recording/tasks.h"
#include "perfetto.h"

/* Entries whose exits went missing must not pile up. */
#define MAX_INTERRUPTS 8

static int value_name(const struct tsync_event *event, const char **name)
{
	int size = (int)tsync_value_name(tsync_type_info(event->type)->fields, event->field[0],
					 name);

	if (size)
		return size;
	*name = "unknown";
	return (int)strlen(*name);
}

static u32 make_name(struct pf_writer *writer, struct pf_sequence *sequence,
		     const struct tsync_event *event)
{
	char buffer[TSYNC_REASON_SIZE];
	const char *name;
	int size;

	switch (event->type) {
	case TSYNC_EV_IRQ_ENTRY:
		return pf_name(writer, sequence, "irq %u %s", (u32)event->field[0],
			       tsync_irq_name(event->cpu->machine, event->field[0]) ?: "");
	case TSYNC_EV_TIMER_ENTRY:
		return pf_name(writer, sequence, "hrtimer");
	case TSYNC_EV_SWITCH:
		return pf_name(writer, sequence,
			       tsync_state_is_runnable(event->field[TSYNC_SWITCH_STATE]) ?
				       "preempted on the host" :
				       "asleep on the host");
	case TSYNC_EV_KVM_ENTRY:
		return pf_name(writer, sequence, "guest");
	case TSYNC_EV_KVM_EXIT:
		return pf_name(writer, sequence, "exit: %s",
			       tsync_exit_name(event->vcpu->isa, event->field[0], buffer));
	case TSYNC_EV_KVM_USER:
		return pf_name(writer, sequence, "VMM: %s",
			       tsync_user_exit_name(event->field[TSYNC_KVM_USER_REASON], buffer));
	default:
		size = value_name(event, &name);
		return pf_name(writer, sequence, "%s%.*s",
			       event->type == TSYNC_EV_SOFTIRQ_ENTRY ? "softirq " : "", size, name);
	}
}

static inline u64 name_key(u8 type, u64 number)
{
	return (u64)type << 32 | (u32)number;
}

/* Begins the slice that the event's type and @number name. */
static inline void push(struct pf_writer *writer, struct pf_track *track,
			const struct tsync_event *event, u64 number)
{
	u64 key = name_key(event->type, number);
	u32 name;

	if (unlikely(!track))
		return;
	name = tsync_map_number(&track->sequence->known, key);
	if (unlikely(!name)) {
		name = make_name(writer, track->sequence, event);
		pf_remember(writer, &track->sequence->known, key, name);
	}
	pf_push(writer, track, name, event->type);
}

static void enter_interrupt(struct pf_writer *writer, struct pf_cpu *cpu,
			    const struct tsync_event *event)
{
	const struct tsync_machine *machine = cpu->cpu->machine;

	if (unlikely(!cpu->interrupts))
		cpu->interrupts = pf_track(writer, machine, "%s CPU %u interrupts", machine->name,
					   cpu->cpu->id);
	pf_pop_to(writer, cpu->interrupts, MAX_INTERRUPTS - 1);
	push(writer, cpu->interrupts, event,
	     event->type == TSYNC_EV_TIMER_ENTRY ? 0 : event->field[0]);
}

/* The event that would have begun it may have come before the CPU was known. */
static void end_slice(struct pf_writer *writer, struct pf_track *track, u8 kind)
{
	if (track && track->slices.n && tsync_last(&track->slices)->kind == kind)
		pf_pop_to(writer, track, track->slices.n - 1);
}

static void rename_interrupt(struct pf_writer *writer, struct pf_cpu *cpu,
			     const struct tsync_event *event)
{
	struct pf_sequence *sequence = &cpu->machine->events;
	struct tsync_event entry = *event;

	entry.type = TSYNC_EV_IRQ_ENTRY;
	pf_remember(writer, &sequence->known, name_key(entry.type, entry.field[0]),
		    make_name(writer, sequence, &entry));
}

static struct pf_track *add_vcpu_track(struct pf_writer *writer, const struct tsync_vcpu *vcpu)
{
	const struct tsync_cpu *guest = vcpu->guest_cpu;

	if (guest)
		return pf_track(writer, vcpu->host, "%s CPU %u vCPU", guest->machine->name,
				guest->id);
	return pf_track(writer, vcpu->host, "%s process %u vCPU %u", vcpu->host->name, vcpu->tgid,
			vcpu->id);
}

/* For a slice that is about to begin. */
static struct pf_track *vcpu_track(struct pf_writer *writer, struct tsync_vcpu *vcpu)
{
	struct pf_track *track = likely(vcpu->user) ? vcpu->user : add_vcpu_track(writer, vcpu);

	if (unlikely(track && !track->stirred)) {
		writer->failed |= tsync_push(&((struct pf_machine *)vcpu->host->user)->stirred,
					     vcpu);
		track->stirred = true;
		vcpu->user = track;
	}
	return track;
}

/* A vCPU that was out of its guest could have gone back unseen. Returns whether it is in. */
static bool doubt_vcpu(struct pf_writer *writer, const struct tsync_vcpu *vcpu)
{
	struct pf_track *track = vcpu->user;

	track->stirred = vcpu->running_on;
	if (!track->stirred)
		pf_pop_to(writer, track, 0);
	return track->stirred;
}

/* An exit lasts until the next entry, and the VMM's part of it lies inside. */
static void take_kvm(struct pf_writer *writer, const struct tsync_event *event)
{
	struct pf_track *track = event->vcpu ? vcpu_track(writer, event->vcpu) : NULL;
	u64 number = 0;

	if (event->type == TSYNC_EV_KVM_EXIT)
		number = event->field[0];
	if (event->type == TSYNC_EV_KVM_USER)
		number = event->field[TSYNC_KVM_USER_REASON];
	pf_pop_to(writer, track, event->type == TSYNC_EV_KVM_USER);
	push(writer, track, event, number);
}

/* The time that a vCPU's thread is off its CPU must not pass for the handling of its exit. */
static void take_switch(struct pf_writer *writer, struct pf_cpu *cpu,
			const struct tsync_event *event)
{
	struct tsync_vcpu *out = tsync_vcpu_of(event->task), *in = tsync_vcpu_of(event->target);
	u64 state = event->field[TSYNC_SWITCH_STATE];

	/* Where softirqs can be preempted, the rest of one counts as its task's. */
	pf_pop_to(writer, cpu->interrupts, 0);
	pf_switch(writer, cpu, event->target, tsync_state_bit(event));
	if (out && out->user && state != TSYNC_TASK_DEAD && state != TSYNC_TASK_ZOMBIE)
		push(writer, vcpu_track(writer, out), event, state);
	else if (out)
		pf_pop_to(writer, out->user, 0);
	if (in)
		end_slice(writer, in->user, TSYNC_EV_SWITCH);
}

struct pf_track *pf_notes(struct pf_writer *writer, struct pf_cpu *cpu)
{
	const struct tsync_machine *machine = cpu->cpu->machine;

	if (!cpu->notes)
		cpu->notes = pf_track(writer, machine, "%s CPU %u recording", machine->name,
				      cpu->cpu->id);
	return cpu->notes;
}

static void take_gap(struct pf_writer *writer, struct pf_cpu *cpu, const struct tsync_event *event)
{
	static const char *const causes[] = {
		[TSYNC_GAP_UNCOVERED] = "not covered by the host's recording",
		[TSYNC_GAP_STOP] = "not recording",
		[TSYNC_GAP_OFFLINE] = "offline",
		[TSYNC_GAP_SUSPEND] = "suspended",
	};
	struct pf_sequence *sequence = &cpu->machine->events;
	u64 cause = event->field[TSYNC_GAP_CAUSE];

	pf_pop_to(writer, cpu->interrupts, 0);
	pf_pop_to(writer, cpu->notes, 0);
	if (cause != TSYNC_GAP_OFFLINE)
		tsync_keep_ptr(&cpu->machine->stirred, vcpu, doubt_vcpu(writer, vcpu));
	if (cause == TSYNC_GAP_END)
		return;
	pf_push(writer, pf_notes(writer, cpu),
		cause == TSYNC_GAP_LOST ? pf_name(writer, sequence, "lost %llu records",
						  event->field[TSYNC_GAP_RECORDS]) :
					  pf_name(writer, sequence, "%s", causes[cause]),
		event->type);
}

static void take_mark(struct pf_writer *writer, const struct tsync_event *event)
{
	struct tsync_task *task = event->task;
	struct tsync_annotation mark;
	struct pf_track *track;

	if (!tsync_annotation_parse(event->text, event->text_size, &mark)) {
		if (writer->open)
			pf_instant(writer, pf_thread_track(writer, task), writer->ns, event->text,
				   event->text_size);
		return;
	}
	if (mark.kind == TSYNC_ANNOTATION_COUNTER) {
		if (writer->open && pf_task(writer, task))
			pf_counter(writer, task->machine, task->tgid, writer->ns, mark.name,
				   mark.name_size, mark.value);
		return;
	}
	track = pf_thread_track(writer, task);
	if (track && mark.kind == TSYNC_ANNOTATION_BEGIN)
		pf_push(writer, track,
			pf_intern(writer, track->sequence, INTERNED_NAME, mark.name, mark.name_size,
				  NULL),
			event->type);
	else if (track && track->slices.n)
		pf_pop_to(writer, track, track->slices.n - 1);
}

/* A total is shown as its rate, from the reading before. */
static void take_counter(struct pf_writer *writer, struct pf_machine *own,
			 const struct tsync_event *event)
{
	const struct tsync_machine *machine = event->cpu->machine;
	u64 id = event->field[TSYNC_COUNTER_ID], value = event->field[TSYNC_COUNTER_VALUE];
	bool is_level = tsync_counter_is_level(id);
	char title[2 * TSYNC_NAME_SIZE];
	struct pf_total *total;
	const char *name;
	int size = value_name(event, &name);

	if (id >= TSYNC_NR_COUNTERS || !writer->open)
		return;
	total = &own->totals[id];
	size = snprintf(title, sizeof(title), "%s %.*s%s", machine->name, size, name,
			is_level ? "" : " per second");
	if (is_level)
		pf_counter(writer, machine, 0, writer->ns, title, size, (double)value);
	else if (total->ns && writer->ns > total->ns && value >= total->value)
		pf_counter(writer, machine, 0, total->ns, title, size,
			   (double)(value - total->value) * NSEC_PER_SEC /
				   (double)(writer->ns - total->ns));
	*total = (struct pf_total){ writer->ns, value };
}

static void take_rare(struct pf_writer *writer, struct pf_cpu *cpu, const struct tsync_event *event)
{
	struct pf_task *own;

	switch (event->type) {
	case TSYNC_EV_TASK:
	case TSYNC_EV_NEW_TASK:
	case TSYNC_EV_RENAME:
	case TSYNC_EV_FREQUENCY:
		pf_take_ftrace(writer, cpu, event);
		break;
	case TSYNC_EV_TASK_EXIT:
		own = event->target->user;
		pf_pop_to(writer, own ? own->track : NULL, 0);
		break;
	case TSYNC_EV_IRQ_NAME:
		rename_interrupt(writer, cpu, event);
		break;
	case TSYNC_EV_KVM_USER:
		take_kvm(writer, event);
		break;
	case TSYNC_EV_SAMPLE:
	case TSYNC_EV_OVERFLOW:
		pf_take_sample(writer, event);
		break;
	case TSYNC_EV_MARK:
		take_mark(writer, event);
		break;
	case TSYNC_EV_COUNTER:
		take_counter(writer, cpu->machine, event);
		break;
	case TSYNC_EV_TRIGGER:
		if (writer->open)
			pf_instant(writer, pf_notes(writer, cpu), writer->ns, "trigger", 7);
		break;
	case TSYNC_EV_STATE: /* the groups may have changed */
		pf_pop_to(writer, cpu->interrupts, 0);
		break;
	case TSYNC_EV_COVER:
		pf_pop_to(writer, cpu->notes, 0);
		break;
	case TSYNC_EV_GAP:
		take_gap(writer, cpu, event);
		break;
	default:
		break;
	}
}

void pf_take(struct pf_writer *writer, const struct tsync_event *event)
{
	struct pf_cpu *cpu = event->cpu->user;
	struct tsync_task *current = event->cpu->coverage == TSYNC_KNOWN ? event->cpu->current :
									   NULL;

	/* The timeline says what an event means only if it is in its own ring. */
	if (unlikely(event->ring != TSYNC_RING_MAIN) && event->type != TSYNC_EV_OVERFLOW &&
	    event->type != TSYNC_EV_TRIGGER)
		return;
	if (event->ended_run)
		pf_pop_to(writer, event->ended_run->user, 0);
	switch (event->type) {
	case TSYNC_EV_SWITCH:
		take_switch(writer, cpu, event);
		break;
	case TSYNC_EV_WAKING:
	case TSYNC_EV_IDLE_ENTRY:
	case TSYNC_EV_IDLE_EXIT:
		pf_take_ftrace(writer, cpu, event);
		break;
	case TSYNC_EV_IRQ_ENTRY:
	case TSYNC_EV_SOFTIRQ_ENTRY:
	case TSYNC_EV_VECTOR_ENTRY:
	case TSYNC_EV_TIMER_ENTRY:
		enter_interrupt(writer, cpu, event);
		break;
	case TSYNC_EV_IRQ_EXIT:
	case TSYNC_EV_SOFTIRQ_EXIT:
	case TSYNC_EV_VECTOR_EXIT:
	case TSYNC_EV_TIMER_EXIT:
		/* Each exit's type follows its entry's. */
		end_slice(writer, cpu->interrupts, event->type - 1);
		break;
	case TSYNC_EV_KVM_ENTRY:
	case TSYNC_EV_KVM_EXIT:
		take_kvm(writer, event);
		break;
	default:
		take_rare(writer, cpu, event);
	}
	if (unlikely(cpu->current != current))
		pf_switch(writer, cpu, current, PF_STATE_UNKNOWN);
}
