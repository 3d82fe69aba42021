// SPDX-License-Identifier: GPL-2.0
/* tsync export: the timeline, for Perfetto or for trace-cmd and KernelShark. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../export/export.h"
#include "delays.h"
#include "staging.h"
#include "symbols.h"
#include "why.h"

#define DELAYS 100

enum {
	KEY_FORMAT = CLI_FIRST_KEY
};

static const struct tsync_format *const formats[] = { &tsync_perfetto_format, &tsync_dat_format };
static const struct tsync_format *format;
static const char *output;

static int take_option(int key, const char *value)
{
	if (key == 'o') {
		output = value;
		return TSYNC_DONE;
	}
	if (key != KEY_FORMAT)
		return cli_symbols_take_option(key, value);
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		format = formats[i];
		if (!strcasecmp(value, format->name))
			return TSYNC_DONE;
	}
	return tsync_usage("export", "--format: '%s' is not perfetto or trace.dat",
			   tsync_safe(value));
}

/* Returns the timeline at its end, or NULL. */
static struct tsync_timeline *walk(struct tsync_export *export,
				   int (*begin)(struct tsync_export *export),
				   int (*take)(struct tsync_export *export,
					       const struct tsync_event *event))
{
	struct tsync_timeline *timeline = tsync_timeline_open(export->trace, TSYNC_WALK_ALL);
	int err = timeline ? begin(export) : -1;
	const struct tsync_event *event;

	while (!err && (event = tsync_timeline_next(timeline)))
		err = take(export, event);
	if (!err && !tsync_timeline_failed(timeline))
		return timeline;
	tsync_timeline_close(timeline);
	return NULL;
}

/* This and the next return whether the files may be written. */
static bool survey(struct tsync_export *export, const struct cli_args *args, int *status)
{
	struct tsync_timeline *timeline = walk(export, format->begin_survey, format->survey);
	int err = timeline ? format->end_survey(export) : -1;
	bool may = !err && cli_may_show(timeline, args, status);

	tsync_timeline_close(timeline);
	if (err)
		*status = cli_fail();
	return may;
}

/* Causes past the last that has room are summed into it. */
static void tell(struct tsync_told_delay *told, const struct tsync_delay *delay)
{
	told->from_ns = delay->victim.start_ns;
	told->to_ns = told->from_ns + delay->victim.total_ns;
	snprintf(told->title, sizeof(told->title), "%s %s", why_what(delay), why_because(delay));
	tsync_for_each(cause, &delay->blame.causes) {
		bool has_room = told->nr_causes < TSYNC_TOLD_CAUSES;
		__auto_type last =
			&told->causes[has_room ? told->nr_causes++ : told->nr_causes - 1];

		snprintf(last->label, sizeof(last->label), "%zu: %s, ns", told->nr_causes,
			 has_room ? cli_cause_label(cause) : "others");
		last->ns += cause->ns;
	}
}

static bool find_delays(struct tsync_export *export, const struct cli_args *args, int *status)
{
	struct tsync_why_options options = { .from_ns = args->from_ns,
					     .to_ns = args->to_ns,
					     .count = DELAYS,
					     .memory = TSYNC_WHY_MEMORY };
	struct tsync_why why = { 0 };
	bool may = cli_find_delays(&why, export->trace, &options, args, status);

	for (size_t i = 0; may && i < why.ranking.stalls.n; i++) {
		may = !tsync_push(&export->delays, (struct tsync_told_delay){ 0 });
		if (may)
			tell(&export->delays.at[i], why.ranking.stalls.at[i].delay);
		else
			*status = cli_fail();
	}
	tsync_why_free(&why);
	return may;
}

static int write_files(struct tsync_export *export)
{
	struct tsync_timeline *timeline = walk(export, format->begin, format->write);
	int err = timeline ? format->end(export) : -1;

	tsync_timeline_close(timeline);
	tsync_for_each_ptr(sink, &export->sinks)
		err = err ?: tsync_sink_commit(sink);
	return err;
}

static int list_files(const struct tsync_export *export, bool json)
{
	json_t *paths = json ? json_array() : NULL;

	tsync_for_each_ptr(sink, &export->sinks) {
		if (!sink->staged) /* it may be the standard output */
			continue;
		if (json)
			json_array_append_new(paths, cli_json_text(sink->path));
		else
			puts(tsync_safe(sink->path));
	}
	if (json && json_array_size(paths))
		return cli_print_json(json_pack("{so}", "files", paths));
	json_decref(paths);
	return TSYNC_DONE;
}

static int run(struct tsync_trace *trace, const struct cli_args *args)
{
	struct tsync_export export = { trace, output, args->from_ns, args->to_ns };
	int status;

	if (!format || !output)
		return tsync_usage("export", format ? "name the output with -o" :
						      "choose --format perfetto or trace.dat");
	cli_clean_up_on_signal();
	status = cli_symbols_open("export", trace, &export.symbols);
	if (!status && (format->survey ? survey : find_delays)(&export, args, &status))
		status |= write_files(&export) ? cli_fail() : list_files(&export, args->json);
	if (export.state)
		format->free(&export);
	tsync_for_each_ptr(sink, &export.sinks)
		tsync_sink_close(sink);
	free(export.sinks.at);
	free(export.delays.at);
	tsync_symbols_close(export.symbols);
	return status;
}

const struct cli_command cli_export = {
	.name = "export",
	.summary = "write the timeline for Perfetto or KernelShark",
	.help = "Usage: tsync export --format FORMAT -o OUT [OPTION]... FILE...\n"
		"Writes a host and its guests in another tool's format, and lists the files.\n\n"
		"  --format perfetto   one file, for the Perfetto UI and its trace processor\n"
		"  --format trace.dat  for trace-cmd and KernelShark: the host in OUT, which should\n"
		"                      end in .dat, and each guest beside it with its name added\n"
		"  -o, --output OUT\n" CLI_SYMBOLS_HELP,
	.example = "tsync export --format perfetto -o run.pftrace host.tsync guest.tsync",
	.letters = "o:",
	.options = (const struct option[]){ { "format", required_argument, NULL, KEY_FORMAT },
					    { "output", required_argument, NULL, 'o' },
					    CLI_SYMBOLS_OPTIONS,
					    { 0 } },
	.take_option = take_option,
	.run = run,
};
