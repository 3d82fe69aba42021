// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "curve.h"
#include "presence.h"

#define MAX_RUN_NS ((1LL << 48) - 1)
/* More switches than this within an error say nothing of the task. */
#define MAX_STINTS 8
/* Other tools' probes of a switch may run after tsync's, and still name the task that leaves. */
#define SWITCH_LAG_NS (100 * NSEC_PER_USEC)

struct tsync_machine *tsync_host_of(const struct tsync_trace *trace,
				    const struct tsync_machine *machine)
{
	if (!machine->host && machine->index && machine->method == TSYNC_PAIRING)
		return trace->machines.at[0];
	return machine->host;
}

int tsync_presence_begin(struct tsync_trace *trace)
{
	tsync_for_each_ptr(machine, &trace->machines) {
		tsync_for_each_ptr(cpu, &machine->cpus) {
			cpu->user = tsync_alloc(1, sizeof(struct tsync_presence));
			if (!cpu->user)
				return -1;
		}
	}
	return 0;
}

void tsync_presence_free(struct tsync_trace *trace)
{
	tsync_for_each_ptr(machine, &trace->machines) {
		tsync_for_each_ptr(cpu, &machine->cpus) {
			struct tsync_presence *presence = cpu->user;

			if (!presence)
				continue;
			free(presence->runs.at);
			free(presence->stints.at);
			free(presence);
			cpu->user = NULL;
		}
	}
}

static int add_run(struct tsync_presence *presence, s64 start_ns, s64 end_ns, unsigned int host_cpu)
{
	/* Whatever a recording claims, runs stay in order. */
	if (presence->runs.n)
		start_ns = MAX(start_ns, tsync_last(&presence->runs)->start_ns);
	return tsync_push(&presence->runs,
			  (struct tsync_run){ start_ns, MIN(MAX(end_ns - start_ns, 0), MAX_RUN_NS),
					      host_cpu });
}

/* Pairing names no vCPU, so all that such a CPU recorded counts as one run. */
static int take_coverage(struct tsync_presence *presence, const struct tsync_event *event)
{
	if (event->type == TSYNC_EV_COVER)
		presence->covered_ns = event->ns;
	if (event->type != TSYNC_EV_GAP || presence->covered_ns == TSYNC_MAX_NS)
		return 0;
	if (add_run(presence, presence->covered_ns, event->ns, 0))
		return -1;
	presence->covered_ns = TSYNC_MAX_NS;
	return 0;
}

int tsync_presence_take(const struct tsync_event *event)
{
	const struct tsync_cpu *cpu = event->cpu, *ran;
	struct tsync_presence *presence = cpu->user;
	u32 pid;

	ran = event->ended_run ? event->ended_run->guest_cpu : NULL;
	if (ran && ran->machine->host == cpu->machine &&
	    add_run(ran->user, presence->entered_ns, event->ns, cpu->id))
		return -1;
	if (event->type == TSYNC_EV_KVM_ENTRY)
		presence->entered_ns = event->ns;
	if (!cpu->machine->index)
		return 0;
	if (cpu->method == TSYNC_PAIRING && take_coverage(presence, event))
		return -1;
	pid = cpu->current && cpu->coverage == TSYNC_KNOWN ? cpu->current->pid : TSYNC_NO_PID;
	if (presence->stints.n && tsync_last(&presence->stints)->pid == pid)
		return 0;
	return tsync_push(&presence->stints, (struct tsync_stint){ event->ns, pid });
}

const struct tsync_run *tsync_nearest_run(struct tsync_presence *presence, s64 ns, s64 *inside_ns)
{
	size_t n = tsync_partition_near(&presence->runs, &presence->run_cursor, run,
					run->start_ns <= ns);
	const struct tsync_run *run;

	if (!presence->runs.n)
		return NULL;
	run = &presence->runs.at[n ? n - 1 : 0];
	*inside_ns = MIN(MAX(ns, run->start_ns), run->start_ns + (s64)run->length_ns);
	if (n && n < presence->runs.n && run[1].start_ns - ns < ns - *inside_ns)
		*inside_ns = (++run)->start_ns;
	return run;
}

bool tsync_may_have_run(struct tsync_presence *presence, u32 pid, s64 ns, s64 error_ns)
{
	size_t n = tsync_partition_near(&presence->stints, &presence->stint_cursor, stint,
					stint->start_ns <= ns + error_ns);

	for (size_t i = n; i && n - i < MAX_STINTS && pid != TSYNC_NO_PID; i--) {
		const struct tsync_stint *stint = &presence->stints.at[i - 1];

		if (stint->pid == pid || stint->pid == TSYNC_NO_PID)
			break;
		if (stint->start_ns < ns - error_ns - SWITCH_LAG_NS)
			return false;
	}
	return true;
}
