// SPDX-License-Identifier: GPL-2.0
/* Usage: channel-serve DIR. Runs the commands that channel-run sends. */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "channel.h"

static struct port port;
static struct frame frame;
static pid_t shell;

static void cancel(int signal)
{
	kill(-shell, SIGKILL);
	_exit(0);
}

static void start_shell(const char *command, int input, int output, int errors)
{
	sigset_t none;

	shell = fork();
	if (shell < 0)
		err(1, "fork");
	if (shell)
		return;

	setsid();
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	/* These arrive ignored when the server itself is a shell's background job. */
	signal(SIGINT, SIG_DFL);
	signal(SIGQUIT, SIG_DFL);
	signal(SIGPIPE, SIG_DFL);
	dup2(input, STDIN_FILENO);
	dup2(output, STDOUT_FILENO);
	dup2(errors, STDERR_FILENO);
	execl("/bin/bash", "bash", "-c", command, NULL);
	err(127, "bash");
}

/* Returns the number of bytes passed on. */
static ssize_t forward(struct pollfd *from, enum frame_type type)
{
	ssize_t length = read(from->fd, frame.data, sizeof(frame.data) - 1);

	if (length > 0)
		frame_send(&port, &frame, type, length);
	else if (!length)
		from->fd = -1;
	return length;
}

static void relay_until_exit(struct pollfd fds[3])
{
	int status;

	while (poll(fds, 3, -1) > 0 && !fds[2].revents) {
		for (int i = 0; i < 2; i++)
			if (fds[i].revents)
				forward(&fds[i], FRAME_STDOUT + i);
	}
	waitpid(shell, &status, 0);

	/* Take what the pipes hold now; a background job may keep them open for ever. */
	for (int i = 0; i < 2; i++) {
		fcntl(fds[i].fd, F_SETFL, O_NONBLOCK);
		while (forward(&fds[i], FRAME_STDOUT + i) == sizeof(frame.data) - 1)
			;
	}
	signal(SIGTERM, SIG_IGN);
	frame.data[0] = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	frame_send(&port, &frame, FRAME_EXIT, 1);
}

/* Keeps background jobs from dying of SIGPIPE. */
static void discard_output(struct pollfd fds[2])
{
	while ((fds[0].fd >= 0 || fds[1].fd >= 0) && poll(fds, 2, -1) > 0) {
		for (int i = 0; i < 2; i++)
			if (fds[i].revents && !read(fds[i].fd, frame.data, sizeof(frame.data)))
				fds[i].fd = -1;
	}
}

static void run_command(int input)
{
	struct pollfd fds[3] = { { .events = POLLIN }, { .events = POLLIN }, { .events = POLLIN } };
	int output[2], errors[2];
	sigset_t child;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child, NULL);
	sigaction(SIGCHLD, &(struct sigaction){ .sa_flags = SA_NOCLDSTOP }, NULL);
	if (pipe2(output, O_CLOEXEC) || pipe2(errors, O_CLOEXEC))
		err(1, "pipe");
	fds[0].fd = output[0];
	fds[1].fd = errors[0];
	fds[2].fd = signalfd(-1, &child, SFD_CLOEXEC);

	memcpy(&frame.tag, frame.data, sizeof(frame.tag));
	start_shell(frame.data + sizeof(frame.tag), input, output[1], errors[1]);
	signal(SIGTERM, cancel);
	close(input);
	close(output[1]);
	close(errors[1]);
	relay_until_exit(fds);
	discard_output(fds);
}

/* Returns the process that runs the command, and in @input the command's standard input. */
static pid_t start_command(int *input)
{
	int ends[2];
	pid_t runner;

	if (pipe2(ends, O_CLOEXEC))
		err(1, "pipe");
	runner = fork();
	if (runner < 0)
		err(1, "fork");
	if (!runner) {
		prctl(PR_SET_PDEATHSIG, SIGTERM);
		close(ends[1]);
		run_command(ends[0]);
		_exit(0);
	}
	close(ends[0]);
	*input = ends[1];
	return runner;
}

static void serve(void)
{
	pid_t runner = 0;
	int input = -1;

	signal(SIGPIPE, SIG_IGN);
	for (;;) {
		frame_receive(&port, &frame, TAG_REQUEST);
		if (frame.type == FRAME_STDIN && frame.length) {
			write_all(input, frame.data, frame.length);
			continue;
		}
		close(input);
		input = -1;
		if (frame.type == FRAME_STDIN)
			continue;

		/* Not reaped yet, so the number cannot belong to another process. */
		if (runner)
			kill(runner, SIGTERM);
		while (waitpid(-1, NULL, WNOHANG) > 0)
			;
		runner = frame.type == FRAME_COMMAND ? start_command(&input) : 0;
	}
}

int main(int argc, char **argv)
{
	int number = 1;

	if (argc != 2)
		errx(2, "usage: channel-serve DIR");
	while (number < CHANNEL_PORTS && !fork()) {
		prctl(PR_SET_PDEATHSIG, SIGTERM);
		number++;
	}
	if (!port_open(&port, argv[1], number))
		errx(1, "%s/%d is in use", argv[1], number);
	serve();
}
