/* SPDX-License-Identifier: GPL-2.0 */
/* The options of the commands that name functions. */
#ifndef TSYNC_CLI_SYMBOLS_H
#define TSYNC_CLI_SYMBOLS_H

#include "../lib/symbols/symbols.h"
#include "cli.h"

enum {
	CLI_KEY_SYMFS = CLI_FIRST_KEY + 100,
	CLI_KEY_KALLSYMS
};

/* clang-format off */
#define CLI_SYMBOLS_OPTIONS \
	{ "symfs", required_argument, NULL, CLI_KEY_SYMFS }, \
	{ "kallsyms", required_argument, NULL, CLI_KEY_KALLSYMS }

#define CLI_SYMBOLS_HELP \
	"  --symfs DIR     also look for programs under DIR, a guest's or board's root\n" \
	"  --kallsyms [MACHINE=]FILE\n" \
	"                  a copy of /proc/kallsyms, for a recording made with cat\n"
/* clang-format on */

/* These return an exit status. */
int cli_symbols_take_option(int key, const char *value);
int cli_symbols_open(const char *command, const struct tsync_trace *trace,
		     struct tsync_symbols **symbols);

#endif
