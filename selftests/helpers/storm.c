// SPDX-License-Identifier: GPL-2.0
/* Usage: storm ROUNDS. Two tasks pass a byte back and forth: four sched events a round. */
#include <err.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int there[2], back[2];
	char byte = 0;

	if (argc != 2)
		errx(2, "usage: storm ROUNDS");
	if (pipe(there) || pipe(back))
		err(1, "pipe");
	if (!fork()) {
		close(there[1]);
		while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
			;
		return 0;
	}
	for (long rounds = atol(argv[1]); rounds; rounds--) {
		if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
			err(1, "pass");
	}
	return 0;
}
