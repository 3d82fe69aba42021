// SPDX-License-Identifier: GPL-2.0
/* Running a command that reads recordings: its arguments, its trace, and the verdict. */
#include <stdio.h>
#include <string.h>

#include "../lib/clocks/open.h"
#include "cli.h"

#define MAX_OPTIONS 32

enum {
	KEY_JSON = 256,
	KEY_FROM,
	KEY_TO,
	KEY_SYNC,
	KEY_FORCE
};

static const struct option common_options[] = {
	{ "json", no_argument, NULL, KEY_JSON },   { "from", required_argument, NULL, KEY_FROM },
	{ "to", required_argument, NULL, KEY_TO }, { "sync", required_argument, NULL, KEY_SYNC },
	{ "force", no_argument, NULL, KEY_FORCE }, { "help", no_argument, NULL, 'h' },
};

static const char common_help[] =
	"  --json          print JSON\n"
	"  --from TIME     start here: seconds as dump prints them, or +SECONDS from the start\n"
	"  --to TIME       end here; both also take a unit, as in +250ms\n"
	"  --sync METHODS  place guests only by these: exact, bracket, pairing, wall\n"
	"  --force         print results even if the timeline cannot be trusted\n";

static int parse_methods(const char *command, const char *text, unsigned int *methods)
{
	const char *separators = ", \t\r\n";

	*methods = 0;
	for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
		size_t size = strcspn(text, separators);
		unsigned int method = TSYNC_EXACT;

		while (method < TSYNC_NR_METHODS &&
		       (strncasecmp(text, tsync_method_names[method], size) != 0 ||
			tsync_method_names[method][size]))
			method++;
		if (method == TSYNC_NR_METHODS)
			break;
		*methods |= 1U << method;
		text += size;
	}
	if (*text || !*methods)
		return tsync_usage(command, "--sync: '%s' is not exact, bracket, pairing or wall",
				   tsync_safe(text));
	return TSYNC_DONE;
}

static int parse_moment(const char *command, const char *text, s64 *ns, bool *is_relative)
{
	const char *number = text + strspn(text, " \t");

	*is_relative = *number == '+';
	if (tsync_parse_time(number + *is_relative, ns))
		return tsync_usage(command, "'%s' is not a time, such as 12.5 or +250ms",
				   tsync_safe(text));
	return TSYNC_DONE;
}

static int take_option(const struct cli_command *command, struct cli_args *args, int key,
		       char **argv)
{
	switch (key) {
	case KEY_JSON:
		args->json = true;
		return TSYNC_DONE;
	case KEY_FORCE:
		args->force = true;
		return TSYNC_DONE;
	case KEY_FROM:
		return parse_moment(command->name, optarg, &args->from_ns, &args->from_is_relative);
	case KEY_TO:
		return parse_moment(command->name, optarg, &args->to_ns, &args->to_is_relative);
	case KEY_SYNC:
		return parse_methods(command->name, optarg, &args->methods);
	case ':':
	case '?':
		return tsync_bad_option(command->name, key, argv);
	default:
		return command->take_option(key, optarg);
	}
}

/* Leaves no paths if all that was asked for is help. */
static int parse(const struct cli_command *command, struct cli_args *args, int argc, char **argv)
{
	struct option options[MAX_OPTIONS] = { 0 };
	size_t n = ARRAY_SIZE(common_options);
	char letters[MAX_OPTIONS];
	int key, status;

	memcpy(options, common_options, sizeof(common_options));
	for (const struct option *own = command->options; own && own->name; own++)
		options[n++] = *own;
	snprintf(letters, sizeof(letters), ":h%s", command->letters ?: "");
	while ((key = getopt_long(argc, argv, letters, options, NULL)) != -1) {
		if (key == 'h') {
			printf("%s%s\nExample: %s\n", command->help, common_help, command->example);
			return TSYNC_DONE;
		}
		status = take_option(command, args, key, argv);
		if (status)
			return status;
	}
	args->paths = (const char *const *)argv + optind;
	args->nr_paths = argc - optind;
	return args->nr_paths ? TSYNC_DONE : tsync_usage(command->name, "name a recording");
}

int cli_fail(void)
{
	return tsync_complain("%s", tsync_safe(tsync_error()));
}

static int resolve_window(const char *command, struct tsync_trace *trace, struct cli_args *args)
{
	if (args->from_is_relative || args->to_is_relative) {
		struct tsync_timeline *timeline = tsync_timeline_open(trace, TSYNC_WALK_MAIN);
		const struct tsync_event *first;

		if (!timeline)
			return cli_fail();
		first = tsync_timeline_next(timeline);
		args->from_ns += first && args->from_is_relative ? first->ns : 0;
		args->to_ns += first && args->to_is_relative ? first->ns : 0;
		tsync_timeline_close(timeline);
	}
	if (args->from_ns > args->to_ns)
		return tsync_usage(command, "--from %s is after --to %s", cli_time(args->from_ns),
				   cli_time(args->to_ns));
	return TSYNC_DONE;
}

static void warn(const struct tsync_trace *trace)
{
	tsync_for_each_ptr(file, &trace->files) {
		if (file->damaged_bytes)
			tsync_complain("%s: %llu damaged bytes skipped", tsync_safe(file->path),
				       file->damaged_bytes);
	}
	tsync_for_each_ptr(machine, &trace->machines) {
		if (machine->method == TSYNC_WALL)
			tsync_complain(
				"%s is placed by its wall clock: its order against other machines is only as good as their NTP or PTP",
				tsync_safe(machine->name));
	}
}

int cli_run(const struct cli_command *command, int argc, char **argv)
{
	struct cli_args args = {
		.methods = TSYNC_DEFAULT_METHODS,
		.from_ns = TSYNC_MIN_NS,
		.to_ns = TSYNC_MAX_NS,
	};
	int status = parse(command, &args, argc, argv);
	struct tsync_trace *trace;

	if (status || !args.nr_paths)
		return status;
	cli_show_progress(true);
	trace = tsync_trace_open(args.paths, args.nr_paths, args.methods);
	if (!trace)
		return cli_fail();
	warn(trace);
	status = resolve_window(command->name, trace, &args) ?: command->run(trace, &args);
	tsync_trace_close(trace);
	return status;
}

bool cli_may_show(struct tsync_timeline *timeline, const struct cli_args *args, int *status)
{
	*status = tsync_timeline_verdict(timeline) ? cli_fail() : TSYNC_DONE;
	if (!*status || tsync_timeline_failed(timeline))
		return !*status;
	if (!args->force)
		tsync_complain("'tsync check' has the details; --force prints results regardless");
	return args->force;
}

bool cli_may_stream(struct tsync_trace *trace, const struct cli_args *args, int *status)
{
	struct tsync_timeline *timeline;
	bool may;

	*status = TSYNC_DONE;
	if (!tsync_last(&trace->machines)[0]->host)
		return true;
	timeline = tsync_timeline_open(trace, TSYNC_WALK_LOOSE);
	if (!timeline) {
		*status = cli_fail();
		return false;
	}
	tsync_timeline_skip(timeline);
	may = cli_may_show(timeline, args, status);
	tsync_timeline_close(timeline);
	return may;
}
