// SPDX-License-Identifier: GPL-2.0
#include <stdarg.h>
#include <stdlib.h>

#include "script.h"

s64 script_ns;

static struct synth *start(const char *file, const char *name, unsigned int cpus, bool is_guest)
{
	static u64 session;
	struct synth *machine;
	char path[64];

	snprintf(path, sizeof(path), "%s.tsync", file);
	machine = synth_open(path, name, cpus, NSEC_PER_SEC, is_guest, ++session);
	for (unsigned int cpu = 0; cpu < cpus; cpu++)
		synth_start(machine, cpu, script_ns, script_ns);
	script_ns++;
	return machine;
}

struct synth *script_machine_as(const char *file, const char *name, unsigned int cpus)
{
	script_at(0);
	return start(file, name, cpus, false);
}

void script_beacons(struct synth *guest, struct synth *host, const struct synth_vcpu *vcpu)
{
	for (int i = 0; i < 4; i++, script_ns += 10000)
		synth_beacon(host, 0, guest, 0, vcpu, script_ns, 1000, script_ns * 7919 >> 3);
}

struct synth *script_guest_as(const char *file, const char *name, struct synth *host,
			      const struct synth_vcpu *vcpu)
{
	struct synth *guest;

	script_name(host, vcpu->pid, "vcpu");
	script_switch(host, 0, TSYNC_TASK_RUNNING, vcpu->pid);
	synth_entry(host, 0, script_ns, vcpu);
	script_ns += 10000;
	guest = start(file, name, 1, true);
	script_beacons(guest, host, vcpu);
	return guest;
}

void script_end(struct synth *machine)
{
	synth_close(machine, script_ns++);
}

void script_name(struct synth *machine, u32 pid, const char *name)
{
	synth_task(machine, 0, script_ns++, pid, name);
}

void script_switch(struct synth *machine, unsigned int cpu, enum tsync_task_state state, u32 next)
{
	script_emit(machine, cpu, TSYNC_EV_SWITCH + state, next);
}

void script_timer(struct synth *machine, unsigned int cpu, double late_ms, u32 pid)
{
	script_emit(machine, cpu, TSYNC_EV_VECTOR_ENTRY, TSYNC_VECTOR_LOCAL_TIMER);
	script_emit(machine, cpu, TSYNC_EV_TIMER_ENTRY, tsync_zigzag((s64)(late_ms * 1e6)));
	if (pid)
		script_emit(machine, cpu, TSYNC_EV_WAKING, pid);
	script_emit(machine, cpu, TSYNC_EV_TIMER_EXIT);
	script_emit(machine, cpu, TSYNC_EV_VECTOR_EXIT, TSYNC_VECTOR_LOCAL_TIMER);
}

void script_lose(struct synth *machine, unsigned int cpu, double ms)
{
	synth_sweep(machine, script_ns);
	machine->stalled = true;
	for (int i = 0; i < 2 * SYNTH_RING_BLOCKS * TSYNC_BLOCK_SIZE; i++) {
		script_ns += i ? 0 : (s64)(ms * 1e6);
		script_emit(machine, cpu, TSYNC_EV_TIMER_EXIT);
	}
	machine->stalled = false;
}

bool script_run(const char *format, ...)
{
	va_list arguments;
	char command[4096];

	va_start(arguments, format);
	vsnprintf(command, sizeof(command), format, arguments);
	va_end(arguments);
	/* NOLINTNEXTLINE(cert-env33-c) */
	return !system(command);
}

bool script_holds(const char *arguments, const char *filter)
{
	return script_run(
		"test \"$(tsync %s --json | jq 'def ms: . / 1e6 | round; def parts: [.causes[] | "
		"select(.ns >= 5e5) | \"\\(.kind) \\(.who) \\(.ns | ms)\"]; %s')\" = true || "
		"{ tsync %s | sed 's/^/# /'; false; }",
		arguments, filter, arguments);
}
