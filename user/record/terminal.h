/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A command in a process group of its own is spared Ctrl-C, but stops if it asks for a
 * password. These lend it the terminal for that, one command at a time.
 */
#ifndef TSYNC_TERMINAL_H
#define TSYNC_TERMINAL_H

#include <sys/types.h>

/* Returns the terminal if @leader was waiting for it and now has it; or else -1. */
int tsync_terminal_lend(pid_t leader);
void tsync_terminal_take_back(int terminal);

#endif
