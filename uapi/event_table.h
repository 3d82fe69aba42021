/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/* The name and fields of each record type. Decoding and `tsync dump` follow from this table. */
#ifndef TSYNC_UAPI_EVENT_TABLE_H
#define TSYNC_UAPI_EVENT_TABLE_H

#include "events.h"

#define SOFTIRQS "HI TIMER NET_TX NET_RX BLOCK IRQ_POLL TASKLET SCHED HRTIMER RCU"
#define WORD(name) name " "
#define MODES "kernel user guest idle"
#define VECTORS \
	"local_timer reschedule call_function call_function_single irq_work platform_ipi thermal"

/* clang-format off */
static const struct tsync_type_info tsync_recorded_types[TSYNC_FIRST_RESERVED] = {
	[TSYNC_EV_SWITCH] = { "sched_switch", NULL, {
		{ "next_pid", TSYNC_PID },
		{ "prev_state", TSYNC_UNSIGNED, "R S D T t X Z P I R+" } } },
	[TSYNC_EV_WAKING] = { "sched_waking", NULL, { { "target_pid", TSYNC_PID } } },
	[TSYNC_EV_WAKEUP_NEW] = { "sched_wakeup_new", NULL, { { "target_pid", TSYNC_PID } } },
	[TSYNC_EV_MIGRATE] = { "sched_migrate_task", NULL, {
		{ "target_pid", TSYNC_PID }, { "orig_cpu" }, { "dest_cpu" } } },
	[TSYNC_EV_TASK] = { "task", "name", {
		{ "target_pid" }, { "tgid" }, { "prio", TSYNC_SIGNED } } },
	[TSYNC_EV_NEW_TASK] = { "task_newtask", "name", {
		{ "target_pid" }, { "tgid" }, { "prio", TSYNC_SIGNED } } },
	[TSYNC_EV_RENAME] = { "task_rename", "name", { { "target_pid" } } },
	[TSYNC_EV_TASK_EXIT] = { "sched_process_exit", NULL, { { "target_pid", TSYNC_PID } } },

	[TSYNC_EV_IRQ_ENTRY] = { "irq_handler_entry", NULL, { { "irq" } } },
	[TSYNC_EV_IRQ_EXIT] = { "irq_handler_exit", NULL, { { "irq" } } },
	[TSYNC_EV_IRQ_NAME] = { "irq_name", "name", { { "irq" } } },
	[TSYNC_EV_SOFTIRQ_ENTRY] = { "softirq_entry", NULL, {
		{ "action", TSYNC_UNSIGNED, SOFTIRQS } } },
	[TSYNC_EV_SOFTIRQ_EXIT] = { "softirq_exit", NULL, {
		{ "action", TSYNC_UNSIGNED, SOFTIRQS } } },
	[TSYNC_EV_VECTOR_ENTRY] = { "vector_entry", NULL, {
		{ "vector", TSYNC_UNSIGNED, VECTORS } } },
	[TSYNC_EV_VECTOR_EXIT] = { "vector_exit", NULL, {
		{ "vector", TSYNC_UNSIGNED, VECTORS } } },

	/* Negative while the timer is within its slack. */
	[TSYNC_EV_TIMER_ENTRY] = { "hrtimer_expire_entry", NULL, { { "late_ns", TSYNC_SIGNED } } },
	[TSYNC_EV_TIMER_EXIT] = { "hrtimer_expire_exit" },

	[TSYNC_EV_KVM_ENTRY] = { "kvm_entry" },
	[TSYNC_EV_KVM_EXIT] = { "kvm_exit", NULL, { { "reason", TSYNC_INTERNAL } } },
	[TSYNC_EV_VCPU] = { "vcpu", NULL, {
		{ "thread" }, { "tgid" }, { "vm", TSYNC_HEX }, { "vcpu" },
		{ "isa", TSYNC_UNSIGNED, "unreadable vmx svm arm64" }, { "offset", TSYNC_SIGNED },
		{ "ratio", TSYNC_HEX }, { "fraction_bits" }, { "left_at", TSYNC_INTERNAL } } },
	[TSYNC_EV_KVM_WAKEUP] = { "kvm_vcpu_wakeup", NULL, {
		{ "thread" }, { "halted_ns" }, { "slept" } } },
	[TSYNC_EV_KVM_USER] = { "kvm_userspace_exit", NULL, {
		{ "thread" }, { "reason" }, { "errno" } } },

	[TSYNC_EV_IDLE_ENTRY] = { "idle_entry", NULL, { { "state" } } },
	[TSYNC_EV_IDLE_EXIT] = { "idle_exit" },
	[TSYNC_EV_FREQUENCY] = { "cpu_frequency", NULL, { { "khz" }, { "target_cpu" } } },

	[TSYNC_EV_SAMPLE] = { "sample", NULL, {
		{ "pid", TSYNC_INTERNAL }, { "mode", TSYNC_UNSIGNED, MODES },
		{ "pc", TSYNC_ADDRESS }, { "thread", TSYNC_INTERNAL },
		{ "kernel_callers", TSYNC_INTERNAL }, { "skipped", TSYNC_INTERNAL },
		{ "stolen_ns", TSYNC_INTERNAL } } },
	[TSYNC_EV_OVERFLOW] = { "overflow", NULL, {
		{ "index", TSYNC_INTERNAL }, { "mode", TSYNC_UNSIGNED, MODES },
		{ "pc", TSYNC_ADDRESS }, { "thread", TSYNC_INTERNAL },
		{ "kernel_callers", TSYNC_INTERNAL }, { "pid", TSYNC_INTERNAL },
		{ "counter", TSYNC_UNSIGNED, TSYNC_COUNTER_NAMES(WORD) }, { "period" } } },
	[TSYNC_EV_COUNTER] = { "counter", NULL, {
		{ "counter", TSYNC_UNSIGNED, TSYNC_COUNTER_NAMES(WORD) }, { "value" } } },
	[TSYNC_EV_MARK] = { "mark", "text", { { "pid", TSYNC_INTERNAL } } },
	[TSYNC_EV_STATE] = { "state", NULL, {
		{ "cause", TSYNC_UNSIGNED, "start online resume settings stop offline suspend" },
		{ "pid", TSYNC_INTERNAL }, { "groups", TSYNC_HEX }, { "sample_hz" } } },

	[TSYNC_EV_MACHINE] = { "machine", "uname", {
		{ "index", TSYNC_INTERNAL }, { "counter_hz" }, { "cpus" }, { "guest" },
		{ "anchor", TSYNC_INTERNAL } } },
	[TSYNC_EV_CLOCK] = { "clock", NULL, {
		{ "index", TSYNC_INTERNAL }, { "width" }, { "raw_ns" }, { "mono_ns" },
		{ "boot_ns" }, { "real_ns" }, { "local_ns" }, { "sched_ns" } } },
	[TSYNC_EV_PAIRING] = { "pairing", NULL, {
		{ "index", TSYNC_INTERNAL }, { "counter", TSYNC_HEX }, { "host_real_ns" } } },
	[TSYNC_EV_BEACON] = { "beacon", NULL, {
		{ "index", TSYNC_INTERNAL }, { "token", TSYNC_HEX }, { "flags", TSYNC_HEX },
		{ "cycles" } } },
	[TSYNC_EV_BEACON_SEEN] = { "beacon_seen", NULL, {
		{ "index", TSYNC_INTERNAL }, { "token", TSYNC_HEX }, { "flags", TSYNC_HEX },
		{ "since_exit" }, { "thread" }, { "tgid" }, { "vm", TSYNC_HEX }, { "vcpu" } } },
	[TSYNC_EV_BEACON_DONE] = { "beacon_done", NULL, { { "index", TSYNC_INTERNAL } } },
	[TSYNC_EV_TRIGGER] = { "trigger", NULL, { { "index", TSYNC_INTERNAL }, { "late_ns" } } },
	[TSYNC_EV_MODULE] = { "module_load", "name", { { "index", TSYNC_INTERNAL } } },
};

/* clang-format on */

#undef SOFTIRQS
#undef WORD
#undef MODES
#undef VECTORS

#endif
