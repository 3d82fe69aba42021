// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: step-midway ROUNDS CYCLES [CPU]...
 * A workload for a guest: works and sleeps on each CPU in turn, and halfway through moves
 * the TSC of the named CPUs by CYCLES. That takes the msr module.
 */
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MSR_TSC 0x10

static void move_to(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		err(1, "CPU %d", cpu);
}

static void step(int cpu, long long cycles)
{
	long long value;
	char path[32];
	int fd;

	move_to(cpu);
	snprintf(path, sizeof(path), "/dev/cpu/%d/msr", cpu);
	fd = open(path, O_RDWR);
	if (fd < 0 || pread(fd, &value, sizeof(value), MSR_TSC) < 0)
		err(1, "%s", path);
	value += cycles;
	if (pwrite(fd, &value, sizeof(value), MSR_TSC) < 0)
		err(1, "%s", path);
	close(fd);
}

static void work(int rounds)
{
	for (int round = 0; round < rounds; round++) {
		move_to(round / 8 % sysconf(_SC_NPROCESSORS_ONLN));
		for (volatile int i = 0; i < 500000; i++)
			;
		usleep(3000);
	}
}

int main(int argc, char **argv)
{
	if (argc < 3)
		errx(2, "usage: step-midway ROUNDS CYCLES [CPU]...");
	work(atoi(argv[1]) / 2);
	for (int i = 3; i < argc; i++)
		step(atoi(argv[i]), atoll(argv[2]));
	work(atoi(argv[1]) / 2);
	return 0;
}
