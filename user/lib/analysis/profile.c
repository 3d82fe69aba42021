// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "../atom.h"
#include "profile.h"

/* A callee is known to its caller by a number: a symbol's, or one in these ranges. */
#define MACHINE_IDS 0x80000000U
#define COMM_IDS 0xc0000000U

static const struct tsync_symbol stand_ins[] = {
	[TSYNC_MODE_GUEST] = { MACHINE_IDS - 1, true, false, "[guest]", "" },
	[TSYNC_MODE_IDLE] = { MACHINE_IDS - 2, true, true, "[idle]", "[kernel]" },
};

static struct tsync_call *callee(struct tsync_profile *profile, const struct tsync_call *caller,
				 u32 id, const char *name)
{
	u64 key = (u64)(caller ? caller->id : 0) << 32 | id;
	struct tsync_call *call = tsync_map_get(&profile->call_map, key);

	if (likely(call))
		return call;
	call = tsync_alloc(1, sizeof(*call));
	if (!call || tsync_push(&profile->calls, call)) {
		free(call);
		return NULL;
	}
	*call = (struct tsync_call){ .caller = caller, .name = name, .id = profile->calls.n };
	return tsync_map_set(&profile->call_map, key, call) ? NULL : call;
}

static struct tsync_function *function_of(struct tsync_profile *profile,
					  const struct tsync_machine *machine,
					  const struct tsync_symbol *symbol)
{
	u64 key = (u64)machine->index << 32 | symbol->id;
	struct tsync_function *function = tsync_map_get(&profile->function_map, key);

	if (function)
		return function;
	function = tsync_alloc(1, sizeof(*function));
	if (!function || tsync_push(&profile->functions, function)) {
		free(function);
		return NULL;
	}
	*function = (struct tsync_function){ .machine = machine, .symbol = symbol };
	return tsync_map_set(&profile->function_map, key, function) ? NULL : function;
}

/* The vCPU that runs @cpu now, if its thread is known. */
static const struct tsync_vcpu *vcpu_under(const struct tsync_cpu *cpu)
{
	return cpu && cpu->vcpu && cpu->vcpu->thread ? cpu->vcpu : NULL;
}

static const struct tsync_call *task_call(struct tsync_profile *profile,
					  const struct tsync_cpu *cpu,
					  const struct tsync_task *task, unsigned int depth)
{
	const struct tsync_vcpu *vcpu = vcpu_under(cpu);
	const struct tsync_call *call = NULL;
	const struct tsync_atom *comm;

	if (vcpu && !profile->machine && depth < TSYNC_MAX_NESTING) {
		call = task_call(profile, vcpu->running_on, vcpu->thread, depth + 1);
		if (!call)
			return NULL;
	}
	call = callee(profile, call, MACHINE_IDS + task->machine->index, task->machine->name);
	comm = tsync_atom_get(&profile->comms, task->comm, strlen(task->comm));
	return call && comm ? callee(profile, call, COMM_IDS + comm->id, comm->text) : NULL;
}

static bool is_wanted(const struct tsync_profile *profile, const struct tsync_event *event)
{
	const struct tsync_vcpu *vcpu = vcpu_under(event->cpu);

	if (event->ns < profile->from_ns || event->ns > profile->to_ns ||
	    (profile->machine && profile->machine != event->cpu->machine))
		return false;
	if (tsync_task_is_chosen(&profile->task, event->task))
		return true;
	for (unsigned int depth = 0; vcpu && depth < TSYNC_MAX_NESTING; depth++) {
		if (tsync_task_is_chosen(&profile->task, vcpu->thread))
			return true;
		vcpu = vcpu_under(vcpu->running_on);
	}
	return false;
}

/* Does the guest that this sample interrupted account for the time itself? */
static bool is_expanded(const struct tsync_profile *profile, const struct tsync_event *event)
{
	const struct tsync_cpu *guest = event->task->vcpu ? event->task->vcpu->guest_cpu : NULL;

	if (profile->machine || !guest || guest->coverage != TSYNC_KNOWN ||
	    guest->vcpu != event->task->vcpu)
		return false;
	return profile->overflows ? guest->rings[TSYNC_RING_NMI].chunks.n : guest->sample_hz;
}

static int add_stack(struct tsync_profile *profile, const struct tsync_event *event, u64 mode,
		     u64 weight)
{
	const struct tsync_call *caller = task_call(profile, event->cpu, event->task, 0);
	const struct tsync_symbol *stack[TSYNC_MAX_FRAMES];
	struct tsync_call *call = NULL;
	int n = 1;

	if (mode < TSYNC_MODE_GUEST)
		n = tsync_symbols_stack(profile->symbols, event, stack);
	else
		stack[0] = &stand_ins[mode];
	if (!caller || n <= 0)
		return -1;
	for (; n--; caller = call) {
		call = callee(profile, caller, stack[n]->id, stack[n]->name);
		if (call && unlikely(!call->function))
			call->function = function_of(profile, event->cpu->machine, stack[n]);
		if (!call || !call->function)
			return -1;
	}
	call->self += weight;
	call->samples++;
	profile->total += weight;
	profile->samples++;
	return 0;
}

/* Counts of different things do not add up, so the first counter to overflow is the one. */
static bool is_of_kind(struct tsync_profile *profile, const struct tsync_event *event)
{
	if (event->type != TSYNC_EV_OVERFLOW)
		return !profile->overflows;
	if (!profile->samples)
		profile->counter = event->field[TSYNC_OVERFLOW_COUNTER];
	return profile->overflows && profile->counter == event->field[TSYNC_OVERFLOW_COUNTER];
}

int tsync_profile_add(struct tsync_profile *profile, const struct tsync_event *event)
{
	struct tsync_split *split = &profile->splits[event->cpu->machine->index];
	u64 mode = event->field[TSYNC_SAMPLE_MODE], weight = 0;
	bool is_idle = mode == TSYNC_MODE_IDLE;

	if (tsync_weigh(&profile->weights, event, &weight))
		return -1;
	if (!tsync_has_stack(event) || !event->task || mode > TSYNC_MODE_IDLE ||
	    !is_wanted(profile, event))
		return 0;
	if (!is_of_kind(profile, event)) {
		profile->passed_over++;
		return 0;
	}
	if (profile->overflows)
		weight = (u32)event->field[TSYNC_OVERFLOW_PERIOD];
	split->samples++;
	split->weight[mode] += is_idle && !profile->overflows ? tsync_sample_period_ns(event) :
								weight;

	/* An idle CPU takes no time, but an idle vCPU takes some of its host's. */
	if (!weight || (is_idle && !profile->overflows && !event->span->vcpu) ||
	    (mode == TSYNC_MODE_GUEST && is_expanded(profile, event)))
		return 0;
	return add_stack(profile, event, mode, weight);
}

static int compare_functions(const void *left, const void *right)
{
	const struct tsync_function *a = *(void *const *)left, *b = *(void *const *)right;

	return tsync_compare(b->self, a->self)				   ?:
		       tsync_compare(b->total, a->total)		   ?:
		       tsync_compare(a->machine->index, b->machine->index) ?:
		       tsync_compare(a->symbol->id, b->symbol->id);
}

void tsync_profile_finish(struct tsync_profile *profile)
{
	tsync_for_each_ptr(leaf, &profile->calls) {
		if (!leaf->samples)
			continue;
		leaf->function->self += leaf->self;
		leaf->function->samples += leaf->samples;
		for (const struct tsync_call *call = leaf; call->function; call = call->caller) {
			if (call->function->counted != leaf)
				call->function->total += leaf->self;
			call->function->counted = leaf;
		}
	}
	if (profile->functions.n)
		qsort(profile->functions.at, profile->functions.n, sizeof(void *),
		      compare_functions);
}

void tsync_profile_free(struct tsync_profile *profile)
{
	tsync_for_each_ptr(call, &profile->calls)
		free(call);
	tsync_for_each_ptr(function, &profile->functions)
		free(function);
	free(profile->calls.at);
	free(profile->functions.at);
	free(profile->call_map.slots);
	free(profile->function_map.slots);
	tsync_atoms_free(&profile->comms, NULL);
	tsync_weights_free(&profile->weights);
}
