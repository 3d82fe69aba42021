// SPDX-License-Identifier: GPL-2.0
/* tsync why: its options and its walks. */
#include <stdlib.h>
#include <string.h>

#include "../export/sink.h"
#include "../record/count.h"
#include "choose.h"
#include "delays.h"
#include "why.h"

#define DEFAULT_COUNT 5
#define MAX_COUNT 1000

enum {
	KEY_MACHINE = CLI_FIRST_KEY,
	KEY_DELAY,
	KEY_SVG
};

static struct tsync_why_options options = { .count = DEFAULT_COUNT, .memory = TSYNC_WHY_MEMORY };
static const char *machine_name, *svg_path;
static size_t chosen = 1;

static int parse_count(const char *option, const char *text, size_t *count)
{
	u64 number;

	if (tsync_parse_count(text, &number) || number > MAX_COUNT)
		return tsync_usage("why", "%s: '%s' is not a number from 1 to %d", option,
				   tsync_safe(text), MAX_COUNT);
	*count = number;
	return TSYNC_DONE;
}

static int take_option(int key, const char *value)
{
	switch (key) {
	case 'n':
		return parse_count("-n", value, &options.count);
	case KEY_DELAY:
		return parse_count("--delay", value, &chosen);
	case 't':
		return cli_choose_task("why", value, &options.task);
	case KEY_MACHINE:
		machine_name = cli_trim(value);
		return TSYNC_DONE;
	default:
		svg_path = value;
		return TSYNC_DONE;
	}
}

static bool has_task(const struct tsync_trace *trace)
{
	tsync_for_each_ptr(machine, &trace->machines) {
		tsync_for_each_ptr(task, &machine->tasks) {
			if (tsync_why_selects(&options, task))
				return true;
		}
	}
	return false;
}

static int save(const struct tsync_picture *picture, const struct tsync_stall *stall)
{
	FILE *file = fopen(svg_path, "we");

	if (file) {
		why_draw(file, picture, stall);
		if (!(ferror(file) | fclose(file)))
			return TSYNC_DONE;
	}
	return tsync_complain("cannot write %s: %m", tsync_safe(svg_path));
}

static int draw(struct tsync_trace *trace, const struct tsync_stall *stall)
{
	struct tsync_timeline *timeline = tsync_timeline_open(trace, TSYNC_WALK_LOOSE);
	struct tsync_picture picture = { 0 };
	int status;

	if (!timeline || tsync_picture_begin(&picture, trace, stall->delay) ||
	    tsync_activity_walk(&picture.activity, timeline) || tsync_picture_end(&picture))
		status = cli_fail();
	else
		status = save(&picture, stall);
	tsync_picture_free(&picture);
	tsync_timeline_close(timeline);
	return status;
}

static int show(const struct tsync_why *why, struct tsync_trace *trace, bool json)
{
	size_t n = why->ranking.stalls.n;
	int status = TSYNC_DONE;

	if (!n && options.task.name && !has_task(trace))
		return tsync_complain("no task has the name or pid '%s'",
				      tsync_safe(options.task.name));
	if (chosen > n && (chosen > 1 || svg_path))
		return tsync_complain("there is no delay number %zu: %zu were found", chosen, n);
	if (json)
		status = cli_print_json(why_json(why));
	else
		why_print(why, trace, chosen - 1);
	return status || !svg_path ? status : draw(trace, &why->ranking.stalls.at[chosen - 1]);
}

static int run(struct tsync_trace *trace, const struct cli_args *args)
{
	struct tsync_why why = { 0 };
	int status;

	/* As after `--svg *.tsync`, when the file's name was forgotten. */
	if (svg_path && tsync_is_recording(svg_path))
		return tsync_usage("why", "--svg %s would overwrite a recording",
				   tsync_safe(svg_path));
	if (machine_name &&
	    cli_find_machine("why", trace, machine_name, strlen(machine_name), &options.machine))
		return TSYNC_USAGE;
	options.from_ns = args->from_ns;
	options.to_ns = args->to_ns;
	options.count = MAX(options.count, chosen);
	if (cli_find_delays(&why, trace, &options, args, &status))
		status |= show(&why, trace, args->json);
	tsync_why_free(&why);
	return status;
}

const struct cli_command cli_why = {
	.name = "why",
	.summary = "name the causes of the worst delays",
	.help = "Usage: tsync why [OPTION]... FILE...\n"
		"Ranks the worst delays of a host and its guests, and splits each into causes.\n\n"
		"  -t, --task TASK only delays of the task with this name or pid\n"
		"  --machine NAME  only delays on this machine\n"
		"  -n, --count N   list this many (5)\n"
		"  --delay N       tell, and draw, number N of the list instead of the worst\n"
		"  --svg FILE      draw the delay\n",
	.example = "tsync why --task cyclictest --svg delay.svg host.tsync guest.tsync",
	.letters = "t:n:",
	.options = (const struct option[]){ { "task", required_argument, NULL, 't' },
					    { "machine", required_argument, NULL, KEY_MACHINE },
					    { "count", required_argument, NULL, 'n' },
					    { "delay", required_argument, NULL, KEY_DELAY },
					    { "svg", required_argument, NULL, KEY_SVG },
					    { 0 } },
	.take_option = take_option,
	.run = run,
};
