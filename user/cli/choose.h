/* SPDX-License-Identifier: GPL-2.0 */
/* Options that name a machine or a task. Those that return an int return an exit status. */
#ifndef TSYNC_CLI_CHOOSE_H
#define TSYNC_CLI_CHOOSE_H

#include "../lib/recording/tasks.h"
#include "cli.h"

/* One of the program's arguments, without the space that comes with pasting it. */
const char *cli_trim(const char *argument);

/* By its name, of @size bytes, or by the path of its recording. */
int cli_find_machine(const char *command, const struct tsync_trace *trace, const char *name,
		     size_t size, const struct tsync_machine **found);
int cli_choose_task(const char *command, const char *argument, struct tsync_task_choice *choice);

#endif
