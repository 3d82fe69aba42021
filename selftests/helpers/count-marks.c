// SPDX-License-Identifier: GPL-2.0
/* Usage: count-marks COUNT. Writes the marks "n 0", "n 1" and so on, with a pause now and then. */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int fd = open("/sys/kernel/tsync/mark", O_WRONLY);

	if (argc != 2)
		errx(2, "usage: count-marks COUNT");
	for (int i = 0; i < atoi(argv[1]); i++) {
		char line[32];

		if (write(fd, line, snprintf(line, sizeof(line), "n %d\n", i)) < 0)
			err(1, "mark");
		if (i % 500 == 0)
			usleep(10000);
	}
	return 0;
}
