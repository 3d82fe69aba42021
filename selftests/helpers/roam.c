// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: roam ROUNDS
 * Works a little and sleeps a little, on each CPU in turn.
 */
#include <err.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define ROUNDS_PER_CPU 8
/* Longer than a tick, since without high-resolution timers only a tick can sample it. */
#define WORK (CLOCKS_PER_SEC / 200)

int main(int argc, char **argv)
{
	long cpus = sysconf(_SC_NPROCESSORS_ONLN);
	cpu_set_t set;

	if (argc != 2)
		errx(2, "usage: roam ROUNDS");
	for (int round = 0; round < atoi(argv[1]); round++) {
		CPU_ZERO(&set);
		CPU_SET(round / ROUNDS_PER_CPU % cpus, &set);
		if (sched_setaffinity(0, sizeof(set), &set))
			err(1, "cannot move");
		for (clock_t start = clock(); clock() - start < WORK;) {
			for (volatile int i = 0; i < 500000; i++)
				;
		}
		usleep(3000);
	}
	return 0;
}
