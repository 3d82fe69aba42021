# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Two stray stores in QEMU's emulation of x86 crash a machine that runs KVM guests, or its guests.
# Building QEMU without them would take ten minutes, so they are blanked in the rig's own copy.
# selfcheck.sh provokes both.

# blank PROGRAM FUNCTION PATTERN [BEFORE]: the one instruction that matches, shortly before another.
blank() {
	local listing start offset found address bytes

	listing=$(objdump --file-offsets --insn-width=16 --disassemble="$2" "$1")
	mapfile -t found < <(grep -B10 -E "${4:-$3}" <<<"$listing" | grep -E "$3")
	if ((${#found[@]} != 1)); then
		echo "this QEMU's $2() is not as expected, and is left alone" >&2
		return
	fi
	read -r start offset < <(sed -n "s/^\(\w*\) <$2.*File Offset: 0x\(\w*\)):/\1 \2/p" <<<"$listing")
	IFS=$'\t:' read -r address bytes _ <<<"${found[0]// /}"
	head -c $((${#bytes} / 2)) /dev/zero | tr '\0' '\220' |
		dd of="$1" bs=1 seek=$((0x$address - 0x$start + 0x$offset)) conv=notrunc status=none
}

mend_qemu() {
	# Any CPU that restores its FPU rewrites the first CPU's hflags2, with no lock. That can undo
	# the first one's switch of nested paging, so a guest gets its host's memory or the reverse.
	# The flag that it clears, IGNNE, matters only to DOS.
	blank "$1" cpu_clear_ignne 'andl +.0xffffff7f,'
	# An injected interrupt is also left in exception_index. If the CPU's loop is next left for a
	# pause or for -icount, it is delivered again, even with interrupts off.
	blank "$1" helper_vmrun 'mov +%esi,-0x' 'call.*do_interrupt_x86_hardirq'
}
