// SPDX-License-Identifier: GPL-2.0
/* Fails each allocation in turn. Needs the debug kernel, whose checks judge what is left behind. */
#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>

#include "kselftest_harness.h"

#define SYS "/sys/kernel/tsync/"
#define PAGES "/sys/kernel/debug/fail_page_alloc/"
#define FAIL_NTH "/proc/thread-self/fail-nth"
#define NEVER 1000000
#define MARGIN 40 /* the loader also allocates as it gives up */

static int put(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);
	ssize_t size = write(fd, text, strlen(text));

	close(fd);
	return size < 0 ? -1 : 0;
}

/* Runs @call with its @nth allocation failing. Returns how many short of that it stopped. */
static int with_failure(int nth, long (*call)(int fd), int fd, long *result)
{
	int control = open(FAIL_NTH, O_RDWR);
	char left[16] = "";

	dprintf(control, "%d", nth);
	*result = call(fd);
	if (pread(control, left, sizeof(left) - 1, 0) < 0 || write(control, "0", 1) < 0)
		abort();
	close(control);
	return atoi(left);
}

static int buffer_kb = 16;

static long load(int fd)
{
	char parameters[64];

	snprintf(parameters, sizeof(parameters), "buffer_kb=%d events=sched", buffer_kb);
	return syscall(SYS_finit_module, fd, parameters, 0);
}

/* About where the kernel's loader ends and the module begins: rings too large are refused there. */
static int first_own_allocation(int fd)
{
	long result;
	int most_left = 0;

	/* The first loads also fill caches, and so take more. */
	buffer_kb = 1 << 20;
	for (int i = 0; i < 5; i++) {
		int left = with_failure(NEVER, load, fd, &result);

		most_left = left > most_left ? left : most_left;
	}
	return NEVER - most_left - MARGIN;
}

static long unload(void)
{
	return syscall(SYS_delete_module, "tsync", 0);
}

static ssize_t read_buffer(int fd)
{
	char byte;

	return read(fd, &byte, 1);
}

static long write_groups(int fd)
{
	return write(fd, "sched,irq,timer,power", 21);
}

static bool groups_are(const char *wanted)
{
	int fd = open(SYS "events", O_RDONLY);
	char text[64] = "";
	bool same = read(fd, text, sizeof(text) - 1) > 0 && !strcmp(text, wanted);

	close(fd);
	return same;
}

FIXTURE(faults)
{
	int module;
};

FIXTURE_SETUP(faults)
{
	ASSERT_EQ(0, put("/sys/kernel/debug/failslab/verbose", "0"));
	ASSERT_EQ(0, put("/sys/kernel/debug/failslab/ignore-gfp-wait", "N"));
	ASSERT_EQ(0, put(PAGES "verbose", "0"));
	ASSERT_EQ(0, put(PAGES "ignore-gfp-wait", "N"));
	ASSERT_EQ(0, put(PAGES "ignore-gfp-highmem", "N"));
	ASSERT_EQ(0, put(PAGES "min-order", "0"));
	self->module = open(getenv("TSYNC_KO"), O_RDONLY);
}

FIXTURE_TEARDOWN(faults)
{
	unload();
}

TEST_F_TIMEOUT(faults, loading_fails_cleanly_and_cpus_can_still_be_plugged, 600)
{
	int first = first_own_allocation(self->module), failures = 0;
	long result;

	/*
	 * Rings this large come from vmalloc, whose bookkeeping can be made to fail. The checks'
	 * own allocations shift the count by a few from load to load, so go on past the end.
	 */
	buffer_kb = 8192;
	for (int nth = first, beyond = 0; beyond < 3; nth++) {
		beyond += !!with_failure(nth, load, self->module, &result);
		failures += result != 0;
		ASSERT_EQ(result, access(SYS, F_OK));
		if (!result)
			ASSERT_EQ(0, unload());
	}
	TH_LOG("%d loads failed, from allocation %d on", failures, first);
	EXPECT_LT(20, failures);
	ASSERT_EQ(0, load(self->module));
	EXPECT_EQ(0, put("/sys/devices/system/cpu/cpu1/online", "0"));
	EXPECT_EQ(0, put("/sys/devices/system/cpu/cpu1/online", "1"));
	EXPECT_EQ(0, put(SYS "mark", "still recording"));
}

TEST_F_TIMEOUT(faults, a_setting_that_fails_changes_nothing, 600)
{
	int failures = 0, fd;
	bool failed = true;
	long result;

	ASSERT_EQ(0, load(self->module));
	for (int nth = 1; failed; nth++) {
		fd = open(SYS "events", O_WRONLY);
		failed = !with_failure(nth, write_groups, fd, &result);
		close(fd);
		failures += result < 0;
		ASSERT_TRUE(groups_are(result < 0 ? "sched\n" : "sched,irq,timer,power\n"));
		ASSERT_EQ(0, put(SYS "events", "sched"));
	}
	EXPECT_LT(10, failures);
}

/* One failure only sends kvzalloc() on to vmalloc, so here the first several all fail. */
TEST_F(faults, a_read_that_fails_can_be_tried_again)
{
	int failures = 0, fd;
	char times[16];

	ASSERT_EQ(0, load(self->module));
	ASSERT_EQ(0, put(PAGES "task-filter", "Y"));
	ASSERT_EQ(0, put("/proc/self/make-it-fail", "1"));
	for (int count = 1; count <= 8; count++) {
		snprintf(times, sizeof(times), "%d", count);
		fd = open(SYS "buffer", O_RDONLY);
		put(PAGES "times", times);
		put(PAGES "probability", "100");
		failures += read_buffer(fd) < 0 && errno == ENOMEM;
		/* This takes pages too, and may use up the failures that are left. */
		for (int tries = 0; put(PAGES "probability", "0"); tries++)
			ASSERT_LT(tries, count);
		ASSERT_EQ(1, read_buffer(fd));
		close(fd);
	}
	EXPECT_LT(0, failures);
}

TEST_HARNESS_MAIN
