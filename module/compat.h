/* SPDX-License-Identifier: GPL-2.0 */
/*
 * New interfaces for old kernels. Stable kernels backport changes, so version
 * numbers lie: features.sh finds each HAVE_* by compiling a use of it.
 */
#ifndef TSYNC_COMPAT_H
#define TSYNC_COMPAT_H

#include <linux/hrtimer.h>
#include <linux/sched/isolation.h>
#include <linux/ktime.h>
#include <linux/version.h>

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 1, 0)
#error "tsync needs Linux 6.1 or later"
#endif
#if !defined(CONFIG_TRACEPOINTS) || !defined(CONFIG_SYSFS)
#error "tsync needs a kernel with CONFIG_TRACEPOINTS and CONFIG_SYSFS"
#endif

#include "features.h"

#ifdef HAVE_LINUX_UNALIGNED_H
#include <linux/unaligned.h>
#else
#include <asm/unaligned.h>
#endif

#ifndef HAVE_HRTIMER_SETUP
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

#ifndef __uninitialized
#if __has_attribute(__uninitialized__)
#define __uninitialized __attribute__((__uninitialized__))
#else
#define __uninitialized
#endif
#endif

#ifndef PF_USER_WORKER
#define PF_USER_WORKER PF_IO_WORKER
#endif

#ifdef HAVE_CONST_BIN_ATTRIBUTE
#define tsync_bin_attribute const struct bin_attribute
#else
#define tsync_bin_attribute struct bin_attribute
#endif

#ifdef HAVE_PROCESS_EXIT_GROUP_DEAD
#define TSYNC_PROCESS_EXIT_ARGS(task) struct task_struct *task, bool group_dead
#else
#define TSYNC_PROCESS_EXIT_ARGS(task) struct task_struct *task
#endif

#ifdef HAVE_CLONE_FLAGS_U64
#define tsync_clone_flags_t u64
#else
#define tsync_clone_flags_t unsigned long
#endif

#ifdef HAVE_EXPIRE_NOW_BY_VALUE
#define tsync_expire_now_t ktime_t
#else
#define tsync_expire_now_t ktime_t *
#endif

#ifdef HAVE_TSC_PROTECTED
#define tsync_tsc_is_protected(vcpu) ((vcpu)->arch.guest_tsc_protected)
#else
#define tsync_tsc_is_protected(vcpu) false
#endif

#ifdef HAVE_VM_COUNTER_OFFSET
#define tsync_counter_offset(vcpu) ((vcpu)->kvm->arch.timer_data.voffset)
#else
#define tsync_counter_offset(vcpu) ((vcpu)->arch.ctxt.sys_regs[CNTVOFF_EL2])
#endif

static inline enum clocksource_ids tsync_clocksource_id(void)
{
	struct system_time_snapshot snapshot;

#ifdef HAVE_SNAPSHOT_ID
	ktime_get_snapshot_id(CLOCK_MONOTONIC, &snapshot);
#else
	ktime_get_snapshot(&snapshot);
#endif
	return snapshot.cs_id;
}

/* The kernel's cpu_is_isolated() is missing from 6.1, and later needs unexported symbols. */
static inline bool tsync_cpu_is_isolated(unsigned int cpu)
{
	return !housekeeping_cpu(cpu, HK_TYPE_DOMAIN) || !housekeeping_cpu(cpu, HK_TYPE_TICK);
}

#endif
