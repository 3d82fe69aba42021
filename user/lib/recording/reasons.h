/* SPDX-License-Identifier: GPL-2.0 */
/* The names of KVM's exit reasons, after ftrace's, whatever machine reads the recording. */
#ifndef TSYNC_REASONS_H
#define TSYNC_REASONS_H

#include "trace.h"

#define TSYNC_REASON_SIZE 32
#define TSYNC_KVM_EXIT_INTR 10

/* @reason is as recorded. One without a name is written into @buffer as a number. */
const char *tsync_exit_name(enum tsync_isa isa, u32 reason, char buffer[TSYNC_REASON_SIZE]);
/* The same for an exit to the VMM: KVM_EXIT_*. */
const char *tsync_user_exit_name(u32 reason, char buffer[TSYNC_REASON_SIZE]);

/* Did the guest ask to wait for an interrupt? */
bool tsync_exit_is_halt(enum tsync_isa isa, u32 reason);

#endif
