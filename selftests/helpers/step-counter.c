// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: step-counter CPU CYCLES [adjust]
 * Moves the TSC of one x86 CPU, by writing it or else TSC_ADJUST.
 */
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MSR_TSC 0x10
#define MSR_TSC_ADJUST 0x3b

int main(int argc, char **argv)
{
	int reg = argc == 4 ? MSR_TSC_ADJUST : MSR_TSC;
	char path[32];
	cpu_set_t cpus;
	uint64_t value;
	int fd;

	if (argc != 3 && argc != 4)
		errx(2, "usage: step-counter CPU CYCLES [adjust]");
	CPU_ZERO(&cpus);
	CPU_SET(atoi(argv[1]), &cpus);
	snprintf(path, sizeof(path), "/dev/cpu/%d/msr", atoi(argv[1]));
	fd = open(path, O_RDWR);
	if (fd < 0 || sched_setaffinity(0, sizeof(cpus), &cpus) ||
	    pread(fd, &value, sizeof(value), reg) < 0)
		err(1, "%s", path);
	value += atoll(argv[2]);
	if (pwrite(fd, &value, sizeof(value), reg) < 0)
		err(1, "%s", path);
	return 0;
}
