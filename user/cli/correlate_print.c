// SPDX-License-Identifier: GPL-2.0
/* The report of `tsync correlate`: what was added to the timestamps of each CPU. */
#include <stdio.h>

#include "correlate.h"

static void print_track(const struct tsync_track *track, enum tsync_clock clock)
{
	const struct tsync_correction *correction = &track->correction;

	printf("  CPU %u, %s: %llu events moved by ", track->cpu->id, tsync_clock_names[clock],
	       correction->events);
	if (clock == TSYNC_CLK_COUNTER)
		printf("%lld to %lld cycles", correction->least, correction->most);
	else
		printf("%s to %s s", cli_time(correction->least), cli_time(correction->most));
	printf(", within %s\n", cli_duration(correction->error_ns));
	if (correction->ambiguous.events)
		printf("    %llu of them fit more than one time, and may be off by %s\n",
		       correction->ambiguous.events, cli_duration(correction->ambiguous.ns));
}

static json_t *track_json(const struct tsync_track *track, enum tsync_clock clock)
{
	const struct tsync_correction *correction = &track->correction;

	return json_pack("{sisssIsIsIsIsIsI}", "cpu", track->cpu->id, "clock",
			 tsync_clock_names[clock], "events", correction->events, "least_shift",
			 correction->least, "most_shift", correction->most, "error_ns",
			 correction->error_ns, "ambiguous", correction->ambiguous.events,
			 "ambiguity_ns", correction->ambiguous.ns);
}

int cli_print_correction(const struct tsync_retimer *retimer, const char *written, bool json)
{
	json_t *cpus = json ? json_array() : NULL;

	if (!json)
		printf("%llu events of %s, onto the time of %s (%s)\n", retimer->events,
		       tsync_safe(retimer->guest->name), tsync_safe(retimer->host->name),
		       tsync_method_names[retimer->guest->method]);
	for (enum tsync_clock clock = 0; clock < TSYNC_NR_CLOCKS; clock++) {
		const struct tsync_clock_map *map = retimer->maps[clock];

		for (u32 i = 0; map && i < map->nr_tracks; i++) {
			if (!map->tracks[i].correction.events)
				continue;
			if (json)
				json_array_append_new(cpus, track_json(&map->tracks[i], clock));
			else
				print_track(&map->tracks[i], clock);
		}
	}
	if (json)
		return cli_print_json(
			json_pack("{sososssIsIsoso?}", "guest", cli_json_text(retimer->guest->name),
				  "host", cli_json_text(retimer->host->name), "method",
				  tsync_method_names[retimer->guest->method], "events",
				  retimer->events, "outside", retimer->outside, "cpus", cpus,
				  "written", written ? cli_json_text(written) : NULL));
	if (retimer->outside)
		printf("%llu events lie outside the runs of their vCPU\n", retimer->outside);
	if (written)
		printf("wrote %s\n", tsync_safe(written));
	return TSYNC_DONE;
}
