// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: last-words TAG COUNT PAUSE_US
 * Writes the marks "TAG NUMBER RAW_NS PADDING", for ever if COUNT is 0, and prints a line after
 * the first. A page of its memory says how many are written, so that a dump carries the truth.
 */
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static struct {
	char name[32];
	volatile uint64_t written;
} witness __attribute__((aligned(4096)));

static void write_mark(int fd, const char *tag, unsigned long long number)
{
	char line[256], padding[100];
	struct timespec now;

	memset(padding, 'a' + (int)(number % 26), sizeof(padding));
	clock_gettime(CLOCK_MONOTONIC_RAW, &now);
	if (write(fd, line,
		  snprintf(line, sizeof(line), "%.16s %llu %lld %.*s\n", tag, number,
			   now.tv_sec * 1000000000LL + now.tv_nsec, (int)(1 + number * 7 % 97),
			   padding)) < 0)
		err(1, "mark");
}

int main(int argc, char **argv)
{
	int fd = open("/sys/kernel/tsync/mark", O_WRONLY);
	unsigned long count, pause_us;

	if (argc != 4)
		errx(2, "usage: last-words TAG COUNT PAUSE_US");
	count = strtoul(argv[2], NULL, 10);
	pause_us = strtoul(argv[3], NULL, 10);
	snprintf(witness.name, sizeof(witness.name), "witness of %.16s", argv[1]);
	while (!count || witness.written < count) {
		write_mark(fd, argv[1], witness.written);
		if (++witness.written == 1 && (puts("writing") < 0 || fflush(stdout)))
			err(1, "standard output");
		if (pause_us)
			usleep(pause_us);
	}
	return 0;
}
