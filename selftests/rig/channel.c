// SPDX-License-Identifier: GPL-2.0
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "channel.h"

#define HEADER_SIZE offsetof(struct frame, data)

static int open_end(const char *dir, int number, const char *suffix)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%d%s", dir, number, suffix);
	return open(path, O_RDWR | O_CLOEXEC);
}

/* Returns false if another process is using the port. */
bool port_open(struct port *port, const char *dir, int number)
{
	port->rx = open_end(dir, number, "");
	port->tx = port->rx;
	if (port->rx >= 0 || errno == EBUSY)
		return port->rx >= 0;

	port->rx = open_end(dir, number, ".out");
	port->tx = open_end(dir, number, ".in");
	if (port->rx < 0 || port->tx < 0)
		err(255, "%s", dir);
	if (!flock(port->rx, LOCK_EX | LOCK_NB))
		return true;
	close(port->rx);
	close(port->tx);
	return false;
}

bool write_all(int fd, const void *data, size_t length)
{
	while (length) {
		ssize_t done = write(fd, data, length);

		if (done < 0)
			return false;
		data += done;
		length -= done;
	}
	return true;
}

static size_t read_some(const struct port *port, void *data, size_t length)
{
	struct pollfd input = { .fd = port->rx, .events = POLLIN };
	ssize_t done;

	while (port->idle && !poll(&input, 1, 1000))
		port->idle();
	done = read(port->rx, data, length);
	if (done < 0)
		err(255, "reading the port");
	/* A port reads as empty until QEMU has announced its end. */
	if (!done)
		usleep(10000);
	return done;
}

/* Buffered, because the search for a tag takes a byte at a time. A process reads one port only. */
static void read_all(const struct port *port, void *data, size_t length)
{
	static char buffer[FRAME_MAX];
	static size_t start, end;

	while (length) {
		size_t part = end - start < length ? end - start : length;

		memcpy(data, buffer + start, part);
		start += part;
		data += part;
		length -= part;
		if (length) {
			start = 0;
			end = read_some(port, buffer, sizeof(buffer));
		}
	}
}

void frame_send(const struct port *port, struct frame *frame, enum frame_type type, size_t length)
{
	frame->type = type;
	frame->length = length;
	if (!write_all(port->tx, frame, HEADER_SIZE + length))
		err(255, "writing the port");
}

/* The data is followed by a NUL. */
void frame_receive(const struct port *port, struct frame *frame, uint64_t tag)
{
	char *header = (char *)frame;

	read_all(port, header, HEADER_SIZE);
	while (frame->tag != tag || frame->length >= sizeof(frame->data)) {
		memmove(header, header + 1, HEADER_SIZE - 1);
		read_all(port, header + HEADER_SIZE - 1, 1);
	}
	read_all(port, frame->data, frame->length);
	frame->data[frame->length] = '\0';
}
