/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A channel runs shell commands on the other side of a few virtio serial ports, one command per
 * port at a time. It has no connection state, so it survives snapshots, resets and migration.
 *
 * A channel is a directory. Inside a machine it holds the ports as 1, 2, ...; beside QEMU it holds
 * the FIFOs 1.in, 1.out, ... of QEMU's "pipe" back end.
 */
#ifndef RIG_CHANNEL_H
#define RIG_CHANNEL_H

#include <stdbool.h>
#include <stdint.h>

#define CHANNEL_PORTS 4
#define FRAME_MAX 32768

enum frame_type {
	FRAME_COMMAND,
	FRAME_STDIN, /* empty at end of file */
	FRAME_CANCEL,
	FRAME_STDOUT,
	FRAME_STDERR,
	FRAME_EXIT,
};

struct frame {
	/* What a reader looks for, to skip the remains of an abandoned command. */
	uint64_t tag;
	uint32_t type;
	uint32_t length;
	char data[FRAME_MAX - 16];
};

/* The tag of frames to the server. A command's data starts with the tag for its replies. */
#define TAG_REQUEST 0x9d3c51e7a4f2086bULL

struct port {
	int rx;
	int tx;
	/* Called after each second without input, if set. */
	void (*idle)(void);
};

bool port_open(struct port *port, const char *dir, int number);
void frame_send(const struct port *port, struct frame *frame, enum frame_type type, size_t length);
void frame_receive(const struct port *port, struct frame *frame, uint64_t tag);
bool write_all(int fd, const void *data, size_t length);

#endif
