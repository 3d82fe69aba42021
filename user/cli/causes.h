/* SPDX-License-Identifier: GPL-2.0 */
/* Causes in words, for why and report. Each string is safe to print, and lasts for a few calls. */
#ifndef TSYNC_CAUSES_H
#define TSYNC_CAUSES_H

#include "../lib/analysis/blame.h"
#include "cli.h"

const char *cli_cause_label(const struct tsync_cause *cause); /* host task hog (pid 12) */
const char *cli_cause_clause(const struct tsync_cause *cause); /* the host task ... had the CPU */
json_t *cli_cause_json(const struct tsync_cause *cause);

static inline double cli_percent(s64 part, s64 whole)
{
	return whole ? 100 * (double)part / (double)whole : 0;
}

#endif
