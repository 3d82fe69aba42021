// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "input.h"
#include "recorder.h"

static void explain(const struct tsync_input *input)
{
	switch (errno) {
	case ENOENT:
		tsync_complain(
			"the module is not loaded: run 'modprobe tsync', or 'insmod tsync.ko'");
		break;
	case EACCES:
		tsync_complain("only root can read %s: use sudo", input->name);
		break;
	case EPERM:
		tsync_complain("cannot read %s: the kernel is locked down for confidentiality",
			       input->name);
		break;
	case EBUSY:
		tsync_complain("%s has as many readers as it can take: end one", input->name);
		break;
	default:
		tsync_complain("%s: %m", input->name);
	}
}

int tsync_input_open_buffer(struct tsync_input *input)
{
	input->name = TSYNC_SYSFS "/buffer";
	input->taken = 0;
	input->filled = 0;
	input->fd = open(input->name, O_RDONLY | O_CLOEXEC);
	if (input->fd < 0)
		explain(input);
	return input->fd < 0 ? -1 : 0;
}

enum tsync_input_status tsync_input_next(struct tsync_input *input, struct tsync_piece **piece)
{
	for (;;) {
		size_t held = input->filled - input->taken;
		ssize_t size;

		*piece = (void *)&input->bytes[input->taken];
		if (held >= sizeof(**piece)) {
			if (__le32_to_cpu((*piece)->magic) != TSYNC_PIECE_MAGIC ||
			    __le32_to_cpu((*piece)->length) > TSYNC_BLOCK_SIZE ||
			    (*piece)->version != TSYNC_FORMAT_VERSION) {
				tsync_complain("%s: not a tsync stream of format version %d",
					       input->name, TSYNC_FORMAT_VERSION);
				return TSYNC_INPUT_ERROR;
			}
			if (held >= tsync_piece_size(*piece)) {
				input->taken += tsync_piece_size(*piece);
				return TSYNC_INPUT_PIECE;
			}
		}
		memmove(input->bytes, *piece, held);
		input->taken = 0;
		input->filled = held;
		size = read(input->fd, input->bytes + held, sizeof(input->bytes) - held);
		if (!size)
			return TSYNC_INPUT_END;
		if (size < 0)
			break;
		input->filled += size;
	}
	if (errno == ENODEV) /* the module was unloaded */
		return TSYNC_INPUT_END;
	if (errno == EAGAIN || errno == EINTR)
		return TSYNC_INPUT_AGAIN;
	explain(input);
	return TSYNC_INPUT_ERROR;
}
