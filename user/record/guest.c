// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "guest.h"
#include "input.h"
#include "kallsyms.h"
#include "output.h"
#include "recorder.h"
#include "terminal.h"

#define SUFFIX ".tsync"
#define PROMPT_POLL_MS 50
#define GREETING "tsync-stream\n"
#define MAX_BANNER (64 * 1024)
#define PATIENCE_SECONDS 30

/*
 * Goes to the shell's standard input, as one line, so that the next read is the script's own.
 * That read returns when we hang up, and cat is then given time for a last sweep. Only
 * tsync-record can add symbols or take options, which the script finds in $o.
 */
static const char script[] =
	"b=" TSYNC_SYSFS "/buffer; r=\"cat $b\"; "
	"if command -v tsync-record >/dev/null; then r=\"tsync-record -o - $o\"; "
	"elif [ -n \"$o\" ]; then echo \"$o needs tsync-record there\" >&2; exit 1; fi; "
	"[ -e $b ] || { echo 'the tsync module is not loaded there' >&2; exit 1; }; "
	"[ -r $b ] || { echo 'the shell there is not root' >&2; exit 1; }; "
	"read on <" TSYNC_SYSFS "/enable; "
	"[ $on = 1 ] || { echo 'recording is off there' >&2; exit 1; }; "
	"exec 3<&0; (read x <&3; sleep 0.5 || sleep 1; kill $$) >/dev/null 2>&1 & "
	"echo; echo tsync-stream; exec $r\n";

struct shell {
	const char *options;
	pid_t pid;
	int errors;
};

static volatile sig_atomic_t to_shell = -1, hung_up, out_of_patience;

static void hang_up(int signal)
{
	out_of_patience |= signal == SIGALRM;
	if (hung_up)
		return;
	hung_up = 1;
	close(to_shell);
	alarm(PATIENCE_SECONDS);
}

static int start_shell(struct shell *shell, const char *command, struct tsync_input *input,
		       const sigset_t *signals)
{
	int in[2], out[2], errors[2];

	if (pipe2(in, O_CLOEXEC) || pipe2(out, O_CLOEXEC) || pipe2(errors, O_CLOEXEC) ||
	    dprintf(in[1], "o='%s'; %s", shell->options, script) < 0)
		return -1;
	shell->pid = fork();
	if (!shell->pid) {
		setpgid(0, 0); /* Ctrl-C is ours to pass on */
		sigprocmask(SIG_UNBLOCK, signals, NULL);
		dup2(in[0], STDIN_FILENO);
		dup2(out[1], STDOUT_FILENO);
		dup2(errors[1], STDERR_FILENO);
		execl("/bin/sh", "sh", "-c", command, (char *)NULL);
		_exit(127);
	}
	close(in[0]);
	close(out[1]);
	close(errors[1]);
	to_shell = in[1];
	shell->errors = errors[0];
	input->fd = out[0];
	input->name = command;
	return shell->pid < 0 ? -1 : 0;
}

/* A login may print a banner first. */
static bool await_greeting(const struct shell *shell, int fd)
{
	struct pollfd input = { .fd = fd, .events = POLLIN };
	char seen[sizeof(GREETING)] = "";
	int terminal = -1;
	size_t n = 0;

	while (!hung_up && n < MAX_BANNER && strcmp(seen, GREETING) != 0) {
		if (poll(&input, 1, PROMPT_POLL_MS) <= 0) {
			terminal = terminal < 0 ? tsync_terminal_lend(shell->pid) : terminal;
			continue;
		}
		memmove(seen, seen + 1, sizeof(seen) - 2);
		if (read(fd, &seen[sizeof(seen) - 2], 1) != 1)
			break;
		n++;
	}
	tsync_terminal_take_back(terminal);
	return strcmp(seen, GREETING) == 0;
}

/* What the other side wrote to standard error is the guest's text: pass on plain ASCII only. */
static int complain(const struct shell *shell, const char *command, const char *what)
{
	char said[400] = "";
	ssize_t size;

	fcntl(shell->errors, F_SETFL, O_NONBLOCK);
	size = read(shell->errors, said, sizeof(said) - 1);
	for (ssize_t i = 0; i < size; i++)
		said[i] = isprint((unsigned char)said[i]) ? said[i] : ' ';
	return tsync_complain("guest '%s' %s%s%s", command, what, size > 0 ? ": " : "", said);
}

static int copy(const struct shell *shell, struct tsync_input *input, struct tsync_output *output,
		int starting)
{
	enum tsync_input_status status;
	unsigned long long max_size = output->max_size;
	struct tsync_piece *piece;

	output->max_size -= tsync_kallsyms_room(max_size);
	while ((status = tsync_input_next(input, &piece)) < TSYNC_INPUT_END) {
		if (out_of_patience)
			return complain(shell, input->name, "did not end in time");
		if (status == TSYNC_INPUT_PIECE &&
		    (!output->full || piece->kind == TSYNC_PIECE_SYMBOLS) &&
		    tsync_output_from_now(output, piece)) {
			if (!output->full)
				return TSYNC_FAILED;
			/* The symbols come once the guest is told to end. */
			output->max_size = max_size;
			hang_up(0);
		}
		if (output->swept && starting >= 0) {
			close(starting);
			starting = -1;
		}
	}
	if (status == TSYNC_INPUT_END && !hung_up)
		return complain(shell, input->name, "ended early; its recording so far is kept");
	return status == TSYNC_INPUT_END ? TSYNC_DONE : TSYNC_FAILED;
}

static int record_guest(const char *command, const char *options, const char *path,
			unsigned long long max_size, int starting, const sigset_t *signals)
{
	static struct tsync_output output;
	static struct tsync_input input;
	struct shell shell = { .options = options };
	int status;

	/* Without SA_RESTART, so that a guest that has gone silent cannot keep us waiting. */
	tsync_catch_signals(signals, hang_up, 0);
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	if (start_shell(&shell, command, &input, signals))
		return tsync_complain("cannot run '%s': %m", command);
	sigprocmask(SIG_UNBLOCK, signals, NULL);
	if (!await_greeting(&shell, input.fd)) {
		status = complain(&shell, command, "gave no recording");
	} else if (tsync_output_open(&output, path)) {
		status = TSYNC_FAILED;
	} else {
		output.max_size = max_size;
		status = copy(&shell, &input, &output, starting);
		status = tsync_output_close(&output) ? TSYNC_FAILED : status;
	}
	kill(-shell.pid, SIGTERM);
	return status;
}

void tsync_guests_start(struct tsync_guests *guests, const char *host_path,
			unsigned long long max_size)
{
	size_t stem = strlen(host_path);
	char path[PATH_MAX + 32];
	sigset_t signals, before;
	int starting[2];

	if (stem >= strlen(SUFFIX) && !strcmp(host_path + stem - strlen(SUFFIX), SUFFIX))
		stem -= strlen(SUFFIX);
	guests->starting = -1;
	if (pipe2(starting, O_CLOEXEC)) {
		guests->failed = tsync_complain("cannot start the guests: %m");
		return;
	}
	tsync_ending_signals(&signals);
	sigprocmask(SIG_BLOCK, &signals, &before);
	for (unsigned int i = 0; i < guests->n; i++) {
		snprintf(path, sizeof(path), "%.*s.guest%u" SUFFIX, (int)stem, host_path, i + 1);
		guests->pids[i] = fork();
		if (!guests->pids[i]) {
			_exit(record_guest(guests->commands[i], guests->options, path, max_size,
					   starting[1], &signals));
		}
		if (guests->pids[i] < 0)
			guests->failed = tsync_complain("cannot run '%s': %m", guests->commands[i]);
		guests->running += guests->pids[i] > 0;
	}
	sigprocmask(SIG_SETMASK, &before, NULL);
	close(starting[1]);
	guests->starting = starting[0];
}

bool tsync_guests_started(const struct tsync_guests *guests)
{
	struct pollfd end = { .fd = guests->starting };

	return !guests->running || poll(&end, 1, 0) > 0;
}

void tsync_guests_stop(const struct tsync_guests *guests)
{
	for (unsigned int i = 0; i < guests->n; i++) {
		if (guests->pids[i] > 0)
			kill(guests->pids[i], SIGTERM);
	}
}

void tsync_guests_reap(struct tsync_guests *guests, bool wait)
{
	int status;

	for (unsigned int i = 0; i < guests->n; i++) {
		if (guests->pids[i] <= 0 ||
		    waitpid(guests->pids[i], &status, wait ? 0 : WNOHANG) <= 0)
			continue;
		guests->pids[i] = 0;
		guests->running--;
		guests->failed |= status != 0;
	}
}
