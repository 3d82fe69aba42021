// SPDX-License-Identifier: GPL-2.0
/* tsync export: the timeline, for Perfetto or for trace-cmd and KernelShark. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../export/export.h"
#include "cli.h"
#include "staging.h"

enum {
	KEY_FORMAT = CLI_FIRST_KEY
};

static const struct tsync_format *const formats[] = { &tsync_dat_format };
static const struct tsync_format *format;
static const char *output;

static int take_option(int key, const char *value)
{
	if (key == 'o') {
		output = value;
		return TSYNC_DONE;
	}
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
	struct tsync_timeline *timeline =
		tsync_timeline_open(export->trace, format->with_sync_rings);
	int err = timeline ? begin(export) : -1;
	const struct tsync_event *event;

	while (!err && (event = cli_next(timeline)))
		err = take(export, event);
	if (!err && !tsync_timeline_failed(timeline))
		return timeline;
	tsync_timeline_close(timeline);
	return NULL;
}

static int write_files(struct tsync_export *export)
{
	struct tsync_timeline *timeline;
	int err;

	if (format->end_survey(export))
		return -1;
	timeline = walk(export, format->begin, format->write);
	err = timeline ? format->end(export) : -1;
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
	struct tsync_timeline *timeline;
	int status;

	if (!format || !output)
		return tsync_usage("export", format ? "name the output with -o" :
						      "choose --format perfetto or trace.dat");
	cli_clean_up_on_signal();
	timeline = walk(&export, format->begin_survey, format->survey);
	if (!timeline)
		status = cli_fail();
	else if (cli_may_show(timeline, args, &status))
		status = write_files(&export) ? cli_fail() :
						list_files(&export, args->json) ?: status;
	tsync_timeline_close(timeline);
	if (export.state)
		format->free(&export);
	tsync_for_each_ptr(sink, &export.sinks)
		tsync_sink_close(sink);
	free(export.sinks.at);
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
		"  -o, --output OUT\n",
	.example = "tsync export --format perfetto -o run.pftrace host.tsync guest.tsync",
	.letters = "o:",
	.options = (const struct option[]){ { "format", required_argument, NULL, KEY_FORMAT },
					    { "output", required_argument, NULL, 'o' },
					    { 0 } },
	.take_option = take_option,
	.run = run,
};
