// SPDX-License-Identifier: GPL-2.0
/*
 * A trace.dat for each machine, linked as trace-cmd links a host's to its guests'. A CPU's
 * pages must lie together, so the survey lays them out once just to measure them.
 */
#include <ctype.h>
#include <limits.h>
#include <stdlib.h>

#include "../lib/text.h"
#include "dat_events.h"
#include "export.h"

struct output {
	struct dat_file file;
	struct tsync_sink *sink;
	struct dat_pages *pages; /* in the order of the machine's CPUs */
	bool used[DAT_EVENT_TYPES];
};

static struct output *output_of(const struct tsync_export *export,
				const struct tsync_machine *machine)
{
	return (struct output *)export->state + machine->index;
}

static int open_pages(struct output *output, struct tsync_machine *machine)
{
	for (size_t i = 0; i < machine->cpus.n; i++) {
		struct tsync_cpu *cpu = machine->cpus.at[i];

		cpu->user = &output->pages[i];
		if (dat_pages_open(cpu->user, &output->file, output->sink,
				   &output->file.instances.at->extents[cpu->id]))
			return -1;
	}
	return 0;
}

static void close_pages(struct output *output, const struct tsync_machine *machine)
{
	for (size_t i = 0; output->pages && i < machine->cpus.n; i++)
		dat_pages_close(&output->pages[i]);
}

static int begin_survey(struct tsync_export *export)
{
	export->state = tsync_alloc(export->trace->machines.n, sizeof(struct output));
	if (!export->state)
		return -1;
	tsync_for_each_ptr(machine, &export->trace->machines) {
		struct output *output = output_of(export, machine);
		struct dat_file *file = &output->file;

		output->pages = tsync_alloc(machine->cpus.n, sizeof(*output->pages));
		if (!output->pages || dat_file_init(file))
			return -1;
		file->long_size = 8;
		file->commit_size = 8;
		file->page_size = DAT_PAGE_SIZE;
		file->cpus = tsync_last(&machine->cpus)[0]->id + 1;
		strcpy(file->instances.at->clock, "mono_raw");
		if (open_pages(output, machine))
			return -1;
	}
	return 0;
}

static int put_event(struct tsync_export *export, const struct tsync_event *event)
{
	if (event->ns < export->from_ns || event->ns > export->to_ns || !tsync_is_listed(event))
		return 0;
	if (unlikely(event->type == TSYNC_EV_GAP) &&
	    event->field[TSYNC_GAP_CAUSE] == TSYNC_GAP_LOST)
		dat_pages_note_loss(event->cpu->user, event->field[TSYNC_GAP_RECORDS]);
	output_of(export, event->cpu->machine)->used[event->type] = dat_put_event(event->cpu->user,
										  event);
	return 0;
}

/* Each pid by its latest name. */
static void put_names(FILE *to, const struct tsync_machine *machine)
{
	off_t start = ftello(to), end;
	char comm[TSYNC_COMM_SIZE];

	dat_put_number(to, 0, 8);
	tsync_for_each_ptr(task, &machine->tasks) {
		if (!task->pid || tsync_map_get(&machine->task_map, task->pid) != task)
			continue;
		dat_put_comm(comm, task);
		/* trace-cmd gives up at a line without a name. */
		fprintf(to, "%d %s\n", (int)task->pid, comm[strspn(comm, " ")] ? comm : "<...>");
	}
	end = ftello(to);
	fseeko(to, start, SEEK_SET);
	dat_put_number(to, end - start - 8, 8);
	fseeko(to, end, SEEK_SET);
}

/* Clones share a session. Never 0, which means none. */
static u64 trace_id(const struct tsync_machine *machine)
{
	return get_le(machine->session, 6) << 16 | (machine->index + 1);
}

static void link_guest(struct dat_file *host, const struct dat_file *file,
		       const struct tsync_machine *guest)
{
	u8 option[TSYNC_NAME_SIZE * TSYNC_ESCAPE_GROWTH + 12 + 8 * TSYNC_MAX_CPUS];
	u8 *p = (u8 *)tsync_escape((char *)option, guest->name, strlen(guest->name));

	p = put_le(put_le(put_le(p, 0, 1), trace_id(guest), 8), file->cpus, 4);
	for (u32 id = 0; id < file->cpus; id++) {
		const struct tsync_cpu *cpu = tsync_map_get(&guest->cpu_map, id);

		p = put_le(put_le(p, id, 4), cpu && cpu->vcpu ? cpu->vcpu->pid : UINT32_MAX, 4);
	}
	dat_add_option(host, DAT_OPTION_GUEST, option, p - option);
}

static int end_survey(struct tsync_export *export)
{
	tsync_for_each_ptr(machine, &export->trace->machines) {
		struct output *output = output_of(export, machine);
		char uname[4 * TSYNC_NAME_SIZE * TSYNC_ESCAPE_GROWTH];
		u8 id[8];

		close_pages(output, machine);
		if (dat_describe_events(output->file.metadata.file, output->used))
			return -1;
		put_names(output->file.metadata.file, machine);
		snprintf(uname, sizeof(uname), "Linux %s %s %s", tsync_safe(machine->name),
			 tsync_safe(machine->release), tsync_safe(machine->arch));
		dat_add_option(&output->file, DAT_OPTION_UNAME, uname, strlen(uname) + 1);
		dat_add_option(&output->file, DAT_OPTION_TRACEID, id,
			       put_le(id, trace_id(machine), 8) - id);
		if (machine->host)
			link_guest(&output_of(export, machine->host)->file, &output->file, machine);
	}
	return 0;
}

/* A guest chooses its own name, so only letters, digits and a few more reach a path. */
static void make_label(char *label, const struct tsync_machine *machine)
{
	for (const char *c = machine->name; *c; c++)
		*label++ = isalnum((u8)*c) || strchr("-.", *c) ? *c : '_';
	*label = '\0';
}

/* The first machine gets the path itself, and each other STEM-NAME.dat, as in trace-cmd. */
static struct tsync_sink *open_sink(struct tsync_export *export,
				    const struct tsync_machine *machine)
{
	char label[TSYNC_NAME_SIZE], other[TSYNC_NAME_SIZE], number[16] = "";
	const char *suffix = strrchr(export->path, '.');
	size_t stem = strlen(export->path);
	char path[PATH_MAX + 1];

	if (!machine->index)
		return tsync_export_open(export, export->path);
	if (!export->sinks.at[0]->staged) {
		tsync_fail("%s: each machine needs a trace.dat of its own, so name a regular file",
			   export->path);
		return NULL;
	}
	make_label(label, machine);
	for (unsigned int i = 1; i < machine->index; i++) {
		make_label(other, export->trace->machines.at[i]);
		if (!strcmp(label, other))
			snprintf(number, sizeof(number), "+%u", machine->index);
	}
	if (suffix && !strcmp(suffix, ".dat"))
		stem = suffix - export->path;
	snprintf(path, sizeof(path), "%.*s-%s%s.dat", (int)stem, export->path, label, number);
	return tsync_export_open(export, path);
}

static int begin(struct tsync_export *export)
{
	tsync_for_each_ptr(machine, &export->trace->machines) {
		struct output *output = output_of(export, machine);
		struct dat_extent *extents = output->file.instances.at->extents;
		s64 offset;

		output->sink = open_sink(export, machine);
		offset = output->sink ? dat_write_header(&output->file, output->sink) : -1;
		if (offset < 0)
			return -1;
		for (u32 id = 0; id < output->file.cpus; id++) {
			extents[id].offset = offset;
			offset += (s64)extents[id].size;
		}
		if (open_pages(output, machine))
			return -1;
	}
	return 0;
}

static int end(struct tsync_export *export)
{
	tsync_for_each_ptr(machine, &export->trace->machines) {
		struct output *output = output_of(export, machine);

		close_pages(output, machine);
		if (dat_write_header(&output->file, output->sink) < 0)
			return -1;
	}
	return 0;
}

static void free_outputs(struct tsync_export *export)
{
	tsync_for_each_ptr(machine, &export->trace->machines) {
		struct output *output = output_of(export, machine);

		close_pages(output, machine);
		dat_file_free(&output->file);
		free(output->pages);
	}
	free(export->state);
}

const struct tsync_format tsync_dat_format = {
	.name = "trace.dat",
	.begin_survey = begin_survey,
	.survey = put_event,
	.end_survey = end_survey,
	.begin = begin,
	.write = put_event,
	.end = end,
	.free = free_outputs,
};
