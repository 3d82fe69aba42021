// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "output.h"
#include "recorder.h"

/* A recording holds kernel addresses, so a file is always made anew, for its owner alone. */
static int create(const char *path)
{
	char old[PATH_MAX + sizeof(".old")];
	struct stat status;

	if (!strcmp(path, "-") || !strcmp(path, "/dev/stdout"))
		return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	if (!stat(path, &status)) {
		if (!S_ISREG(status.st_mode))
			return open(path, O_WRONLY | O_CLOEXEC);
		snprintf(old, sizeof(old), "%s.old", path);
		if (rename(path, old))
			return -1;
	}
	return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

static int fail(const struct tsync_output *output)
{
	tsync_complain("%s: %m", output->path);
	return -1;
}

int tsync_output_open(struct tsync_output *output, const char *path)
{
	int fd = create(path);

	output->path = path;
	output->size = 0;
	output->max_size = 0;
	output->full = false;
	output->swept = false;
	if (fd >= 0 && isatty(fd)) {
		tsync_complain("%s is a terminal, and a recording is not text", path);
		close(fd);
		return -1;
	}
	output->file = fd < 0 ? NULL : fdopen(fd, "w");
	if (!output->file)
		return fail(output);
	setvbuf(output->file, output->buffer, _IOFBF, sizeof(output->buffer));
	return 0;
}

/* Flushes at each watermark, so that a recorder that is killed loses one sweep at most. */
int tsync_output_write(struct tsync_output *output, const struct tsync_piece *piece)
{
	if (output->max_size && output->size + tsync_piece_size(piece) > output->max_size) {
		if (!output->full)
			tsync_complain("%s has reached its largest size, and ends here",
				       output->path);
		output->full = true;
		return -1;
	}
	if (fwrite(piece, tsync_piece_size(piece), 1, output->file) != 1 ||
	    (piece->kind == TSYNC_PIECE_WATERMARK && fflush(output->file)))
		return fail(output);
	output->size += tsync_piece_size(piece);
	output->swept |= piece->kind == TSYNC_PIECE_WATERMARK;
	return 0;
}

/* That is the latest stretch of each ring, which names the tasks and maps the vCPUs. */
int tsync_output_from_now(struct tsync_output *output, struct tsync_piece *piece)
{
	if (!output->swept && piece->kind == TSYNC_PIECE_BLOCK) {
		if (piece->flags & TSYNC_PIECE_HISTORY)
			return 0;
		piece->flags |= TSYNC_PIECE_CONTEXT;
		tsync_piece_seal(piece);
	}
	return tsync_output_write(output, piece);
}

int tsync_output_close(struct tsync_output *output)
{
	int failed_before = ferror(output->file);

	if (fclose(output->file) && !failed_before)
		return fail(output);
	return failed_before ? -1 : 0;
}
