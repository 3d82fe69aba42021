// SPDX-License-Identifier: GPL-2.0
/* tsync record */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "guest.h"
#include "input.h"
#include "kallsyms.h"
#include "mappings.h"
#include "output.h"
#include "recorder.h"
#include "settings.h"
#include "size.h"

/* How long a guest that is slow to answer holds up the command, or the duration. */
#define GUEST_START_SECONDS 60

static const char help[] =
	"Usage: tsync record [OPTION]... [-- COMMAND [ARGUMENT]...]\n"
	"Records from now until the time is up, COMMAND ends, or Ctrl-C.\n"
	"\n"
	"  -o, --output FILE       where to (trace.tsync); - is standard output\n"
	"  -d, --duration SECONDS  for how long, such as 10, 0.5 or 200ms\n"
	"  --guest CMD             record a guest too, through a command that gives a root shell\n"
	"                          there; the Nth goes to trace.guestN.tsync\n"
	"  --max-size SIZE         end each file at this size, such as 500M\n" TSYNC_SETTINGS_HELP
	"\n"
	"Example: tsync record -o host.tsync -d 10 --guest 'ssh vm1'\n";

enum {
	KEY_GUEST = 256,
	KEY_MAX_SIZE
};

/* The sweep under way when the end comes may have begun before it; the next has not. */
enum phase {
	STARTING,
	RECORDING,
	ENDING_GUESTS,
	SWEEP_UNDER_WAY,
	LAST_SWEEP,
	ENDED
};

struct recorder {
	const char *path;
	long long duration_ns;
	unsigned long long max_size;
	struct tsync_guests guests;
	struct tsync_settings settings;
	char **command;

	enum phase phase;
	time_t began;
	pid_t child;
	int child_status;
	struct tsync_input input;
	struct tsync_output output;
};

static volatile sig_atomic_t told_to_end, child_changed;

static void on_signal(int signal)
{
	if (signal == SIGCHLD)
		child_changed = 1;
	else
		told_to_end = 1;
}

/* A read returns at every sweep, so nothing has to be interrupted for a signal to be seen. */
static void catch_signals(void)
{
	sigset_t signals;

	tsync_ending_signals(&signals);
	sigaddset(&signals, SIGCHLD);
	/* These too would leave the settings changed. */
	sigaddset(&signals, SIGQUIT);
	sigaddset(&signals, SIGPIPE);
	tsync_catch_signals(&signals, on_signal, SA_RESTART);
}

static int start(struct recorder *recorder)
{
	long long us = (recorder->duration_ns + 999) / 1000;
	struct itimerval timer = { .it_value = { us / 1000000, us % 1000000 } };

	setitimer(ITIMER_REAL, &timer, NULL);
	if (!*recorder->command)
		return 0;
	errno = posix_spawnp(&recorder->child, recorder->command[0], NULL, NULL, recorder->command,
			     environ);
	return errno ? tsync_complain("cannot run %s: %m", recorder->command[0]) : 0;
}

static void reap(struct recorder *recorder)
{
	child_changed = 0;
	tsync_guests_reap(&recorder->guests, false);
	if (recorder->child && waitpid(recorder->child, &recorder->child_status, WNOHANG) > 0) {
		recorder->child = 0;
		told_to_end = 1;
	}
}

static bool may_start(const struct recorder *recorder)
{
	return recorder->output.swept && (tsync_guests_started(&recorder->guests) ||
					  time(NULL) - recorder->began > GUEST_START_SECONDS);
}

/* The host records first and last, so that it covers all of its guests. */
static int advance(struct recorder *recorder, bool at_watermark)
{
	if (child_changed)
		reap(recorder);
	if (recorder->phase <= RECORDING && told_to_end) {
		tsync_guests_stop(&recorder->guests);
		recorder->phase = ENDING_GUESTS;
	}
	if (recorder->phase == STARTING && may_start(recorder)) {
		recorder->phase = RECORDING;
		return start(recorder);
	}
	if (recorder->phase == ENDING_GUESTS && !recorder->guests.running) {
		fcntl(recorder->input.fd, F_SETFL, O_NONBLOCK);
		recorder->phase++;
	} else if (recorder->phase > ENDING_GUESTS && at_watermark) {
		recorder->phase++;
	}
	return 0;
}

/* Adds what it takes to name the functions in a piece's samples. NULL ends the recording. */
static int add_names(struct tsync_output *output, const struct tsync_piece *piece)
{
	return tsync_kallsyms_add(output, piece) || tsync_mappings_add(output, piece);
}

static int keep(struct tsync_output *output, struct tsync_piece *piece)
{
	return (output->swept && add_names(output, piece)) || tsync_output_from_now(output, piece);
}

static int follow(struct recorder *recorder)
{
	enum tsync_input_status status;
	struct tsync_piece *piece;

	while ((status = tsync_input_next(&recorder->input, &piece)) < TSYNC_INPUT_END) {
		if (status == TSYNC_INPUT_PIECE && keep(&recorder->output, piece))
			return recorder->output.full ? 0 : -1;
		if (advance(recorder,
			    status == TSYNC_INPUT_PIECE && piece->kind == TSYNC_PIECE_WATERMARK))
			return -1;
		if (recorder->phase == ENDED)
			return 0;
	}
	if (status == TSYNC_INPUT_END && !told_to_end)
		tsync_complain("recording was switched off, or the module unloaded: ending here");
	return status == TSYNC_INPUT_ERROR ? -1 : 0;
}

static int end_command(struct recorder *recorder)
{
	int status = recorder->child_status;

	if (recorder->child) {
		kill(recorder->child, SIGTERM);
		waitpid(recorder->child, NULL, 0);
	} else if (WIFEXITED(status) && WEXITSTATUS(status)) {
		return tsync_complain("%s exited with status %d; the recording is whole",
				      recorder->command[0], WEXITSTATUS(status));
	} else if (WIFSIGNALED(status) && WTERMSIG(status) != SIGINT) {
		return tsync_complain("%s: %s; the recording is whole", recorder->command[0],
				      strsignal(WTERMSIG(status)));
	}
	return 0;
}

static int record(struct recorder *recorder)
{
	struct tsync_output *output = &recorder->output;
	int err;

	if (tsync_output_open(output, recorder->path))
		return TSYNC_FAILED;
	output->max_size = recorder->max_size;
	if (tsync_is_sampling()) {
		output->max_size -= tsync_kallsyms_room(recorder->max_size);
		tsync_mappings_watch();
	}
	recorder->began = time(NULL);
	tsync_settings_for_guests(&recorder->settings, recorder->guests.options,
				  sizeof(recorder->guests.options));
	tsync_guests_start(&recorder->guests, recorder->path, recorder->max_size);
	err = follow(recorder);
	tsync_guests_stop(&recorder->guests);
	tsync_guests_reap(&recorder->guests, true);
	output->max_size = recorder->max_size;
	err |= !ferror(output->file) && add_names(output, NULL) && !output->full;
	err |= recorder->guests.failed;
	err |= tsync_output_close(output);
	err |= end_command(recorder);
	return err ? TSYNC_FAILED : TSYNC_DONE;
}

static int run(struct recorder *recorder)
{
	int status;

	if (tsync_input_open_buffer(&recorder->input))
		return TSYNC_FAILED;
	if (!tsync_is_enabled())
		return tsync_complain("recording is off: write 1 to " TSYNC_SYSFS "/enable");
	catch_signals();
	status = tsync_settings_apply(&recorder->settings) ?: record(recorder);
	return tsync_settings_restore(&recorder->settings) ?: status;
}

static int take_option(struct recorder *recorder, int key, char **argv)
{
	switch (key) {
	case 'o':
		recorder->path = optarg;
		return 0;
	case 'd':
		if (tsync_parse_time(optarg, &recorder->duration_ns) || !recorder->duration_ns)
			return tsync_usage("record", "-d %s: not a duration, such as 200ms",
					   optarg);
		return 0;
	case KEY_GUEST:
		if (recorder->guests.n == TSYNC_MAX_GUESTS)
			return tsync_usage("record", "the limit is %d guests", TSYNC_MAX_GUESTS);
		recorder->guests.commands[recorder->guests.n++] = optarg;
		return 0;
	case KEY_MAX_SIZE:
		if (tsync_parse_size(optarg, &recorder->max_size))
			return tsync_usage("record", "%s is not a size, such as 500M", optarg);
		return 0;
	default:
		if (!tsync_settings_take(&recorder->settings, key, optarg))
			return tsync_bad_option("record", key, argv);
		return 0;
	}
}

int tsync_record_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "output", required_argument, NULL, 'o' },
		{ "duration", required_argument, NULL, 'd' },
		{ "guest", required_argument, NULL, KEY_GUEST },
		{ "max-size", required_argument, NULL, KEY_MAX_SIZE },
		TSYNC_SETTINGS_OPTIONS,
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	static struct recorder recorder = { .path = TSYNC_DEFAULT_OUTPUT };
	int key;

	while ((key = getopt_long(argc, argv, "+:o:d:h", options, NULL)) != -1) {
		if (key == 'h')
			return fputs(help, stdout) < 0;
		if (take_option(&recorder, key, argv))
			return TSYNC_USAGE;
	}
	recorder.command = argv + optind;
	if ((*recorder.command || recorder.guests.n) && !strcmp(recorder.path, "-"))
		return tsync_usage("record", "with a command or a guest, -o must name a file");
	return run(&recorder);
}
