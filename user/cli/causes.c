// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <string.h>

#include "causes.h"

#define BUFFERS 8
#define BUFFER_SIZE 1024

/* A label and a clause each go around the culprit's name. */
static const struct wording {
	const char *key, *label, *before, *after;
} wordings[TSYNC_NR_CAUSE_KINDS] = {
	[TSYNC_CAUSE_UNKNOWN] = { "unknown", "unknown", "records are missing", "" },
	[TSYNC_CAUSE_GUEST_TASK] = { "guest_task", "guest task ", "the guest's task ",
				     " had the CPU" },
	[TSYNC_CAUSE_GUEST_IRQ] = { "guest_irq", "guest interrupt ", "the guest was handling ",
				    "" },
	[TSYNC_CAUSE_GUEST_IDLE] = { "guest_idle", "runnable on idle guest ",
				     "it was runnable while the guest's ", " stayed idle" },
	[TSYNC_CAUSE_HOST_TASK] = { "host_task", "host task ", "the host's task ", " had the CPU" },
	[TSYNC_CAUSE_HOST_IRQ] = { "host_irq", "host interrupt ", "the host was handling ", "" },
	[TSYNC_CAUSE_HOST_IDLE] = { "host_idle", "runnable on idle host ",
				    "it was runnable while the host's ",
				    " stayed idle: a CPU quota, or slow to wake" },
	[TSYNC_CAUSE_OTHER_GUEST] = { "other_guest", "guest ", "the guest ",
				      ", had the host's CPU" },
	[TSYNC_CAUSE_STOPPED] = { "stopped", "", "the ", "" },
	[TSYNC_CAUSE_EXIT] = { "exit", "exit handling: ", "KVM was handling an exit (", ")" },
	[TSYNC_CAUSE_VMM] = { "vmm", "VMM user space: ", "the VMM was handling an exit (", ")" },
	[TSYNC_CAUSE_HALT] = { "halt", "waking a halted vCPU", "its halted vCPU was slow to wake",
			       "" },
};

/* On a machine with no guests, "host" would only puzzle. */
static const struct wording alone[TSYNC_NR_CAUSE_KINDS] = {
	[TSYNC_CAUSE_HOST_TASK] = { "", "task ", "the task ", " had the CPU" },
	[TSYNC_CAUSE_HOST_IRQ] = { "", "interrupt ", "the CPU was handling ", "" },
	[TSYNC_CAUSE_HOST_IDLE] = { "", "runnable on idle ", "it was runnable while ",
				    " stayed idle: a CPU quota, or slow to wake" },
};

static char *next_buffer(void)
{
	static char buffers[BUFFERS][BUFFER_SIZE];
	static unsigned int turn;

	return buffers[turn++ % BUFFERS];
}

static bool is_task(const struct tsync_cause *cause)
{
	return cause->doing == TSYNC_DO_TASK || cause->doing == TSYNC_DO_GUEST;
}

/* Still untrusted. */
static const char *who(const struct tsync_cause *cause)
{
	char *text = next_buffer();

	if (cause->kind == TSYNC_CAUSE_STOPPED)
		return cause->doing == TSYNC_DO_STOPPED ? "VMM stopped" : "VM paused";
	if (cause->doing == TSYNC_DO_IDLE)
		snprintf(text, BUFFER_SIZE, "CPU %u", cause->id);
	else if (cause->doing == TSYNC_DO_GUEST)
		snprintf(text, BUFFER_SIZE, "of process %u, running %s", cause->culprit,
			 cause->name);
	else if (cause->kind == TSYNC_CAUSE_OTHER_GUEST)
		snprintf(text, BUFFER_SIZE, "%s, running %s", cause->machine->name,
			 is_task(cause) ? cause->name : "an unknown task");
	else
		return cause->name;
	return text;
}

static const struct wording *wording_of(const struct tsync_cause *cause)
{
	return alone[cause->kind].key && !cause->machine->vcpus.n ? &alone[cause->kind] :
								    &wordings[cause->kind];
}

static const char *surround(const char *before, const struct tsync_cause *cause, const char *after)
{
	char *text = next_buffer(), pid[24] = "";

	if (is_task(cause))
		snprintf(pid, sizeof(pid), " (pid %u)", cause->id);
	snprintf(text, BUFFER_SIZE, "%s%.900s%s%s", before, tsync_safe(who(cause)), pid, after);
	return text;
}

const char *cli_cause_label(const struct tsync_cause *cause)
{
	return surround(wording_of(cause)->label, cause, "");
}

const char *cli_cause_clause(const struct tsync_cause *cause)
{
	if (cause->kind == TSYNC_CAUSE_STOPPED)
		return cause->doing == TSYNC_DO_STOPPED ?
			       "its VMM was stopped, by a signal or a debugger" :
			       "its VM was paused";
	return surround(wording_of(cause)->before, cause, wording_of(cause)->after);
}

json_t *cli_cause_json(const struct tsync_cause *cause)
{
	json_t *object = json_pack("{ss so sI so}", "kind", wordings[cause->kind].key, "who",
				   cli_json_text(who(cause)), "ns", (json_int_t)cause->ns,
				   "machine", cli_json_text(cause->machine->name));

	if (is_task(cause)) {
		json_object_set_new(object, "task", cli_json_text(cause->name));
		json_object_set_new(object, "pid", json_integer(cause->id));
		json_object_set_new(object, "overhead_ns", json_integer(cause->overhead_ns));
	}
	return object;
}
