// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: channel-run [-i] DIR COMMAND...
 *
 * Runs a shell command through a channel, as ssh would; -i passes standard input on. The exit
 * status is the command's, or 255 if the machine went away first. That is judged from DIR/pid and
 * DIR/console, where they exist.
 */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <unistd.h>

#include "channel.h"

/* A frame of this size enters a FIFO whole or not at all, even if its writer is killed. */
#define STDIN_CHUNK (PIPE_BUF - offsetof(struct frame, data))

static struct port port;
static struct frame request = { .tag = TAG_REQUEST };
static const char *dir;
static FILE *console;
static pid_t qemu;

static FILE *open_in_dir(const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", dir, name);
	return fopen(path, "re");
}

static void check_machine(void)
{
	char line[256];

	if (qemu && kill(qemu, 0))
		errx(255, "%s: QEMU has exited", dir);
	if (!console)
		return;
	clearerr(console);
	while (fgets(line, sizeof(line), console))
		if (strstr(line, "end Kernel panic") || strstr(line, "reboot: "))
			errx(255, "%s: %.*s", dir, (int)strcspn(line, "\r\n"), line);
}

static void watch_machine(void)
{
	FILE *pid = open_in_dir("pid");

	if (!pid || fscanf(pid, "%d", &qemu) != 1)
		return;
	fclose(pid);
	console = open_in_dir("console");
	if (console)
		fseek(console, 0, SEEK_END);
	port.idle = check_machine;
}

static void cancel(int number)
{
	frame_send(&port, &request, FRAME_CANCEL, 0);
	_exit(128 + number);
}

static void send_command(uint64_t tag, char **words)
{
	size_t length = sizeof(tag);

	memcpy(request.data, &tag, sizeof(tag));
	for (; *words; words++) {
		size_t room = sizeof(request.data) - length;
		size_t wanted = snprintf(request.data + length, room, "%s ", *words);

		if (wanted >= room)
			errx(255, "the command is too long");
		length += wanted;
	}
	frame_send(&port, &request, FRAME_COMMAND, length - 1);
}

static void send_input(void)
{
	ssize_t length;

	if (fork())
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	while ((length = read(STDIN_FILENO, request.data, STDIN_CHUNK)) > 0)
		frame_send(&port, &request, FRAME_STDIN, length);
	frame_send(&port, &request, FRAME_STDIN, 0);
	_exit(0);
}

int main(int argc, char **argv)
{
	bool with_input = argc > 1 && !strcmp(argv[1], "-i");
	static struct frame reply;
	uint64_t tag;

	if (argc < 3 + with_input)
		errx(255, "usage: channel-run [-i] DIR COMMAND...");
	dir = argv[1 + with_input];
	for (int i = 0; !port_open(&port, dir, i % CHANNEL_PORTS + 1); i++)
		if (i >= CHANNEL_PORTS)
			usleep(20000);
	watch_machine();

	if (getrandom(&tag, sizeof(tag), GRND_INSECURE) != sizeof(tag))
		err(255, "getrandom");
	send_command(tag, argv + 2 + with_input);
	if (with_input)
		send_input();
	else
		frame_send(&port, &request, FRAME_STDIN, 0);
	signal(SIGINT, cancel);
	signal(SIGTERM, cancel);
	signal(SIGPIPE, cancel);

	for (;;) {
		frame_receive(&port, &reply, tag);
		if (reply.type == FRAME_EXIT)
			return (unsigned char)reply.data[0];
		if (!write_all(reply.type == FRAME_STDOUT ? STDOUT_FILENO : STDERR_FILENO,
			       reply.data, reply.length))
			cancel(SIGPIPE);
	}
}
