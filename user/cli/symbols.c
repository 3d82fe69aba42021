// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "choose.h"
#include "symbols.h"

static TSYNC_VEC(const char *) roots, kallsyms;

int cli_symbols_take_option(int key, const char *value)
{
	return tsync_push(key == CLI_KEY_SYMFS ? &roots : &kallsyms, value) ? cli_fail() :
									      TSYNC_DONE;
}

static int add_kallsyms(const char *command, const struct tsync_trace *trace,
			struct tsync_symbols *symbols, const char *path)
{
	const char *equals = access(path, F_OK) ? strchr(path, '=') : NULL;
	const struct tsync_machine *named = trace->machines.at[0];

	if (equals && cli_find_machine(command, trace, path, equals - path, &named))
		return TSYNC_USAGE;
	if (!equals && trace->files.n > 1)
		return tsync_usage(command, "--kallsyms: say whose it is, as in %s=%s",
				   tsync_safe(named->name), tsync_safe(path));
	tsync_for_each_ptr(machine, &trace->machines) {
		if (machine->file == named->file &&
		    tsync_symbols_add_kallsyms(symbols, machine, equals ? equals + 1 : path))
			return cli_fail();
	}
	return TSYNC_DONE;
}

/* Close @symbols even if this fails. */
int cli_symbols_open(const char *command, const struct tsync_trace *trace,
		     struct tsync_symbols **symbols)
{
	int status = TSYNC_DONE;

	*symbols = tsync_symbols_open(trace);
	if (!*symbols)
		return cli_fail();
	tsync_for_each_ptr(root, &roots) {
		if (tsync_symbols_add_root(*symbols, root))
			return cli_fail();
	}
	tsync_for_each_ptr(path, &kallsyms)
		status = status ?: add_kallsyms(command, trace, *symbols, path);
	return status;
}
