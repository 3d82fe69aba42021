// SPDX-License-Identifier: GPL-2.0
/* Usage: on-terminal PROMPT ANSWER COMMAND... Runs it on a terminal, and types the answer. */
#include <err.h>
#include <pty.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	char shown[4096] = "";
	size_t size = 0;
	int terminal, status, answered = 0;

	if (argc < 4)
		errx(2, "usage: on-terminal PROMPT ANSWER COMMAND...");
	if (!forkpty(&terminal, NULL, NULL, NULL)) {
		execvp(argv[3], argv + 3);
		err(127, "%s", argv[3]);
	}
	while (size + 1 < sizeof(shown) && read(terminal, &shown[size++], 1) == 1) {
		if (!answered && strstr(shown, argv[1]))
			answered = dprintf(terminal, "%s\n", argv[2]) > 0;
	}
	puts(shown);
	return wait(&status) < 0 || status || !answered;
}
