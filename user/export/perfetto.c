// SPDX-License-Identifier: GPL-2.0
/* A Perfetto trace from start to end: its machines, its window and its delays. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

#include "perfetto.h"

/* Perfetto decodes task states by the kernel's release. */
static void describe_machine(struct pf_writer *writer, const struct tsync_machine *machine)
{
	u8 *info = proto_begin(pf_begin(writer, PROTO_LARGE), PACKET_SYSTEM_INFO, PROTO_LARGE);
	u8 *uts = proto_begin(info, SYSTEM_UTSNAME, PROTO_LARGE);
	u8 *p = proto_string(uts, UTSNAME_SYSNAME, "Linux");
	struct pf_machine *own = machine->user;

	p = pf_text(p, UTSNAME_RELEASE, machine->release, strlen(machine->release));
	p = pf_text(p, UTSNAME_MACHINE, machine->arch, strlen(machine->arch));
	p = pf_text(proto_end(uts, p, PROTO_LARGE), SYSTEM_MACHINE_NAME, machine->name,
		    strlen(machine->name));
	pf_end(writer, &own->events, proto_end(info, p, PROTO_LARGE), PROTO_LARGE);
}

static int add_machine(struct pf_writer *writer, struct tsync_machine *machine)
{
	struct pf_machine *own = pf_create(writer, &writer->machines);
	u32 first_sequence = 2 + 3 * machine->index; /* 1 is that of Perfetto's own service */

	if (!own)
		return -1;
	machine->user = own;
	pf_sequence_init(writer, &own->events, first_sequence, machine->index);
	for (size_t i = 0; i < ARRAY_SIZE(own->samples); i++) {
		pf_sequence_init(writer, &own->samples[i], first_sequence + 1 + i, machine->index);
		pf_name_samples(writer, &own->samples[i], machine, i ? "overflows" : "samples");
	}
	describe_machine(writer, machine);
	tsync_for_each_ptr(cpu, &machine->cpus) {
		struct pf_cpu *state = pf_create(writer, &writer->cpus);

		if (!state)
			return -1;
		if (cpu->id >= PF_MAX_CPUS)
			return tsync_fail("%s has a CPU %u, and Perfetto takes only %d",
					  machine->name, cpu->id, PF_MAX_CPUS);
		state->cpu = cpu;
		state->machine = own;
		cpu->user = state;
	}
	return 0;
}

static int begin(struct tsync_export *export)
{
	struct pf_writer *writer = tsync_alloc(1, sizeof(*writer));

	export->state = writer;
	if (!writer)
		return -1;
	if (getentropy(&writer->seed, sizeof(writer->seed)))
		return tsync_fail("cannot get random bytes: %m");
	writer->export = export;
	writer->sink = tsync_export_open(export, export->path);
	if (!writer->sink)
		return -1;
	/* The host comes first: Perfetto takes the first machine for the main one. */
	tsync_for_each_ptr(machine, &export->trace->machines) {
		if (add_machine(writer, machine))
			return -1;
	}
	tsync_for_each(delay, &export->delays)
		pf_put_delay(writer, delay);
	return 0;
}

static void open_window(struct pf_writer *writer, s64 ns)
{
	writer->ns = ns;
	writer->first_ns = ns;
	writer->open = true;
	pf_open_tracks(writer);
	tsync_for_each_ptr(cpu, &writer->cpus) {
		struct tsync_task *current = cpu->current;

		cpu->current = NULL;
		if (current)
			pf_switch(writer, cpu, current, PF_STATE_UNKNOWN);
	}
}

static void put_steps(struct pf_writer *writer, struct pf_cpu *cpu)
{
	char text[64];

	tsync_for_each(step, &cpu->cpu->steps) {
		if (step->ns >= writer->first_ns && step->ns <= writer->ns)
			pf_instant(writer, pf_notes(writer, cpu), step->ns, text,
				   snprintf(text, sizeof(text), "%s %lld ns",
					    step->kind <= TSYNC_RESTORE ? "counter stepped by" :
									  "stood still for",
					    step->size_ns));
	}
}

static void close_window(struct pf_writer *writer, s64 ns)
{
	writer->ns = ns;
	tsync_for_each_ptr(track, &writer->tracks)
		pf_pop_to(writer, track, 0);
	tsync_for_each_ptr(cpu, &writer->cpus) {
		if (cpu->current)
			pf_switch(writer, cpu, NULL, PF_STATE_UNKNOWN);
		pf_flush_bundle(writer, cpu);
		put_steps(writer, cpu);
	}
	writer->open = false;
	writer->closed = true;
}

/* Perfetto has no negative times. */
static int write_event(struct tsync_export *export, const struct tsync_event *event)
{
	struct pf_writer *writer = export->state;

	if (unlikely(!writer->open)) {
		s64 from_ns = MAX(export->from_ns, 0);

		if (writer->closed)
			return 0;
		if (event->ns >= from_ns)
			open_window(writer, writer->started ? from_ns : event->ns);
		writer->started = true;
	}
	if (unlikely(event->ns > export->to_ns)) {
		if (writer->open)
			close_window(writer, MAX(export->to_ns, writer->ns));
		return 0;
	}
	writer->ns = event->ns;
	pf_take(writer, event);
	return writer->failed ? -1 : 0;
}

static int end(struct tsync_export *export)
{
	struct pf_writer *writer = export->state;

	if (writer->open)
		close_window(writer, writer->ns);
	return writer->failed ? -1 : 0;
}

static void free_writer(struct tsync_export *export)
{
	struct pf_writer *writer = export->state;

	tsync_for_each_ptr(machine, &writer->machines) {
		pf_sequence_free(&machine->events);
		pf_sequence_free(&machine->samples[0]);
		pf_sequence_free(&machine->samples[1]);
		free(machine->counters.slots);
		free(machine->stirred.at);
	}
	tsync_for_each_ptr(track, &writer->tracks)
		free(track->slices.at);
	tsync_pool_free(&writer->pool);
	free(writer->machines.at);
	free(writer->tracks.at);
	free(writer->cpus.at);
	free(writer->tasks.at);
	free(writer);
}

const struct tsync_format tsync_perfetto_format = {
	.name = "perfetto",
	.begin = begin,
	.write = write_event,
	.end = end,
	.free = free_writer,
};
