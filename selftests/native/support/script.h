/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Recordings written out event by event, and checked through the tool. Every machine has the
 * same clock, which a script moves with script_at(); each event then takes a nanosecond.
 */
#ifndef TSYNC_TEST_SCRIPT_H
#define TSYNC_TEST_SCRIPT_H

#include "synth.h"

#define SCRIPT_START_NS NSEC_PER_SEC

extern s64 script_ns;

/* Milliseconds from the start. */
static inline void script_at(double ms)
{
	script_ns = SCRIPT_START_NS + (s64)(ms * 1e6);
}

#define script_emit(machine, cpu, type, ...) \
	synth_emit(machine, cpu, script_ns++, type, ##__VA_ARGS__)

/* Starts the clock again. It writes FILE.tsync. */
struct synth *script_machine_as(const char *file, const char *name, unsigned int cpus);
#define script_machine(name, cpus) script_machine_as(name, name, cpus)
/* A guest with one CPU, whose vCPU's thread takes CPU 0 of @host and is left in the guest. */
struct synth *script_guest_as(const char *file, const char *name, struct synth *host,
			      const struct synth_vcpu *vcpu);
#define script_guest(name, host, vcpu) script_guest_as(name, name, host, vcpu)
void script_beacons(struct synth *guest, struct synth *host, const struct synth_vcpu *vcpu);
void script_end(struct synth *machine);

void script_name(struct synth *machine, u32 pid, const char *name);
void script_switch(struct synth *machine, unsigned int cpu, enum tsync_task_state state, u32 next);
/* A timer that is @late_ms past its hard expiry, and wakes @pid unless that is 0. */
void script_timer(struct synth *machine, unsigned int cpu, double late_ms, u32 pid);
/* Makes @cpu lose the records of the next @ms. */
void script_lose(struct synth *machine, unsigned int cpu, double ms);

/* Does the shell command succeed? */
bool script_run(const char *format, ...) __attribute__((format(printf, 1, 2)));
/*
 * Is the jq @filter true of `tsync ARGUMENTS --json`? In it, `ms` rounds nanoseconds, and
 * `parts` lists a delay's causes of half a millisecond or more as "KIND WHO MS".
 */
bool script_holds(const char *arguments, const char *filter);

#endif
