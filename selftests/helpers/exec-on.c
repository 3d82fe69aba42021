// SPDX-License-Identifier: GPL-2.0
/* Usage: exec-on CPU COMMAND... Like taskset, but its code lies where the other helpers' does. */
#include <err.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	cpu_set_t cpus;

	if (argc < 3)
		errx(2, "usage: exec-on CPU COMMAND...");
	CPU_ZERO(&cpus);
	CPU_SET(atoi(argv[1]), &cpus);
	if (!sched_setaffinity(0, sizeof(cpus), &cpus))
		execvp(argv[2], argv + 2);
	err(1, "%s", argv[2]);
}
