// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: hog NAME CPU PRIORITY MILLISECONDS [TID STATE]
 * Spins on CPU under NAME; for ever if MILLISECONDS is 0. A PRIORITY above 0 is SCHED_FIFO.
 * With TID, it starts at a moment when that thread is in STATE, as /proc gives it.
 */
#define _GNU_SOURCE
#include <err.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

static long long now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

static long number(const char *text)
{
	return strtol(text, NULL, 10);
}

static char state_of(const char *tid)
{
	char text[256];
	FILE *file;

	snprintf(text, sizeof(text), "/proc/%s/task/%s/stat", tid, tid);
	file = fopen(text, "r");
	if (!file || !fgets(text, sizeof(text), file))
		err(1, "thread %s", tid);
	fclose(file);
	return strrchr(text, ')')[2];
}

int main(int argc, char **argv)
{
	struct sched_param param;
	long long end_ms;
	cpu_set_t cpus;

	if (argc != 5 && argc != 7)
		errx(2, "usage: hog NAME CPU PRIORITY MILLISECONDS [TID STATE]");
	prctl(PR_SET_NAME, argv[1]);
	param.sched_priority = (int)number(argv[3]);
	if (param.sched_priority && sched_setscheduler(0, SCHED_FIFO, &param))
		err(1, "priority %s", argv[3]);
	CPU_ZERO(&cpus);
	CPU_SET(number(argv[2]), &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus))
		err(1, "CPU %s", argv[2]);

	/* The sleep keeps the cost of starting apart from the stall. */
	do
		usleep(53000);
	while (argc == 7 && state_of(argv[5]) != argv[6][0]);

	end_ms = now_ms() + number(argv[4]);
	while (!number(argv[4]) || now_ms() <= end_ms) {
		for (volatile int i = 0; i < 10000; i++)
			;
	}
	/* And this one the cost of exiting. */
	usleep(53000);
	return 0;
}
