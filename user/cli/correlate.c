// SPDX-License-Identifier: GPL-2.0
/* tsync correlate: a guest's perf.data or trace.dat, on the clock of the host's tools. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../correlate/correlate.h"
#include "choose.h"
#include "correlate.h"
#include "staging.h"

enum {
	KEY_DRY_RUN = CLI_FIRST_KEY,
	KEY_IN_PLACE,
	KEY_MACHINE
};

static const char *input, *output, *machine;
static const struct tsync_machine *guest;
static bool dry_run, in_place;

static int take_option(int key, const char *value)
{
	input = key == 'i' ? value : input;
	output = key == 'o' ? value : output;
	machine = key == KEY_MACHINE ? cli_trim(value) : machine;
	dry_run |= key == KEY_DRY_RUN;
	in_place |= key == KEY_IN_PLACE;
	return TSYNC_DONE;
}

static bool is_same_file(const char *path, const struct stat *file)
{
	struct stat status;

	return !stat(path, &status) && status.st_dev == file->st_dev &&
	       status.st_ino == file->st_ino;
}

static int check_input(int fd, struct stat *status)
{
	if (fd < 0 || fstat(fd, status))
		return tsync_complain("%s: %m", tsync_safe(input));
	if (S_ISDIR(status->st_mode))
		return tsync_complain(
			"%s: is a directory; of those that perf writes, only --kcore's `data` file can be rewritten",
			tsync_safe(input));
	if (!S_ISREG(status->st_mode))
		return tsync_complain("%s: is not a regular file; save it first",
				      tsync_safe(input));
	if (output && is_same_file(output, status))
		return tsync_usage("correlate",
				   "-o names the input; to replace it, use --in-place");
	return TSYNC_DONE;
}

/* Returns whether the timeline may be used. */
static bool survey(struct tsync_trace *trace, const struct cli_args *args, int *status)
{
	struct tsync_timeline *timeline = tsync_timeline_open(trace, TSYNC_WALK_MAIN);
	int err = timeline ? tsync_presence_begin(trace) : -1;
	const struct tsync_event *event;
	bool may;

	while (!err && (event = tsync_timeline_next(timeline)))
		err = tsync_presence_take(event);
	if (err)
		*status = cli_fail();
	may = !err && cli_may_show(timeline, args, status);
	tsync_timeline_close(timeline);
	return may;
}

/* In place, the file keeps its owner and mode, and survives a crash in one state or the other. */
static int prepare(struct tsync_sink *sink, const struct stat *old)
{
	if (!sink->staged)
		return tsync_fail(
			"is checked as it is written, so the output must be a regular file");
	if (!in_place)
		return 0;
	sink->durable = true;
	if (fchown(sink->fd, old->st_uid, old->st_gid) || fchmod(sink->fd, old->st_mode & 0777))
		return tsync_fail("cannot keep its owner and mode: %m");
	return 0;
}

/* Returns TSYNC_IS_INTEL_PT, 0, or -1 after complaining. */
static int convert(struct tsync_foreign *foreign, const struct stat *status, bool force)
{
	int err;

	foreign->sink = tsync_sink_open(dry_run ? NULL : output ?: input);
	if (!foreign->sink)
		return -cli_fail();
	err = dry_run ? 0 : prepare(foreign->sink, status);
	err = err ?: tsync_correlate(foreign) ?: tsync_retime_verdict(foreign->retimer, force);
	if (err < 0)
		tsync_complain("%s: %s", tsync_safe(input), tsync_safe(tsync_error()));
	else if (!err && tsync_sink_commit(foreign->sink))
		err = -cli_fail();
	tsync_sink_close(foreign->sink);
	return err;
}

static int correlate(struct tsync_trace *trace, const struct cli_args *args, int fd,
		     const struct stat *file)
{
	struct tsync_retimer retimer = { trace, guest };
	struct tsync_foreign foreign = { fd, file->st_size, &retimer };
	int status, result = -1;

	if (survey(trace, args, &status))
		result = convert(&foreign, file, args->force);
	if (!result) {
		status = cli_print_correction(&retimer, dry_run ? NULL : output ?: input, args->json) ?:
				 status;
		if (tsync_retime_verdict(&retimer, false))
			status = tsync_complain("%s: the result cannot be trusted",
						tsync_safe(input));
	}
	tsync_retimer_free(&retimer);
	tsync_presence_free(trace);
	if (result == TSYNC_IS_INTEL_PT)
		return cli_advise_intel_pt(trace, args, input, guest, dry_run) ?: status;
	return result ? TSYNC_FAILED : status;
}

static int run(struct tsync_trace *trace, const struct cli_args *args)
{
	struct stat file;
	int fd, status;

	if (!input)
		return tsync_usage("correlate", "name the guest's perf.data or trace.dat with -i");
	if (output ? in_place : !in_place && !dry_run)
		return tsync_usage("correlate", "choose one of -o OUT, --in-place and --dry-run");
	if (machine && cli_find_machine("correlate", trace, machine, strlen(machine), &guest))
		return TSYNC_USAGE;
	cli_clean_up_on_signal();
	fd = open(input, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	status = check_input(fd, &file) ?: correlate(trace, args, fd, &file);
	if (fd >= 0)
		close(fd);
	return status;
}

const struct cli_command cli_correlate = {
	.name = "correlate",
	.summary = "move a guest's perf.data or trace.dat onto host time",
	.help = "Usage: tsync correlate -i GUEST_DATA -o OUT [OPTION]... FILE...\n"
		"Gives each event of a guest's perf.data or trace.dat the time that the same clock\n"
		"showed on the host. FILE... are tsync's recordings of both, over the same period.\n"
		"For Intel PT data it prints the perf command to run; only then do --from and --to count.\n\n"
		"  -i, --input GUEST_DATA\n"
		"  -o, --output OUT\n"
		"  --in-place      replace GUEST_DATA, atomically\n"
		"  --dry-run       report the correction, and write nothing\n"
		"  --machine NAME  the guest that it is from, if its host name does not say\n",
	.example = "tsync correlate -i guest.data -o on-host.data host.tsync guest.tsync",
	.letters = "i:o:",
	.options = (const struct option[]){ { "input", required_argument, NULL, 'i' },
					    { "output", required_argument, NULL, 'o' },
					    { "in-place", no_argument, NULL, KEY_IN_PLACE },
					    { "dry-run", no_argument, NULL, KEY_DRY_RUN },
					    { "machine", required_argument, NULL, KEY_MACHINE },
					    { 0 } },
	.take_option = take_option,
	.run = run,
};
