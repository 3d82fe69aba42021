// SPDX-License-Identifier: GPL-2.0
/* Setting a conversion up: which guest the data is from, and the curves of both machines. */
#include <stdlib.h>
#include <string.h>

#include "retime.h"

const char *const tsync_clock_names[TSYNC_NR_CLOCKS] = {
	"local_clock", "sched_clock", "MONOTONIC", "MONOTONIC_RAW",
	"BOOTTIME",    "REALTIME",    "counter",
};

/* Machines that share a host name have "#2" and so on added to it. */
static bool has_hostname(const struct tsync_machine *machine, const char *hostname)
{
	size_t size = strlen(hostname);

	return !strncmp(machine->name, hostname, size) && strchr("#", machine->name[size]);
}

static bool is_wanted(const struct tsync_retimer *retimer, const struct tsync_machine *machine)
{
	if (retimer->wanted)
		return machine->file == retimer->wanted->file;
	return !*retimer->hostname || has_hostname(machine, retimer->hostname);
}

/* Of a guest that was restored, only the last life can have finished a file. */
static int choose_guest(struct tsync_retimer *retimer)
{
	const struct tsync_machine *any = NULL;

	tsync_for_each_ptr(machine, &retimer->trace->machines) {
		struct tsync_machine *host = tsync_host_of(retimer->trace, machine);

		any = host ? machine : any;
		if (!host || !is_wanted(retimer, machine))
			continue;
		if (retimer->guest && retimer->guest->file != machine->file)
			return tsync_fail("may be from %s or from %s; choose with --machine",
					  retimer->guest->name, machine->name);
		retimer->guest = machine;
		retimer->host = host;
	}
	if (!any)
		return tsync_fail(
			"correcting it takes the recordings of both the host and the guest");
	if (!retimer->guest && retimer->wanted)
		return tsync_fail("%s is not a guest in the recordings", retimer->wanted->name);
	if (!retimer->guest)
		return tsync_fail(
			"was recorded on %s, which is not a guest in the recordings; if it is, say which, as in --machine %s",
			retimer->hostname, any->name);
	return 0;
}

/* A sample taken next to a step may have been placed by the mapping on its other side. */
static bool is_in_run(void *presence, s64 ns, s64 error_ns)
{
	s64 inside_ns;

	return tsync_nearest_run(presence, ns, &inside_ns) && llabs(inside_ns - ns) <= error_ns;
}

/* Does @other give the middle of @ramp the same time, if it gives it any? */
static bool agrees(const struct tsync_ramp *ramp, const struct tsync_curve *other)
{
	s64 value = ramp->low + (ramp->high - ramp->low) / 2;
	s64 ns = tsync_ramp_time(ramp, value);
	size_t n = tsync_partition(&other->ramps, item, item->low <= value);
	const struct tsync_ramp *near = n ? &other->ramps.at[n - 1] : NULL;

	return !near || llabs(tsync_ramp_time(near, value) - ns) <=
				ramp->error_ns + near->error_ns + TSYNC_CURVE_SLACK_NS;
}

static bool is_uniform(const struct tsync_clock_map *map)
{
	for (u32 i = 0; i < map->nr_tracks; i++) {
		tsync_for_each(ramp, &map->tracks[i].curve.ramps) {
			if (!agrees(ramp, &map->last_track->curve))
				return false;
		}
	}
	return true;
}

static int build(struct tsync_clock_map *map, enum tsync_clock clock)
{
	const struct tsync_retimer *retimer = map->retimer;
	u32 tracks = tsync_last(&retimer->guest->cpus)[0]->id + 1;
	u32 curves = tsync_last(&retimer->host->cpus)[0]->id + 1;

	map->tracks = tsync_alloc(tracks, sizeof(*map->tracks));
	map->host_curves = tsync_alloc(curves, sizeof(*map->host_curves));
	if (!map->tracks || !map->host_curves)
		return -1;
	map->nr_tracks = tracks;
	map->nr_host_curves = curves;
	tsync_for_each_ptr(cpu, &retimer->host->cpus) {
		if (tsync_curve_build(&map->host_curves[cpu->id], cpu, clock, NULL, NULL))
			return -1;
	}
	tsync_for_each_ptr(cpu, &retimer->guest->cpus) {
		struct tsync_track *track = &map->tracks[cpu->id];

		if (tsync_curve_build(&track->curve, cpu, clock, is_in_run, cpu->user))
			return -1;
		tsync_curve_sort_by_value(&track->curve);
		track->cpu = cpu;
		track->correction = (struct tsync_correction){ .least = INT64_MAX,
							       .most = INT64_MIN };
		tsync_retime_rewind(map, cpu->id);
		if (!map->last_track || track->curve.ramps.n > map->last_track->curve.ramps.n)
			map->last_track = track;
	}
	map->uniform = is_uniform(map);
	map->last_track = map->tracks;
	return 0;
}

struct tsync_clock_map *tsync_clock_map(struct tsync_retimer *retimer, enum tsync_clock clock)
{
	struct tsync_clock_map *map = retimer->maps[clock];

	if (map)
		return map;
	if (!retimer->guest && choose_guest(retimer))
		return NULL;
	map = tsync_alloc(1, sizeof(*map));
	if (!map)
		return NULL;
	map->retimer = retimer;
	retimer->maps[clock] = map;
	return build(map, clock) ? NULL : map;
}

void tsync_retimer_free(struct tsync_retimer *retimer)
{
	for (size_t clock = 0; clock < TSYNC_NR_CLOCKS; clock++) {
		struct tsync_clock_map *map = retimer->maps[clock];

		if (!map)
			continue;
		for (u32 i = 0; i < map->nr_tracks; i++)
			free(map->tracks[i].curve.ramps.at);
		for (u32 i = 0; i < map->nr_host_curves; i++)
			free(map->host_curves[i].ramps.at);
		free(map->tracks);
		free(map->host_curves);
		free(map);
	}
}
