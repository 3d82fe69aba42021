// SPDX-License-Identifier: GPL-2.0
/* Usage: shapeshift COUNT. Starts that many tasks, each of which sleeps under several names. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	char name[32];

	if (argc != 2)
		errx(2, "usage: shapeshift COUNT");
	for (int task = 0; task < atoi(argv[1]); task++) {
		if (fork())
			continue;
		/* Back to an earlier name too, and names that differ only in their last byte. */
		for (int turn = 0; turn < 6; turn++) {
			snprintf(name, sizeof(name), "shape %03d turn%d", task % 1000, turn % 4);
			prctl(PR_SET_NAME, name);
			usleep(1000);
		}
		return 0;
	}
	while (wait(NULL) > 0)
		;
	return 0;
}
