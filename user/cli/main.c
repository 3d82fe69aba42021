// SPDX-License-Identifier: GPL-2.0
/* tsync: finds the command. */
#include <stdio.h>
#include <string.h>

#include "cli.h"

static const struct cli_command record = {
	.name = "record",
	.summary = "record from now on",
	.main = tsync_record_main,
};

static const struct cli_command snapshot = {
	.name = "snapshot",
	.summary = "save what the rings hold now, or around each trigger",
	.main = tsync_snapshot_main,
};

static const struct cli_command *const commands[] = {
	&record,  &snapshot,	&cli_dump,   &cli_check,     &cli_report,  &cli_why,
	&cli_top, &cli_profile, &cli_export, &cli_correlate, &cli_recover,
};

static void print_help(FILE *to)
{
	fputs("Usage: tsync COMMAND [ARGUMENT]...\n"
	      "Puts a KVM host and its guests on one timeline.\n\n",
	      to);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(to, "  %-10s %s\n", commands[i]->name, commands[i]->summary);
	fputs("\n'tsync COMMAND --help' says more.\n", to);
}

static int dispatch(int argc, char **argv)
{
	if (!strcmp(argv[0], "--help") || !strcmp(argv[0], "-h") || !strcmp(argv[0], "help")) {
		print_help(stdout);
		return TSYNC_DONE;
	}
	if (!strcmp(argv[0], "--version")) {
		printf("tsync %s (format %d)\n", TSYNC_VERSION, TSYNC_FORMAT_VERSION);
		return TSYNC_DONE;
	}
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (strcasecmp(argv[0], commands[i]->name) == 0)
			return commands[i]->main ? commands[i]->main(argc, argv) :
						   cli_run(commands[i], argc, argv);
	}
	return tsync_usage("", "no such command: %s", tsync_safe(argv[0]));
}

int main(int argc, char **argv)
{
	int status;

	if (argc < 2) {
		print_help(stderr);
		return TSYNC_USAGE;
	}
	status = dispatch(argc - 1, argv + 1);
	if (fflush(stdout) || ferror(stdout))
		return tsync_complain("cannot write to standard output: %m");
	return status;
}
