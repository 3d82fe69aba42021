// SPDX-License-Identifier: GPL-2.0
/* The buffer file as a file: several readers, odd reads, no blocking, the end, and unloading. */
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "../../uapi/format.h"
#include "kselftest_harness.h"

#define BUFFER "/sys/kernel/tsync/buffer"
#define MAX_READERS 64

struct stream {
	unsigned char bytes[1 << 20];
	size_t size;
};

static struct stream first, second;

static int set(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);
	ssize_t size = write(fd, text, strlen(text));

	close(fd);
	return size < 0;
}

static int mark(const char *text)
{
	return set("/sys/kernel/tsync/mark", text);
}

static int switch_off(void)
{
	return set("/sys/kernel/tsync/enable", "0");
}

/* Returns the errno that stopped it, or 0 at the end. */
static int read_all(int fd, struct stream *stream, size_t step)
{
	ssize_t size;

	while ((size = read(fd, stream->bytes + stream->size, step)) > 0)
		stream->size += size;
	return size ? errno : 0;
}

static bool holds(const struct stream *stream, const char *text)
{
	return memmem(stream->bytes, stream->size, text, strlen(text));
}

/* Leaves only the rings' bytes. False unless all pieces are sound and a watermark is last. */
static bool strip_watermarks(struct stream *stream)
{
	size_t at, kept = 0, size;
	bool marked = false;

	for (at = 0; at < stream->size; at += size) {
		struct tsync_piece *piece = (void *)&stream->bytes[at];

		if (piece->magic != TSYNC_PIECE_MAGIC ||
		    piece->checksum != tsync_piece_checksum(piece))
			return false;
		size = tsync_piece_size(piece);
		marked = piece->kind == TSYNC_PIECE_WATERMARK;
		if (!marked) {
			memmove(&stream->bytes[kept], piece, size);
			kept += size;
		}
	}
	marked &= at == stream->size;
	stream->size = kept;
	return marked;
}

FIXTURE(loaded)
{
	int fd;
};

FIXTURE_SETUP(loaded)
{
	int module = open(getenv("TSYNC_KO"), O_RDONLY);

	ASSERT_EQ(0, syscall(SYS_finit_module, module, "events=none sample_hz=0", 0));
	close(module);
	self->fd = open(BUFFER, O_RDONLY);
	ASSERT_LE(0, self->fd);
}

FIXTURE_TEARDOWN(loaded)
{
	close(self->fd);
	syscall(SYS_delete_module, "tsync", 0);
}

TEST_F(loaded, it_is_read_only_and_for_root)
{
	struct stat status;

	ASSERT_EQ(0, fstat(self->fd, &status));
	EXPECT_EQ(0400, status.st_mode & 0777);
	EXPECT_EQ(-1, open(BUFFER, O_WRONLY));
}

TEST_F(loaded, readers_get_the_same_bytes_whatever_their_read_size)
{
	int other = open(BUFFER, O_RDONLY);

	for (int i = 0; i < 3000; i++)
		ASSERT_EQ(0, mark("several blocks and several stages of these"));
	ASSERT_EQ(0, switch_off());
	ASSERT_EQ(7, read(other, second.bytes, 7));
	second.size = 7;
	EXPECT_EQ(0, read_all(self->fd, &first, 65536));
	EXPECT_EQ(0, read_all(other, &second, 333));
	ASSERT_TRUE(strip_watermarks(&first) && strip_watermarks(&second));
	EXPECT_LT(3000 * 42, first.size);
	ASSERT_EQ(first.size, second.size);
	EXPECT_EQ(0, memcmp(first.bytes, second.bytes, first.size));
	close(other);
}

TEST_F(loaded, a_reader_that_cannot_block_catches_up_and_then_gets_eagain)
{
	fcntl(self->fd, F_SETFL, O_NONBLOCK);
	ASSERT_EQ(0, mark("first mark"));
	EXPECT_EQ(EAGAIN, read_all(self->fd, &first, 4096));
	EXPECT_TRUE(holds(&first, "first mark"));
	ASSERT_EQ(0, mark("second mark"));
	EXPECT_EQ(EAGAIN, read_all(self->fd, &second, 4096));
	EXPECT_TRUE(holds(&second, "second mark") && !holds(&second, "first mark"));
	ASSERT_EQ(0, switch_off());
	EXPECT_EQ(0, read_all(self->fd, &second, 4096));
}

TEST_F(loaded, a_failed_copy_loses_nothing_and_a_seek_is_refused)
{
	void *volatile nowhere = (void *)4096;

	ASSERT_EQ(0, switch_off());
	EXPECT_EQ(-1, read(self->fd, nowhere, 100));
	EXPECT_EQ(-1, pread(self->fd, first.bytes, 100, 1 << 30));
	EXPECT_EQ(ESPIPE, errno);
	EXPECT_EQ(0, read_all(self->fd, &first, 4096));
	EXPECT_TRUE(strip_watermarks(&first));
}

TEST_F(loaded, a_full_table_evicts_nobody_and_a_closed_file_frees_its_place)
{
	int fds[MAX_READERS];
	char byte;

	for (int i = 0; i < MAX_READERS; i++) {
		fds[i] = open(BUFFER, O_RDONLY);
		ASSERT_EQ(1, read(fds[i], &byte, 1));
	}
	EXPECT_EQ(-1, read(self->fd, &byte, 1));
	EXPECT_EQ(EBUSY, errno);
	for (int i = 0; i < MAX_READERS; i++) {
		EXPECT_EQ(1, read(fds[i], &byte, 1));
		close(fds[i]);
	}
	EXPECT_EQ(1, read(self->fd, &byte, 1));
}

TEST_F(loaded, unloading_gives_a_blocked_reader_the_last_record)
{
	int status;

	ASSERT_EQ(1, read(self->fd, first.bytes, 1));
	first.size = 1;
	if (!fork()) {
		usleep(300000);
		_exit(mark("the last one") || syscall(SYS_delete_module, "tsync", 0));
	}
	EXPECT_EQ(0, read_all(self->fd, &first, 4096));
	EXPECT_TRUE(holds(&first, "the last one"));
	EXPECT_TRUE(strip_watermarks(&first));
	wait(&status);
	EXPECT_EQ(0, status);
}

TEST_HARNESS_MAIN
