// SPDX-License-Identifier: GPL-2.0
/*
 * A guest's timer runs on while its vCPU does not, so its samples divide up wall time.
 * With the host's recording, each gets the share that the vCPU really ran of the time
 * when it was awake. Without, it loses what the hypervisor said was stolen.
 */
#include <stdlib.h>

#include "weights.h"

/* A guest's kernel learns of stolen time at its next tick. */
#define STEAL_LAG_NS (20 * NSEC_PER_MSEC)
#define MAX_PERIOD_NS NSEC_PER_SEC
#define MAX_FIELD_NS (1000ULL * NSEC_PER_SEC)

struct vcpu_state {
	s64 entered_ns;
	s64 ran_ns, halted_ns; /* in all */
};

struct cpu_state {
	/* At its previous sample. */
	s64 ns;
	const struct tsync_vcpu *vcpu;
	struct vcpu_state totals;

	s64 unspent_ns; /* run, but not yet given to any sample */
	s64 debt_ns; /* stolen, but not yet taken from any sample */
	s64 stalled_at_ns;
};

static void *state_of(struct tsync_weights *weights, void **user, size_t size)
{
	if (likely(*user))
		return *user;
	*user = tsync_alloc(1, size);
	if (*user && tsync_push(&weights->states, *user)) {
		free(*user);
		*user = NULL;
	}
	return *user;
}

static s64 bounded(u64 ns)
{
	return (s64)MIN(ns, MAX_FIELD_NS);
}

static struct vcpu_state totals_at(const struct tsync_vcpu *vcpu, s64 ns)
{
	struct vcpu_state totals = { 0 };

	if (vcpu && vcpu->user) {
		totals = *(const struct vcpu_state *)vcpu->user;
		totals.ran_ns += vcpu->running_on && totals.entered_ns ? ns - totals.entered_ns : 0;
	}
	return totals;
}

u64 tsync_sample_period_ns(const struct tsync_event *event)
{
	u64 period_ns = event->cpu->sample_hz ? NSEC_PER_SEC / event->cpu->sample_hz : 0;

	return MIN(period_ns * (1 + (u64)(u32)event->field[TSYNC_SAMPLE_SKIPPED]), MAX_PERIOD_NS);
}

static s64 weigh_by_runs(struct cpu_state *state, const struct tsync_event *event)
{
	struct vcpu_state now = totals_at(event->span->vcpu, event->ns);
	s64 elapsed_ns = event->ns - state->ns, limit_ns = 2 * tsync_sample_period_ns(event);
	s64 ran_ns = MAX(now.ran_ns - state->totals.ran_ns, 0);
	s64 awake_ns = MAX(elapsed_ns - (now.halted_ns - state->totals.halted_ns), ran_ns);
	double share = awake_ns ? (double)ran_ns / (double)awake_ns : 0;
	s64 ns;

	/* Time with interrupts off, or with the whole host stalled, is nobody's in particular. */
	state->unspent_ns += MIN(ran_ns, limit_ns);
	if (event->field[TSYNC_SAMPLE_MODE] == TSYNC_MODE_IDLE)
		ns = MAX(state->unspent_ns, 0);
	else
		ns = (s64)MIN(share * (double)elapsed_ns, (double)limit_ns);
	state->unspent_ns -= ns;
	return ns;
}

/* Periods in which no sample came were charged to nobody, and so pay for as much stolen time. */
static s64 weigh_by_steal(struct cpu_state *state, const struct tsync_event *event)
{
	s64 period_ns = tsync_sample_period_ns(event), late_ns = event->ns - state->ns - period_ns;
	s64 taken_ns;

	if (late_ns > period_ns / 2)
		state->stalled_at_ns = event->ns;
	state->debt_ns += bounded(event->field[TSYNC_SAMPLE_STOLEN_NS]) - late_ns;
	if (event->ns - state->stalled_at_ns > STEAL_LAG_NS + period_ns)
		state->debt_ns = MAX(state->debt_ns, -period_ns);
	taken_ns = MIN(MAX(state->debt_ns, 0), period_ns);
	state->debt_ns -= taken_ns;
	return period_ns - taken_ns;
}

static int follow_cpu(struct tsync_weights *weights, const struct tsync_event *event, u64 *ns)
{
	struct cpu_state *state = state_of(weights, &event->cpu->user, sizeof(*state));
	const struct tsync_vcpu *vcpu = event->span->vcpu;

	if (!state)
		return -1;
	if (event->type != TSYNC_EV_SAMPLE)
		state->debt_ns = 0;
	else if (vcpu && vcpu == state->vcpu)
		*ns = MAX(weigh_by_runs(state, event), 0);
	else if (!vcpu && event->cpu->machine->is_guest)
		*ns = weigh_by_steal(state, event);
	else
		*ns = tsync_sample_period_ns(event);
	state->ns = event->ns;
	state->vcpu = vcpu;
	state->totals = totals_at(vcpu, event->ns);
	return 0;
}

int tsync_weigh(struct tsync_weights *weights, const struct tsync_event *event, u64 *ns)
{
	struct vcpu_state *state = event->ended_run ? event->ended_run->user : NULL;

	if (state && state->entered_ns) {
		state->ran_ns += event->ns - state->entered_ns;
		state->entered_ns = 0;
	}
	if (event->type == TSYNC_EV_SAMPLE || event->type == TSYNC_EV_COVER ||
	    event->type == TSYNC_EV_STATE)
		return follow_cpu(weights, event, ns);
	if (!event->vcpu ||
	    (event->type != TSYNC_EV_KVM_ENTRY && event->type != TSYNC_EV_KVM_WAKEUP))
		return 0;
	state = state_of(weights, &event->vcpu->user, sizeof(*state));
	if (!state)
		return -1;
	if (event->type == TSYNC_EV_KVM_ENTRY)
		state->entered_ns = event->ns;
	else
		state->halted_ns += bounded(event->field[TSYNC_KVM_WAKEUP_NS]);
	return 0;
}

void tsync_weights_free(struct tsync_weights *weights)
{
	for (size_t i = 0; i < weights->states.n; i++)
		free(weights->states.at[i]);
	free(weights->states.at);
}
