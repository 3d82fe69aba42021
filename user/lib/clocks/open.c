// SPDX-License-Identifier: GPL-2.0
/* Opening a trace: which machine is the root, and how each other one gets onto its clock. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "../recording/load.h"
#include "../recording/tasks.h"
#include "open.h"
#include "stages.h"

#define HOST_METHODS (1U << TSYNC_EXACT | 1U << TSYNC_BRACKET)

const char *const tsync_method_names[] = { "own", "exact", "bracket", "pairing", "wall" };

static bool same_session(const struct tsync_machine *a, const struct tsync_machine *b)
{
	return !memcmp(a->session, b->session, sizeof(a->session));
}

static int separate_twins(struct tsync_trace *trace)
{
	for (size_t i = 0; i < trace->machines.n; i++) {
		for (size_t j = 0; j < i; j++) {
			struct tsync_machine *a = trace->machines.at[j], *b = trace->machines.at[i];

			if (same_session(a, b) && tsync_hide_shared(a, b) && a->file != b->file)
				return tsync_fail(
					"%s and %s hold the same events of %s: give only one",
					a->file->path, b->file->path, a->name);
		}
	}
	return 0;
}

/* Hosts first, and otherwise an order that the order of the arguments does not change. */
static int compare_machines(const void *left, const void *right)
{
	const struct tsync_machine *a = *(struct tsync_machine *const *)left;
	const struct tsync_machine *b = *(struct tsync_machine *const *)right;

	return tsync_compare(a->depth, b->depth)	       ?:
		       tsync_compare(a->is_guest, b->is_guest) ?:
		       strcmp(a->name, b->name)		       ?:
		       strcmp(a->file->path, b->file->path)    ?:
								 tsync_compare(a->index, b->index);
}

static void sort_machines(struct tsync_trace *trace)
{
	for (size_t i = 0; i < trace->machines.n; i++)
		trace->machines.at[i]->index = i;
	qsort(trace->machines.at, trace->machines.n, sizeof(struct tsync_machine *),
	      compare_machines);
	for (size_t i = 0; i < trace->machines.n; i++)
		trace->machines.at[i]->index = i;
}

/* The lives of one guest keep its name. Any other machine that has it gets a number. */
static void make_names_unique(struct tsync_trace *trace)
{
	tsync_for_each_ptr(machine, &trace->machines) {
		size_t length = strlen(machine->name);
		unsigned int number = 1;

		for (size_t i = 0; i < machine->index; i++) {
			const struct tsync_machine *other = trace->machines.at[i];

			if (other->file == machine->file) {
				memcpy(machine->name, other->name, sizeof(machine->name));
				break;
			}
			if (strcmp(other->name, machine->name) != 0)
				continue;
			snprintf(machine->name + length, sizeof(machine->name) - length, "#%u",
				 ++number);
			i = -1;
		}
	}
}

static bool has_pairings(const struct tsync_machine *machine)
{
	tsync_for_each_ptr(cpu, &machine->cpus) {
		if (cpu->pairings.n)
			return true;
	}
	return false;
}

static void real_time_range(const struct tsync_machine *machine, s64 *first_ns, s64 *last_ns)
{
	*first_ns = TSYNC_MAX_NS;
	*last_ns = TSYNC_MIN_NS;
	tsync_for_each_ptr(cpu, &machine->cpus) {
		tsync_for_each(sample, &cpu->samples) {
			*first_ns = MIN(*first_ns, sample->real_ns);
			*last_ns = MAX(*last_ns, sample->real_ns);
		}
	}
}

static int place_by_wall(struct tsync_machine *machine, const struct tsync_machine *root)
{
	s64 first_ns, last_ns, root_first_ns, root_last_ns, apart_ns;

	real_time_range(machine, &first_ns, &last_ns);
	real_time_range(root, &root_first_ns, &root_last_ns);
	apart_ns = MAX(first_ns - root_last_ns, root_first_ns - last_ns);
	/* One host of a migration may well stop before the other starts. */
	if (apart_ns > NSEC_PER_SEC && !machine->vcpus.n)
		return tsync_fail(
			"%s and %s do not overlap: by their wall clocks they are %lld s apart",
			root->file->path, machine->file->path, apart_ns / NSEC_PER_SEC);
	return tsync_place_by_clock(machine, TSYNC_WALL, root);
}

static int refuse_stranger(const struct tsync_machine *machine, const struct tsync_machine *root)
{
	if (same_session(machine, root) && !machine->is_guest)
		return tsync_fail("%s and %s are both recordings of %s: give one at a time",
				  root->file->path, machine->file->path, root->name);
	if (machine->is_guest)
		return tsync_fail(
			"%s: no other recording saw a beacon of the guest %s: its host's recording is missing, is of another boot or time, or lacks the kvm group",
			machine->file->path, machine->name);
	return tsync_fail(
		"%s and %s are unrelated machines; --sync exact,wall relates them by their wall clocks",
		root->file->path, machine->file->path);
}

static int place_root(struct tsync_trace *trace, unsigned int methods)
{
	struct tsync_machine *root = trace->machines.at[0];
	bool alone = trace->files.n == 1 && !tsync_last(&trace->machines)[0]->depth;

	trace->wall_clock = alone && methods & 1U << TSYNC_PAIRING && has_pairings(root);
	if (trace->wall_clock)
		return tsync_place_by_clock(root, TSYNC_PAIRING, NULL);
	if (alone && methods == 1U << TSYNC_PAIRING)
		return tsync_fail(
			"%s: has no pairing sample: it is no KVM guest, or its host did not answer",
			root->file->path);
	if (alone && root->is_guest && methods && !(methods & ~HOST_METHODS))
		return tsync_fail("%s: that method needs the host's recording too",
				  root->file->path);
	return 0;
}

static int place(struct tsync_trace *trace, struct tsync_machine *machine, unsigned int methods)
{
	const struct tsync_machine *root = trace->machines.at[0];

	if (machine->host && methods & HOST_METHODS)
		return tsync_place_guest(machine, methods);
	/* Pairing gives some host's time, and only beacons prove that it is this one's. */
	if (methods & 1U << TSYNC_PAIRING && has_pairings(machine) &&
	    (trace->wall_clock || machine->host == root || methods == 1U << TSYNC_PAIRING))
		return tsync_place_by_clock(machine, TSYNC_PAIRING,
					    trace->wall_clock ? NULL : root);
	if (methods & 1U << TSYNC_WALL)
		return place_by_wall(machine, root);
	if (machine->host)
		return tsync_fail("%s: none of the methods allowed can place it",
				  machine->file->path);
	return refuse_stranger(machine, root);
}

static int compare_steps(const void *left, const void *right)
{
	const struct tsync_step *a = left, *b = right;

	return tsync_compare(a->ns, b->ns) ?: tsync_compare(a->kind, b->kind);
}

static int finish_steps(struct tsync_machine *machine)
{
	tsync_for_each_ptr(cpu, &machine->cpus) {
		if (tsync_add_suspends(cpu))
			return -1;
		tsync_sort(&cpu->steps, compare_steps);
	}
	return 0;
}

static int build(struct tsync_trace *trace, unsigned int methods)
{
	tsync_for_each_ptr(machine, &trace->machines) {
		if (tsync_read_facts(machine) ||
		    tsync_place_by_clock(machine, TSYNC_OWN_CLOCK, NULL))
			return -1;
	}
	sort_machines(trace);
	if (separate_twins(trace) || tsync_match_beacons(trace))
		return -1;
	sort_machines(trace);
	make_names_unique(trace);

	tsync_for_each_ptr(machine, &trace->machines) {
		if (machine->index ? place(trace, machine, methods) : place_root(trace, methods))
			return -1;
		if (finish_steps(machine))
			return -1;
	}
	return 0;
}

struct tsync_trace *tsync_trace_open(const char *const *paths, size_t nr_paths,
				     unsigned int methods)
{
	struct tsync_trace *trace = tsync_alloc(1, sizeof(*trace));
	int err = trace ? 0 : -1;

	if (!nr_paths)
		err = tsync_fail("no recording given");
	for (size_t i = 0; !err && i < nr_paths; i++)
		err = tsync_load(trace, paths[i]);
	if (!err && !build(trace, methods))
		return trace;
	tsync_trace_close(trace);
	return NULL;
}

static void free_cpu(struct tsync_cpu *cpu)
{
	for (unsigned int kind = 0; kind < TSYNC_NR_RINGS; kind++)
		free(cpu->rings[kind].chunks.at);
	free(cpu->samples.at);
	free(cpu->pairings.at);
	free(cpu->sightings.at);
	free(cpu->beacons.at);
	free(cpu->spans.at);
	free(cpu->steps.at);
	free(cpu->segments.at);
}

static void free_machine(struct tsync_machine *machine)
{
	tsync_tasks_clear(machine);
	tsync_for_each_ptr(cpu, &machine->cpus)
		free_cpu(cpu);
	tsync_for_each_ptr(vcpu, &machine->vcpus) {
		free(vcpu->segments.at);
		free(vcpu->pauses.at);
	}
	free(machine->cpus.at);
	free(machine->cpu_map.slots);
	free(machine->vcpus.at);
	free(machine->vcpu_map.slots);
	free(machine);
}

void tsync_trace_close(struct tsync_trace *trace)
{
	if (!trace)
		return;
	tsync_for_each_ptr(machine, &trace->machines)
		free_machine(machine);
	tsync_for_each_ptr(file, &trace->files) {
		if (file->data)
			munmap((void *)file->data, file->mapped);
		free(file->notes.at);
		free(file);
	}
	free(trace->machines.at);
	free(trace->files.at);
	tsync_pool_free(&trace->pool);
	free(trace);
}
