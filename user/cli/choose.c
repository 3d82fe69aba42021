// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "../record/count.h"
#include "choose.h"

const char *cli_trim(const char *argument)
{
	char *end = strchr(argument, '\0');

	while (end > argument && isspace((u8)end[-1]))
		*--end = '\0';
	return argument + strspn(argument, " \t");
}

/* Case matters only between machines that differ in nothing else. */
int cli_find_machine(const char *command, const struct tsync_trace *trace, const char *name,
		     size_t size, const struct tsync_machine **found)
{
	char known[256] = "";

	*found = NULL;
	tsync_for_each_ptr(machine, &trace->machines) {
		if ((!strncmp(machine->name, name, size) && !machine->name[size]) ||
		    (!strncmp(machine->file->path, name, size) && !machine->file->path[size])) {
			*found = machine;
			break;
		}
		if (!*found && !strncasecmp(machine->name, name, size) && !machine->name[size])
			*found = machine;
		snprintf(known + strlen(known), sizeof(known) - strlen(known), "%s%s",
			 *known ? ", " : "", machine->name);
	}
	return *found ? TSYNC_DONE :
			tsync_usage(command, "no machine '%.*s' among %s", (int)size,
				    tsync_safe(name), tsync_safe(known));
}

int cli_choose_task(const char *command, const char *argument, struct tsync_task_choice *choice)
{
	u64 pid;

	choice->name = cli_trim(argument);
	choice->pid = !tsync_parse_count(choice->name, &pid) && pid <= UINT32_MAX ? pid : 0;
	return *choice->name ? TSYNC_DONE : tsync_usage(command, "--task needs a name or a pid");
}
