/* SPDX-License-Identifier: GPL-2.0 */
/* What `tsync correlate` prints. */
#ifndef TSYNC_CLI_CORRELATE_H
#define TSYNC_CLI_CORRELATE_H

#include "../correlate/retime.h"
#include "cli.h"

/* @written is NULL after a dry run. */
int cli_print_correction(const struct tsync_retimer *retimer, const char *written, bool json);

/* @guest is NULL for all VMs. */
int cli_advise_intel_pt(struct tsync_trace *trace, const struct cli_args *args, const char *path,
			const struct tsync_machine *guest, bool dry_run);

#endif
