// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include "terminal.h"

int tsync_terminal_lend(pid_t leader)
{
	siginfo_t stopped = { 0 };
	int terminal;

	if (waitid(P_PID, leader, &stopped, WSTOPPED | WNOHANG | WNOWAIT) || !stopped.si_pid)
		return -1;
	terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
	if (terminal < 0)
		return -1;
	/* We have it to lend only in the foreground, and while no other guest's command has it. */
	if (flock(terminal, LOCK_EX | LOCK_NB) || tcgetpgrp(terminal) != getpgrp() ||
	    tcsetpgrp(terminal, leader)) {
		close(terminal);
		return -1;
	}
	kill(-leader, SIGCONT);
	return terminal;
}

void tsync_terminal_take_back(int terminal)
{
	if (terminal < 0)
		return;
	signal(SIGTTOU, SIG_IGN);
	tcsetpgrp(terminal, getpgrp());
	close(terminal);
}
