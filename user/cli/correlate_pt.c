// SPDX-License-Identifier: GPL-2.0
/*
 * Intel PT packets hold the guest's TSC, which only perf's decoder can rewrite. It needs
 * KVM's offset, and that is in the host's recording.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "correlate.h"

#define MAX_OFFSETS 64

struct offset {
	const struct tsync_vcpu *vcpu;
	struct tsync_mapping mapping;
	s64 since_ns;
};

struct offsets {
	struct offset at[MAX_OFFSETS];
	size_t n;
	bool differ;
};

static void note(struct offsets *offsets, const struct offset *offset)
{
	offsets->differ |= offsets->n &&
			   !tsync_mapping_equal(&offsets->at->mapping, &offset->mapping);
	for (size_t i = 0; i < offsets->n; i++) {
		if (offsets->at[i].vcpu == offset->vcpu &&
		    tsync_mapping_equal(&offsets->at[i].mapping, &offset->mapping))
			return;
	}
	if (offsets->n < MAX_OFFSETS)
		offsets->at[offsets->n++] = *offset;
}

static bool runs(const struct tsync_vcpu *vcpu, const struct tsync_machine *guest)
{
	return !guest || (vcpu->guest_cpu && vcpu->guest_cpu->machine->file == guest->file);
}

/* A host CPU states a mapping before the entries that use it, which may be before the window. */
static int collect(struct offsets *offsets, struct tsync_trace *trace, const struct cli_args *args,
		   const struct tsync_machine *guest)
{
	struct tsync_mapping *stated = tsync_alloc(TSYNC_MAX_CPUS, sizeof(*stated));
	struct tsync_timeline *timeline = stated ? tsync_timeline_open(trace, TSYNC_WALK_MAIN) :
						   NULL;
	const struct tsync_event *event;
	int err;

	while (timeline && (event = tsync_timeline_next(timeline))) {
		struct tsync_mapping *mapping = &stated[event->cpu->id];

		if (event->cpu->machine->index || !event->vcpu)
			continue;
		if (event->type == TSYNC_EV_VCPU)
			*mapping = tsync_stated_mapping(event);
		if (event->type == TSYNC_EV_KVM_ENTRY && mapping->ratio &&
		    cli_in_window(args, event->ns) && runs(event->vcpu, guest))
			note(offsets, &(struct offset){ event->vcpu, *mapping, event->ns });
	}
	err = !timeline || tsync_timeline_failed(timeline) ? -1 : 0;
	tsync_timeline_close(timeline);
	free(stated);
	return err;
}

/* In single quotes a shell takes every byte as it is; $'' also keeps controls off the terminal. */
static void put_quoted(FILE *to, const char *path)
{
	bool plain = true;

	for (const char *c = path; *c; c++)
		plain &= *c >= ' ' && *c <= '~' && *c != '\'';
	fputs(plain ? "'" : "$'", to);
	for (const char *c = path; *c; c++)
		fprintf(to,
			plain || (*c >= ' ' && *c <= '~' && !strchr("'\\", *c)) ? "%c" : "\\x%02x",
			(u8)*c);
	fputc('\'', to);
}

static int print_command(const char *path, u64 offset, bool dry_run, bool json)
{
	char *command = NULL;
	size_t size;
	FILE *to = open_memstream(&command, &size);
	int status = TSYNC_DONE;

	if (!to)
		return tsync_complain("out of memory");
	fputs("perf inject -i ", to);
	put_quoted(to, path);
	fprintf(to, " --vm-time-correlation=%s0x%llx%s", dry_run ? "'dry-run " : "", offset,
		dry_run ? "'" : " --force");
	fclose(to);
	tsync_complain(
		"%s: holds Intel PT data, so nothing was written; this command corrects it in place",
		tsync_safe(path));
	if (json)
		status = cli_print_json(json_pack("{ss}", "command", command));
	else
		puts(command);
	free(command);
	return status;
}

static int list_offsets(const struct offsets *offsets, const char *path)
{
	tsync_complain("%s: holds Intel PT data, and no one TSC offset fits the recording:",
		       tsync_safe(path));
	for (const struct offset *offset = offsets->at; offset < offsets->at + offsets->n; offset++)
		fprintf(stderr, "  0x%llx for vCPU %u of process %u, from %s\n",
			offset->mapping.offset, offset->vcpu->id, offset->vcpu->tgid,
			cli_time(offset->since_ns));
	return tsync_complain(
		"narrow it with --machine, --from and --to; or give perf inject each as OFFSET:VMCS, with the VMCS that --vm-time-correlation=dry-run prints");
}

int cli_advise_intel_pt(struct tsync_trace *trace, const struct cli_args *args, const char *path,
			const struct tsync_machine *guest, bool dry_run)
{
	struct offsets offsets = { 0 };

	if (collect(&offsets, trace, args, guest))
		return cli_fail();
	if (!offsets.n)
		return tsync_complain(
			"%s: holds Intel PT data, and the host's recording has no TSC offset for it",
			tsync_safe(path));
	for (size_t i = 0; i < offsets.n; i++) {
		if (tsync_is_scaled(&offsets.at[i].mapping))
			return tsync_complain(
				"%s: holds Intel PT data of a guest whose TSC is scaled, which perf cannot correct",
				tsync_safe(path));
	}
	if (offsets.differ)
		return list_offsets(&offsets, path);
	return print_command(path, offsets.at->mapping.offset, dry_run, args->json);
}
