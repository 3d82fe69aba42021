/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * The records in a block. Each is a type byte, a varint delta of the counter, then:
 *
 *   short types:  the varints that the table below lists
 *   sized types:  a varint size, and that many bytes: a count of fields (one
 *                 byte), that many varints, and text
 *
 * The short types are closed. Sized types can be added, and can gain fields at
 * their end, within one format version: readers skip what they do not know.
 */
#ifndef TSYNC_UAPI_EVENTS_H
#define TSYNC_UAPI_EVENTS_H

#include <linux/types.h>

#define TSYNC_MAX_FIELDS 10
#define TSYNC_MAX_TEXT 1024
#define TSYNC_COMM_SIZE 16

enum tsync_type {
	TSYNC_EV_WAKING = 1,
	TSYNC_EV_WAKEUP_NEW,
	TSYNC_EV_MIGRATE,
	TSYNC_EV_IRQ_ENTRY,
	TSYNC_EV_IRQ_EXIT,
	TSYNC_EV_SOFTIRQ_ENTRY,
	TSYNC_EV_SOFTIRQ_EXIT,
	TSYNC_EV_VECTOR_ENTRY,
	TSYNC_EV_VECTOR_EXIT,
	TSYNC_EV_TIMER_ENTRY,
	TSYNC_EV_TIMER_EXIT,
	TSYNC_EV_KVM_ENTRY,
	TSYNC_EV_KVM_EXIT,
	TSYNC_EV_IDLE_ENTRY,
	TSYNC_EV_IDLE_EXIT,
	/* Its last field is not a varint: the type byte is this plus enum tsync_task_state. */
	TSYNC_EV_SWITCH = 16,

	TSYNC_FIRST_SIZED = 32,
	TSYNC_EV_STATE = TSYNC_FIRST_SIZED,
	TSYNC_EV_TASK,
	TSYNC_EV_NEW_TASK,
	TSYNC_EV_RENAME,
	TSYNC_EV_TASK_EXIT,
	TSYNC_EV_IRQ_NAME,
	TSYNC_EV_VCPU,
	TSYNC_EV_KVM_WAKEUP,
	TSYNC_EV_KVM_USER,
	TSYNC_EV_FREQUENCY,
	TSYNC_EV_SAMPLE,
	TSYNC_EV_MARK,
	TSYNC_EV_COUNTER,

	/* In the sync ring. */
	TSYNC_EV_MACHINE = 64,
	TSYNC_EV_CLOCK,
	TSYNC_EV_PAIRING,
	TSYNC_EV_BEACON,
	TSYNC_EV_BEACON_SEEN,
	TSYNC_EV_BEACON_DONE,
	TSYNC_EV_TRIGGER,
	TSYNC_EV_MODULE, /* is being loaded, perhaps where other code was */

	/* In the NMI ring. */
	TSYNC_EV_OVERFLOW = 96,

	TSYNC_FIRST_RESERVED = 240, /* never recorded: readers may use these for their own */
};

/* A bit for each short type that has no field. */
#define TSYNC_FIELDLESS \
	(1U << TSYNC_EV_TIMER_EXIT | 1U << TSYNC_EV_KVM_ENTRY | 1U << TSYNC_EV_IDLE_EXIT)

#define TSYNC_GROUP_SCHED 0x01
#define TSYNC_GROUP_IRQ 0x02
#define TSYNC_GROUP_TIMER 0x04
#define TSYNC_GROUP_KVM 0x08
#define TSYNC_GROUP_POWER 0x10
#define TSYNC_GROUP_NAMES "sched", "irq", "timer", "kvm", "power"

/* The kernel's task_state_index(), and one more. */
enum tsync_task_state {
	TSYNC_TASK_RUNNING,
	TSYNC_TASK_SLEEPING,
	TSYNC_TASK_BLOCKED,
	TSYNC_TASK_STOPPED,
	TSYNC_TASK_TRACED,
	TSYNC_TASK_DEAD,
	TSYNC_TASK_ZOMBIE,
	TSYNC_TASK_PARKED,
	TSYNC_TASK_IDLE,
	TSYNC_TASK_PREEMPTED,
};

/* Why a CPU's state changed. From TSYNC_CPU_STOP on, it records nothing until its next state. */
enum tsync_cpu_state {
	TSYNC_CPU_START,
	TSYNC_CPU_ONLINE,
	TSYNC_CPU_RESUME,
	TSYNC_CPU_SETTINGS,
	TSYNC_CPU_STOP,
	TSYNC_CPU_OFFLINE,
	TSYNC_CPU_SUSPEND,
};

enum tsync_vector {
	TSYNC_VECTOR_LOCAL_TIMER,
	TSYNC_VECTOR_RESCHEDULE,
	TSYNC_VECTOR_CALL_FUNCTION,
	TSYNC_VECTOR_CALL_FUNCTION_SINGLE,
	TSYNC_VECTOR_IRQ_WORK,
	TSYNC_VECTOR_PLATFORM_IPI,
	TSYNC_VECTOR_THERMAL,
};

enum tsync_mode {
	TSYNC_MODE_KERNEL,
	TSYNC_MODE_USER,
	TSYNC_MODE_GUEST,
	TSYNC_MODE_IDLE, /* the idle task, and not an interrupt that it serves */
};

/* Each covers the whole machine. All but the memory in use only rise; traffic is in bytes. */
enum tsync_counter {
	TSYNC_COUNTER_CYCLES,
	TSYNC_COUNTER_INSTRUCTIONS,
	TSYNC_COUNTER_CACHE_MISSES,
	TSYNC_COUNTER_BRANCH_MISSES,
	TSYNC_COUNTER_PAGE_FAULTS,
	TSYNC_COUNTER_CONTEXT_SWITCHES,
	TSYNC_COUNTER_MEMORY,
	TSYNC_COUNTER_BLOCK_READ,
	TSYNC_COUNTER_BLOCK_WRITE,
	TSYNC_COUNTER_NET_RX,
	TSYNC_COUNTER_NET_TX,
	TSYNC_NR_COUNTERS,
};

/* clang-format off */
#define TSYNC_COUNTER_NAMES(each) \
	each("cycles") each("instructions") each("cache-misses") each("branch-misses") \
	each("page-faults") each("context-switches") each("memory") each("block-read") \
	each("block-write") each("net-rx") each("net-tx")
/* clang-format on */

/* The kind of hypervisor that runs a vCPU. UNREADABLE: only its thread is known. */
enum tsync_isa {
	TSYNC_ISA_UNREADABLE,
	TSYNC_ISA_VMX,
	TSYNC_ISA_SVM,
	TSYNC_ISA_ARM64
};

/*
 * An exit's reason is 0 if unknown, or else 1 plus: the VMX basic exit reason;
 * the SVM exit code; the arm64 exception class of a trap; or, for arm64's other
 * exceptions, TSYNC_ARM64_NOT_TRAP plus KVM's exception code.
 */
#define TSYNC_ARM64_NOT_TRAP 64

#define TSYNC_TOKEN_BITS 48
#define TSYNC_BEACON_TRIGGER 0x01 /* a trigger has just fired in the guest */
#define TSYNC_BEACON_FLAGS 0x0f /* those that a guest can send */
#define TSYNC_BEACON_SHORT 0x10 /* the host could read only the low 32 bits of the token */

/* Where each field is, for the records that have several. */
enum {
	TSYNC_SWITCH_NEXT,
	TSYNC_SWITCH_STATE
};
enum {
	TSYNC_MIGRATE_PID,
	TSYNC_MIGRATE_FROM,
	TSYNC_MIGRATE_TO
};
enum {
	TSYNC_STATE_CAUSE,
	TSYNC_STATE_PID,
	TSYNC_STATE_GROUPS,
	TSYNC_STATE_SAMPLE_HZ
};
enum {
	TSYNC_TASK_PID,
	TSYNC_TASK_TGID,
	TSYNC_TASK_PRIO
};
enum {
	TSYNC_KVM_WAKEUP_PID,
	TSYNC_KVM_WAKEUP_NS,
	TSYNC_KVM_WAKEUP_SLEPT
};
enum {
	TSYNC_KVM_USER_PID,
	TSYNC_KVM_USER_REASON,
	TSYNC_KVM_USER_ERRNO
};
enum {
	TSYNC_FREQUENCY_KHZ,
	TSYNC_FREQUENCY_CPU
};
enum {
	TSYNC_COUNTER_ID,
	TSYNC_COUNTER_VALUE
};

/* Fields after the PC may be left out if all are zero. The text is the callers: see frames.h. */
enum {
	TSYNC_SAMPLE_PID,
	TSYNC_SAMPLE_MODE,
	TSYNC_SAMPLE_PC,
	TSYNC_SAMPLE_THREAD, /* the pid minus the tgid, zigzag-coded */
	TSYNC_SAMPLE_KERNEL_CALLERS, /* how many come before the first user frame */
	TSYNC_SAMPLE_SKIPPED, /* periods before this one, given up to spare a slow machine */
	TSYNC_SAMPLE_STOLEN_NS, /* that the hypervisor owned up to since the previous sample */
	TSYNC_SAMPLE_FIELDS,
};

/* An overflow starts with TSYNC_SYNC_INDEX, and has a sample's fields from MODE to the callers. */
enum {
	TSYNC_OVERFLOW_PID = TSYNC_SAMPLE_KERNEL_CALLERS + 1,
	TSYNC_OVERFLOW_COUNTER,
	TSYNC_OVERFLOW_PERIOD,
	TSYNC_OVERFLOW_FIELDS,
};

/* guest counter = (host counter * ratio >> fraction_bits) + offset, modulo 2^64 */
enum {
	TSYNC_VCPU_PID,
	TSYNC_VCPU_TGID,
	TSYNC_VCPU_VM, /* tells the VMs of one process apart */
	TSYNC_VCPU_ID,
	TSYNC_VCPU_ISA,
	TSYNC_VCPU_OFFSET,
	TSYNC_VCPU_RATIO, /* 0 if the mapping is unknown */
	TSYNC_VCPU_FRACTION_BITS,
	TSYNC_VCPU_LEFT_AT, /* the guest's counter at its latest exit, or 0 */
	TSYNC_VCPU_FIELDS,
};

#define TSYNC_SYNC_INDEX 0
/* The text is the host name, kernel release and architecture, each ended by a newline. */
enum {
	TSYNC_MACHINE_HZ = 1,
	TSYNC_MACHINE_CPUS,
	TSYNC_MACHINE_GUEST,
	TSYNC_MACHINE_ANCHOR, /* the address of schedule(): tells which boot a list of symbols is of */
};

/* The clocks were read between the record's counter and WIDTH cycles later. */
enum {
	TSYNC_CLOCK_WIDTH = 1,
	TSYNC_CLOCK_RAW,
	TSYNC_CLOCK_MONO,
	TSYNC_CLOCK_BOOT,
	TSYNC_CLOCK_REAL,
	TSYNC_CLOCK_LOCAL,
	TSYNC_CLOCK_SCHED, /* ftrace calls this one "local" */
	TSYNC_CLOCK_FIELDS,
};

enum {
	TSYNC_TRIGGER_LATE_NS = 1
}; /* 0 if fired by hand */
enum {
	TSYNC_PAIRING_COUNTER = 1,
	TSYNC_PAIRING_HOST_REAL
};

/* A guest's beacon lasted SPAN cycles from its record; a host saw the exit SPAN before its own. */
enum {
	TSYNC_BEACON_TOKEN = 1,
	TSYNC_BEACON_FLAG_BITS,
	TSYNC_BEACON_SPAN,
	TSYNC_BEACON_PID, /* this and the rest: on the host only */
	TSYNC_BEACON_TGID,
	TSYNC_BEACON_VM,
	TSYNC_BEACON_ID,
	TSYNC_BEACON_FIELDS,
};

/* SIGNED and ADDRESS are zigzag-coded. INTERNAL fields mean nothing to a person. */
enum tsync_field_kind {
	TSYNC_UNSIGNED,
	TSYNC_SIGNED,
	TSYNC_HEX,
	TSYNC_ADDRESS,
	TSYNC_PID,
	TSYNC_INTERNAL,
};

struct tsync_field {
	const char *name;
	enum tsync_field_kind kind;
	const char *values; /* names for 0, 1 and so on, separated by spaces */
};

struct tsync_type_info {
	const char *name;
	const char *text; /* the name of the trailing text, if it has one */
	struct tsync_field fields[TSYNC_MAX_FIELDS + 1];
};

#endif
