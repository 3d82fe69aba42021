// SPDX-License-Identifier: GPL-2.0
/*
 * Which vCPU ran which guest CPU. Nobody can know a token before its guest sends
 * it, so the first VM that a host saw with a token is the one that made it.
 */
#include <stdlib.h>
#include <string.h>

#include "stages.h"

/* How many sightings with the same low bits are looked at. Replays come later than the truth. */
#define MAX_CLAIMS 64

struct claim {
	u32 key; /* the part of a token that every host can read */
	s64 ns; /* on its host's own clock */
	const struct tsync_sighting *sighting;
};

struct claims {
	struct claim *at;
	size_t n, room;
};

static int compare_claims(const void *left, const void *right)
{
	const struct claim *a = left, *b = right;

	return tsync_compare(a->key, b->key) ?: tsync_compare(a->ns, b->ns);
}

static s64 time_of(const struct tsync_sighting *sighting)
{
	s64 ns;

	return tsync_sync_time(sighting->cpu, &sighting->at, sighting->at.counter, &ns) ?
		       ns :
		       TSYNC_MAX_NS;
}

static int add_claims(struct claims *claims, const struct tsync_machine *host)
{
	tsync_for_each_ptr(cpu, &host->cpus) {
		tsync_for_each(seen, &cpu->sightings) {
			if (tsync_push(claims, (struct claim){ seen->token, time_of(seen), seen }))
				return -1;
		}
	}
	return 0;
}

static void match_beacon(const struct claims *claims, struct tsync_cpu *cpu,
			 struct tsync_beacon *beacon)
{
	size_t first = tsync_partition(claims, claim, claim->key < (u32)beacon->token);

	for (size_t i = first; i < MIN(claims->n, first + MAX_CLAIMS); i++) {
		const struct tsync_sighting *seen = claims->at[i].sighting;

		if (claims->at[i].key != (u32)beacon->token)
			break;
		if (seen->cpu->machine == cpu->machine ||
		    (seen->token != beacon->token && !(seen->flags & TSYNC_BEACON_SHORT)))
			continue;
		if (beacon->seen && seen->vcpu != beacon->seen->vcpu) {
			cpu->beacons_contested++;
			break;
		}
		beacon->seen = beacon->seen ?: seen;
	}
}

/* Among millions of short tokens, a lone match can be chance. */
static void drop_lone_matches(struct tsync_cpu *cpu)
{
	const struct tsync_vcpu *before = NULL;
	struct tsync_beacon *lone = NULL;

	tsync_for_each(beacon, &cpu->beacons) {
		if (!beacon->seen)
			continue;
		if (lone && beacon->seen->vcpu != before)
			lone->seen = NULL;
		lone = beacon->seen->vcpu != before && beacon->seen->flags & TSYNC_BEACON_SHORT ?
			       beacon :
			       NULL;
		before = beacon->seen->vcpu;
	}
	if (lone)
		lone->seen = NULL;
}

/* A VM that replays an old token, which the host never saw, is seen after newer ones. */
static void drop_replays(struct tsync_cpu *cpu)
{
	const struct tsync_sighting *newer = NULL;

	for (size_t i = cpu->beacons.n; i--;) {
		struct tsync_beacon *beacon = &cpu->beacons.at[i];

		if (beacon->seen && newer && beacon->seen->vcpu != newer->vcpu &&
		    beacon->seen->cpu->machine == newer->cpu->machine &&
		    time_of(beacon->seen) > time_of(newer)) {
			beacon->seen = NULL;
			cpu->beacons_contested++;
		}
		newer = beacon->seen ?: newer;
	}
}

static void match_machine(const struct claims *claims, struct tsync_machine *machine)
{
	tsync_for_each_ptr(cpu, &machine->cpus) {
		tsync_for_each(beacon, &cpu->beacons)
			match_beacon(claims, cpu, beacon);
		drop_lone_matches(cpu);
		drop_replays(cpu);
		tsync_for_each(beacon, &cpu->beacons) {
			if (!beacon->seen)
				continue;
			cpu->beacons_matched++;
			machine->host = machine->host ?: beacon->seen->cpu->machine;
		}
	}
}

/* One round of making each machine deeper than all its hosts. Returns one that moved. */
static struct tsync_machine *deepen(struct tsync_trace *trace)
{
	struct tsync_machine *moved = NULL;

	tsync_for_each_ptr(machine, &trace->machines) {
		tsync_for_each_ptr(cpu, &machine->cpus) {
			tsync_for_each(beacon, &cpu->beacons) {
				if (!beacon->seen ||
				    machine->depth > beacon->seen->cpu->machine->depth)
					continue;
				machine->depth = beacon->seen->cpu->machine->depth + 1;
				moved = machine;
			}
		}
	}
	return moved;
}

int tsync_match_beacons(struct tsync_trace *trace)
{
	const struct tsync_machine *moved;
	struct claims claims = { 0 };
	int err = 0;

	tsync_for_each_ptr(host, &trace->machines)
		err = err ?: add_claims(&claims, host);
	if (!err && claims.n) {
		qsort(claims.at, claims.n, sizeof(*claims.at), compare_claims);
		tsync_for_each_ptr(machine, &trace->machines)
			match_machine(&claims, machine);
	}
	free(claims.at);

	while (!err && (moved = deepen(trace))) {
		if (moved->depth > TSYNC_MAX_NESTING)
			err = tsync_fail("%s: is its own host, or nested over %d deep",
					 moved->file->path, TSYNC_MAX_NESTING);
	}
	return err;
}
