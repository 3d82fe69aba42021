#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Usage: features.sh CC FLAGS...
# Prints a HAVE_* macro for each line below that compiles against the kernel's headers.
set -eu

{
while read -r name header code; do
	if printf '#include <%s>\nvoid probe(void);\nvoid probe(void) { %s }\n' "$header" "$code" |
		"$@" -Werror=implicit-function-declaration -Werror=incompatible-pointer-types \
			-fsyntax-only -x c - 2>/dev/null; then
		echo "#define HAVE_$name"
	fi &
done <<'END'
LINUX_UNALIGNED_H linux/unaligned.h
HRTIMER_SETUP linux/hrtimer.h (void)hrtimer_setup;
SNAPSHOT_ID linux/ktime.h (void)ktime_get_snapshot_id;
CONST_BIN_ATTRIBUTE linux/sysfs.h struct bin_attribute a = { .read = (ssize_t (*)(struct file *, struct kobject *, const struct bin_attribute *, char *, loff_t, size_t))1 }; (void)a;
PROCESS_EXIT_GROUP_DEAD trace/events/sched.h trace_sched_process_exit(NULL, true);
CLONE_FLAGS_U64 trace/events/task.h check_trace_callback_type_task_newtask((void (*)(void *, struct task_struct *, u64))1);
EXPIRE_NOW_BY_VALUE trace/events/timer.h check_trace_callback_type_hrtimer_expire_entry((void (*)(void *, struct hrtimer *, ktime_t))1);
TSC_PROTECTED linux/kvm_host.h (void)sizeof(((struct kvm_vcpu *)0)->arch.guest_tsc_protected);
VM_COUNTER_OFFSET linux/kvm_host.h (void)sizeof(((struct kvm *)0)->arch.timer_data.voffset);
END
wait
} | sort
