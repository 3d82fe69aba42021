// SPDX-License-Identifier: GPL-2.0
/* The report of `tsync correlate`: what was added to the timestamps of each CPU. */
#include <stdio.h>

#include "correlate.h"

static void print_lane(const struct tsync_lane *lane, enum tsync_clock clock)
{
	const struct tsync_correction *correction = &lane->correction;

	printf("  CPU %u, %s: %llu events moved by ", lane->cpu->id, tsync_clock_names[clock],
	       correction->events);
	if (clock == TSYNC_CLK_COUNTER)
		printf("%lld to %lld cycles", correction->least, correction->most);
	else
		printf("%s to %s s", cli_time(correction->least), cli_time(correction->most));
	printf(", within %s\n", cli_duration(correction->error_ns));
	if (correction->ambiguous)
		printf("    %llu of them lie at a clock step, and may be off by %s\n",
		       correction->ambiguous, cli_duration(correction->ambiguity_ns));
}

static json_t *lane_json(const struct tsync_lane *lane, enum tsync_clock clock)
{
	const struct tsync_correction *correction = &lane->correction;

	return json_pack("{sisssIsIsIsIsIsI}", "cpu", lane->cpu->id, "clock",
			 tsync_clock_names[clock], "events", correction->events, "least_shift",
			 correction->least, "most_shift", correction->most, "error_ns",
			 correction->error_ns, "ambiguous", correction->ambiguous, "ambiguity_ns",
			 correction->ambiguous ? correction->ambiguity_ns : 0);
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

		for (u32 i = 0; map && i < map->nr_lanes; i++) {
			if (!map->lanes[i].correction.events)
				continue;
			if (json)
				json_array_append_new(cpus, lane_json(&map->lanes[i], clock));
			else
				print_lane(&map->lanes[i], clock);
		}
	}
	if (json)
		return cli_print_json(json_pack(
			"{sososssIsIsoso?}", "guest", cli_json_text(retimer->guest->name), "host",
			cli_json_text(retimer->host->name), "method",
			tsync_method_names[retimer->guest->method], "events", retimer->events,
			"outside", retimer->outside, "cpus", cpus, "written",
			written ? cli_json_text(written) : NULL));
	if (retimer->outside)
		printf("%llu events lie outside the runs of their vCPU\n", retimer->outside);
	if (written)
		printf("wrote %s\n", tsync_safe(written));
	return TSYNC_DONE;
}
