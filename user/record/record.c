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
#include <unistd.h>

#include "input.h"
#include "output.h"
#include "recorder.h"

static const char help[] = "Usage: tsync record [-o FILE] [-d SECONDS] [-- COMMAND [ARGUMENT]...]\n"
			   "Records from now until the time is up, COMMAND ends, or Ctrl-C.\n"
			   "\n"
			   "  -o, --output FILE       where to (" TSYNC_DEFAULT_OUTPUT
			   "); - is standard output\n"
			   "  -d, --duration SECONDS  for how long, such as 10, 0.5 or 200ms\n"
			   "\n"
			   "Example: tsync record -o host.tsync -d 10\n";

struct recorder {
	const char *path;
	long long duration_ns;
	char **command;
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
	static const int signals[] = { SIGINT, SIGTERM, SIGHUP, SIGALRM, SIGCHLD };
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };

	for (size_t i = 0; i < sizeof(signals) / sizeof(signals[0]); i++)
		sigaction(signals[i], &action, NULL);
}

/*
 * The first sweep is the past. Of that, the recording needs the latest stretch of each
 * ring, which names the tasks and maps the vCPUs, and marks it as context only.
 */
static int keep_context(struct recorder *recorder)
{
	enum tsync_input_status status;
	struct tsync_piece *piece;

	while ((status = tsync_input_next(&recorder->input, &piece)) < TSYNC_INPUT_END) {
		if (status == TSYNC_INPUT_AGAIN || piece->flags & TSYNC_PIECE_HISTORY)
			continue;
		if (piece->kind == TSYNC_PIECE_WATERMARK)
			return tsync_output_write(&recorder->output, piece);
		piece->flags |= TSYNC_PIECE_CONTEXT;
		tsync_piece_seal(piece);
		if (tsync_output_write(&recorder->output, piece))
			return -1;
	}
	return -1;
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

static bool should_end(struct recorder *recorder)
{
	if (child_changed && recorder->child) {
		child_changed = 0;
		if (waitpid(recorder->child, &recorder->child_status, WNOHANG) > 0) {
			recorder->child = 0;
			told_to_end = 1;
		}
	}
	return told_to_end;
}

/* The sweep under way when we are told to end may have begun earlier; the next has not. */
static int follow(struct recorder *recorder)
{
	enum tsync_input_status status;
	struct tsync_piece *piece;
	int sweeps_left = -1;

	while (sweeps_left &&
	       (status = tsync_input_next(&recorder->input, &piece)) < TSYNC_INPUT_END) {
		if (status == TSYNC_INPUT_PIECE) {
			if (tsync_output_write(&recorder->output, piece))
				return -1;
			sweeps_left -= sweeps_left > 0 && piece->kind == TSYNC_PIECE_WATERMARK;
		}
		if (sweeps_left < 0 && should_end(recorder)) {
			fcntl(recorder->input.fd, F_SETFL, O_NONBLOCK);
			sweeps_left = 2;
		}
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

static bool is_enabled(void)
{
	FILE *file = fopen(TSYNC_SYSFS "/enable", "re");
	bool enabled = file && fgetc(file) == '1';

	if (file)
		fclose(file);
	return enabled;
}

static int run(struct recorder *recorder)
{
	int err;

	if (tsync_input_open_buffer(&recorder->input))
		return TSYNC_FAILED;
	if (!is_enabled())
		return tsync_complain("recording is off: write 1 to " TSYNC_SYSFS "/enable");
	if (tsync_output_open(&recorder->output, recorder->path))
		return TSYNC_FAILED;
	catch_signals();
	err = keep_context(recorder) || start(recorder) || follow(recorder);
	err |= tsync_output_close(&recorder->output);
	err |= end_command(recorder);
	return err ? TSYNC_FAILED : TSYNC_DONE;
}

int tsync_record_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "output", required_argument, NULL, 'o' },
		{ "duration", required_argument, NULL, 'd' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	static struct recorder recorder = { .path = TSYNC_DEFAULT_OUTPUT };
	int key;

	while ((key = getopt_long(argc, argv, "+:o:d:h", options, NULL)) != -1) {
		switch (key) {
		case 'o':
			recorder.path = optarg;
			break;
		case 'd':
			if (tsync_parse_time(optarg, &recorder.duration_ns) ||
			    !recorder.duration_ns)
				return tsync_usage("record",
						   "-d %s: not a duration, such as 10 or 200ms",
						   optarg);
			break;
		case 'h':
			return fputs(help, stdout) < 0;
		default:
			return tsync_bad_option("record", key, argv);
		}
	}
	recorder.command = argv + optind;
	if (*recorder.command && !strcmp(recorder.path, "-"))
		return tsync_usage("record",
				   "-o - would mix the recording with the command's output");
	return run(&recorder);
}
