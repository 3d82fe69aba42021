// SPDX-License-Identifier: GPL-2.0
/* The numbers are architectural. Each architecture's headers have only their own, hence tables. */
#include <stdio.h>

#include "reasons.h"

/* clang-format off */
static const char *const vmx[] = {
	[0] = "EXCEPTION_NMI", [1] = "EXTERNAL_INTERRUPT", [2] = "TRIPLE_FAULT",
	[3] = "INIT_SIGNAL", [4] = "SIPI_SIGNAL", [7] = "INTERRUPT_WINDOW", [8] = "NMI_WINDOW",
	[9] = "TASK_SWITCH", [10] = "CPUID", [12] = "HLT", [13] = "INVD", [14] = "INVLPG",
	[15] = "RDPMC", [16] = "RDTSC", [18] = "VMCALL", [19] = "VMCLEAR", [20] = "VMLAUNCH",
	[21] = "VMPTRLD", [22] = "VMPTRST", [23] = "VMREAD", [24] = "VMRESUME", [25] = "VMWRITE",
	[26] = "VMOFF", [27] = "VMON", [28] = "CR_ACCESS", [29] = "DR_ACCESS",
	[30] = "IO_INSTRUCTION", [31] = "MSR_READ", [32] = "MSR_WRITE", [33] = "INVALID_STATE",
	[34] = "MSR_LOAD_FAIL", [36] = "MWAIT_INSTRUCTION", [37] = "MONITOR_TRAP_FLAG",
	[39] = "MONITOR_INSTRUCTION", [40] = "PAUSE_INSTRUCTION", [41] = "MCE_DURING_VMENTRY",
	[43] = "TPR_BELOW_THRESHOLD", [44] = "APIC_ACCESS", [45] = "EOI_INDUCED",
	[46] = "GDTR_IDTR", [47] = "LDTR_TR", [48] = "EPT_VIOLATION", [49] = "EPT_MISCONFIG",
	[50] = "INVEPT", [51] = "RDTSCP", [52] = "PREEMPTION_TIMER", [53] = "INVVPID",
	[54] = "WBINVD", [55] = "XSETBV", [56] = "APIC_WRITE", [57] = "RDRAND", [58] = "INVPCID",
	[59] = "VMFUNC", [60] = "ENCLS", [61] = "RDSEED", [62] = "PML_FULL", [63] = "XSAVES",
	[64] = "XRSTORS", [67] = "UMWAIT", [68] = "TPAUSE", [74] = "BUS_LOCK", [75] = "NOTIFY",
};

static const char *const svm[] = {
	[0x00] = "read_cr0", [0x02] = "read_cr2", [0x03] = "read_cr3", [0x04] = "read_cr4",
	[0x08] = "read_cr8", [0x10] = "write_cr0", [0x12] = "write_cr2", [0x13] = "write_cr3",
	[0x14] = "write_cr4", [0x18] = "write_cr8", [0x20] = "read_dr0", [0x21] = "read_dr1",
	[0x22] = "read_dr2", [0x23] = "read_dr3", [0x24] = "read_dr4", [0x25] = "read_dr5",
	[0x26] = "read_dr6", [0x27] = "read_dr7", [0x30] = "write_dr0", [0x31] = "write_dr1",
	[0x32] = "write_dr2", [0x33] = "write_dr3", [0x34] = "write_dr4", [0x35] = "write_dr5",
	[0x36] = "write_dr6", [0x37] = "write_dr7", [0x40] = "DE_excp", [0x41] = "DB_excp",
	[0x43] = "BP_excp", [0x44] = "OF_excp", [0x45] = "BR_excp", [0x46] = "UD_excp",
	[0x47] = "NM_excp", [0x48] = "DF_excp", [0x4a] = "TS_excp", [0x4b] = "NP_excp",
	[0x4c] = "SS_excp", [0x4d] = "GP_excp", [0x4e] = "PF_excp", [0x50] = "MF_excp",
	[0x51] = "AC_excp", [0x52] = "MC_excp", [0x53] = "XF_excp", [0x60] = "interrupt",
	[0x61] = "nmi", [0x62] = "smi", [0x63] = "init", [0x64] = "vintr",
	[0x65] = "cr0_sel_write", [0x66] = "read_idtr", [0x67] = "read_gdtr", [0x68] = "read_ldtr",
	[0x69] = "read_tr", [0x6a] = "write_idtr", [0x6b] = "write_gdtr", [0x6c] = "write_ldtr",
	[0x6d] = "write_tr", [0x6e] = "rdtsc", [0x6f] = "rdpmc", [0x70] = "pushf", [0x71] = "popf",
	[0x72] = "cpuid", [0x73] = "rsm", [0x74] = "iret", [0x75] = "swint", [0x76] = "invd",
	[0x77] = "pause", [0x78] = "hlt", [0x79] = "invlpg", [0x7a] = "invlpga", [0x7b] = "io",
	[0x7c] = "msr", [0x7d] = "task_switch", [0x7e] = "ferr_freeze", [0x7f] = "shutdown",
	[0x80] = "vmrun", [0x81] = "hypercall", [0x82] = "vmload", [0x83] = "vmsave",
	[0x84] = "stgi", [0x85] = "clgi", [0x86] = "skinit", [0x87] = "rdtscp", [0x88] = "icebp",
	[0x89] = "wbinvd", [0x8a] = "monitor", [0x8b] = "mwait", [0x8d] = "xsetbv",
	[0x8e] = "rdpru", [0x8f] = "write_efer_trap", [0x90] = "write_cr0_trap",
	[0x94] = "write_cr4_trap", [0x98] = "write_cr8_trap", [0xa2] = "invpcid",
	[0xa5] = "buslock", [0xa6] = "idle_halt", [0x400] = "npf", [0x401] = "avic_incomplete_ipi",
	[0x402] = "avic_unaccelerated_access", [0x403] = "vmgexit",
};

static const char *const arm64[] = {
	[0x00] = "UNKNOWN", [0x01] = "WFx", [0x03] = "CP15_32", [0x04] = "CP15_64",
	[0x05] = "CP14_MR", [0x06] = "CP14_LS", [0x07] = "FP_ASIMD", [0x08] = "CP10_ID",
	[0x09] = "PAC", [0x0c] = "CP14_64", [0x0d] = "BTI", [0x0e] = "ILL", [0x11] = "SVC32",
	[0x12] = "HVC32", [0x13] = "SMC32", [0x15] = "SVC64", [0x16] = "HVC64", [0x17] = "SMC64",
	[0x18] = "SYS64", [0x19] = "SVE", [0x1a] = "ERET", [0x1c] = "FPAC", [0x1d] = "SME",
	[0x1f] = "IMP_DEF", [0x20] = "IABT_LOW", [0x22] = "PC_ALIGN", [0x24] = "DABT_LOW",
	[0x26] = "SP_ALIGN", [0x27] = "MOPS", [0x28] = "FP_EXC32", [0x2c] = "FP_EXC64",
	[0x2f] = "SERROR", [0x30] = "BREAKPT_LOW", [0x32] = "SOFTSTP_LOW", [0x34] = "WATCHPT_LOW",
	[0x38] = "BKPT32", [0x3a] = "VECTOR32", [0x3c] = "BRK64",
	[TSYNC_ARM64_NOT_TRAP] = "IRQ", "SERROR", NULL, "ILLEGAL_RETURN",
};

static const char *const user[] = {
	[0] = "unknown", [1] = "exception", [2] = "io", [3] = "hypercall", [4] = "debug",
	[5] = "hlt", [6] = "mmio", [7] = "irq_window_open", [8] = "shutdown", [9] = "fail_entry",
	[10] = "signal", [11] = "set_tpr", [12] = "tpr_access", [16] = "nmi",
	[17] = "internal_error", [24] = "system_event", [26] = "ioapic_eoi", [27] = "hyperv",
	[28] = "arm_nisv", [29] = "rdmsr", [30] = "wrmsr", [31] = "dirty_ring_full",
	[32] = "ap_reset_hold", [33] = "bus_lock", [34] = "xen", [37] = "notify",
	[39] = "memory_fault",
};

/* clang-format on */

static const struct {
	const char *const *names;
	size_t n;
	u32 halts[2];
} tables[] = {
	[TSYNC_ISA_VMX] = { vmx, ARRAY_SIZE(vmx), { 12, 12 } },
	[TSYNC_ISA_SVM] = { svm, ARRAY_SIZE(svm), { 0x78, 0xa6 } },
	[TSYNC_ISA_ARM64] = { arm64, ARRAY_SIZE(arm64), { 0x01, 0x01 } },
};

static const char *look_up(const char *const *names, size_t n, u32 code, char *buffer)
{
	if (code < n && names[code])
		return names[code];
	snprintf(buffer, TSYNC_REASON_SIZE, "0x%x", code);
	return buffer;
}

const char *tsync_exit_name(enum tsync_isa isa, u32 reason, char buffer[TSYNC_REASON_SIZE])
{
	if (!reason || isa >= ARRAY_SIZE(tables))
		return "unknown";
	return look_up(tables[isa].names, tables[isa].n, reason - 1, buffer);
}

const char *tsync_user_exit_name(u32 reason, char buffer[TSYNC_REASON_SIZE])
{
	return look_up(user, ARRAY_SIZE(user), reason, buffer);
}

bool tsync_exit_is_halt(enum tsync_isa isa, u32 reason)
{
	return isa != TSYNC_ISA_UNREADABLE && isa < ARRAY_SIZE(tables) &&
	       (reason - 1 == tables[isa].halts[0] || reason - 1 == tables[isa].halts[1]);
}
