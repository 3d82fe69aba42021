// SPDX-License-Identifier: GPL-2.0
/* Usage: hold-thread TID COMMAND. Stops one thread, not its process, while a command runs. */
#include <err.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

int main(int argc, char **argv)
{
	pid_t thread = argc == 3 ? atoi(argv[1]) : 0;

	if (!thread)
		errx(2, "usage: hold-thread TID COMMAND");
	if (ptrace(PTRACE_SEIZE, thread, 0, 0) || ptrace(PTRACE_INTERRUPT, thread, 0, 0) ||
	    waitpid(thread, NULL, __WALL) < 0)
		err(1, "thread %d", thread);
	return system(argv[2]) ? 1 : 0;
}
