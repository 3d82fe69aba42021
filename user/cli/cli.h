/* SPDX-License-Identifier: GPL-2.0 */
/* What the commands share. Functions that return an int return an exit status. */
#ifndef TSYNC_CLI_H
#define TSYNC_CLI_H

#include <getopt.h>
#include <jansson.h>

#include "../lib/text.h"
#include "../lib/timeline/timeline.h"
#include "../record/recorder.h"

/* The options that every command with recordings takes, and its files. */
struct cli_args {
	bool json;
	bool force; /* show results even from a timeline that cannot be trusted */
	unsigned int methods;
	s64 from_ns, to_ns; /* on the timeline, by the time that a command runs */
	bool from_is_relative, to_is_relative;
	const char *const *paths;
	size_t nr_paths;
};

/* A command's own long options have keys from here on, if they have no letter. */
#define CLI_FIRST_KEY 300

struct cli_command {
	const char *name;
	const char *summary;

	/* Either this, for a command that takes no recordings, or all that follows it. */
	int (*main)(int argc, char **argv);

	const char *help; /* usage, purpose and its own options */
	const char *example;
	const char *letters; /* its own options, for getopt_long(); all three may be NULL */
	const struct option *options;
	int (*take_option)(int key, const char *value);
	int (*run)(struct tsync_trace *trace, const struct cli_args *args);
};

extern const struct cli_command cli_check, cli_dump;
extern const struct cli_command cli_report, cli_why, cli_top, cli_profile;
extern const struct cli_command cli_export, cli_correlate, cli_recover;

/* Parses the arguments, opens the trace and runs the command. */
int cli_run(const struct cli_command *command, int argc, char **argv);

/* Prints the library's error. */
int cli_fail(void);

/* Whether the library's long jobs show their progress, if standard error is a terminal. */
void cli_show_progress(bool show);

/*
 * Call it after the walk and before any result. It complains if need be, and returns
 * whether results may be shown. @status is what the command should then exit with.
 */
bool cli_may_show(struct tsync_timeline *timeline, const struct cli_args *args, int *status);
/* For a command that prints as it walks: does a walk of its own first, if there are guests. */
bool cli_may_stream(struct tsync_trace *trace, const struct cli_args *args, int *status);

static inline bool cli_in_window(const struct cli_args *args, s64 ns)
{
	return ns >= args->from_ns && ns <= args->to_ns;
}

/* format.c. The strings are in one of a few buffers that are used in turn. */
const char *cli_time(s64 ns); /* 12.345678901 */
const char *cli_duration(s64 ns); /* 12.3 ms */
json_t *cli_json_text(const char *untrusted);
int cli_print_json(json_t *document); /* and frees it */

#endif
