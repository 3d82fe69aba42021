/* SPDX-License-Identifier: GPL-2.0 */
/* Between account.c, which charges the time of CPUs, and settle.c, which settles that of vCPUs. */
#ifndef TSYNC_SETTLE_H
#define TSYNC_SETTLE_H

#include "account.h"

void tsync_account_take_note(void *account, const struct tsync_note *note);
void tsync_account_catch_up(struct tsync_activity *activity);
/* After the last event. */
void tsync_account_settle(struct tsync_account *account);

static inline s64 tsync_in_window(const struct tsync_account *account, s64 ns)
{
	return MIN(MAX(ns, account->from_ns), account->to_ns);
}

static inline enum tsync_cpu_share tsync_share_of(enum tsync_doing doing)
{
	static const u8 cpu_shares[TSYNC_NR_DOINGS] = {
		[TSYNC_DO_UNKNOWN] = TSYNC_CPU_UNKNOWN,	   [TSYNC_DO_FORGOTTEN] = TSYNC_CPU_UNKNOWN,
		[TSYNC_DO_NOTHING] = TSYNC_CPU_IDLE,	   [TSYNC_DO_IDLE] = TSYNC_CPU_IDLE,
		[TSYNC_DO_TASK] = TSYNC_CPU_TASKS,	   [TSYNC_DO_IRQ] = TSYNC_CPU_INTERRUPTS,
		[TSYNC_DO_SOFTIRQ] = TSYNC_CPU_INTERRUPTS, [TSYNC_DO_VECTOR] = TSYNC_CPU_INTERRUPTS,
	};

	return cpu_shares[doing];
}

#endif
