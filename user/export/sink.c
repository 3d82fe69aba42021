// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../../uapi/format.h"
#include "sink.h"

static struct tsync_sink *open_sinks;

bool tsync_is_recording(const char *path)
{
	struct stat status;
	bool regular = !stat(path, &status) && S_ISREG(status.st_mode);
	int fd = regular ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	__le32 magic = 0;

	if (fd < 0)
		return false;
	if (read(fd, &magic, sizeof(magic)) < 0)
		magic = 0;
	close(fd);
	return __le32_to_cpu(magic) == TSYNC_PIECE_MAGIC;
}

/* Traces hold kernel addresses, so a new file is for its owner alone. */
static int create(struct tsync_sink *sink, const char *path)
{
	struct stat status;
	bool exists = !stat(path, &status);
	char *staged;

	sink->path = exists && S_ISREG(status.st_mode) ? realpath(path, NULL) : strdup(path);
	if (!sink->path)
		return tsync_fail("%s: %m", path);
	if (!strcmp(path, "-") || !strcmp(path, "/dev/stdout")) {
		sink->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	} else if (exists && !S_ISREG(status.st_mode)) {
		sink->fd = open(path, O_WRONLY | O_CLOEXEC);
	} else if (tsync_is_recording(path)) {
		return tsync_fail("%s is a tsync recording, and is not overwritten", path);
	} else if (asprintf(&staged, "%s.XXXXXX", sink->path) >= 0) {
		sink->fd = mkostemp(staged, O_CLOEXEC);
		if (sink->fd >= 0)
			sink->staged = staged;
		else
			free(staged);
	}
	if (sink->fd < 0)
		return tsync_fail("%s: %m", path);
	return isatty(sink->fd) ? tsync_fail("%s is a terminal, and a trace is not text", path) : 0;
}

struct tsync_sink *tsync_sink_open(const char *path)
{
	struct tsync_sink *sink = tsync_alloc(1, sizeof(*sink));

	if (!sink)
		return NULL;
	sink->p = sink->buffer;
	sink->fd = -1;
	sink->next = open_sinks;
	open_sinks = sink;
	if (!path || !create(sink, path))
		return sink;
	tsync_sink_close(sink);
	return NULL;
}

/* An @offset of -1 appends. */
static void write_all(struct tsync_sink *sink, off_t offset, const u8 *data, size_t size)
{
	for (size_t done = 0; sink->fd >= 0 && !sink->error && done < size;) {
		ssize_t n = offset < 0 ? write(sink->fd, data + done, size - done) :
					 pwrite(sink->fd, data + done, size - done,
						offset + (off_t)done);

		if (n < 0)
			sink->error = errno;
		done += n;
	}
}

void tsync_sink_flush(struct tsync_sink *sink)
{
	write_all(sink, -1, sink->buffer, sink->p - sink->buffer);
	sink->flushed = tsync_sink_size(sink);
	sink->p = sink->buffer;
}

void tsync_sink_write(struct tsync_sink *sink, const void *data, size_t size)
{
	for (size_t done = 0, n; done < size; done += n) {
		n = MIN(size - done, TSYNC_SINK_ROOM);
		tsync_sink_advance(sink, mempcpy(sink->p, (const u8 *)data + done, n));
	}
}

void tsync_sink_write_at(struct tsync_sink *sink, u64 offset, const void *data, size_t size)
{
	write_all(sink, (off_t)offset, data, size);
}

int tsync_sink_commit(struct tsync_sink *sink)
{
	tsync_sink_flush(sink);
	if (sink->fd < 0)
		return 0;
	if (!sink->error && sink->durable && fsync(sink->fd))
		sink->error = errno;
	if (close(sink->fd) && !sink->error)
		sink->error = errno;
	sink->fd = -1;
	if (!sink->error && sink->staged && rename(sink->staged, sink->path))
		sink->error = errno;
	if (sink->error == ESPIPE)
		return tsync_fail("%s: this format cannot be written to a pipe", sink->path);
	if (sink->error)
		return tsync_fail("%s: %s", sink->path, strerror(sink->error));
	if (sink->staged)
		*sink->staged = '\0';
	return 0;
}

static void abandon(const struct tsync_sink *sink)
{
	if (sink->staged && *sink->staged)
		unlink(sink->staged);
}

void tsync_sinks_abandon(void)
{
	for (const struct tsync_sink *sink = open_sinks; sink; sink = sink->next)
		abandon(sink);
}

void tsync_sink_close(struct tsync_sink *sink)
{
	struct tsync_sink **link = &open_sinks;

	if (!sink)
		return;
	abandon(sink);
	while (*link != sink)
		link = &(*link)->next;
	*link = sink->next;
	if (sink->fd >= 0)
		close(sink->fd);
	free(sink->staged);
	free(sink->path);
	free(sink);
}
