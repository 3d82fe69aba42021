/* SPDX-License-Identifier: GPL-2.0 */
/* The printers of tsync report and tsync top. */
#ifndef TSYNC_CLI_REPORT_H
#define TSYNC_CLI_REPORT_H

#include <stdio.h>

#include "../lib/analysis/account.h"
#include "causes.h"

struct report_share {
	const char *key, *heading;
};

extern const struct report_share report_cpu_shares[TSYNC_NR_CPU_SHARES];
extern const struct report_share report_vcpu_shares[TSYNC_NR_VCPU_SHARES];

/* Tables that can be long stop after @rows. */
void report_print(FILE *to, const struct tsync_account *account, u64 rows);
int report_print_json(const struct tsync_account *account);

#endif
